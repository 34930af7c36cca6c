"""A real Dask scheduler and workers, each in its own process, on loopback. The tests use it too."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from benchmarks.processes import eventually

ON_LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")
CHECKOUT = Path(__file__).parents[1]


class DaskCluster:
    """`code` is a folder that a process imports from first."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.processes: list[Any] = []
        self.client: Any = None

    def start_scheduler(self, code: Path = CHECKOUT) -> None:
        from distributed import Client

        note = self.folder / "scheduler.json"
        self._start(code, "scheduler", "--port", "0", "--scheduler-file", str(note))
        self.address: str = json.loads(eventually(lambda: note.read_text() if note.exists() else ""))[
            "address"
        ]
        self.client = Client(self.address, set_as_default=False)

    def add_workers(self, number: int, code: Path = CHECKOUT, nanny: bool = False) -> dict[str, int]:
        """Gives every worker's process id, by its address."""
        wanted = len(self.client.nthreads()) + number
        for _ in range(number):
            self._start(code, "worker", self.address, "--nthreads=1", "--nanny" if nanny else "--no-nanny")
        eventually(lambda: len(self.client.nthreads()) == wanted)
        return dict(self.client.run(os.getpid))

    def family(self) -> list[Any]:
        living = [process for process in self.processes if process.poll() is None]
        return [member for process in living for member in (process, *process.children(recursive=True))]

    def close(self) -> None:
        if self.client:
            self.client.close()
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for process in self.processes:
            process.wait()

    def _start(self, code: Path, *arguments: str) -> None:
        settings = {
            "PYTHONPATH": str(code),
            "DASK_TEMPORARY_DIRECTORY": str(self.folder),
            "DASK_LOGGING__DISTRIBUTED": "error",
        }
        command = [sys.executable, "-m", "dask", *arguments, *ON_LOOPBACK]
        self.processes.append(
            psutil.Popen(command, cwd=self.folder, env=os.environ | settings, stdin=subprocess.DEVNULL)
        )
