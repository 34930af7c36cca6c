"""Indexing workers end when they should, whatever the system offers to end them with."""

import ctypes
import os
import re
import signal
import subprocess
import sys

import psutil
import pytest

from benchmarks.processes import eventually
from lookalike_indexer.features.descriptor import Descriptor
from lookalike_indexer.sync import workers
from lookalike_indexer.sync.describe import Recipe
from lookalike_indexer.sync.workers import VALID_PICTURE, LocalWorkers

# One worker is crashed, one is stopped at work, and one is left running. Each tells its process id.
SCRIPT = """
import os, sys, time
from concurrent.futures import BrokenExecutor
from lookalike_indexer.sync.workers import LocalWorkers, VALID_PICTURE, Recipe

class Probe:
    heavy = False
    def __init__(self, then): self.then = then
    def records(self, _):
        print(os.getpid(), flush=True)
        self.then()

pool = LocalWorkers(1)
try:
    pool.submit([VALID_PICTURE], Recipe((Probe(lambda: os._exit(9)),), 9)).result()
except BrokenExecutor:
    pool.reset()
for _ in range(2):
    pool.submit([VALID_PICTURE], Recipe((Probe(lambda: time.sleep(600)),), 9))
    input()
    pool.reset()
"""


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_workers_end_with_their_run_and_their_parent_without_psutil_or_any_program(tmp_path):
    (tmp_path / "psutil.py").write_text("raise ImportError('not installed')")
    # On Windows a process keeps its parent's id after the parent has ended.
    (tmp_path / "sitecustomize.py").write_text(
        "import os; parent = os.getppid(); os.getppid = lambda: parent"
    )
    env = os.environ | {"PATH": str(tmp_path), "PYTHONPATH": str(tmp_path)}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", SCRIPT], env=env, text=True, **pipes) as parent:
        try:
            parent.stdout.readline()
            stopped = int(parent.stdout.readline())
            print(file=parent.stdin, flush=True)
            eventually(lambda: has_ended(stopped))
            orphan = int(parent.stdout.readline())
        finally:
            parent.kill()
        eventually(lambda: has_ended(orphan))
        assert not re.search("Traceback|psutil", parent.stderr.read())


def test_a_decoder_that_hangs_with_the_gil_is_ended_without_a_signal(monkeypatch):
    def hang(_):
        signal.signal(signal.SIGALRM, signal.SIG_IGN)  # Windows has none
        ctypes.PyDLL(None).sleep(600)

    monkeypatch.setattr(workers, "BATCH_SECONDS", 1)
    pool = LocalWorkers(1)
    try:
        with pytest.raises(pool.crashes):
            pool.submit([VALID_PICTURE], Recipe((Descriptor("hang", 1, 3, hang),), 9)).result(120)
    finally:
        pool.reset()
