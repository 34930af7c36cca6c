"""The files that calls name, and how the library and the client write one."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lookalike_types.errors import InvalidRequest
from lookalike_types.options import LIST_FORMATS, ListFormat

FolderPath = str | bytes | os.PathLike[str]
ListSource = bytes | str | os.PathLike[str]  # a CSV, Excel or JSON Lines file: its bytes, or its path


def export_format(target: Path, vectors: str | None) -> ListFormat | None:
    """Check an export's target, and return the format of its list. None is an .npz file of vectors alone."""
    suffix = target.suffix.lower()
    if suffix not in LIST_FORMATS and not (suffix == ".npz" and vectors):
        raise InvalidRequest("Name a .csv or .jsonl file or, with the option `vectors`, an .npz file.")
    if not target.parent.is_dir():
        raise InvalidRequest(f"There is no folder {target.parent}. Make it first.")
    return LIST_FORMATS.get(suffix)


@contextmanager
def written_whole(target: Path) -> Iterator[Path]:
    """Give a temporary path to write to. It replaces `target` unless the block raises."""
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".lookalike-") as scratch:
        partial = Path(scratch, target.name)
        yield partial
        os.replace(partial, target)
