"""The reports of indexing, importing and exporting, and the progress of any long call."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

LISTED_FAILURES = 1000

JobKind = Literal["index", "import", "duplicates"]
JobState = Literal["queued", "running", "done", "failed", "cancelled"]


@dataclass(frozen=True)
class FailedFile:
    folder: str
    path: str
    reason: str


@dataclass
class IndexReport:
    added: int = 0
    updated: int = 0
    moved: int = 0
    removed: int = 0  # now missing; only a purge drops their labels and metadata
    unchanged: int = 0
    failed: int = 0
    forgotten: int = 0  # still in their folder, and left out because the user forgot them
    described: int = 0  # pictures decoded in this run
    skipped: dict[str, int] = field(default_factory=dict)  # by suffix or by reason
    failures: list[FailedFile] = field(default_factory=list)  # the first thousand
    folder_errors: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def files(self) -> int:
        return self.added + self.updated + self.moved + self.unchanged + self.failed + self.forgotten

    def fail(self, failure: FailedFile) -> None:
        self.failed += 1
        if len(self.failures) < LISTED_FAILURES:
            self.failures.append(failure)


@dataclass(frozen=True)
class FailedRow:
    line: int
    image: str  # as the list names it
    reason: str


@dataclass
class ImportReport:
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0  # by `sync`
    failed: int = 0
    described: int = 0  # pictures decoded in this run
    dry_run: bool = False
    columns: dict[str, str] = field(default_factory=dict)  # the type of each that became metadata
    failures: list[FailedRow] = field(default_factory=list)  # a thousand at most
    notes: list[str] = field(default_factory=list)

    @property
    def rows(self) -> int:
        return self.added + self.updated + self.unchanged + self.failed

    def fail(self, failure: FailedRow) -> None:
        self.failed += 1
        if len(self.failures) < LISTED_FAILURES:
            self.failures.append(failure)


@dataclass
class ExportReport:
    images: int = 0  # rows of the list
    vectors: int = 0
    pictures: int = 0  # written beside the list
    files: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class Vectors(NamedTuple):
    ids: "NDArray[np.int64]"  # rising
    vectors: "NDArray[np.float32]"  # a row for each id


@dataclass(frozen=True)
class Progress:
    stage: str
    done: int = 0
    total: int | None = None
    report: IndexReport | ImportReport | None = None  # the counts so far, while indexing or importing


# Called several times a second. It may raise to stop the work; what was committed stays.
OnProgress = Callable[[Progress], None]
