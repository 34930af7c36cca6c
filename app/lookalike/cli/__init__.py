"""The command line: parse, call the library, present.

The commands import the library only when they run, so that `--help` is quick.
"""

import atexit
import gc
import os
import sys

import typer

from lookalike.cli import (
    duplicates,
    evaluating,
    indexing,
    keys,
    lists,
    maintaining,
    searching,
    serving,
    textures,
)
from lookalike.cli.output import complain
from lookalike_types.errors import LookalikeError

# Importing makes many lasting objects, and collecting at the usual pace takes a fifth of start-up.
GC_THRESHOLD = 100_000

app = typer.Typer(
    help="Reverse image search for your own pictures.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for command in (
    serving.demo,
    indexing.index,
    serving.serve,
    searching.search,
    searching.classify,
    searching.compare,
    duplicates.duplicates,
    duplicates.dedupe,
    maintaining.status,
    maintaining.configure,
    maintaining.purge,
    maintaining.backup,
    maintaining.restore,
    maintaining.transfer,
    keys.key,
    evaluating.evaluate,
    textures.evaluate_textures,
):
    app.command()(command)
app.command("import")(lists.import_list)
app.command()(lists.export)
app.command("list")(lists.list_images)
app.add_typer(maintaining.folders, name="folders")
app.add_typer(keys.keys, name="keys")


def main() -> None:
    # Work is spread over requests and worker processes, so BLAS's own threads would only compete.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)  # so that exiting does not first collect every module's objects
    try:
        app()
    except (LookalikeError, OSError) as error:
        complain(f"Error: {error}")
        sys.exit(1)
