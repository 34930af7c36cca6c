"""The vectors that are not in cells: all of a small collection's, and a large one's latest."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lookalike.search.candidates import exhaustive
from lookalike.search.candidates.allowed import Allowed
from lookalike.search.method import Neighbours
from lookalike_indexer.arrays import Ids, Matrix, Vector

GONE = -1
GROWTH = 1.25
SPARE = 64


@dataclass(frozen=True)
class Recent:
    """Never changed, so searches take no lock. The next version writes only past this one's rows."""

    ids: Ids  # GONE for a row that no longer counts
    room: Matrix  # the rows, and space for more
    lengths: Vector

    @classmethod
    def empty(cls, size: int) -> "Recent":
        return cls(np.empty(0, np.int64), np.empty((0, size), np.float32), np.empty(0, np.float32))

    def changed(self, dropped: Ids, ids: Ids, vectors: Matrix) -> "Recent":
        kept, room, lengths = np.where(np.isin(self.ids, dropped), GONE, self.ids), self.room, self.lengths
        live = np.flatnonzero(kept != GONE)
        ample = int((len(live) + len(ids)) * GROWTH) + SPARE
        if len(kept) + len(ids) > len(room) or len(room) > 2 * ample:
            room = np.empty((ample, room.shape[1]), np.float32)
            self.room.take(live, axis=0, out=room[: len(live)], mode="clip")
            kept, lengths = kept[live], lengths[live]
        room[len(kept) : len(kept) + len(ids)] = vectors
        return Recent(
            np.concatenate((kept, ids)), room, np.concatenate((lengths, exhaustive.squared_lengths(vectors)))
        )

    def nearest(self, queries: Matrix, count: int, allowed: Allowed | None) -> list[Neighbours]:
        keep = self._live if allowed is None else self._live & allowed.holds(self.ids)
        return exhaustive.scan(self.ids, self.room[: len(self.ids)], self.lengths, queries, count, keep)

    def rows(self, ids: Ids) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
        """Which of these images are here, and those ones' rows."""
        if not len(self.ids):
            return np.zeros(len(ids), bool), np.empty(0, np.intp)
        rows = self._by_id.take(np.searchsorted(self._sorted_ids, ids), mode="clip")
        here = self.ids[rows] == ids
        return here, rows[here]

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self._live))

    @cached_property
    def _live(self) -> NDArray[np.bool_]:
        live: NDArray[np.bool_] = self.ids != GONE
        return live

    @cached_property
    def _by_id(self) -> NDArray[np.intp]:
        return np.argsort(self.ids, kind="stable")

    @cached_property
    def _sorted_ids(self) -> Ids:
        return self.ids[self._by_id]
