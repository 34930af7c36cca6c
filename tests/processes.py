"""The real command and a real server, each in its own process, on loopback."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx2

COMMAND = [sys.executable, "-m", "lookalike"]


def environment(data, **settings):
    given = {f"LOOKALIKE_{name.upper()}": str(value) for name, value in settings.items() if value is not None}
    clean = {name: value for name, value in os.environ.items() if not name.startswith("LOOKALIKE_")}
    return clean | given | {"LOOKALIKE_DATA": str(data)}


def run(data, *arguments, status=0, **settings):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], env=environment(data, **settings), capture_output=True, text=True
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def run_json(data, *arguments, **settings):
    return json.loads(run(data, *arguments, "--json", **settings).stdout)


@contextmanager
def server(data, *arguments, command="serve", **settings):
    """Gives a client for the server. Its `process` and `log` are the server's."""
    data.mkdir(parents=True, exist_ok=True)
    log = data / f"server-{time.monotonic_ns()}.log"
    with open(log, "w") as errors:
        process = subprocess.Popen(
            [*COMMAND, command, "--port", "0", *map(str, arguments)],
            env=environment(data, **settings),
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        )
    try:
        words = process.stdout.readline().split()
        assert words, log.read_text()
        with httpx2.Client(base_url=words[3], timeout=120, trust_env=False) as client:
            client.process, client.log = process, log
            assert client.get("/healthz").status_code == 200
            yield client
    finally:
        process.send_signal(signal.SIGINT)
        try:
            process.wait(30)
        finally:
            process.kill()
            process.stdout.close()


def eventually(check, seconds=90):
    """What `check` returns, once that is true."""
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.05)
    return found
