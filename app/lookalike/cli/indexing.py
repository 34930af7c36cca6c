"""`lookalike index`."""

import os
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from lookalike.cli.options import AsJson, Collection, Data, Workers, opened, with_options
from lookalike.cli.output import ProgressBar, complain, print_json, say
from lookalike_types.options import IndexOptions
from lookalike_types.reports import IndexReport

COUNTS = ("added", "updated", "moved", "removed", "unchanged", "failed")


@with_options(IndexOptions)
def index(
    folders: Annotated[
        list[Path] | None, typer.Argument(help="With none, the known ones are refreshed.")
    ] = None,
    workers: Workers = None,
    scheduler: Annotated[str | None, typer.Option(help="Describe pictures on this Dask cluster.")] = None,
    collection: Collection = "default",
    data: Data = None,
    json_output: AsJson = False,
    **options: Any,
) -> None:
    """Describe the pictures in folders. A second run describes only what changed."""
    with opened(data) as library, ProgressBar() as on_progress:
        report = library.index(
            folders or [],
            workers=workers,
            scheduler=scheduler,
            on_progress=on_progress,
            collection=collection,
            **options,
        )
    print_problems(report)
    if json_output:
        print_json(report)
    else:
        say(summary(report))
    for method in options.get("with_methods", []):
        complain(how_to_use(method, collection))
    if report.folder_errors:
        raise typer.Exit(1)


def how_to_use(method: str, collection: str) -> str:
    from lookalike.search.methods.auto import OPTIONAL_METHODS_USED  # too slow to import for `--help`

    if method in OPTIONAL_METHODS_USED:
        return f"The method `auto` now uses `{method}`. For it alone, search with `--method {method}`."
    place = "" if collection == "default" else f" --collection {shlex.quote(collection)}"
    return (
        f"Search with `--method {method}`, or make it the default with "
        f"`lookalike configure --default-method {method}{place}`."
    )


def summary(report: IndexReport) -> str:
    counts = [*COUNTS, "forgotten"] if report.forgotten else COUNTS
    line = ", ".join(f"{getattr(report, name):,} {name}" for name in counts) + "."
    if report.skipped:
        kinds = sorted(report.skipped.items(), key=lambda item: -item[1])
        line += " Passed over: " + ", ".join(f"{count:,} {kind}" for kind, count in kinds) + "."
    return line


def print_problems(report: IndexReport) -> None:
    for failure in report.failures:
        complain(f"Failed: {os.path.join(failure.folder, failure.path)}: {failure.reason}")
    if unlisted := report.failed - len(report.failures):
        complain(f"{unlisted:,} more failed. `lookalike status` lists them.")
    if "symbolic links" in report.skipped:
        complain("Symbolic links are followed only with LOOKALIKE_FOLLOW_LINKS=true, and never in a loop.")
    for note in report.notes:
        complain(note)
    for error in report.folder_errors:
        complain(f"Error: {error}")
