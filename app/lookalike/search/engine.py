"""One search: resolve its pictures, rank them by a method, then group and page the ranking."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookalike.search import methods
from lookalike.search.query import Query, QueryImage
from lookalike.search.scope import CollectionScope
from lookalike.search.store import Store, known_images
from lookalike.stages import Stages
from lookalike_indexer import imaging
from lookalike_indexer.arrays import Pixels, Vector
from lookalike_indexer.catalog import filters, images
from lookalike_indexer.catalog.attributes import canonical, flatten
from lookalike_indexer.catalog.filters import Filter
from lookalike_indexer.catalog.images import Image
from lookalike_indexer.content import content_hash
from lookalike_indexer.features.descriptor import Descriptor
from lookalike_types.errors import FileUnavailable, InvalidRequest, NotFound
from lookalike_types.options import Crop, SearchOptions
from lookalike_types.validation import checked

SCORE_DIGITS = 6
GROUPING_BATCH = 200

Hit = tuple[int, Image]  # a position in the ranking, and the image there


class Search:
    """Making one runs it. `data` is an uploaded picture, and `required` a filter on top of the user's."""

    def __init__(
        self, store: Store, given: SearchOptions, data: bytes | None, required: Filter | None = None
    ) -> None:
        self._store = store
        self.stages = stages = Stages()
        self.options = options = checked(SearchOptions, given)
        self.collection = collection = store.collection(options["collection"])
        self.method = method = methods.choose(collection, options)
        field = options.get("group_by")
        self._groups_of = None if field is None else _group_reader(field)
        allowed = filters.both(store.filter(collection, options.get("filter")), required)

        liked, unliked = self._named_images(data is not None)
        if given.get("collection") is None and liked and liked[0].collection != collection.name:
            raise NotFound(
                f"Image {liked[0].id} is in the collection {liked[0].collection!r}. Name the `collection`."
            )
        with stages.timing("decode"):
            self._query = self._resolve(data, liked, unliked)
        if field and self._groups_of:
            if data is not None:
                with store.database.read() as db:
                    liked += images.by_hash(db, collection.id, content_hash(data))
            if own := [value for image in liked for value in self._groups_of(image)]:
                allowed = filters.both(allowed, filters.parse({field: {"not_in": own}}))
        with stages.timing("describe"):
            for example in self._query.like:
                if isinstance(first := method.scanned[0], Descriptor):
                    example.vector(first)
        scope = CollectionScope(store, collection, method, stages, allowed, options["exact"])
        with stages.timing("rank"):
            self.ranking = method.rank(self._query, scope)
        self.scores = rounded(self.ranking.scores)

    def page(self) -> tuple[list[Hit], int | None]:
        """The page that the options ask for, and the offset of the next one."""
        offset, limit = self.options["offset"], self.options["limit"]
        if self._groups_of is None:
            hits = self._present(self._eligible()[offset:], limit + 1)
        else:
            hits = islice(self._best_of_groups(self._groups_of), offset, None)
        page = list(islice(hits, limit + 1))
        return page[:limit], offset + limit if len(page) > limit else None

    def ids(self) -> list[int]:
        """The ids on all the pages."""
        if self._groups_of is not None:
            return [image.id for _, image in self._best_of_groups(self._groups_of)]
        ids: list[int] = self.ranking.ids[self._eligible()].tolist()
        return ids

    def _named_images(self, has_picture: bool) -> tuple[list[Image], list[Image]]:
        """The images in `like` and in `unlike`."""
        options = self.options
        like, unlike = options["like"], options["unlike"]
        if not (has_picture or like or options.get("colors") or options.get("text")):
            raise InvalidRequest("There is nothing to search by. Give a picture, `like`, `colors` or `text`.")
        if options.get("crop") and not (has_picture or like):
            raise InvalidRequest("`crop` needs a picture, or an image in `like`, to cut from.")
        if both := set(like) & set(unlike):
            raise InvalidRequest(f"Image {min(both)} is in both `like` and `unlike`. Take it out of one.")
        if not (like or unlike):
            return [], []
        with self._store.database.read() as db:
            named = known_images(db, [*like, *unlike])
        return named[: len(like)], named[len(like) :]

    def _resolve(self, data: bytes | None, liked: list[Image], unliked: list[Image]) -> Query:
        store, crop = self._store, self.options.get("crop")
        like = [indexed(store, image) for image in liked]
        if data is not None:
            like.insert(0, uploaded(store, data, crop))
        elif crop:
            pixels = _decode(store, store.pictures.original(liked[0]), crop)
            like[0] = QueryImage(lambda: pixels)
        return Query(self.options, like, [indexed(store, image) for image in unliked])

    def _eligible(self) -> NDArray[np.intp]:
        """The positions that pass `min_score` and are not the query's own images."""
        eligible = self.scores >= (self.options.get("min_score") or 0)
        if own_ids := self._query.own_ids:
            eligible &= ~np.isin(self.ranking.ids, own_ids)
        return np.flatnonzero(eligible)

    def _present(self, positions: NDArray[np.intp], batch: int) -> Iterator[Hit]:
        """Read the images as they are needed, leaving out any forgotten during the search."""
        for start in range(0, len(positions), batch):
            part = positions[start : start + batch]
            ids = self.ranking.ids[part].tolist()
            with self._store.database.read() as db:
                found = images.by_id(db, ids)
            for position, image_id in zip(part.tolist(), ids, strict=True):
                if (image := found.get(image_id)) and image.state == "present":
                    yield position, image

    def _best_of_groups(self, groups_of: Callable[[Image], Iterable[Any]]) -> Iterator[Hit]:
        """An image with no value is a group of its own; one with a list belongs to each item's group."""
        seen: set[Hashable] = set()
        for position, image in self._present(self._eligible(), GROUPING_BATCH):
            groups = set(map(canonical, groups_of(image)))
            if not groups or groups - seen:
                seen |= groups
                yield position, image


def uploaded(store: Store, data: bytes, crop: Crop | None = None) -> QueryImage:
    """A query image from a file's bytes, which are decoded at once."""
    store.settings.check_upload_size(len(data))
    pixels = _decode(store, data, crop)
    return QueryImage(lambda: pixels)


def indexed(store: Store, image: Image) -> QueryImage:
    """A query image that uses its stored vectors, and is decoded only if a method needs its pixels."""

    def load() -> Pixels:
        try:
            return _decode(store, store.pictures.original(image), None)
        except FileUnavailable:
            return store.pictures.preview_pixels(image)  # it may be cached

    return QueryImage(load, partial(store.vector, image))


def rounded(scores: Vector) -> NDArray[np.float64]:
    """Scores as replies show them."""
    return np.round(scores.astype(np.float64).clip(0, 1), SCORE_DIGITS)


def _decode(store: Store, data: bytes, crop: Crop | None) -> Pixels:
    box = None
    if crop:
        box = crop["x"], crop["y"], min(crop["x"] + crop["width"], 1.0), min(crop["y"] + crop["height"], 1.0)
    return imaging.decode(data, crop=box, max_pixels=store.settings.max_pixels).pixels


def _group_reader(field: str) -> Callable[[Image], list[Any]]:
    """A function from an image to its values for `group_by`."""
    if field == "label":
        return lambda image: [] if image.label is None else [image.label]
    if field.startswith("metadata.") and field != "metadata.":
        return lambda image: [value for key, value in flatten(image.metadata) if f"metadata.{key}" == field]
    raise InvalidRequest(f"Results cannot be grouped by {field!r}. Use `label` or `metadata.KEY`.")
