"""The command line."""

import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from benchmarks.processes import run, run_json
from lookalike import Library
from lookalike.cli import app
from tests.pictures import picture, write


@pytest.fixture
def lookalike(tmp_path, inline_workers):
    def invoke(*arguments, status=0, input=None):
        done = CliRunner().invoke(
            app, list(map(str, arguments)), input, {"LOOKALIKE_DATA": str(tmp_path / "data")}
        )
        assert done.exit_code == status, (done.output, done.exception)
        return done

    return invoke


def test_help_loads_nothing_heavy():
    code = (
        "import sys, lookalike.cli; lookalike.cli.app(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "lookalike.cli" in loaded
    assert not loaded & {"numba", "numpy", "cv2", "PIL", "sqlalchemy", "fastapi", "pydantic"}


def test_index_search_and_status_as_a_script_would_use_them(photos, tmp_path):
    data = tmp_path / "data"
    indexed = run(data, "index", write(photos, {"bad.jpg": b"?"}), "--json")
    counts = {"added": 12, "updated": 0, "moved": 0, "removed": 0, "unchanged": 0, "failed": 1}
    assert json.loads(indexed.stdout).items() >= counts.items() and "bad.jpg" in indexed.stderr
    with Library(data) as library:
        expected = library.search(photos / "b/2.jpg", limit=3).model_dump()["results"]
    assert run_json(data, "search", photos / "b/2.jpg", "--limit", 3)["results"] == expected
    photos.rename(tmp_path / "gone")
    assert "cannot be read" in run(data, "index", status=1).stderr
    status = run_json(data, "status")
    assert (status["images"], status["failures"][0]["path"]) == (12, "bad.jpg")
    assert "No such file" in run(data, "search", tmp_path / "absent.jpg", status=1).stderr
    assert "max_upload_mb" in run(data, "status", status=1, max_upload_mb="lots").stderr


def test_every_kind_of_query(lookalike, photos):
    lookalike("index", photos)

    def search(*arguments, **options):
        return json.loads(lookalike("search", *arguments, "--json", **options).stdout)

    assert search("-", input=picture(21))["results"][0]["path"] == "c/1.jpg"
    assert search("--color", "#c0392b:0.7", "--color", "fff")["method"] == "colors"
    assert len(search("--like", 1, "--like", 2, "--unlike", 3)["results"]) == 9
    assert {found["label"] for found in search("--like", 1, "--filter", '{"label": "c"}')["results"]} == {"c"}
    assert sorted(found["label"] for found in search("--like", 1, "--group-by", "label")["results"]) == [
        "b",
        "c",
    ]
    assert search(photos / "a/0.jpg", "--crop", "0,0,0.5,0.5")["results"][0]["score"] < 1
    assert "histogram_distance" in lookalike("search", "--like", 1, "--candidates", 2, "--explain").stdout
    assert lookalike("classify", photos / "b/0.jpg").stdout.startswith("b (confidence")
    assert "Copy: yes, byte for byte" in lookalike("compare", photos / "a/0.jpg", 1).stdout
    assert "four fractions" in lookalike("search", "--like", 1, "--crop", "half", status=2).stderr


def test_names_cannot_act_on_the_terminal(lookalike, tmp_path):
    name = "\x1b[2J[bold]\u202e\n"
    folder = write(
        tmp_path / name, {f"{name}/{name}{seed}.jpg": seed // 2 for seed in range(3)} | {f"{name}.jpg": b"?"}
    )
    for command in (
        ["index", folder],
        ["status"],
        ["search", "--like", 1],
        ["duplicates"],
        ["evaluate", folder],
    ):
        output = lookalike(*command).output
        assert r"\x1b[2J[bold]\u202e\n" in output and "\x1b" not in output, command


def test_looking_after_an_index(lookalike, photos, tmp_path):
    def status():
        return json.loads(lookalike("status", "--json").stdout)

    lookalike("index", photos)
    lookalike("configure", "--default-method", "two-phase", "--clusters", 2)
    lookalike("backup", tmp_path / "backup")
    moved = photos.rename(tmp_path / "moved")
    lookalike("folders", "move", photos, moved)
    (moved / "a/0.jpg").unlink()
    assert "1 removed, 11 unchanged" in lookalike("index").stdout
    assert "Purged 1 missing image." in lookalike("purge").stdout
    lookalike("restore", tmp_path / "backup", input="n\n", status=1)
    assert status()["images"] == 11
    lookalike("folders", "forget", moved)
    assert (status()["images"], len(list(moved.rglob("*.jpg")))) == (0, 11)
    lookalike("restore", tmp_path / "backup")
    assert (status()["images"], status()["default_method"]) == (12, "two-phase")
    assert lookalike("key").stdout == lookalike("key").stdout != ""
