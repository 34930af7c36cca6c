"""`lookalike status`, `configure`, `purge`, `folders`, `backup`, `restore` and `transfer`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lookalike.cli.options import AsJson, Collection, Data, Yes, opened, set_only
from lookalike.cli.output import ProgressBar, complain, counted, plain, print_json, say

if TYPE_CHECKING:
    from lookalike.library.folders import Loss

SHOWN_LABELS = 20

folders = typer.Typer(
    help="Re-point or forget an indexed folder.", no_args_is_help=True, rich_markup_mode=None
)


def status(collection: Collection = "default", data: Data = None, json_output: AsJson = False) -> None:
    """Show what a collection holds, and the files that failed."""
    with opened(data) as library:
        info = library.status(collection)
        pages = (
            library.collections.failures(collection, 1000, offset) for offset in range(0, info.failed, 1000)
        )
        failures = [failure for page in pages for failure in page.failures]
        names = library.collections.names()
    if json_output:
        print_json({**info.model_dump(), "failures": failures, "collections": names})
        return
    left_out = f"{info.missing:,} missing, {info.forgotten:,} forgotten"
    say(f"{info.name}: {counted(info.images, 'image')}, {left_out}")
    for folder in info.folders:
        say(f"Folder: {folder.path} ({counted(folder.images, 'image')}, labels by {folder.labels})")
        if folder.excludes:
            say(f"  Leaves out: {', '.join(folder.excludes)}")
    if info.labels:
        shown = [f"{label} ({count:,})" for label, count in list(info.labels.items())[:SHOWN_LABELS]]
        more = [f"and {len(info.labels) - SHOWN_LABELS:,} more"] if len(info.labels) > SHOWN_LABELS else []
        say(f"Labels: {', '.join(shown + more)}")
    say(f"Methods: {', '.join(info.methods)}; the default is {info.default_method}")
    for method, share in info.coverage.items():
        say(f"Only {share:.0%} of the images are indexed for {method}. Run `lookalike index` to finish.")
    for failure in failures:
        say(f"Failed: {os.path.join(failure.folder, failure.path)}: {failure.reason}")
    if others := [name for name in names if name != info.name]:
        say(f"Other collections: {', '.join(others)}")


def configure(
    default_method: Annotated[str | None, typer.Option(help="The method of searches that name none.")] = None,
    clusters: Annotated[
        int | None, typer.Option(help="The k of two-phase; 0 for the number of labels.")
    ] = None,
    without: Annotated[str | None, typer.Option(help="Stop indexing for this optional method.")] = None,
    collection: Collection = "default",
    data: Data = None,
) -> None:
    """Change a collection's settings."""
    changes = {
        name: value or None
        for name, value in set_only(default_method=default_method, clusters=clusters).items()
    }
    with opened(data) as library:
        if without:
            library.collections.switch_off(without, collection)
        info = library.collections.update(collection, **changes)
    say(
        f"{info.name}: the default method is {info.default_method}; clusters: {info.clusters or 'by labels'}."
    )


def purge(
    include_empty: Annotated[
        bool, typer.Option("--include-empty", help="Also drop the images of folders that stand empty.")
    ] = False,
    yes: Yes = False,
    collection: Collection = "default",
    data: Data = None,
) -> None:
    """Drop the images whose files are missing, with their labels and metadata."""
    with opened(data) as library:
        loss = library.folders.plan_purge(collection, include_empty=include_empty)
        for folder, count in loss.spared.items():
            complain(
                f"{folder} stands empty, as an unmounted drive would, so {counted(count, 'missing image')} "
                "will be spared. --include-empty drops those too."
            )
        _confirm(loss, yes)
        purged = library.collections.purge(collection, include_empty=include_empty)
    say(f"Purged {counted(purged, 'missing image')}.")


def _confirm(loss: "Loss", yes: bool) -> None:
    """Say what is about to be destroyed and, at a terminal, ask."""
    if loss.images:
        complain(
            f"This drops {counted(loss.images, 'image')} from the index, {loss.annotated:,} with a label, "
            "external id or metadata of yours. No file is touched."
        )
        if sys.stdin.isatty() and not yes:
            typer.confirm("Go on?", abort=True, err=True)


@folders.command()
def move(old: Path, new: Path, collection: Collection = "default", data: Data = None) -> None:
    """Point an indexed folder at its new place. Ids, labels and metadata stay."""
    with opened(data) as library:
        library.folders.move(old, new, collection)
    say(f"The folder is now {new}. `lookalike index` takes up any changes in it.")


@folders.command()
def forget(folder: Path, yes: Yes = False, collection: Collection = "default", data: Data = None) -> None:
    """Drop the images of a folder, or of a sub-folder that is gone, with their labels and metadata."""
    with opened(data) as library:
        _confirm(library.folders.plan_forget(folder, collection), yes)
        say(f"Forgot the folder and its {counted(library.folders.forget(folder, collection), 'image')}.")


def backup(file: Annotated[Path, typer.Argument(help="A new file.")], data: Data = None) -> None:
    """Copy the whole index, uploads included, to one file. Safe while indexing and serving."""
    with opened(data) as library:
        library.back_up(file)
    say(f"Backed up to {file}.")


def restore(
    file: Annotated[Path, typer.Argument(help="A backup.")], yes: Yes = False, data: Data = None
) -> None:
    """Replace the whole index with a backup."""
    with opened(data) as library:
        total = sum(info.images + info.missing + info.forgotten for info in library.collections.list())
        if total and not yes:
            typer.confirm(
                plain(f"Replace the index and its {counted(total, 'image')} with {file}?"),
                abort=True,
                err=True,
            )
        library.restore(file)
    say(f"Restored {file}.")


def transfer(
    url: Annotated[
        str, typer.Argument(envvar="LOOKALIKE_DATABASE_URL", help="postgresql://user:password@host/database")
    ],
    data: Data = None,
    json_output: AsJson = False,
) -> None:
    """Copy the data folder's index into an empty PostgreSQL database. Nothing is described again."""
    with opened(data, database_url=None) as library, ProgressBar() as on_progress:
        copied = library.transfer(url, on_progress=on_progress)
    if json_output:
        print_json({"images": sum(copied.values()), "collections": copied})
        return
    say(
        f"Copied {counted(sum(copied.values()), 'image')} in {counted(len(copied), 'collection')}. "
        "Set LOOKALIKE_DATABASE_URL to use them there."
    )
