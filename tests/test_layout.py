"""The architecture's rules, and docs that name everything users can call."""

import ast
import re
from pathlib import Path

import pytest
import typer

from lookalike.api.app import create_app
from lookalike.cli import app
from lookalike.settings import Settings

ROOT = Path(__file__).parents[1]


def imports(folder):
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((path, f"{node.module}.{alias.name}") for alias in node.names)


@pytest.mark.parametrize(
    ("folder", "forbidden", "unless_in"),
    [
        ("indexer", r"lookalike\.", None),
        ("client/lookalike_client", r"lookalike(_indexer)?\.", None),
        ("client", r"lookalike(_indexer)?\.|sqlalchemy|fastapi", None),
        ("app/lookalike/search", r"lookalike\.(library|api|cli)", None),
        ("app/lookalike/library", r"lookalike\.(api|cli)", None),
        ("app", r"PIL|sqlite3|sqlalchemy\.(?!Connection)", None),
        ("indexer", r"PIL", "imaging"),
        ("indexer", r"sqlite3|sqlalchemy\.(?!Connection)", "catalog"),
    ],
)
def test_imports_run_one_way(folder, forbidden, unless_in):
    found = list(imports(folder))
    assert found
    assert [
        (path, name) for path, name in found if re.match(forbidden, name) and unless_in not in path.parts
    ] == []


def test_every_command_option_route_and_setting_is_documented(sqlite_library):
    def words(command, name):
        yield name
        yield from (
            option for parameter in command.params for option in parameter.opts if option.startswith("--")
        )
        for inner, sub in getattr(command, "commands", {}).items():
            yield from words(sub, f"{name} {inner}")

    docs = "".join(path.read_text() for path in (ROOT / "docs").rglob("*.md"))
    routes = [path.removeprefix("/api/v1") for path in create_app(sqlite_library, None).openapi()["paths"]]
    settings = [f"LOOKALIKE_{name.upper()}" for name in Settings.model_fields]
    assert [
        word
        for word in [*words(typer.main.get_command(app), "lookalike"), *routes, *settings]
        if word not in docs
    ] == []


def test_links_in_the_docs_lead_somewhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    links = [
        (page, link) for page in pages for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    ]
    assert links and [(page, link) for page, link in links if not (page.parent / link).exists()] == []
