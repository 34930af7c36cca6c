"""`Store`: everything that is opened for a data folder, with the look-ups that all its users need."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import Connection

from lookalike import restrictions
from lookalike.background import BackgroundTasks
from lookalike.search import methods
from lookalike.search.clusters import find_cluster
from lookalike.search.index import Indexes
from lookalike.search.pictures import Pictures
from lookalike.settings import Settings
from lookalike_indexer.catalog import attributes, collections, filters, folders, images
from lookalike_indexer.catalog.backup import sqlite_url
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.filters import Filter
from lookalike_indexer.catalog.folders import Folder
from lookalike_indexer.catalog.images import Image
from lookalike_indexer.paths import as_text
from lookalike_indexer.sync.describe import Recipe
from lookalike_types.errors import MethodUnavailable, NotFound, StorageUnavailable
from lookalike_types.options import DEFAULT_COLLECTION, InCollection
from lookalike_types.replies import API_PREFIX, ImageInfo, Twin
from lookalike_types.validation import checked

DATABASE_FILE = "lookalike.db"
DEMO_FOLDER = "demo"

Info = TypeVar("Info", bound=ImageInfo)


class Store:
    """The settings, the database, the pictures, the search indexes and the background tasks."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.folder: Path = settings.data.expanduser().resolve()
        self.cache = self.folder / "cache"
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise StorageUnavailable(
                f"The data folder {self.folder} cannot be made ({error.strerror}). Name another with --data."
            ) from error
        self.database = Database(settings.database_url or sqlite_url(self.folder / DATABASE_FILE))
        self.tasks = BackgroundTasks()
        self.pictures = Pictures(self.database, self.cache / "previews", settings.max_pixels)
        self.indexes = Indexes(self.database, self.cache, self.tasks)
        self._without_twins: dict[str, int] = {}  # by epoch, the revision at which a collection had none

    def close(self) -> None:
        self.tasks.close()
        self.database.close()

    def collection(self, name: str, *, create: bool = False) -> Collection:
        """Find a collection by name. The default one is made on first use, and others with `create`."""
        checked(InCollection, {"collection": name})
        restrictions.check_collection(name)
        with self.database.read() as db:
            if found := collections.find(db, name):
                return found
        if not create and name != DEFAULT_COLLECTION:
            raise NotFound(f"There is no collection {name!r}. Index a folder or add a picture to make it.")
        with self.database.write() as db:
            return collections.ensure(db, name)

    def image(self, image_id: int, collection: str | None = None) -> Image:
        with self.database.read() as db:
            return known_images(db, [image_id], collection)[0]

    def twins(self, collection: Collection, ids: Sequence[int]) -> dict[int, int]:
        """The twin of each of these images that has one. Most collections have none, which is remembered."""
        if self._without_twins.get(collection.epoch) == collection.revision:
            return {}
        with self.database.read() as db:
            if images.has_twins(db, collection.id):
                return images.twins_of(db, ids)
        self._without_twins[collection.epoch] = collection.revision
        return {}

    def folders(self, collection: Collection) -> list[Folder]:
        with self.database.read() as db:
            return folders.every(db, collection.id)

    def filter(self, collection: Collection, spec: Mapping[str, Any] | None) -> Filter | None:
        restrictions.check_filter(spec)

        def cluster_members(name: str) -> Sequence[int]:
            _, tree, node = find_cluster(self.indexes, collection, name)
            members: list[int] = tree.images_in(node).tolist()
            return members

        return filters.parse(spec, lambda: self.folders(collection), cluster_members)

    def unknown_keys(
        self, collection: Collection, *specs: Mapping[str, Any] | None, apart_from: Iterable[str] = ()
    ) -> list[str]:
        """A warning for each metadata key that these filters test and no image of the collection has."""
        keys = sorted({key for spec in specs for key in _metadata_keys(spec or {})}.difference(apart_from))
        if not keys:
            return []
        with self.database.read() as db:
            unknown = [key for key in keys if not attributes.is_used(db, collection.id, key)]
            used = attributes.recent_keys(db, collection.id) if unknown else []
        return [
            f"No image has the metadata key {key!r}."
            + "".join(f" Did you mean {close!r}?" for close in get_close_matches(key, used, n=1))
            for key in unknown
        ]

    def recipe(self, switches: Sequence[str], *, models: bool = True) -> tuple[Recipe, list[str]]:
        """The descriptors to store for each picture, and a note for each method that cannot run now."""
        ready, notes = [], []
        for method in methods.switched_on(switches):
            if not models and any(descriptor.heavy for descriptor in method.descriptors):
                continue
            try:
                for descriptor in method.descriptors:
                    descriptor.prepare()
            except MethodUnavailable as error:
                notes.append(f"`{method.name}` is left for later. {error}")
            else:
                ready.append(method)
        return Recipe(methods.descriptors_of(ready), self.settings.max_pixels), notes


def _metadata_keys(spec: Mapping[str, Any]) -> Iterator[str]:
    for name, tests in spec.items():
        if name == "any":
            yield from (key for alternative in tests for key in _metadata_keys(alternative))
        elif name.startswith("metadata."):
            yield name.removeprefix("metadata.")


def known_images(
    db: Connection, ids: Sequence[int], collection: str | None = None, *, forgotten: bool = False
) -> list[Image]:
    """Read these images in order, or raise `NotFound`. Forgotten ones are found only with `forgotten`."""
    found = images.by_id(db, [image_id for image_id in ids if 0 <= image_id < 2**63])
    for image_id in ids:
        image = found.get(image_id)
        is_gone = image is None or image.excluded or (image.forgotten and not forgotten)
        if is_gone or not restrictions.may_see(found[image_id].collection, collection):
            raise NotFound(
                f"There is no image {image_id}. It may have been forgotten; list the images for ids."
            )
    return [found[image_id] for image_id in ids]


def _twin_reply(twin: images.Twin) -> Twin:
    file_url = f"{API_PREFIX}/images/{twin.id}/file"
    return Twin(
        id=twin.id, path=as_text(twin.path), media_type=twin.media_type, size=twin.size, file_url=file_url
    )


def image_reply(kind: type[Info], image: Image, **more: Any) -> Info:
    """An image as replies show it. `more` are the fields that `kind` adds to `ImageInfo`."""
    return kind(
        id=image.id,
        collection=image.collection,
        path=as_text(image.path),
        folder=None if image.folder is None else as_text(image.folder),
        label=image.label,
        external_id=image.external_id,
        metadata=image.metadata or {},
        width=image.width,
        height=image.height,
        size=image.size,
        media_type=image.media_type,
        taken_at=image.taken_at.isoformat() if image.taken_at else None,
        content_hash=image.hash.hex(),
        keywords=image.keywords or [],
        rating=image.rating,
        camera=image.camera,
        twin=_twin_reply(image.twin) if image.twin else None,
        state=image.state,
        revision=image.revision,
        thumbnail_url=f"{API_PREFIX}/images/{image.id}/thumbnail",
        file_url=f"{API_PREFIX}/images/{image.id}/file",
        **more,
    )
