"""How often a user's own query photos find the right reference picture, and how often they are verified."""

import os
import tempfile
import time
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Unpack

from lookalike.evaluation.retrieval import every_image
from lookalike.library import Library
from lookalike.lists.reading import BadRow, PictureList
from lookalike_indexer.paths import as_text, resolved
from lookalike_indexer.sync.walk import Walk
from lookalike_types.errors import FolderUnavailable, InvalidRequest, LimitExceeded, UnreadableImage
from lookalike_types.options import ImportOptions, SearchOptions
from lookalike_types.reports import FailedFile, OnProgress, Progress
from lookalike_types.validation import checked

DEPTH = 100


@dataclass(frozen=True)
class Outcome:
    query: str
    expected: list[str]  # empty if its thing is not among the references
    first: str | None
    match: str | None  # of the first result
    rank: int | None  # of the first right result, from 1; None beyond the depth

    @property
    def is_verified(self) -> bool:
        return self.match not in (None, "similar")

    @property
    def is_miss(self) -> bool:
        return self.rank != 1 if self.expected else self.is_verified


@dataclass
class PhotoEvaluation:
    """The outcome of searching by a user's own photos.

    Shares are of the `present` queries unless they say otherwise, and None where there are none.
    """

    method: str
    images: int
    queries: int
    present: int  # the queries whose thing is among the references
    absent: int
    top1: float | None
    top5: float | None
    mean_reciprocal_rank: float | None
    verified: float | None  # the right one first, and verified
    verified_wrong: float | None  # another one first, and verified
    absent_verified: float | None  # of the absent: something verified
    query_ms: float
    misses: list[Outcome]
    failures: list[FailedFile] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def query_photos(folder: Path) -> dict[str, Path]:
    """A folder's pictures, by their path within it."""
    walk = Walk(resolved(folder))
    found = {as_text(path): folder / os.fsdecode(path) for path, *_ in walk}
    if error := walk.unreadable.get(b""):
        raise FolderUnavailable(f"{folder} cannot be read: {error.strerror}. Give a folder of query photos.")
    if not found:
        raise FolderUnavailable(f"{folder} holds no pictures. Give a folder of query photos.")
    return found


def read_truth(file: Path) -> list[tuple[int, str, str]]:
    """The line, query and reference of each row of a table. An empty reference means that it is absent."""
    options = checked(ImportOptions, {"image_column": "query", "text_columns": ["reference"]})
    pairs = []
    with file.open("rb") as opened, tempfile.TemporaryDirectory(prefix="lookalike-") as scratch:
        try:
            rows = list(PictureList(opened, options).rows(Path(scratch), lambda _: None))
        except InvalidRequest as error:
            raise InvalidRequest(f"{file} needs the columns `query` and `reference`. {error}") from None
    for row in rows:
        if isinstance(row, BadRow):
            raise InvalidRequest(f"Line {row.line} of {file} cannot be used: {row.reason}")
        named = {key.casefold(): value for key, value in row.metadata.items()}
        pairs.append((row.line, row.image, str(named.get("reference") or "")))
    return pairs


