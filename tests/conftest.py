import os
from collections import Counter
from concurrent.futures import Future

import pytest
from fastapi.testclient import TestClient

from lookalike import Library
from lookalike.api.app import create_app
from lookalike_indexer.sync.describe import describe_each
from tests import pictures
from tests.databases import database_url, postgresql_url  # noqa: F401


def pytest_terminal_summary(terminalreporter):
    """One line for each reason to skip, in place of one for each test."""
    reasons = Counter(report.longrepr[2] for report in terminalreporter.stats.get("skipped", ()))
    for reason, count in reasons.most_common():
        terminalreporter.write_line(f"{count} skipped: {reason.removeprefix('Skipped: ')}")


class InlineWorkers:
    """The real describing code, without the second that it takes to start a process for it."""

    count, reads_files, crashes = 1, True, ()

    def __init__(self, *_):
        pass

    def submit(self, sources, recipe):
        future = Future()
        future.set_result(describe_each(sources, recipe))
        return future

    def reset(self):
        pass


@pytest.fixture(autouse=True)
def _no_settings_from_outside(monkeypatch):
    for name in list(os.environ):
        if name.startswith("LOOKALIKE_"):
            monkeypatch.delenv(name)


@pytest.fixture
def inline_workers(monkeypatch):
    monkeypatch.setattr("lookalike.library.indexing.LocalWorkers", InlineWorkers)


@pytest.fixture
def library(tmp_path, database_url, inline_workers):  # noqa: F811
    """Empty, once for each kind of database."""
    with Library(tmp_path / "data", database_url=database_url) as opened:
        yield opened


@pytest.fixture
def another_library(library):
    """The same index, as another process would see it."""
    with Library(library.settings.data, database_url=library.settings.database_url) as opened:
        yield opened


@pytest.fixture
def sqlite_library(tmp_path, inline_workers):
    with Library(tmp_path / "data") as opened:
        yield opened


@pytest.fixture
def photos(tmp_path):
    """Twelve pictures in three labelled sub-folders."""
    files = {
        f"{label}/{number}.jpg": 10 * index + number
        for index, label in enumerate("abc")
        for number in range(4)
    }
    return pictures.write(tmp_path / "photos", files)


@pytest.fixture
def api(library):
    """A client of the application in this process, addressed to /api/v1."""
    with TestClient(create_app(library, None), base_url="http://localhost/api/v1") as client:
        yield client
