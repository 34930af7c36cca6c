"""Results go to stdout, and everything else to stderr. Users' text stays text in the terminal."""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from lookalike_types.reports import Advance

if TYPE_CHECKING:
    from lookalike_types.replies import ImageInfo

# Control characters, line separators, direction overrides and bytes that are not UTF-8.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(value: object) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def say(line: str = "") -> None:
    print(plain(line).encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding), flush=True)


def complain(line: str) -> None:
    print(plain(line), file=sys.stderr, flush=True)


def print_json(value: Any) -> None:
    """Print a pydantic model, a dataclass or plain data as JSON."""
    from pydantic_core import to_jsonable_python

    print(json.dumps(to_jsonable_python(value), indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns. Nothing is cut or wrapped, so that paths can be copied."""
    lines = [[plain("" if cell is None else cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join(map(str.ljust, line, widths)).rstrip())


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def shown_path(image: "ImageInfo") -> str:
    """An image's full path, or an upload's name."""
    return os.path.join(image.folder, image.path) if image.folder else f"{image.path} (uploaded)"


@contextmanager
def progress_bar() -> Iterator[Advance]:
    """Show a progress bar on stderr, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda stage, done, total: None
        return
    from rich import progress
    from rich.console import Console

    columns = progress.TextColumn("{task.description}", markup=False), progress.BarColumn()
    counts = progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
    with progress.Progress(
        *columns, *counts, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:

        def advance(stage: str, done: int, total: int | None) -> None:
            if [task.description for task in bar.tasks] != [stage]:
                for task in bar.task_ids:
                    bar.remove_task(task)
                bar.add_task(stage, total=total)
            bar.update(bar.task_ids[0], completed=done, total=total)

        yield advance
