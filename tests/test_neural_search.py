"""`dino` and `siglip` through the library, on their real weights."""

import subprocess
import sys

import numpy as np
import pytest
from skimage import data

from benchmarks.processes import run, run_json
from lookalike import Library
from lookalike_indexer.features.neural import DINO, SIGLIP
from lookalike_types.errors import InvalidRequest, MethodUnavailable
from tests import pictures
from tests.conftest import InlineWorkers
from tests.neural_models import need_model

SUBJECTS = {"cat": data.chelsea, "coffee": data.coffee, "rocket": data.rocket}


def view(subject, number):
    """Views 0 and 1 are indexed. View 2 has other colours, so that only what it shows can match it."""
    photo = SUBJECTS[subject]()
    views = photo, photo[30:, :40:-1], photo[:-20, 20:, ::-1]
    return pictures.encode(np.ascontiguousarray(views[number]))


@pytest.fixture(scope="module")
def album(tmp_path_factory):
    files = {f"{subject}/{number}.jpg": view(subject, number) for subject in SUBJECTS for number in (0, 1)}
    return pictures.write(tmp_path_factory.mktemp("album"), files)


@pytest.fixture(scope="module")
def indexes(album, tmp_path_factory):
    """Gives a library that has the method asked for. Tests only read it."""
    with Library(tmp_path_factory.mktemp("data"), database_url=None) as library:

        def with_method(descriptor):
            need_model(descriptor)
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr("lookalike.library.indexing.LocalWorkers", InlineWorkers)
                library.index(album, with_methods=[descriptor.name])
            return library

        yield with_method


@pytest.fixture
def siglip(indexes):
    return indexes(SIGLIP)


def ids_of(library):
    return {image.path: image.id for image in library.images.list().images}


def labels(reply, count=None):
    return [result.label for result in reply.results[:count]]


@pytest.mark.parametrize("descriptor", [DINO, SIGLIP], ids=lambda descriptor: descriptor.name)
class TestByPicture:
    def test_finds_the_subject_in_other_colors(self, indexes, descriptor):
        library = indexes(descriptor)
        reply = library.search(view("cat", 2), method=descriptor.name, explain=True)
        scores = [result.score for result in reply.results]
        assert labels(reply, 2) == ["cat", "cat"]
        assert scores == sorted(scores, reverse=True) and scores[1] > 0.6 and 0 <= scores[2] < 0.45
        assert reply.results[0].explain["cosine"] > reply.results[-1].explain["cosine"]
        assert library.search(view("cat", 0), method=descriptor.name).results[0].score > 0.999

    def test_filter_crop_and_unlike(self, indexes, descriptor):
        library, method = indexes(descriptor), descriptor.name
        ids = ids_of(library)
        reply = library.search(like=[ids["cat/0.jpg"]], method=method, filter={"label": "rocket"})
        assert labels(reply) == ["rocket", "rocket"]

        pair = pictures.encode(np.hstack([data.chelsea(), data.coffee()[50:350, 75:526]]))
        for left, subject in ((0, "cat"), (0.5, "coffee")):
            crop = {"x": left, "y": 0, "width": 0.5, "height": 1}
            assert labels(library.search(pair, method=method, crop=crop), 2) == [subject] * 2
        for unwanted, subject in (("cat", "coffee"), ("coffee", "cat")):
            reply = library.search(pair, method=method, unlike=[ids[f"{unwanted}/0.jpg"]])
            assert labels(reply, 2) == [subject] * 2

    def test_classify_names_what_it_knows_and_nothing_else(self, indexes, descriptor):
        library = indexes(descriptor)
        assert library.classify(view("coffee", 2), method=descriptor.name).label == "coffee"
        assert library.classify(pictures.encode(data.brick()), method=descriptor.name).label is None


@pytest.mark.parametrize(
    ("text", "subject"),
    [("a cat", "cat"), ("a cup of espresso", "coffee"), ("a rocket launch pad", "rocket")],
)
def test_words_choose_siglip_and_find_their_subject(siglip, text, subject):
    reply = siglip.search(text=text, explain=True)
    assert reply.method == "siglip" and labels(reply, 2) == [subject] * 2
    assert reply.results[1].score > 0.55 > 0.45 > reply.results[2].score
    for result in reply.results:
        assert result.score == pytest.approx(result.explain["text"], abs=0.002)
    assert siglip.classify(text=text).label == subject


