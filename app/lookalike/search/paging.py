"""From a method's ranking to what the user sees of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from lookalike.search.grouping import Grouping
from lookalike.search.method import Ranking
from lookalike.search.query import Query
from lookalike.search.scope import CollectionScope
from lookalike_indexer.catalog import images
from lookalike_indexer.catalog.images import Image

SCORE_DIGITS = 6
GROUPING_BATCH = 200


def shown_scores(ranking: Ranking) -> NDArray[np.float64]:
    return np.round(ranking.scores.astype(np.float64).clip(0, 1), SCORE_DIGITS)


@dataclass(frozen=True)
class Ranked:
    scope: CollectionScope
    ranking: Ranking
    query: Query
    grouping: Grouping | None

    @cached_property
    def scores(self) -> NDArray[np.float64]:
        return shown_scores(self.ranking)

    def page(self) -> tuple[list[tuple[int, Image]], int | None]:
        """(position in the ranking, image) for each result, and the next page's offset."""
        offset, limit = self.query.options["offset"], self.query.options["limit"]
        if self.grouping is None:
            ranked = self._present(self._eligible()[offset:], limit + 1)
        else:
            ranked = islice(
                self.grouping.firsts(self._present(self._eligible(), GROUPING_BATCH)), offset, None
            )
        page = list(islice(ranked, limit + 1))
        return page[:limit], offset + limit if len(page) > limit else None

    def ids(self) -> list[int]:
        """What all the pages hold."""
        if self.grouping is not None:
            return [
                image.id for _, image in self.grouping.firsts(self._present(self._eligible(), GROUPING_BATCH))
            ]
        ids: list[int] = self.ranking.ids[self._eligible()].tolist()
        return ids

    def _eligible(self) -> NDArray[np.intp]:
        eligible = self.scores >= (self.query.options.get("min_score") or 0)
        if self.query.own_ids:
            eligible &= ~np.isin(self.ranking.ids, self.query.own_ids)
        return np.flatnonzero(eligible)

    def _present(self, positions: NDArray[np.intp], batch: int) -> Iterator[tuple[int, Image]]:
        """Rows are read as they are needed, so an image forgotten during the search is left out too."""
        for start in range(0, len(positions), batch):
            part = positions[start : start + batch]
            ids = self.ranking.ids[part].tolist()
            with self.scope.sources.database.read() as db:
                found = images.by_id(db, ids)
            for position, image_id in zip(part.tolist(), ids, strict=True):
                if (image := found.get(image_id)) and image.state == "present":
                    yield position, image
