"""`library.images`: list, add, edit and forget single images."""

import os
from typing import Any, Unpack

from sqlalchemy import Connection

from lookalike.library import bulk
from lookalike.library.exporting import Export
from lookalike.search.pictures import CACHED_SIDES, PREVIEW_SIDE, check_not_missing, read_picture, stored_name
from lookalike.search.store import Store, image_reply, known_images
from lookalike_indexer import imaging
from lookalike_indexer.catalog import collections, contents, images, vectors
from lookalike_indexer.catalog.attributes import same
from lookalike_indexer.catalog.images import Image
from lookalike_indexer.features import two_phase
from lookalike_indexer.features.descriptor import DecodedImage, Descriptor
from lookalike_indexer.features.dominant_colors import dominant_colors
from lookalike_indexer.sync.describe import describe
from lookalike_types.errors import (
    Conflict,
    InvalidRequest,
    MethodUnavailable,
)
from lookalike_types.options import BulkEdit, ImageEdit, Listing, NewImage, Selection, VectorOptions
from lookalike_types.pictures import PictureSource, picture_name
from lookalike_types.replies import Added, Affected, Features, ImageInfo, ImagePage, Palette, Swatch
from lookalike_types.reports import Vectors
from lookalike_types.validation import checked


class Images:
    """Calls on single images. Ids are unique across collections; `collection` narrows a look-up to one."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._last_total: tuple[object, int] = None, 0

    def list(self, **options: Unpack[Listing]) -> ImagePage:
        """One page of a collection's images, by rising id."""
        listing = checked(Listing, options)
        collection = self._store.collection(listing["collection"])
        where = [images.IN_STATE[listing["state"]]]
        if (external_id := listing.get("external_id")) is not None:
            where.append(images.with_external_id(external_id))
        if allowed := self._store.filter(collection, listing.get("filter")):
            where.append(allowed.condition)
        if listing["merge_twins"]:
            where.append(images.without_raw_twins(*where))
        with self._store.database.read() as db:
            page = images.page(db, collection.id, *where, limit=listing["limit"], offset=listing["offset"])
            # Counting reads every image, so the total is kept while the pages of one listing are turned.
            key = (
                collection.epoch,
                collection.revision,
                listing["state"],
                listing["merge_twins"],
                external_id,
                allowed,
            )
            counted_for, total = self._last_total
            if len(page) < listing["limit"] and (page or not listing["offset"]):
                total = listing["offset"] + len(page)
            elif counted_for != key:
                total = images.count(db, collection.id, *where)
                self._last_total = key, total
        return ImagePage(
            images=[image_reply(ImageInfo, image) for image in page],
            total=total,
            warnings=self._store.unknown_keys(collection, listing.get("filter")),
        )

    def get(self, image_id: int, collection: str | None = None) -> ImageInfo:
        return image_reply(ImageInfo, self._store.image(image_id, collection))

    def add(
        self, picture: PictureSource, *, name: str | None = None, **options: Unpack[NewImage]
    ) -> ImageInfo:
        """Store a picture in the database and make it searchable."""
        return self.put(picture, name=name, **options).image

    def put(self, picture: PictureSource, *, name: str | None = None, **options: Unpack[NewImage]) -> Added:
        """Add a picture as `add` does, and also say whether the image is new."""
        new = checked(NewImage, options)
        self._store.settings.check_metadata(new.get("metadata"))
        data = read_picture(picture, compress=True)
        self._store.settings.check_upload_size(len(data))
        with self._store.database.read() as db:  # a picture that is refused makes no collection
            existing = collections.find(db, new["collection"])
        optional_methods = existing.methods if existing else []
        recipe, _ = self._store.recipe(optional_methods)
        try:
            content, encoded = describe(data, recipe)
        except MethodUnavailable:  # a model that cannot run costs only its own method, until the next `index`
            recipe, _ = self._store.recipe(optional_methods, models=False)
            content, encoded = describe(data, recipe)
        collection = existing or self._store.collection(new["collection"], create=True)
        name = name or picture_name(picture)
        path = stored_name(os.path.basename(name.encode(errors="replace").replace(b"\\", b"/")))
        given = {
            "user_label": new.get("label"),
            "metadata": new.get("metadata"),
            "external_id": new.get("external_id"),
        }
        values: dict[str, Any] = {field: value for field, value in given.items() if value is not None}

        with self._store.database.write() as db:
            earlier = _earlier_upload(db, collection.id, content.hash, new)
            if earlier and new.get("external_id") is None:  # a repeat, which keeps its first name
                return Added(image_reply(ImageInfo, earlier), False)
            content_id = contents.store(db, [content])[content.hash]
            contents.store_blobs(db, {content_id: data})
            before = contents.descriptor_versions(db, content.hash)
            vectors.store(db, recipe.descriptors, {content_id: encoded})
            if before and any(before.get(wanted.name) != wanted.version for wanted in recipe.descriptors):
                vectors.mark_images_changed(db, [content_id])  # others with these bytes gained a vector
            values |= {"content_id": content_id, "path": path, "size": len(data)}
            if earlier is None:
                image_id = images.add(db, collection.id, **values)
            else:
                image_id = earlier.id
                images.change(db, earlier, **values)
            unused = contents.drop_unused(db, [earlier.content_id]) if earlier else []
            [image] = known_images(db, [image_id])
        if earlier and earlier.hash != content.hash:
            self._store.pictures.erase(unused)
        return Added(image_reply(ImageInfo, image), earlier is None)

    def update(self, image_id: int, collection: str | None = None, **changes: Unpack[ImageEdit]) -> ImageInfo:
        """Change an image's label, external id or metadata. A stale `if_revision` raises `Conflict`."""
        values: dict[str, Any] = dict(checked(ImageEdit, changes))
        if_revision = values.pop("if_revision", None)
        self._store.settings.check_metadata(values.get("metadata"))
        if "label" in values:
            values["user_label"] = values.pop("label")
        with self._store.database.write() as db:
            [image] = known_images(db, [image_id], collection)
            if if_revision not in (None, image.revision):
                raise Conflict(
                    f"Image {image_id} has changed since it was read, so nothing was saved. "
                    "Read it again, and repeat the edit with its new `revision`."
                )
            if external_id := values.get("external_id"):
                holder = images.by_external_id(db, image.collection_id, external_id)
                if holder and holder.id != image.id:
                    raise Conflict(
                        f"Image {holder.id} already has that external_id. Change or forget it first."
                    )
            images.change(db, image, **values)
            return image_reply(ImageInfo, known_images(db, [image_id])[0])

    def forget(self, image_id: int, collection: str | None = None) -> None:
        """Take an image out of the index. An upload is destroyed; a file stays, and later runs skip it."""
        with self._store.database.write() as db:
            [image] = known_images(db, [image_id], collection)
            unused = bulk.forget_images(db, [image])
        if image.folder is None:
            self._store.pictures.erase(unused)

    def update_many(self, **options: Unpack[BulkEdit]) -> Affected:
        """Change the label or metadata of every image that a filter passes, all at once or not at all."""
        return bulk.update(self._store, checked(BulkEdit, options))

    def forget_many(self, **options: Unpack[Selection]) -> Affected:
        """Forget every image that a filter passes, all at once or not at all."""
        return bulk.forget(self._store, checked(Selection, options))

    def restore(self, image_id: int, collection: str | None = None) -> ImageInfo:
        """Bring back a forgotten file, with its label and metadata."""
        with self._store.database.write() as db:
            [image] = known_images(db, [image_id], collection, forgotten=True)
            if image.forgotten:
                images.change(db, image, forgotten=False)
            return image_reply(ImageInfo, known_images(db, [image_id])[0])

    def forgotten_thumbnail(self, image_id: int, collection: str | None = None) -> bytes:
        """A small JPEG of a forgotten file, for choosing what to bring back."""
        with self._store.database.read() as db:
            [image] = known_images(db, [image_id], collection, forgotten=True)
        return self._store.pictures.preview(image)

    def file(self, image_id: int, collection: str | None = None) -> bytes:
        """The image's original bytes."""
        return self._store.pictures.original(self._store.image(image_id, collection))

    def thumbnail(self, image_id: int, collection: str | None = None, size: int = PREVIEW_SIDE) -> bytes:
        """A JPEG preview, at most `size` pixels a side."""
        return self._store.pictures.preview(self._store.image(image_id, collection), _preview_size(size))

    def preview(self, picture: PictureSource, size: int = PREVIEW_SIDE) -> bytes:
        """As `thumbnail`, of any picture: upright, as a search sees it. Nothing is stored."""
        data = read_picture(picture)
        self._store.settings.check_upload_size(len(data))
        return imaging.preview(data, _preview_size(size), max_pixels=self._store.settings.max_pixels)

    def version(self, image_id: int, collection: str | None = None, *, of_preview: bool = False) -> str:
        """A tag that changes only with the image's bytes or, for a preview, with how they are decoded."""
        image = self._store.image(image_id, collection)
        check_not_missing(image)
        return image.hash[:12].hex() + (f"-{image.decoding_version}" if of_preview else "")

    def vectors(self, method: str, **options: Unpack[VectorOptions]) -> Vectors:
        """A method's stored vectors as NumPy arrays: `ids`, and `vectors` with a row for each."""
        wanted = checked(VectorOptions, options)
        return Export(self._store, wanted).vectors(method, wanted["after"], wanted.get("limit"))

    def features(self, image_id: int, collection: str | None = None) -> Features:
        """The two-phase paper's 32 histogram bins, 27 colour moments and 12 GLCM features, by name."""
        image = self._store.image(image_id, collection)
        regions = self._vector(image, two_phase.REGIONS)
        moments = len(two_phase.MOMENT_NAMES)
        return Features(
            histogram=dict(
                zip(two_phase.HISTOGRAM_NAMES, self._vector(image, two_phase.HISTOGRAM), strict=True)
            ),
            color_moments=dict(zip(two_phase.MOMENT_NAMES, regions[:moments], strict=True)),
            glcm=dict(zip(two_phase.GLCM_NAMES, regions[moments:], strict=True)),
        )

    def palette(self, image_id: int, collection: str | None = None) -> Palette:
        """The image's dominant colours, the largest share first."""
        pixels = self._store.pictures.preview_pixels(self._store.image(image_id, collection))
        return Palette(colors=[Swatch(hex=color, weight=share) for color, share in dominant_colors(pixels)])

    def _vector(self, image: Image, descriptor: Descriptor) -> tuple[float, ...]:
        if (stored := self._store.indexes.record(descriptor, image.id)) is not None:
            return tuple(descriptor.decode([stored])[0].tolist())
        pixels = imaging.decode(
            self._store.pictures.original(image), max_pixels=self._store.settings.max_pixels
        ).pixels
        return tuple(descriptor.describe(DecodedImage(pixels)).tolist())


def _preview_size(size: int) -> int:
    if not 1 <= size <= CACHED_SIDES[-1]:
        raise InvalidRequest(f"A preview's size must be from 1 to {CACHED_SIDES[-1]}.")
    return size


def _earlier_upload(db: Connection, collection_id: int, content: bytes, new: NewImage) -> Image | None:
    """The image that this upload replaces or, after a lost reply, repeats."""
    if (external_id := new.get("external_id")) is not None:
        holder = images.by_external_id(db, collection_id, external_id)
        if holder and holder.folder is not None:
            raise Conflict(
                f"That external_id belongs to image {holder.id}, a file in an indexed folder, "
                "which an upload cannot replace. Forget that image first."
            )
        return holder
    for old in images.by_hash(db, collection_id, content):
        unnamed_upload = old.folder is None and old.external_id is None
        if (
            unnamed_upload
            and old.label == new.get("label")
            and same(old.metadata or {}, new.get("metadata") or {})
        ):
            return old
    return None
