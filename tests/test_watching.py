"""`--watch`: which changes are noticed, and when a run is queued."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from benchmarks.processes import eventually
from lookalike.library import watcher
from lookalike.library.watcher import Watcher
from tests.pictures import write

# Permissions do not stop root, so this gives root up once everything is imported.
WATCH_AS_A_USER = """
import os, sys, threading, watchfiles
from lookalike.library import watcher
watcher.POLL_SECONDS, watcher.QUIET_MS = 0.1, 20
if os.getuid() == 0:
    os.setuid(65534)
root = os.fsencode(sys.argv[1])
os.mkdir(root + b"/a", 0o755), os.mkdir(root + b"/lost+found", 0), os.mkdir(root + b"/z", 0o755)
for number in range(8):
    os.makedirs(root + b"/%d/deep" % number)

def expect(paths, make):
    events = watcher.file_events([watcher.Watched("default", root, [])], threading.Event())
    next(events)
    for path in paths:
        make(path)
    for _, changed in zip(range(300), events):
        if not (paths := paths - set(changed)):
            return events
    sys.exit(f"not seen: {paths}")

expect({root + b"/%d/deep/x.jpg" % number for number in range(8)} | {root + b"/z/x.jpg"}, os.mknod)
assert next(expect({root + b"/new"}, os.mkdir), None) is None  # it is set up anew for a new directory
expect({root + b"/new/x.jpg"}, os.mknod)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="other systems watch a tree without reading it")
def test_an_unreadable_directory_hides_no_change_in_the_others():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        done = subprocess.run([sys.executable, "-c", WATCH_AS_A_USER, folder], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("cancelled_at_once", [True, False])
def test_cancelling_a_new_folders_job_starts_no_other(sqlite_library, photos, monkeypatch, cancelled_at_once):
    library, turns, queue = sqlite_library, [], Watcher._queue
    monkeypatch.setattr(watcher, "POLL_SECONDS", 0.05)
    monkeypatch.setattr(watcher, "QUIET_MS", 20)
    monkeypatch.setattr(Watcher, "_queue", lambda self, changed: turns.append(queue(self, changed)))

    def let_it_look():
        enough = len(turns) + 4
        eventually(lambda: len(turns) > enough)

    watching = Watcher(library._store, library.jobs)
    try:
        let_it_look()
        job = library.jobs.submit(photos)
        if cancelled_at_once:
            library.jobs.cancel(job.id)
        library.index(photos)  # the folder becomes known, as it does when its job starts
        let_it_look()
        library.jobs.cancel(job.id)
        let_it_look()
        assert [job.state for job in library.jobs.list()] == ["cancelled"]
        write(photos, {"a/new.jpg": 70})
        eventually(lambda: library.jobs.list()[0].state == "queued")
    finally:
        watching.close()
