"""`lookalike import`, `export` and `list`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from lookalike.cli.options import AsJson, Data, Workers, opened, with_options
from lookalike.cli.output import ProgressBar, complain, counted, print_json, print_table, say, shown_path
from lookalike_types.options import MAX_LIMIT, ExportOptions, ImportOptions, Listing

COUNTS = ("added", "updated", "unchanged", "removed", "failed")


@with_options(ImportOptions)
def import_list(
    file: Annotated[
        Path, typer.Argument(help="A CSV, Excel or JSON Lines file, with a row for each picture.")
    ],
    workers: Workers = None,
    data: Data = None,
    json_output: AsJson = False,
    **options: Any,
) -> None:
    """Add or update the pictures of a list, with its columns as their metadata."""
    with opened(data) as library, ProgressBar() as on_progress:
        report = library.import_list(file, workers=workers, on_progress=on_progress, **options)
    for failure in report.failures:
        complain(f"Line {failure.line}{f' ({failure.image})' if failure.image else ''}: {failure.reason}")
    if unlisted := report.failed - len(report.failures):
        complain(f"{unlisted:,} more rows failed.")
    if report.columns and not json_output:
        complain("Metadata: " + ", ".join(f"{key} ({kind})" for key, kind in report.columns.items()) + ".")
    for note in report.notes:
        complain(note)
    if json_output:
        print_json(report)
    else:
        counts = ", ".join(f"{getattr(report, name):,} {name}" for name in COUNTS)
        say(f"{counts}. This was a dry run: nothing was changed." if report.dry_run else f"{counts}.")
    if report.failed and report.failed == report.rows:
        raise typer.Exit(1)


@with_options(ExportOptions)
def export(
    file: Annotated[Path, typer.Argument(help="A .csv or .jsonl file; or .npz, for vectors alone.")],
    data: Data = None,
    json_output: AsJson = False,
    **options: Any,
) -> None:
    """Write the images' ids, paths, labels and metadata as a list that `import` reads back."""
    with opened(data) as library:
        report = library.export(file, **options)
    for warning in report.warnings:
        complain(warning)
    if json_output:
        print_json(report)
    else:
        say(f"Wrote {counted(report.images or report.vectors, 'image')} to {' and '.join(report.files)}.")


@with_options(Listing)
def list_images(
    limit: Annotated[int | None, typer.Option(min=1, help="How many to list. Default: all.")] = None,
    data: Data = None,
    json_output: AsJson = False,
    **options: Any,
) -> None:
    """List a collection's images, by rising id."""
    offset = options.pop("offset", 0)
    with opened(data) as library:
        page = library.images.list(limit=min(limit or MAX_LIMIT, MAX_LIMIT), offset=offset, **options)
        wanted = min(limit or page.total, page.total - offset)
        for start in range(MAX_LIMIT, wanted, MAX_LIMIT):
            more = library.images.list(limit=min(wanted - start, MAX_LIMIT), offset=offset + start, **options)
            page.images += more.images
    for warning in page.warnings:
        complain(warning)
    if json_output:
        print_json(page)
    elif page.images:
        rows = ([image.id, image.external_id, image.label, shown_path(image)] for image in page.images)
        print_table(["id", "external_id", "label", "path"], rows)
    else:
        complain("No image matches.")
