"""The rules by which a file's path gives it a label."""

import re
from collections.abc import Callable

from lookalike_indexer.paths import as_text
from lookalike_types.errors import InvalidRequest

WANG_CLASSES = (
    "africa", "beach", "buildings", "buses", "dinosaurs", "elephants",
    "flowers", "horses", "mountains", "food",
)  # fmt: skip


def _own_folder(path: bytes) -> str | None:
    return as_text(path.rpartition(b"/")[0].rpartition(b"/")[2]) or None


def _wang_class(path: bytes) -> str | None:
    number = re.fullmatch(rb"0*(\d{1,3})\.\w+", path.rpartition(b"/")[2])
    return WANG_CLASSES[int(number[1]) // 100] if number else None


# Each takes a path within the indexed folder.
LABEL_RULES: dict[str, Callable[[bytes], str | None]] = {
    "folders": _own_folder,
    "wang": _wang_class,
    "none": lambda _: None,
}


def check_labels(labels: str | None) -> None:
    if labels is not None and labels not in LABEL_RULES:
        raise InvalidRequest(f"There is no label rule {labels!r}. The rules are {', '.join(LABEL_RULES)}.")
