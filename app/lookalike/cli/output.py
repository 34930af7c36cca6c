"""Print results to stdout and messages to stderr, with the control characters in users' text escaped."""

import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self

from lookalike_types.reports import Progress

if TYPE_CHECKING:
    import rich.progress

    from lookalike_types.replies import ImageInfo

# Control characters, line separators, direction overrides and bytes that are not UTF-8.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(value: object) -> str:
    """The value as text, with the characters escaped that a terminal would act on."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def say(line: str = "") -> None:
    """Print a line of the result, to stdout."""
    print(plain(line).encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding), flush=True)


def complain(line: str) -> None:
    """Print a note, a warning or an error, to stderr."""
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


class ProgressBar:
    """An `on_progress` callback that draws a bar on stderr, if that is a terminal."""

    def __init__(self) -> None:
        self._bar: rich.progress.Progress | None = None

    def __call__(self, progress: Progress) -> None:
        if not sys.stderr.isatty():
            return
        if self._bar is None or self._bar.tasks[0].description != progress.stage:
            self.clear()
            self._bar = _new_bar(progress)
        self._bar.update(self._bar.task_ids[0], completed=progress.done, total=progress.total)

    def clear(self) -> None:
        """Take the bar off the screen, until there is more progress to show."""
        if self._bar is not None:
            self._bar.stop()
            self._bar = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()


def _new_bar(first: Progress) -> "rich.progress.Progress":
    from rich import progress
    from rich.console import Console

    columns = progress.TextColumn("{task.description}", markup=False), progress.BarColumn()
    counts = progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
    bar = progress.Progress(
        *columns, *counts, console=Console(stderr=True), transient=True, redirect_stdout=False
    )
    bar.add_task(first.stage, total=first.total)
    bar.start()
    return bar