def evaluate_photos(
    library: Library,
    photos: dict[str, Path],
    truth: Sequence[tuple[int, str, str]] | None = None,
    on_progress: OnProgress = lambda _: None,
    **options: Unpack[SearchOptions],
) -> PhotoEvaluation:
    """Search by each photo. Without `truth`, the right references are those with its name before any `@`."""
    references = [image.path for image in every_image(library)]
    expected = (
        _by_name(list(photos), references) if truth is None else _by_table(truth, list(photos), references)
    )
    options["limit"] = DEPTH
    outcomes, failures, milliseconds, method = [], [], 0.0, ""
    for done, (name, right) in enumerate(expected.items()):
        on_progress(Progress("searching", done, len(expected)))
        began = time.perf_counter()
        try:
            reply = library.search(photos[name], **options)
        except (UnreadableImage, LimitExceeded) as error:
            failures.append(FailedFile(str(photos[name].parent), photos[name].name, str(error)))
            continue
        milliseconds += 1000 * (time.perf_counter() - began)
        method, first = reply.method, reply.results[0] if reply.results else None
        rank = next((place for place, result in enumerate(reply.results, 1) if result.path in right), None)
        outcomes.append(
            Outcome(name, right, first.path if first else None, first.match if first else None, rank)
        )
    if not outcomes:
        raise InvalidRequest(
            " ".join(["No query photo could be read.", *(each.reason for each in failures[:1])])
        )

    present = [outcome for outcome in outcomes if outcome.expected]
    absent = [outcome for outcome in outcomes if not outcome.expected]
    notes = []
    if unlisted := len(photos) - len(expected):
        notes.append(f"{unlisted:,} of the query photos are not in the table, and were left out.")
    if truth is None and not present:
        notes.append(
            "No query has a reference's name. Name them as A-17@1.jpg for A-17.jpg, or give --truth."
        )
    return PhotoEvaluation(
        method=method,
        images=len(references),
        queries=len(outcomes),
        present=len(present),
        absent=len(absent),
        top1=_mean([each.rank == 1 for each in present]),
        top5=_mean([each.rank is not None and each.rank <= 5 for each in present]),
        mean_reciprocal_rank=_mean([1 / each.rank if each.rank else 0 for each in present]),
        verified=_mean([each.is_verified and each.rank == 1 for each in present]),
        verified_wrong=_mean([each.is_verified and each.rank != 1 for each in present]),
        absent_verified=_mean([each.is_verified for each in absent]),
        query_ms=round(milliseconds / len(outcomes), 2),
        misses=[each for each in outcomes if each.is_miss],
        failures=failures,
        notes=notes,
    )


def _by_name(queries: Sequence[str], references: Sequence[str]) -> dict[str, list[str]]:
    """Each query's references. One with its name in the same sub-folder is preferred to any elsewhere."""

    def keys(path: str) -> tuple[str, str]:
        plain = PurePosixPath(_normalized(path))
        name = plain.stem.partition("@")[0] or plain.stem
        return f"{plain.parent}/{name}", name

    named = defaultdict(list)
    for reference in references:
        for key in keys(reference):
            named[key].append(reference)
    return {query: named[keys(query)[0]] or named[keys(query)[1]] for query in queries}


def _by_table(
    truth: Sequence[tuple[int, str, str]], queries: Sequence[str], references: Sequence[str]
) -> dict[str, list[str]]:
    """Each listed query's references, of which several rows can give several."""
    find_query, find_reference = _Names(queries, "query photo"), _Names(references, "reference")
    expected: dict[str, list[str]] = {}
    for line, query, reference in truth:
        right = expected.setdefault(find_query(query, line), [])
        if reference:
            right.append(find_reference(reference, line))
    return expected


class _Names:
    """Finds the picture that a table's cell names: by its path or its file name, with or without suffix."""

    def __init__(self, paths: Sequence[str], what: str) -> None:
        self._what = what
        self._by_path: defaultdict[str, set[str]] = defaultdict(set)
        self._by_name: defaultdict[str, set[str]] = defaultdict(set)
        for path in paths:
            plain = PurePosixPath(_normalized(path))
            for form in (plain, plain.with_suffix("")):
                self._by_path[str(form)].add(path)
                self._by_name[form.name].add(path)

    def __call__(self, cell: str, line: int) -> str:
        parts = PurePosixPath(_normalized(cell)).parts or ("",)
        # The cell may begin with folders above the one that was given.
        tails = (self._by_path["/".join(parts[start:])] for start in range(len(parts)))
        found = next(filter(None, tails), self._by_name[parts[-1]])
        if len(found) != 1:
            fault = (
                "several files are named so. Give its path within the folder" if found else "there is none"
            )
            raise InvalidRequest(f"Line {line} of the table names the {self._what} {cell!r}, but {fault}.")
        return min(found)


def _normalized(path: str) -> str:
    return unicodedata.normalize("NFC", path.strip().replace("\\", "/")).casefold()


def _mean(values: Sequence[float]) -> float | None:
    return round(sum(values) / len(values), 4) if values else None
