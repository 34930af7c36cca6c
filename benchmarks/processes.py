"""The real command and a real server, each in its own process, on loopback. The tests use these too."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import httpx2

COMMAND = [sys.executable, "-m", "lookalike"]
# Chromium then talks to nothing but the page's own server.
QUIET_BROWSER = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

Found = TypeVar("Found")


class Server(httpx2.Client):
    """A client of the server, which also knows its process and its log."""

    process: subprocess.Popen[str]
    log: Path


def environment(data: Path, **settings: object) -> dict[str, str]:
    given = {f"LOOKALIKE_{name.upper()}": str(value) for name, value in settings.items() if value is not None}
    clean = {name: value for name, value in os.environ.items() if not name.startswith("LOOKALIKE_")}
    return clean | given | {"LOOKALIKE_DATA": str(data)}


def start(
    data: Path, *arguments: object, log: Any = subprocess.PIPE, **settings: object
) -> subprocess.Popen[str]:
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.Popen(
        command, env=environment(data, **settings), stdout=subprocess.PIPE, stderr=log, text=True
    )


def run(
    data: Path, *arguments: object, status: int = 0, **settings: object
) -> subprocess.CompletedProcess[str]:
    process = start(data, *arguments, log=subprocess.PIPE, **settings)
    stdout, stderr = process.communicate()
    assert process.returncode == status and "Traceback" not in stderr, stderr
    return subprocess.CompletedProcess(process.args, status, stdout, stderr)


def run_json(data: Path, *arguments: object, **settings: Any) -> Any:
    return json.loads(run(data, *arguments, "--json", **settings).stdout)


@contextmanager
def server(data: Path, *arguments: object, command: str = "serve", **settings: object) -> Iterator[Server]:
    data.mkdir(parents=True, exist_ok=True)
    log = data / f"server-{time.monotonic_ns()}.log"
    with open(log, "w") as errors:
        process = start(data, command, "--port", "0", *arguments, log=errors, **settings)
    assert process.stdout is not None
    try:
        words = process.stdout.readline().split()
        assert words, log.read_text()
        with Server(base_url=words[3], timeout=120, trust_env=False) as client:
            client.process, client.log = process, log
            client.get("/healthz").raise_for_status()
            yield client
    finally:
        process.send_signal(signal.SIGTERM)
        try:
            process.wait(30)
        finally:
            process.kill()
            process.stdout.close()


def eventually(check: Callable[[], Found], seconds: float = 90) -> Found:
    """What `check` returns, once that is true."""
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.05)
    return found
