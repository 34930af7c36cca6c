"""The options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from lookalike.library import Library

Data = Annotated[
    Path | None,
    typer.Option(help="The folder that holds the index. Default: LOOKALIKE_DATA, or your data folder."),
]
Collection = Annotated[str, typer.Option(help="The collection to use.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Labels = Annotated[
    str | None,
    typer.Option(help="How pictures get labels: folders (their own sub-folder; the default), wang or none."),
]
With = Annotated[
    list[str] | None, typer.Option("--with", help="Also index for an optional method, such as texture.")
]
Workers = Annotated[int | None, typer.Option(min=1, help="Cores to use. Default: all.")]
Method = Annotated[str | None, typer.Option(help="Such as fusion, two-phase or copy. `status` lists them.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]


def opened(data: Path | None, **settings: Any) -> "Library":
    from lookalike.library import Library

    return Library(data, **settings)


def set_only(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
