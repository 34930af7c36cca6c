"""One collection's vectors of one descriptor at one revision: those in cells, and those that came later."""

from dataclasses import dataclass, replace

import numpy as np

from lookalike.search.candidates import exhaustive
from lookalike.search.candidates.allowed import Allowed
from lookalike.search.candidates.cell_store import Loaded, MappedFile, tolerated
from lookalike.search.candidates.cells import Cells
from lookalike.search.candidates.finder import Effort
from lookalike.search.candidates.recent import Recent
from lookalike.search.method import Neighbours
from lookalike_indexer.arrays import Ids, Matrix
from lookalike_indexer.catalog.vectors import Changes


@dataclass(frozen=True)
class Snapshot:
    """Never changed, so searches take no lock."""

    recent: Recent
    cells: Cells | None = None
    revision: int = 0
    file: MappedFile | None = None
    token: str | None = None  # what the catalog called its cells when these were loaded

    @classmethod
    def of(cls, loaded: Loaded | None, size: int, token: str | None = None) -> "Snapshot":
        if loaded is None:
            return cls(Recent.empty(size), token=token)
        return cls(Recent.empty(size), loaded.cells, loaded.revision, loaded.file, token)

    @property
    def wants_new_cells(self) -> bool:
        if self.cells is None:
            return self.recent.count > tolerated(0)
        return max(self.recent.count, self.cells.dropped) > tolerated(len(self.cells.contents.ids))

    def nearest(
        self, queries: Matrix, count: int, allowed: Allowed | None, effort: Effort
    ) -> list[Neighbours]:
        if self.cells is None:
            return self.recent.nearest(queries, count, allowed)
        found = self.cells.nearest(queries, count, allowed, effort)
        if not self.recent.count:
            return found
        return exhaustive.merged(found, self.recent.nearest(queries, count, allowed), count)

    def vectors(self, ids: Ids) -> Matrix:
        """Zeros for an image that is not here."""
        here, rows = self.recent.rows(ids)
        if here.all():
            return self.recent.room[rows]
        found = np.zeros((len(ids), self.recent.room.shape[1]), np.float32)
        found[here] = self.recent.room[rows]
        if self.cells is not None:
            here, rows = self.cells.rows(ids)
            found[here] = self.cells.vectors(rows)
        return found

    def changed(self, changes: Changes) -> "Snapshot":
        stamped = np.concatenate((changes.ids, changes.gone))
        return replace(
            self,
            cells=self.cells and self.cells.without(stamped),
            recent=self.recent.changed(stamped, changes.ids, changes.vectors),
        )
