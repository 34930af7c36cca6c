import json

import numpy as np
import pytest
from PIL import Image
from skimage import data
from typer.testing import CliRunner

from lookalike.cli import app
from lookalike.evaluation.textures import Trial, hold_out, run_experiment
from lookalike_types.errors import FolderUnavailable, InvalidRequest


def write(folder, pictures):
    for name, pixels in pictures.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / name)
    return folder


def command(*arguments):
    done = CliRunner().invoke(app, ["evaluate-textures", *map(str, arguments), "--splits", "2"])
    assert done.exit_code == 0, done.exception
    return done


def stripes(seed, upright):
    plane = 60 + 120 * (np.arange(64) // 3 % 2) + np.random.default_rng(seed).integers(0, 20, (64, 64))
    return (plane if upright else plane.T).astype(np.uint8)


def test_each_picture_is_a_texture_and_all_48_cells_are_filled(tmp_path):
    folder = write(tmp_path, {"brick.png": data.brick()[:256, :256], "grass.png": data.grass()[:256, :256]})
    (folder / "broken.png").write_bytes(b"no picture")
    write(folder, {"tiny.png": data.gravel()[:20, :20]})

    done = command(folder, "--json")
    report = json.loads(done.stdout)
    cells = {(cell["family"], cell["treatment"]): cell for cell in report["cells"]}
    assert (report["classes"], report["tiles"], report["split_by"], len(cells)) == (2, 32, "tile", 48)
    assert [cells[family, "R/G & R/B"]["features"] for family in ("Gabor", "Wavelet", "CGM")] == [24, 24, 48]
    assert cells["Wavelet", "Covariance signatures"]["features"] == 72
    # Grey pictures have no ratios, which leaves a guess between two.
    assert (cells["Gabor", "Grey"]["mean"], cells["Gabor", "R/G"]["mean"]) == (100, 50)
    assert {claim["verdict"] for claim in report["bands_against_ratios"]} == {"trail"}
    assert len(report["floats_against_bytes"]) == 4
    assert [skipped["path"] for skipped in report["skipped"]] == ["broken.png", "tiny.png"]
    assert "broken.png" in done.stderr


def test_sub_folders_are_classes_and_the_confused_ones_are_named_as_plain_text(tmp_path):
    kinds = {"[bold]twin": True, "twin\x1b[31m": True, "other": False}
    pictures = {
        f"{name}/{number}.png": stripes(number, upright)
        for name, upright in kinds.items()
        for number in range(5)
    }
    folder = write(
        tmp_path, pictures | {"alone/0.png": data.grass()[:64, :64], "loose.png": stripes(0, True)}
    )

    done = command(folder, "--tile", 32)
    assert "splits by photo" in done.stdout
    confused = done.stdout.partition("most confused")[2]
    assert "[bold]twin" in confused and r"twin\x1b[31m" in confused and "other" not in confused
    assert "alone has one photo" in done.stderr and "loose.png" in done.stderr


def test_a_large_folder_is_sampled(tmp_path):
    folder = write(tmp_path, {"brick.png": data.brick(), "grass.png": data.grass()})
    assert run_experiment(folder, max_tiles=10, splits=1).tiles == 10


def test_a_photo_is_never_on_both_sides_of_a_split():
    photos = np.repeat(np.arange(13), 4)
    classes = np.array([0] * 10 + [1] * 2 + [2])[photos]
    test = hold_out(classes, photos, np.random.default_rng(0))
    assert not set(photos[test]) & set(photos[~test])
    assert np.bincount(classes[test], minlength=3).tolist() == [8, 4, 0]


def test_a_gap_counts_only_beyond_its_own_spread():
    def trial(*right):
        return Trial([np.ones(10)] * len(right), [np.arange(10) < count for count in right])

    assert trial(9, 8).against(trial(7, 7)) == "beat"
    assert trial(7, 7).against(trial(9, 8)) == "trail"
    assert trial(9, 6).against(trial(7, 7)) == "match"


def test_a_folder_that_cannot_be_tested_says_why(tmp_path):
    with pytest.raises(FolderUnavailable):
        run_experiment(tmp_path / "absent")
    with pytest.raises(InvalidRequest, match="Two classes"):
        run_experiment(write(tmp_path, {"a.png": stripes(0, True)}))
    with pytest.raises(InvalidRequest, match="only one tile"):
        run_experiment(write(tmp_path, {"b.png": stripes(0, False)}))
