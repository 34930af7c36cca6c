"""Each option is declared once, and type checkers, the library and the command line all follow it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from lookalike.cli import app
from lookalike.search.methods import METHODS
from lookalike.settings import SettingOptions, Settings
from lookalike_types.errors import InvalidRequest
from lookalike_types.options import CommonSearchOptions, ImageChanges, SearchOptions
from lookalike_types.validation import checked, fields_of

ROOT = Path(__file__).parents[1]

PROGRAM = """\
from lookalike.library.library import Library

def use(library: Library) -> None:
    library.search("a.jpg", limit=5, metric="cityblock", colors=[{"hex": "#f00"}], min_score=None)
    library.search("a.jpg", limt=5)
    library.search("a.jpg", limit="five")
    library.classify("a.jpg", metric="manhattan")
    library.index("photos", with_method=["texture"])
    Library("index", workers=2)
    Library("index", worker=2)
"""


def test_mypy_rejects_a_misspelt_or_mistyped_option(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    # Only the facade and the types are read: with every dependency it takes a minute.
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\nfollow_imports = skip\nignore_missing_imports = true\n"
        "[mypy-lookalike.library.library,lookalike.settings,lookalike_types.options]\n"
        "follow_imports = silent\n"
    )
    found = subprocess.run(
        [sys.executable, "-m", "mypy", "program.py"],
        cwd=tmp_path,
        env={**os.environ, "MYPYPATH": os.pathsep.join(str(ROOT / name) for name in ("app", "client"))},
        capture_output=True,
        text=True,
    ).stdout
    errors = [line.split(":") for line in found.splitlines() if ": error:" in line]
    assert [int(line) for _, line, *_ in errors] == [5, 6, 7, 8, 10], found


def test_library_takes_every_setting_as_a_typed_keyword():
    assert {"data", *SettingOptions.__annotations__} == set(Settings.model_fields)


def test_defaults_are_filled_and_null_stands_for_them():
    options = checked(SearchOptions, {"limit": None, "offset": "3", "crop": None})
    assert (options["limit"], options["offset"], options["like"], options["crop"]) == (20, 3, [], None)
    assert checked(ImageChanges, {"label": None}) == {"label": None}


def test_a_flood_of_unknown_options_is_one_short_error():
    for given in (dict.fromkeys(map(str, range(10_000)), 1), {"x" * 10_000: 1}):
        with pytest.raises(InvalidRequest) as raised:
            checked(SearchOptions, given)
        assert len(str(raised.value)) < 200


def test_every_search_option_is_common_or_a_methods_own_and_has_a_flag():
    own = {name for method in METHODS.values() for name in method.accepts}
    assert own == fields_of(SearchOptions).keys() - fields_of(CommonSearchOptions).keys()
    flags = {parameter.name for parameter in typer.main.get_command(app).commands["search"].params}
    assert flags >= fields_of(SearchOptions).keys()


@pytest.mark.parametrize(
    ("module", "absent"),
    [("lookalike_types.replies", "numpy sqlalchemy PIL lookalike"), ("lookalike.cli", "pydantic numpy")],
)
def test_the_types_and_the_help_import_nothing_heavy(module, absent):
    program = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert not set(loaded.stdout.split()) & set(absent.split())
