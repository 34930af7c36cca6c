"""Uploaded pictures and image ids, made into the examples that methods work from."""

from functools import partial

from lookalike.library.pictures import Pictures
from lookalike.library.store import Store, known_images
from lookalike.search.query import Query, QueryImage
from lookalike.stages import Stages
from lookalike_indexer import imaging
from lookalike_indexer.arrays import Pixels
from lookalike_indexer.catalog.images import Image
from lookalike_types.errors import FileUnavailable, InvalidRequest
from lookalike_types.options import Crop, SearchOptions


class Examples:
    def __init__(self, store: Store, pictures: Pictures) -> None:
        self._store = store
        self._pictures = pictures

    def question(
        self, options: SearchOptions, data: bytes | None, stages: Stages
    ) -> tuple[Query, list[Image]]:
        """Also gives the `like` images."""
        if data is None and not (options["like"] or options.get("colors") or options.get("text")):
            raise InvalidRequest("There is nothing to search by. Give a picture, `like`, `colors` or `text`.")
        if options.get("crop") and data is None and not options["like"]:
            raise InvalidRequest("`crop` needs a picture, or an image in `like`, to cut from.")
        if both := set(options["like"]) & set(options["unlike"]):
            raise InvalidRequest(f"Image {min(both)} is in both `like` and `unlike`. Take it out of one.")
        named: list[Image] = []
        if options["like"] or options["unlike"]:
            with self._store.database.read() as db:
                named = known_images(db, [*options["like"], *options["unlike"]])
        liked, unliked = named[: len(options["like"])], named[len(options["like"]) :]
        like = [self.indexed(image) for image in liked]
        if data is not None:
            with stages.timing("decode"):
                like.insert(0, self.uploaded(data, options.get("crop")))
        elif options.get("crop"):
            with stages.timing("decode"):
                pixels = self._decoded(self._pictures.original(liked[0]), options.get("crop"))
            like[0] = QueryImage(lambda: pixels)
        return Query(options, like, [self.indexed(image) for image in unliked]), liked

    def uploaded(self, data: bytes, crop: Crop | None = None) -> QueryImage:
        self._store.settings.check_upload_size(len(data))
        pixels = self._decoded(data, crop)
        return QueryImage(lambda: pixels)

    def indexed(self, image: Image) -> QueryImage:
        def load() -> Pixels:
            try:
                return self._decoded(self._pictures.original(image), None)
            except FileUnavailable:
                return self._pictures.preview_pixels(image)  # it may be cached

        return QueryImage(load, partial(self._store.vector, image))

    def _decoded(self, data: bytes, crop: Crop | None) -> Pixels:
        return imaging.decode(
            data, crop=_box(crop) if crop else None, max_pixels=self._store.settings.max_pixels
        ).pixels


def _box(crop: Crop) -> tuple[float, float, float, float]:
    """Left, top, right and bottom."""
    return crop["x"], crop["y"], min(crop["x"] + crop["width"], 1.0), min(crop["y"] + crop["height"], 1.0)
