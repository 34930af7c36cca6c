"""What some tests need and a fresh machine lacks. They skip there, and fail in CI."""

import os

import pytest

from benchmarks.common import DATA


def need(available, what):
    if not available:
        if os.environ.get("REQUIRE_ALL_TESTS"):
            pytest.fail(f"needs {what}")
        pytest.skip(f"needs {what}")


def dataset(name):
    need((DATA / name).is_dir(), f"the {name} images in BENCHMARK_DATA")
    return DATA / name
