"""`lookalike transfer`."""

from typing import Annotated

import typer

from lookalike.cli.options import AsJson, Data, opened
from lookalike.cli.output import counted, print_json, progress_bar, say


def transfer(
    url: Annotated[
        str, typer.Argument(envvar="LOOKALIKE_DATABASE_URL", help="postgresql://user:password@host/database")
    ],
    data: Data = None,
    json_output: AsJson = False,
) -> None:
    """Copy the data folder's index into an empty PostgreSQL database. Nothing is described again."""
    with opened(data, database_url=None) as library, progress_bar() as advance:
        copied = library.transfer(url, advance)
    if json_output:
        print_json({"images": sum(copied.values()), "collections": copied})
        return
    say(
        f"Copied {counted(sum(copied.values()), 'image')} in {counted(len(copied), 'collection')}. "
        "Set LOOKALIKE_DATABASE_URL to use them there."
    )
