"""`lookalike duplicates` and `dedupe`."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lookalike.cli.options import AsJson, Data, Yes, opened, with_options
from lookalike.cli.output import ProgressBar, complain, counted, print_json, print_table, say, shown_path
from lookalike_types.options import DedupeOptions, DuplicateOptions

if TYPE_CHECKING:
    from lookalike_types.replies import DedupeReport, Duplicates

LISTED = 10


@with_options(DuplicateOptions, only=("level", "filter", "against", "offset", "collection"))
def duplicates(
    limit: Annotated[int | None, typer.Option(help="How many groups. Default: all.")] = None,
    dismiss: Annotated[
        str | None, typer.Option(metavar="ID,ID...", help="Mark these images as not duplicates, for good.")
    ] = None,
    reconsider: Annotated[
        str | None, typer.Option(metavar="ID|all", help="Take back the dismissals that name this image.")
    ] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV, a row for each file.")] = False,
    data: Data = None,
    json_output: AsJson = False,
    **options: Any,
) -> None:
    """List groups of copies, the best copy first. No file is touched."""
    collection = options.get("collection", "default")
    with opened(data) as library:
        if dismiss is not None:
            library.dismiss_duplicates(_ids(dismiss, "--dismiss"), collection)
            return _tell({"dismissed": 1}, "They are no longer listed or moved as duplicates.", json_output)
        if reconsider is not None:
            ids = None if reconsider == "all" else _ids(reconsider, "--reconsider")
            number = library.reconsider_duplicates(ids, collection)
            return _tell({"reconsidered": number}, f"{counted(number, 'dismissal')} taken back.", json_output)
        with ProgressBar() as on_progress:
            reply = library.duplicates(limit=limit, on_progress=on_progress, **options)
    if json_output:
        return print_json(reply)
    if csv:
        from lookalike.library.duplicates import as_csv

        sys.stdout.buffer.write(as_csv(reply))
    else:
        _print_groups(reply, offers_dedupe=not options.get("against"))
    return _print_unchecked(reply)


@with_options(DedupeOptions, only=("level", "filter", "prefer", "dry_run", "collection"))
def dedupe(
    keep: Annotated[
        list[Path] | None, typer.Option(metavar="FOLDER", help="A folder never to touch.")
    ] = None,
    to: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Where the holding folder goes. Default: beside --data."),
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Put back every file that is still held.")] = False,
    yes: Yes = False,
    data: Data = None,
    json_output: AsJson = False,
    **options: Any,
) -> None:
    """Move spare copies to a holding folder, after showing the plan. Nothing is deleted."""
    if undo and (keep or to or options.keys() - {"collection", "dry_run"}):
        raise typer.BadParameter("it puts everything back, and takes no choice of files", param_hint="--undo")
    show = complain if json_output else say
    was_asked = False

    with opened(data) as library, ProgressBar() as on_progress:

        def confirm(plan: "DedupeReport") -> bool:
            nonlocal was_asked
            was_asked = True
            on_progress.clear()
            if not (yes and json_output):
                _print_plan(plan, undo, show)
            return yes or _agrees("Put them back?" if undo else "Move them?")

        if undo:
            report = library.undo_dedupe(confirm=confirm, on_progress=on_progress, **options)
        else:
            options |= {"keep": list(map(os.fspath, keep or [])), "to": to and os.fspath(to)}
            report = library.dedupe(confirm=confirm, on_progress=on_progress, **options)
    if json_output:
        print_json(report)
    elif not was_asked:
        _print_plan(report, undo, say)
    elif report.done:
        _print_outcome(report, undo, options.get("collection"))
    for file in report.failed:
        complain(f"{file.path}: {file.reason}")
    for warning in report.warnings:
        complain(warning)
    if was_asked and not report.done:
        complain("Nothing was moved. With --yes it does not ask.")
    if report.failed or (was_asked and not report.done) or (undo and report.left and not report.files):
        raise typer.Exit(1)


def _agrees(question: str) -> bool:
    try:
        return typer.confirm(question, err=True)
    except typer.Abort:  # nobody is there to answer
        complain("")
        return False


def _ids(text: str, flag: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise typer.BadParameter("give images' ids, such as 12,13", param_hint=flag) from None


def _tell(reply: dict[str, int], words: str, json_output: bool) -> None:
    print_json(reply) if json_output else say(words)


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"


def _print_groups(reply: "Duplicates", *, offers_dedupe: bool) -> None:
    for group in reply.groups:
        kind = "identical files" if group.identical else "edits" if group.edited else "near copies"
        rows = (
            (image.id, f"{image.width}x{image.height}", f"{image.size:,}", shown_path(image), image.reason)
            for image in group.images
        )
        print_table(("id", "pixels", "bytes", kind, "why"), rows)
        say()
    saving = _megabytes(reply.reclaimable_bytes)
    forgotten = f", of which {_megabytes(reply.forgotten_bytes)} is in forgotten files" * bool(
        reply.forgotten_bytes
    )
    say(f"{counted(reply.total, 'group')}. Keeping only the best copies would save {saving}{forgotten}.")
    if offers_dedupe and any(group.reclaimable_bytes for group in reply.groups):
        say("`lookalike dedupe` shows a plan for moving the spare copies aside.")


def _print_unchecked(reply: "Duplicates") -> None:
    if reply.unchecked_total:
        complain(
            f"{counted(reply.unchecked_total, 'file')} could not be checked, so there may be more groups:"
        )
    for line in reply.warnings + [
        f"{shown_path(image)}: {image.reason}" for image in reply.unchecked[:LISTED]
    ]:
        complain(f"  {line}")


def _print_plan(plan: "DedupeReport", undo: bool, show: Callable[[str], None]) -> None:
    keeper = None
    for file in plan.files:
        if file.keeper != keeper:
            show(f"keep   {(keeper := file.keeper)}")
        for path in (file.path, *file.sidecars):
            show(f"{'return' if undo else '  move'} {path}")
    for left in plan.left[: LISTED if undo else None]:  # every file of an emptied holding folder is in it
        show(f"leave  {left.path}: {left.reason}")
    if undo and len(plan.left) > LISTED:
        show(f"leave  {len(plan.left) - LISTED:,} more, likewise.")
    amount = f"{counted(len(plan.files), 'picture')} ({_megabytes(plan.bytes)})"
    if not plan.files:
        show("No file of this collection is held." if undo else "There is nothing to move.")
    else:
        show(f"{amount} would go back." if undo else f"{amount} would move to {plan.holding_folder}.")


def _print_outcome(report: "DedupeReport", undo: bool, collection: str | None) -> None:
    amount = f"{counted(len(report.files), 'picture')} ({_megabytes(report.bytes)})"
    if undo:
        say(f"Put back {amount}.")
    elif report.files:
        named = " with the same --collection" if collection else ""
        say(f"Moved {amount}. `lookalike dedupe --undo`{named} puts them back.")
        say(f"The space is free once you delete {report.holding_folder}.")
    else:
        say("Nothing was moved.")
