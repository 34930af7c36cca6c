"""The application under uvicorn."""

import ctypes
import logging
import platform
import socket
from collections.abc import Callable

import uvicorn

from lookalike.api.app import create_app
from lookalike.keys import key_for
from lookalike.library import Library
from lookalike_types.errors import LookalikeError

SHUTDOWN_SECONDS = 5
M_ARENA_MAX = -8


def listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))  # IPv4 first
        return socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        raise LookalikeError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another with --host or --port."
        ) from error


def serve(
    library: Library, listener: socket.socket, *, watch: bool, announce: Callable[[str, bool], None]
) -> None:
    """Until interrupted. `announce` is told the address, and whether a key is needed."""
    host, port = listener.getsockname()[:2]
    key = key_for(library.settings, host)
    if platform.libc_ver()[0] == "glibc":  # or each thread would keep the most memory that it ever used
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("lookalike").setLevel(logging.INFO)
    app = create_app(library, key, watch=watch)
    announce(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}", key is not None)
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=SHUTDOWN_SECONDS,
    )
    uvicorn.Server(config).run([listener])
