"""Whatever becomes of numba's cache, kernels run."""

import os
import subprocess
import sys

import pytest

SUBROUTINE = """
from lookalike_indexer.features.kernel import subroutine

@subroutine
def twice(number):
    return 2 * number
"""
SCRIPT = """
from lookalike_indexer.features.kernel import kernel
from twice import twice

@kernel
def double(number):
    return twice(number)

print(double(21), len(double.stats.cache_hits))
"""


@pytest.fixture
def run(tmp_path):
    """Runs one kernel in a new process, and says whether it came from the cache."""
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "twice.py").write_text(SUBROUTINE)
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}

    def run(**settings):
        printed = subprocess.check_output([sys.executable, tmp_path / "script.py"], env=inherited | settings)
        answer, hits = printed.split()
        assert answer == b"42"
        return bool(int(hits))

    return run


@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
def test_a_cache_that_is_cut_short_is_made_again(run, tmp_path, suffix):
    assert not run()
    [file] = tmp_path.rglob(f"*{suffix}")
    file.write_bytes(file.read_bytes()[:60])
    assert not run()
    assert run()


def test_no_folder_has_to_be_writable(run, tmp_path):
    blocked = tmp_path / "__pycache__"
    blocked.touch()  # a file in the way stops even the superuser
    assert not run(HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
    assert not list(tmp_path.rglob("*.nbi"))


def test_a_changed_subroutine_is_never_run_from_the_cache(run, tmp_path):
    assert not run()
    assert run()
    (tmp_path / "twice.py").write_text(SUBROUTINE.replace("2 * number", "number + number"))
    assert not run()
