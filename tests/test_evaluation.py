"""Precision and recall: the arithmetic, the command, and the figures on the public sets."""

import numpy as np
import pytest
from PIL import Image

from benchmarks.processes import run, run_json
from lookalike import Library
from lookalike.evaluation.photos import evaluate_photos, query_photos, read_truth
from lookalike.evaluation.retrieval import evaluate, every_image, score
from lookalike_types.errors import InvalidRequest, NoLabels
from tests.needs import dataset
from tests.pictures import picture, write


def test_the_measures_on_a_list_worked_out_by_hand():
    scores = score([(np.array([True, False, True, False]), 4)])
    assert scores.precision == {1: 1, 3: 0.6667, 10: 0.2, 20: 0.1, 100: 0.02}
    assert (scores.recall, scores.mean_average_precision) == (0.5, round((1 + 2 / 3) / 4, 4))
    assert scores.curve == [1, 1, 0.6667, 0.6667, 0.6667, 0, 0, 0, 0, 0]
    assert score([(np.array([True]), 1), (np.array([], bool), 1)]).mean_average_precision == 0.5


def test_the_command_scores_sweeps_plots_and_leaves_the_users_index_alone(tmp_path):
    files = {
        f"${label}^/{quality}.jpg": picture(label, quality=quality)
        for label in range(3)
        for quality in (70, 80, 90)
    }
    folder, data = write(tmp_path / "photos", files), tmp_path / "data"
    found = run_json(data, "evaluate", folder, "--method", "two-phase", "--plot", tmp_path / "plot.png")
    assert (found["overall"]["mean_average_precision"], found["overall"]["precision"]["10"]) == (1, 0.2)
    recalls = [row["recall"] for row in found["thresholds"]]
    assert len(found["classes"]) == 3 and recalls == sorted(recalls) and recalls[-1] == 1
    assert Image.open(tmp_path / "plot.png").width > 1000
    assert not data.exists()
    assert ".png" in run(data, "evaluate", folder, "--plot", tmp_path / "plot.docx", status=1).stderr


def test_a_folder_with_no_labels_is_told_so(sqlite_library, photos):
    sqlite_library.index(photos / "a")
    with pytest.raises(NoLabels, match="sub-folder"):
        evaluate(sqlite_library)


@pytest.fixture
def shelf(tmp_path):
    """References, and inside them a folder of queries: two right, one misnamed, one absent, one damaged."""
    queries = {"A-1@1.jpg": 1, "ä-2.JPG": 2, "a-3@x.jpg": 4, "other.jpg": 9}
    files = {f"my [photos]/{name}": picture(seed, quality=60) for name, seed in queries.items()}
    references = {"a-1.jpg": 1, "more/Ä-2@front.jpg": 2, "A-3.jpg": 3, "0004.jpg": 4}
    return write(tmp_path / "shelf", files | references | {"my [photos]/cut.jpg": b"words"})


def test_query_photos_are_judged_by_their_names(shelf, tmp_path):
    found = run_json(tmp_path / "data", "evaluate", shelf, "--queries", shelf / "my [photos]")
    assert [found[name] for name in ("images", "present", "absent", "top1", "top5")] == [4, 3, 1, 0.6667, 1]
    assert [(miss["query"], miss["first"]) for miss in found["misses"]] == [("a-3@x.jpg", "0004.jpg")]
    assert (found["absent_verified"], found["failures"][0]["path"]) == (0, "cut.jpg")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_query_photos_are_judged_by_a_table(sqlite_library, shelf, tmp_path, encoding):
    sqlite_library.index(shelf, excludes=["my*"])
    photos, table = query_photos(shelf / "my [photos]"), tmp_path / "truth.csv"
    rows = ["Query;Reference", "a-3@x.jpg;0004", "ä-2.JPG;shelf\\more\\Ä-2@front.jpg", "other.jpg;"]
    table.write_text("\n".join(rows), encoding)
    found = evaluate_photos(sqlite_library, photos, read_truth(table))
    assert (found.present, found.absent, found.top1) == (2, 1, 1) and "2 of the query photos" in found.notes[
        0
    ]
    table.write_text("\n".join([*rows, "A-1@1.jpg;b-1.jpg"]), encoding)
    with pytest.raises(InvalidRequest, match=r"Line 5 .* 'b-1.jpg'"):
        evaluate_photos(sqlite_library, photos, read_truth(table))


def test_wang(tmp_path):
    folder = dataset("wang")
    with Library(tmp_path) as library:
        library.index(folder, labels="wang")
        assert 0.53 <= evaluate(library, method="two-phase", threshold=None).overall.precision[20] <= 0.55
        assert evaluate(library, method="fusion").overall.precision[20] >= 0.895
        for image in every_image(library)[::3]:
            for method in ("two-phase", "fusion"):
                assert library.ranked_ids(folder / image.path, method=method)[0] == image.id


def test_wang_turned_grey(sqlite_library, tmp_path):
    (tmp_path / "grey").mkdir()
    for path in dataset("wang").glob("*.jpg"):
        Image.open(path).convert("L").save(tmp_path / "grey" / path.name, quality=95)
    sqlite_library.index(tmp_path / "grey", labels="wang")
    assert evaluate(sqlite_library, method="fusion").overall.precision[20] >= 0.795


@pytest.mark.parametrize(("name", "cutoff", "floor"), [("flowers17", 20, 0.77), ("ukbench", 3, 0.968)])
def test_other_sets(sqlite_library, name, cutoff, floor):
    sqlite_library.index(dataset(name))
    assert evaluate(sqlite_library, method="fusion").overall.precision[cutoff] >= floor
    # `auto` is asked by one image in ten, since it takes several times as long.
    label_of = {image.id: image.label for image in every_image(sqlite_library)}

    def hits(method):
        return sum(
            label_of[found] == label_of[asked]
            for asked in list(label_of)[::10]
            for found in sqlite_library.ranked_ids(like=[asked], method=method)[:cutoff]
        )

    # A likely match now and then displaces a hit, which a sample does not make up for.
    assert hits("auto") >= 0.997 * hits("fusion")
