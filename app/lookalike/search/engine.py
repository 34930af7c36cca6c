"""One search: resolve its pictures, rank them by a method, then group and page the ranking."""

import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cache, partial
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookalike.search import methods
from lookalike.search.objects.query_features import detail_side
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
from lookalike_types.errors import FileUnavailable, InvalidRequest, NotFound
from lookalike_types.options import MAX_EXAMPLES, Crop, SearchOptions
from lookalike_types.validation import checked

SCORE_DIGITS = 6
READING_BATCH = 100

Hit = tuple[int, Image]  # a position in the ranking, and the image there


class Search:
    """One search, which runs when it is made.

    `data` is an uploaded picture, and `required` a filter on top of the user's.
    """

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
        self.warnings = store.unknown_keys(collection, options.get("filter"), {field: None} if field else {})

        if address := options.get("image_url"):
            if data is not None:
                raise InvalidRequest("Give either a picture or `image_url`, not both.")
            from lookalike.fetching import fetch_one  # the HTTP library is slow to import

            with stages.timing("fetch"):
                data = fetch_one(store.settings, address)
        liked, unliked = self._named_images(data is not None)
        if given.get("collection") is None and liked and liked[0].collection != collection.name:
            raise NotFound(
                f"Image {liked[0].id} is in the collection {liked[0].collection!r}. Name the `collection`."
            )
        with stages.timing("decode"):
            self._query = self._resolve(data, liked, unliked)
        if field and (own := [value for image in liked for value in _group_reader(field)(image)]):
            allowed = filters.both(allowed, filters.parse({field: {"not_in": own}}))
        scope = CollectionScope(store, collection, stages, allowed, options["exact"])
        with stages.timing("rank"):
            self.ranking = ranking = method.rank(self._query, scope)
        self.warnings += ranking.warnings
        if options["verified"] and not method.verifies:
            self.warnings.append(f"`{method.name}` verifies nothing, so `verified` leaves out every result.")
        self.similarities = rounded(ranking.similarities)
        # Scores are the same numbers sorted, so that they never rise where re-ranking has changed the order.
        self.scores = np.sort(self.similarities)[::-1].clip(options.get("min_score") or 0)
        self._eligible = self._eligible_positions()

    def page(self) -> tuple[list[Hit], int | None]:
        """The page that the options ask for, and the offset of the next one."""
        offset, limit = self.options["offset"], self.options["limit"]
        if self._groups_of is None:
            hits = self._present(self._eligible[offset:], limit + 1)
        else:
            hits = islice(self._best_of_groups(self._groups_of), offset, None)
        page = list(islice(hits, limit + 1))
        return page[:limit], offset + limit if len(page) > limit else None

    def hits(self) -> Iterator[Hit]:
        """Every result, before grouping and paging."""
        return self._present(self._eligible, READING_BATCH)

    def version(self) -> str:
        """A tag that differs between two runs of a search whose pages might not join up."""
        edited = 0 if self._groups_of is None else self.collection.revision  # an edit can regroup
        return f"{zlib.crc32(self.ranking.ids[self._eligible].astype('<i8').tobytes(), edited):08x}"

    def ids(self) -> list[int]:
        """The ids on all the pages."""
        if self._groups_of is not None:
            return [image.id for _, image in self._best_of_groups(self._groups_of)]
        ids: list[int] = self.ranking.ids[self._eligible].tolist()
        return ids

    def _named_images(self, has_picture: bool) -> tuple[list[Image], list[Image]]:
        """The images in `like` and in `unlike`."""
        options = self.options
        if (spec := options.get("like_filter")) is not None:
            passing = [image_id for image_id in self._passing(spec) if image_id not in options["unlike"]]
            options["like"] = list(dict.fromkeys([*options["like"], *passing]))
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

    def _passing(self, spec: dict[str, Any]) -> list[int]:
        """The ids of the images that `like_filter` passes."""
        store, collection = self._store, self.collection
        if (chosen := store.filter(collection, spec)) is None:
            raise InvalidRequest(
                '`like_filter` is empty. Give a condition, such as {"metadata.sku": "A-17"}.'
            )
        where = images.IN_STATE["present"], chosen.condition
        with store.database.read() as db:
            found = images.page(db, collection.id, *where, limit=MAX_EXAMPLES + 1)
        hints = store.unknown_keys(collection, spec)
        if not found:
            raise NotFound(
                " ".join(["No image passes `like_filter`, so there is nothing to search by.", *hints])
            )
        if len(found) > MAX_EXAMPLES:
            raise InvalidRequest(f"`like_filter` passes more than {MAX_EXAMPLES} images. Narrow it.")
        self.warnings += hints
        return [image.id for image in found]

    def _resolve(self, data: bytes | None, liked: list[Image], unliked: list[Image]) -> Query:
        store, crop = self._store, self.options.get("crop")
        like = [indexed(store, image) for image in liked]
        if data is not None:
            like.insert(0, uploaded(store, data, crop, self.stages))
        elif crop:
            like[0] = _decoded(store, store.pictures.original(liked[0]), crop, self.stages)
        return Query(self.options, like, [indexed(store, image) for image in unliked])

    def _eligible_positions(self) -> NDArray[np.intp]:
        """The positions that pass `min_score` and `verified`, without the query's own images.

        Of a RAW file and its JPEG twin, only the one that ranks higher stays.
        """
        eligible = self.similarities >= (self.options.get("min_score") or 0)
        if self.options["verified"]:
            eligible &= np.isin(self.ranking.ids, list(self.ranking.matches))
        if own_ids := self._query.own_ids:
            eligible &= ~np.isin(self.ranking.ids, own_ids)
        ids = self.ranking.ids.tolist()
        twins = self._store.twins(self.collection, ids)
        shown = set(own_ids)
        for position in np.flatnonzero(eligible).tolist() if twins else ():
            eligible[position] = twins.get(ids[position]) not in shown
            shown.add(ids[position])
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
        """Yield each group's best result.

        An image with no value is a group of its own; one with a list belongs to each item's group.
        """
        seen: set[Hashable] = set()
        for position, image in self.hits():
            groups = set(map(canonical, groups_of(image)))
            if not groups or groups - seen:
                seen |= groups
                yield position, image


