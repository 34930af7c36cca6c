"""`lookalike evaluate-textures`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lookalike.cli.options import AsJson
from lookalike.cli.output import ProgressBar, complain, print_json, print_table, say

if TYPE_CHECKING:
    from lookalike.evaluation.textures import Rate, TextureReport

TABLES = (("Gabor",), ("Wavelet",), ("CGM", "SGLDM"))


def evaluate_textures(
    folder: Annotated[
        Path, typer.Argument(help="A picture of each texture, or a sub-folder of photos for each class.")
    ],
    tile: Annotated[int, typer.Option(min=16, max=512, help="The side of a tile, in pixels.")] = 64,
    side: Annotated[
        int, typer.Option(min=16, max=2048, help="Larger pictures are first reduced to this longest side.")
    ] = 512,
    max_tiles: Annotated[
        int, typer.Option(min=1, help="Beyond this many, each photo gives a sample of its tiles.")
    ] = 4000,
    splits: Annotated[int, typer.Option(min=1, max=100, help="How many times to split and classify.")] = 10,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the splits.")] = 0,
    data: Annotated[Path | None, typer.Option(help="Not used: the experiment needs no index.")] = None,
    json_output: AsJson = False,
) -> None:
    """Find which colour treatment and texture features best tell a folder's textures apart."""
    from lookalike.evaluation.textures import run_experiment

    with ProgressBar() as on_progress:
        report = run_experiment(
            folder,
            tile_side=tile,
            side=side,
            max_tiles=max_tiles,
            splits=splits,
            seed=seed,
            on_progress=on_progress,
        )
    for skipped in report.skipped:
        complain(f"Skipped {skipped.path}: {skipped.reason}")
    for name in report.untested:
        complain(f"{name} has one {report.split_by}, so it was trained on but never tested.")
    if json_output:
        print_json(report)
    else:
        _print_tables(report)
        _print_claims(report)
        _print_best(report)


def _print_tables(report: "TextureReport") -> None:
    say(f"{report.classes:,} classes, {report.photos:,} photos, {report.tiles:,} tiles.")
    say(f"% correct, mean ± spread of {report.splits} splits by {report.split_by}. The paper used VisTex.")
    for families in TABLES:
        columns = [[cell for cell in report.cells if cell.family == family] for family in families]
        header = ["treatment", "features", *(title for family in families for title in (family, "paper"))]
        rows = (
            [cells[0].treatment, cells[0].features]
            + [text for cell in cells for text in (_shown(cell), f"{cell.paper:.2f}")]
            for cells in zip(*columns, strict=True)
        )
        say()
        print_table(header, rows)


def _print_claims(report: "TextureReport") -> None:
    say()
    print_table(
        ["family", "two ratios", "three bands", "finding"],
        (
            [
                claim.family,
                _shown(claim.two_ratios),
                _shown(claim.three_bands),
                f"ratios {claim.verdict} bands",
            ]
            for claim in report.bands_against_ratios
        ),
    )
    say()
    print_table(
        ["family", "float ratios", "byte ratios", "bytes span", "finding"],
        (
            [
                claim.family,
                _shown(claim.floats),
                _shown(claim.bytes),
                claim.byte_range,
                f"floats {claim.verdict} bytes",
            ]
            for claim in report.floats_against_bytes
        ),
    )


def _print_best(report: "TextureReport") -> None:
    say()
    say(f"Best: {report.best.family} with {report.best.treatment}, {_shown(report.best)}.")
    if report.confused:
        print_table(
            ["most confused", "taken for", "share of its tiles"],
            ([mistake.actual, mistake.predicted, f"{mistake.share:.1f}%"] for mistake in report.confused),
        )
    else:
        say("It confused no classes.")


def _shown(rate: "Rate") -> str:
    return f"{rate.mean:.2f} ± {rate.spread:.2f}"
