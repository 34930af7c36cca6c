"""Serve the application with uvicorn, in one process or in several."""

import ctypes
import gc
import logging
import multiprocessing
import os
import platform
import signal
import socket
import tempfile
import threading
from functools import partial

import uvicorn
from fastapi import FastAPI
from prometheus_client.multiprocess import mark_process_dead
from uvicorn.supervisors import Multiprocess

from lookalike.api.app import create_app
from lookalike.api.monitoring import SHARED_FOLDER
from lookalike.library import Library
from lookalike.settings import MEGABYTE, Settings
from lookalike_types.errors import LookalikeError

SHUTDOWN_SECONDS = 5
# uvicorn replaces a worker that is silent this long. A busy machine can take a minute to start one.
WORKER_SILENCE_SECONDS = 120
GLIBC_MALLOC = {
    -8: 1,  # M_ARENA_MAX, or each thread would keep the most memory that it ever used
    # M_MMAP_THRESHOLD and M_TRIM_THRESHOLD, at the highest that glibc would raise them to by itself.
    # Returning a request's buffers to the system and faulting them in again tripled a 4 MB upload's cost.
    -3: 32 * MEGABYTE,
    -1: 64 * MEGABYTE,
}


def listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))  # IPv4 first
        listener = socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        raise LookalikeError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another with --host or --port."
        ) from error
    # Connections inherit it. Without uvloop, as on Windows, nothing else sets it, and replies lag.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(library: Library, listener: socket.socket, key: str | None, *, watch: bool, processes: int) -> None:
    """Answer requests until interrupted. This process alone runs the jobs and watches the folders."""
    _prepare_process()
    config = partial(
        uvicorn.Config,
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        timeout_worker_healthcheck=WORKER_SILENCE_SECONDS,
    )
    if processes == 1:
        uvicorn.Server(config(create_app(library, key, watch=watch))).run([listener])
        return
    library.start(watch=watch)
    with tempfile.TemporaryDirectory(prefix="lookalike-metrics-", ignore_cleanup_errors=True) as folder:
        os.environ[SHARED_FOLDER] = folder  # read by the workers when they import prometheus_client
        factory = partial(_worker_app, library.settings, key, gc.get_threshold()[0])
        _Supervisor(config(factory, factory=True, workers=processes), [listener]).run()


class _Supervisor(Multiprocess):
    """uvicorn's supervisor, which also stops counting the requests of a worker that died."""

    def keep_subprocess_alive(self) -> None:
        before = {process.pid for process in self.processes}
        super().keep_subprocess_alive()
        for pid in before - {process.pid for process in self.processes}:
            mark_process_dead(pid)  # type: ignore[no-untyped-call]


def _worker_app(settings: Settings, key: str | None, gc_threshold: int) -> FastAPI:
    """The app factory of a worker process."""
    gc.set_threshold(gc_threshold)
    _prepare_process()
    threading.Thread(target=_stop_with_parent, name="lookalike-parent", daemon=True).start()
    return create_app(Library(**settings.model_dump()), key, background=False)


def _stop_with_parent() -> None:
    """End this worker when its parent dies, or it would keep the port of a server that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)


def _prepare_process() -> None:
    if platform.libc_ver()[0] == "glibc":
        for parameter, value in GLIBC_MALLOC.items():
            ctypes.CDLL(None).mallopt(parameter, value)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("lookalike").setLevel(logging.INFO)