def uploaded(store: Store, data: bytes, crop: Crop | None = None, stages: Stages | None = None) -> QueryImage:
    """A query image from a file's bytes, which are decoded at once."""
    store.settings.check_upload_size(len(data))
    return _decoded(store, data, crop, stages)


def indexed(store: Store, image: Image) -> QueryImage:
    """A query image that uses what is stored of it, and is decoded only if a method needs its pixels."""

    @cache
    def loaded() -> QueryImage:
        try:
            return _decoded(store, store.pictures.original(image))
        except FileUnavailable:
            return QueryImage(partial(store.pictures.preview_pixels, image))  # it may be cached

    return QueryImage(
        lambda: loaded().decoded.pixels,
        lambda descriptor: store.indexes.record(descriptor, image.id),
        load_detail=lambda: loaded().detail.pixels,
    )


def rounded(similarities: Vector) -> NDArray[np.float64]:
    """Similarities as replies show them."""
    return np.round(similarities.astype(np.float64).clip(0, 1), SCORE_DIGITS)


def _decoded(store: Store, data: bytes, crop: Crop | None = None, stages: Stages | None = None) -> QueryImage:
    box = None
    if crop:
        box = crop["x"], crop["y"], min(crop["x"] + crop["width"], 1.0), min(crop["y"] + crop["height"], 1.0)
    decode = partial(imaging.decode, data, crop=box, max_pixels=store.settings.max_pixels)
    picture = decode()

    def load_detail() -> Pixels:
        side = detail_side(picture, crop["width"] * crop["height"] if crop else 1)
        return picture.pixels if side is None else decode(side=side).pixels

    return QueryImage(lambda: picture.pixels, stages=stages, load_detail=load_detail)


def _group_reader(field: str) -> Callable[[Image], list[Any]]:
    """A function from an image to its values for `group_by`."""
    if field == "label":
        return lambda image: [] if image.label is None else [image.label]
    if field.startswith("metadata.") and field != "metadata.":
        return lambda image: [value for key, value in flatten(image.metadata) if f"metadata.{key}" == field]
    raise InvalidRequest(f"Results cannot be grouped by {field!r}. Use `label` or `metadata.KEY`.")
