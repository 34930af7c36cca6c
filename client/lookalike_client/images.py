"""`client.images`: list, add, edit and forget single images."""

import io
import sys
from typing import Any, Unpack

import httpx2

from lookalike_client.connection import Connection, given, upload
from lookalike_types.options import (
    MAX_VECTORS,
    BulkEdit,
    ImageEdit,
    Listing,
    NewImage,
    Selection,
    VectorOptions,
)
from lookalike_types.pictures import PictureSource
from lookalike_types.replies import Added, Affected, Features, ImageInfo, ImagePage, Palette
from lookalike_types.reports import Vectors


class Images:
    """Calls on single images. Ids are unique across collections; `collection` narrows a look-up to one."""

    def __init__(self, server: Connection) -> None:
        self._server = server

    def list(self, **options: Unpack[Listing]) -> ImagePage:
        """One page of a collection's images, by rising id."""
        return self._server.ask(ImagePage, "GET", "/images", query=given(Listing, options))

    def get(self, image_id: int, collection: str | None = None) -> ImageInfo:
        return ImageInfo.model_validate_json(self._send("GET", image_id, collection).content)

    def add(
        self, picture: PictureSource, *, name: str | None = None, **options: Unpack[NewImage]
    ) -> ImageInfo:
        """Store a picture on the server and make it searchable."""
        return self.put(picture, name=name, **options).image

    def put(self, picture: PictureSource, *, name: str | None = None, **options: Unpack[NewImage]) -> Added:
        """Add a picture as `add` does, and also say whether the image is new."""
        form = given(NewImage, options)
        response = self._server.send("POST", "/images", form=form, files={"image": upload(picture, name)})
        return Added(ImageInfo.model_validate_json(response.content), response.status_code == 201)

    def update(self, image_id: int, collection: str | None = None, **changes: Unpack[ImageEdit]) -> ImageInfo:
        """Change an image's label, external id or metadata. A stale `if_revision` raises `Conflict`."""
        response = self._send("PATCH", image_id, collection, json=given(ImageEdit, changes))
        return ImageInfo.model_validate_json(response.content)

    def forget(self, image_id: int, collection: str | None = None) -> None:
        """Take an image out of the index. An upload is destroyed; a file stays, and later runs skip it."""
        self._send("DELETE", image_id, collection)

    def update_many(self, **options: Unpack[BulkEdit]) -> Affected:
        """Change the label or metadata of every image that a filter passes."""
        return self._server.ask(Affected, "PATCH", "/images", json=given(BulkEdit, options))

    def forget_many(self, **options: Unpack[Selection]) -> Affected:
        """Forget every image that a filter passes."""
        return self._server.ask(Affected, "DELETE", "/images", query=given(Selection, options))

    def restore(self, image_id: int, collection: str | None = None) -> ImageInfo:
        """Bring back a forgotten file, with its label and metadata."""
        return ImageInfo.model_validate_json(self._send("POST", image_id, collection, "/restore").content)

    def forgotten_thumbnail(self, image_id: int, collection: str | None = None) -> bytes:
        """A small JPEG of a forgotten file, for choosing what to bring back."""
        return self._send("GET", image_id, collection, "/forgotten-thumbnail").content

    def file(self, image_id: int, collection: str | None = None) -> bytes:
        """The image's original bytes."""
        return self._send("GET", image_id, collection, "/file").content

    def thumbnail(self, image_id: int, collection: str | None = None, size: int | None = None) -> bytes:
        """A JPEG preview, at most `size` (384) pixels a side."""
        query = {"collection": collection, "size": size}
        return self._server.send("GET", f"/images/{image_id:d}/thumbnail", query=query).content

    def preview(self, picture: PictureSource, size: int | None = None) -> bytes:
        """As `thumbnail`, of any picture: upright, as a search sees it. Nothing is stored."""
        files = {"image": upload(picture)}
        return self._server.send("POST", "/preview", form={"size": size}, files=files).content

    def version(self, image_id: int, collection: str | None = None, *, of_preview: bool = False) -> str:
        """A tag that changes only with the image's bytes or, for a preview, with how they are decoded."""
        part, headers = "/thumbnail" if of_preview else "/file", {"If-None-Match": "*"}
        tag: str = self._send("GET", image_id, collection, part, headers=headers).headers["ETag"]
        return tag.removeprefix("W/").strip('"')

    def vectors(self, method: str, **options: Unpack[VectorOptions]) -> Vectors:
        """A method's stored vectors as NumPy arrays: `ids`, and `vectors` with a row for each."""
        import numpy as np

        query: dict[str, Any] = given(VectorOptions, options) | {"method": method}
        left, pages = options.get("limit") or sys.maxsize, []
        while True:
            query["limit"] = min(left, MAX_VECTORS)
            page = Vectors(**np.load(io.BytesIO(self._server.send("GET", "/vectors", query=query).content)))
            pages.append(page)
            left -= len(page.ids)
            if not (left and len(page.ids)):
                return Vectors(*map(np.concatenate, zip(*pages, strict=True)))
            query["after"] = int(page.ids[-1])

    def features(self, image_id: int, collection: str | None = None) -> Features:
        """The two-phase paper's 32 histogram bins, 27 colour moments and 12 GLCM features, by name."""
        return Features.model_validate_json(self._send("GET", image_id, collection, "/features").content)

    def palette(self, image_id: int, collection: str | None = None) -> Palette:
        """The image's dominant colours, the largest share first."""
        return Palette.model_validate_json(self._send("GET", image_id, collection, "/palette").content)

    def _send(
        self, method: str, image_id: int, collection: str | None, part: str = "", **request: Any
    ) -> httpx2.Response:
        query = {"collection": collection}
        return self._server.send(method, f"/images/{image_id:d}{part}", query=query, **request)
