"""One search for duplicates. It starts from the last result, so only new contents are compared."""

import hashlib
import json
import zlib
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from lookalike.duplicates.comparison import VERSION
from lookalike.duplicates.disk import Disk
from lookalike.duplicates.grouping import Group, connected, form_groups, rank_of
from lookalike.duplicates.verdicts import Verdicts
from lookalike.search.store import Store
from lookalike_indexer import imaging
from lookalike_indexer.arrays import Ids
from lookalike_indexer.catalog import duplicates
from lookalike_indexer.catalog.duplicates import Selection
from lookalike_indexer.features.fingerprint import SKETCH
from lookalike_types.errors import StorageFull, StorageUnavailable
from lookalike_types.reports import OnProgress, Progress


class CachedResult(NamedTuple):
    covered: Ids  # the contents that were searched, by rising id
    found: list[Any]  # as JSON can hold it


class ResultCache:
    """The last result of one kind of search, kept in the database."""

    def __init__(self, store: Store, selection: Selection, *kind: object) -> None:
        self._database = store.database
        self._collection_id = selection.collection_id
        versions = VERSION, SKETCH.version, imaging.DECODING_VERSION
        named = json.dumps([selection._replace(filter=None), kind, versions], sort_keys=True)
        self._key = hashlib.sha256(named.encode()).hexdigest()[:32]

    def load(self) -> CachedResult:
        with self._database.read() as db:
            stored = duplicates.last_result(db, self._collection_id, self._key)
        text, _, steps = zlib.decompress(stored).partition(b"\0") if stored else (b"[]", b"", b"")
        return CachedResult(np.frombuffer(steps, "<i8").cumsum(), json.loads(text))

    def save(self, result: CachedResult) -> None:
        steps = np.diff(result.covered, prepend=0).astype("<i8").tobytes()  # mostly ones, which pack well
        packed = zlib.compress(json.dumps(result.found).encode() + b"\0" + steps, 1)
        with suppress(StorageFull, StorageUnavailable), self._database.write() as db:  # costs only time
            duplicates.store_result(db, self._collection_id, self._key, packed)


class DuplicateSearch:
    """Finds the groups of copies in a selection.

    `filter_spec` is the selection's filter as the user wrote it, which names the stored result.
    """

    def __init__(self, store: Store, selection: Selection, filter_spec: Any, on_progress: OnProgress) -> None:
        self.store = store
        self.selection = selection
        self.filter_spec = filter_spec
        self.on_progress = on_progress
        self.disk = Disk(store, selection, on_progress)
        self.verdicts = Verdicts(store, self.disk)
        with store.database.read() as db:
            self.contents, files = np.unique(duplicates.content_ids(db, selection), return_counts=True)
        self._shared: list[int] = self.contents[files > 1].tolist()

    def identical(self) -> list[Group]:
        """A group for each content that several files hold."""
        self.disk.check(self._shared)
        return [Group(content, {}) for content in self._shared if self.disk.files[content]]

    def same(self) -> list[Group]:
        """The groups of copies, those of identical files among them."""
        results = ResultCache(self.store, self.selection, "same", self.filter_spec)
        covered, found = results.load()
        groups = [Group(best, dict(others)) for best, others in found]
        self.disk.check(np.setdiff1d(self.contents, covered, assume_unique=True).tolist())
        self.disk.check([*self._shared, *_contents_of(groups)])
        try:
            while not np.array_equal(usable := self.usable(), covered):
                updated = self._update(CachedResult(covered, groups), usable)
                # A file that proved unreadable may have hidden others, so they are searched without it.
                if np.array_equal(usable, self.usable()):
                    covered, groups = usable, updated
                    results.save(
                        CachedResult(covered, [(best, list(others.items())) for best, others in groups])
                    )
        finally:
            self.verdicts.save()
        grouped = set(_contents_of(groups))
        return groups + [group for group in self.identical() if group.best not in grouped]

    def usable(self) -> Ids:
        """The selected contents, less those known to have no good file."""
        return np.setdiff1d(self.contents, np.array(self.disk.unavailable, np.int64), assume_unique=True)

    def _update(self, last: CachedResult, usable: Ids) -> list[Group]:
        """Bring the last result up to date: drop the contents that have gone, and group the new ones."""
        gone = set(np.setdiff1d(last.covered, usable, assume_unique=True).tolist())
        new = set(np.setdiff1d(usable, last.covered, assume_unique=True).tolist())
        kept: dict[int, Group] = {}
        for best, others in last.found:
            left = {content: reason for content, reason in others.items() if content not in gone}
            if best in gone:  # the others were compared with it alone
                new.update(left)
            elif left:
                kept |= dict.fromkeys([best, *left], Group(best, left))
        pairs: list[tuple[int, int]] = []
        if new:
            from lookalike.duplicates.candidates import candidate_pairs  # SciPy is slow to import

            arrivals = np.array(sorted(new))
            pairs += candidate_pairs(
                self.store.database, self.disk, self.verdicts, usable, arrivals, self.on_progress
            )
        touched = {kept[one].best: kept[one] for pair in pairs for one in pair if one in kept}
        rank = {content: rank_of(files[0].image) for content, files in self.disk.files.items() if files}
        for group in touched.values():
            first = min(group.contents, key=lambda content: rank.get(content, (0,)))
            pairs += [(first, content) for content in group.contents if content != first]
        groups = list({group.best: group for group in kept.values() if group.best not in touched}.values())

        parts = list(connected(pair for pair in pairs if pair[0] in rank and pair[1] in rank))
        done, total = count(), sum(map(len, parts))

        def on_content() -> None:
            self.on_progress(Progress("comparing", min(next(done), total), total))

        for part in parts:
            groups += form_groups(part, rank.__getitem__, self.verdicts, on_content)
        return groups


def _contents_of(groups: Iterable[Group]) -> list[int]:
    return [content for group in groups for content in group.contents]