def test_words_mix_with_pictures_and_filters(siglip):
    ids = ids_of(siglip)
    both = siglip.search(text="a cat", like=[ids["coffee/0.jpg"]], explain=True)
    assert sorted(labels(both, 3)) == ["cat", "cat", "coffee"]
    best = both.results[0]
    assert best.score == pytest.approx((best.explain["text"] + best.explain["like"]) / 2, abs=0.002)
    for unwanted, subject in (("cat", "rocket"), ("rocket", "cat")):
        reply = siglip.search(text="a cat or a rocket", unlike=[ids[f"{unwanted}/0.jpg"]])
        assert labels(reply, 2) == [subject] * 2
    assert labels(siglip.search(text="a cat", filter={"label": "coffee"})) == ["coffee", "coffee"]


@pytest.mark.parametrize("text", ["?!", "  "])
def test_text_without_words_is_refused(siglip, text):
    with pytest.raises(InvalidRequest, match="English"):
        siglip.search(text=text)


def test_words_over_http(api, library):
    need_model(SIGLIP)
    assert "--with siglip" in api.post("/search", json={"text": "a cat"}).json()["detail"]
    library.index(with_methods=["siglip"])
    for subject in ("coffee", "cat"):
        assert api.post("/images", files={"image": view(subject, 0)}, data={"label": subject}).is_success
    results = api.post("/search", json={"text": "a cat", "explain": True}).json()["results"]
    assert [result["label"] for result in results] == ["cat", "coffee"]
    assert results[0]["score"] == pytest.approx(results[0]["explain"]["text"], abs=0.005)


def test_adding_a_method_is_searchable_meanwhile_resumes_and_is_remembered(library, album, monkeypatch):
    need_model(DINO)
    library.index(album)
    query = view("cat", 2)
    with pytest.raises(MethodUnavailable, match="--with dino"):
        library.search(query, method="dino")

    def interrupt(progress):
        if progress.stage == "completing" and progress.done:
            raise KeyboardInterrupt

    monkeypatch.setattr("lookalike_indexer.sync.workers.COMMIT_FILES", 1)
    with pytest.raises(KeyboardInterrupt):
        library.index(with_methods=["dino"], on_progress=interrupt)
    meanwhile = library.search(query, method="dino")
    done = len(meanwhile.results)
    assert 0 < done < 6 and meanwhile.coverage == pytest.approx(done / 6, abs=0.01)
    usual = library.search(query)
    assert (usual.method, len(usual.results), usual.coverage) == ("auto", 6, None)

    assert library.index().described == 6 - done
    uploaded = library.images.add(query)
    reply = library.search(query, method="dino")
    assert (reply.results[0].id, len(reply.results), reply.coverage) == (uploaded.id, 7, None)


def test_without_the_model_the_rest_works_and_catches_up_later(sqlite_library, album, monkeypatch, tmp_path):
    need_model(DINO)
    library = sqlite_library
    library.index(album, with_methods=["dino"])
    with monkeypatch.context() as patch:
        patch.setenv("LOOKALIKE_DINO_MODEL", str(tmp_path / "gone"))
        uploaded = library.images.add(view("cat", 2))
        assert "`dino` is left for later" in library.index().notes[0]
        stored = library.search(like=[ids_of(library)["cat/0.jpg"]], method="dino")
        assert labels(stored, 1) == ["cat"] and stored.coverage < 1
        with pytest.raises(MethodUnavailable, match="LOOKALIKE_DINO_MODEL"):
            library.search(view("cat", 2), method="dino")
        assert "dino" not in library.compare(view("cat", 0), uploaded.id).scores
    assert library.index().described == 1
    assert library.compare(view("cat", 0), uploaded.id).scores["dino"] > 0.6


def test_the_command_with_real_workers_and_a_local_folder(album, tmp_path):
    folder = need_model(DINO)
    indexed = run(tmp_path, "index", album, "--with", "dino", "--workers", 1, dino_model=folder)
    assert indexed.stdout.startswith("6 added") and "`auto` now uses `dino`" in indexed.stderr
    reply = run_json(tmp_path, "search", "--like", 1, "--method", "dino", dino_model=tmp_path / "gone")
    assert len(reply["results"]) == 5


def test_preparing_loads_no_torch_and_describing_no_transformers():
    need_model(DINO)
    script = """
import sys, numpy, lookalike.library
from lookalike_indexer.features.neural import DINO, DecodedImage
assert "huggingface_hub" not in sys.modules
DINO.prepare()
assert "torch" not in sys.modules
DINO.describe(DecodedImage(numpy.zeros((4, 4, 3), "uint8")))
assert "transformers" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
