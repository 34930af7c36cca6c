"""`lookalike serve` and `demo`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lookalike.cli.indexing import summary
from lookalike.cli.options import Collection, Data, opened, with_options
from lookalike.cli.output import ProgressBar, complain, say
from lookalike_types.options import IndexOptions

if TYPE_CHECKING:
    from socket import socket

    from lookalike.library import Library

Host = Annotated[str, typer.Option(help="The address to listen on. Any but loopback needs the key.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")]


@with_options(IndexOptions, only=("labels", "with_methods", "without_methods"))
def serve(
    folders: Annotated[list[Path] | None, typer.Argument(help="Folders to index in the background.")] = None,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    watch: Annotated[bool, typer.Option("--watch", help="Follow changes in the indexed folders.")] = False,
    processes: Annotated[
        int,
        typer.Option(min=1, max=256, envvar="LOOKALIKE_PROCESSES", help="How many answer requests."),
    ] = 1,
    allow_dedupe: Annotated[
        bool, typer.Option("--allow-dedupe", help="Let the page move spare copies aside, and put them back.")
    ] = False,
    collection: Collection = "default",
    data: Data = None,
    **options: Any,
) -> None:
    """Serve the web app and the API."""
    from lookalike.api import server

    with server.listen(host, port) as listener, opened(data) as library:
        library.settings.allowed_folders += map(str, folders or [])
        library.settings.allow_dedupe |= allow_dedupe
        if collection != "default":
            library.settings.page_collection = collection
        known_ones: list[Path | None] = [None] if options else []
        for folder in folders or known_ones:
            library.jobs.submit(folder, collection=collection, **options)
        _serve(library, listener, watch=watch, processes=processes)


def demo(host: Host = "127.0.0.1", port: Port = 8000, data: Data = None) -> None:
    """Index sample pictures and serve them, apart from your own index."""
    from lookalike.api import server
    from lookalike.demo import add_credits, write_pictures
    from lookalike.main_key import is_loopback, main_key
    from lookalike.search.store import DEMO_FOLDER
    from lookalike.settings import load_settings

    own = load_settings(data)
    home = own.data.expanduser() / DEMO_FOLDER
    shared_key = own.api_key if is_loopback(host) else main_key(own)  # the one that `lookalike key` shows
    with (
        server.listen(host, port) as listener,
        opened(home, database_url=None, api_key=shared_key) as library,
    ):
        complain("Indexing the sample pictures...")
        with ProgressBar() as on_progress:
            report = library.index(
                write_pictures(home / "pictures"),
                with_methods=["texture"],
                on_progress=on_progress,
            )
        add_credits(library)
        complain(summary(report))
        _serve(library, listener)


def _serve(library: "Library", listener: "socket", *, watch: bool = False, processes: int = 1) -> None:
    from lookalike.api import server
    from lookalike.main_key import key_for_server

    host, port = listener.getsockname()[:2]
    key = key_for_server(library.settings, host, has_named_keys=bool(library.keys.list()))
    address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    source = "LOOKALIKE_API_KEY has it" if os.getenv("LOOKALIKE_API_KEY") else "`lookalike key` shows it"
    say(f"Lookalike is at {address}" + (f" and needs its key: {source}." if key else ""))
    server.serve(library, listener, key, watch=watch, processes=processes)
