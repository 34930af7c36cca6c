"""Uploaded pictures and image ids, made into the examples that methods work from."""

from functools import partial

from lookalike.library.pictures import Pictures
from lookalike.library.store import Store, known_images
from lookalike.search.query import Crop, Query
from lookalike.search.question import Example, Question
from lookalike.stages import Stages
from lookalike_indexer import imaging
from lookalike_indexer.arrays import Pixels
from lookalike_indexer.catalog.images import Image
from lookalike_indexer.errors import FileUnavailable, InvalidRequest


class Examples:
    def __init__(self, store: Store, pictures: Pictures) -> None:
        self._store = store
        self._pictures = pictures

    def question(self, query: Query, data: bytes | None, stages: Stages) -> tuple[Question, list[Image]]:
        """Also gives the `like` images."""
        if data is None and not (query.like or query.colors or query.text):
            raise InvalidRequest("There is nothing to search by. Give a picture, `like`, `colors` or `text`.")
        if query.crop and data is None and not query.like:
            raise InvalidRequest("`crop` needs a picture, or an image in `like`, to cut from.")
        if both := set(query.like) & set(query.unlike):
            raise InvalidRequest(f"Image {min(both)} is in both `like` and `unlike`. Take it out of one.")
        named: list[Image] = []
        if query.like or query.unlike:
            with self._store.database.read() as db:
                named = known_images(db, [*query.like, *query.unlike])
        liked, unliked = named[: len(query.like)], named[len(query.like) :]
        like = [self.indexed(image) for image in liked]
        if data is not None:
            with stages.timing("decode"):
                like.insert(0, self.uploaded(data, query.crop))
        elif query.crop:
            with stages.timing("decode"):
                pixels = self._decoded(self._pictures.original(liked[0]), query.crop)
            like[0] = Example(lambda: pixels)
        return Question(query, like, [self.indexed(image) for image in unliked]), liked

    def uploaded(self, data: bytes, crop: Crop | None = None) -> Example:
        self._store.settings.check_upload_size(len(data))
        pixels = self._decoded(data, crop)
        return Example(lambda: pixels)

    def indexed(self, image: Image) -> Example:
        def load() -> Pixels:
            try:
                return self._decoded(self._pictures.original(image), None)
            except FileUnavailable:
                return self._pictures.preview_pixels(image)  # it may be cached

        return Example(load, partial(self._store.vector, image))

    def _decoded(self, data: bytes, crop: Crop | None) -> Pixels:
        return imaging.decode(
            data, crop=crop.box if crop else None, max_pixels=self._store.settings.max_pixels
        ).pixels
