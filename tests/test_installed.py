"""Lookalike as users get it: built, installed outside the checkout, and run as the docs say."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from benchmarks import processes
from benchmarks.processes import environment, server
from tests.needs import need
from tests.pictures import picture, write

ROOT = Path(__file__).parents[1]
# Examples that would install, block or need something beyond a folder of pictures.
NOT_RUN = re.compile(r"make |docker |export |pip |lookalike (serve|demo)")


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The command of a new environment, with a wheel built from just what the Dockerfile copies."""
    place = tmp_path_factory.mktemp("installed")
    (place / "source").mkdir()
    for name in re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, place / "source" / name)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", place / "env"], check=True)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run(
        [*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", place, place / "source"], check=True
    )
    subprocess.run(
        [*pip, "--python", place / "env/bin/python", "install", "--no-deps", *place.glob("*.whl")], check=True
    )
    # The dependencies are borrowed. A path named this way does not bring the editable checkout with it.
    next(place.glob("env/lib/*/site-packages")).joinpath("borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    return place / "env/bin"


def test_the_installed_command_runs_the_examples_in_the_docs(installed, tmp_path, monkeypatch):
    need(shutil.which("curl"), "curl")
    write(tmp_path / "Pictures", {f"{'ab'[seed % 2]}/{seed}.jpg": seed for seed in range(6)})
    write(tmp_path, {"photo.jpg": picture(3, quality=90)})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(processes, "COMMAND", [str(installed / "lookalike")])
    env = environment(tmp_path / "data") | {"HOME": str(tmp_path), "no_proxy": "*"}
    env["PATH"] = f"{installed}{os.pathsep}{env['PATH']}"

    def run(*command):
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        assert done.returncode == 0, (command, done.stderr)
        return done.stdout

    assert str(installed.parent) in run("python", "-c", "import lookalike; print(lookalike.__file__)")
    pages = ["reference/cli", "reference/api", "guides/server", "reference/python"]
    pages = ["README.md", *(f"docs/{page}.md" for page in pages)]
    lines = [line for page in pages for block in examples(page, "sh") for line in block.splitlines()]
    commands = [line for line in lines if not NOT_RUN.match(line)]
    assert len(commands) > 15
    for command in commands:
        if not command.startswith("curl"):
            run("sh", "-c", command)
    for code in (block for page in pages for block in examples(page, "python")):
        assert ".jpg" in run("python", "-c", code)
    with server(tmp_path / "data") as api:
        assert "Lookalike" in api.get("/").text and api.get("/docs").status_code == 200
        curls = [
            command.replace("http://127.0.0.1:8000", str(api.base_url))
            for command in commands
            if "curl" in command
        ]
        replies = [json.loads(run("sh", "-c", f"{curl} --fail")) for curl in curls]
    assert (replies[0]["method"], replies[0]["results"][0]["path"]) == ("two-phase", "b/3.jpg")
