"""What callers hand the library, and how it is checked."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import Field

from lookalike.search.query import MAX_LIMIT, Defaulted, Options
from lookalike.values import CollectionName, JsonObject, Text
from lookalike_indexer.catalog.images import State
from lookalike_indexer.content import read_file
from lookalike_indexer.errors import UnreadableImage

# A file's bytes, or its path.
PictureSource = bytes | str | os.PathLike[str]

Name = Annotated[Text, Field(min_length=1)]


class InCollection(Defaulted):
    collection: CollectionName = "default"


class Page(InCollection):
    limit: int = Field(default=100, ge=1, le=MAX_LIMIT)
    offset: int = Field(default=0, ge=0, lt=2**53)


class PlainListing(Page):
    external_id: Text | None = None
    state: State = "present"


class Listing(PlainListing):
    filter: JsonObject | None = None


class PlainNewImage(Defaulted):
    label: Name | None = None
    external_id: Name | None = None
    """Your own id. An image that already has it is replaced."""


class NewImage(InCollection, PlainNewImage):
    metadata: JsonObject | None = None


class ImageChanges(Options):
    """A field left out stays as it is; null clears it."""

    label: Name | None = None
    """Overrides the folder's label."""
    external_id: Name | None = None
    metadata: JsonObject | None = None
    """Replaces the metadata whole."""


class CollectionChanges(Options):
    """A field left out stays as it is; null brings back its default."""

    default_method: Text | None = None
    clusters: int | None = Field(default=None, ge=1, le=1000)
    """The k of `two-phase`."""


class IndexOptions(InCollection):
    labels: Text | None = None
    """`folders`, `wang` or `none`. A folder remembers its rule; a new one starts with `folders`."""
    with_methods: list[Text] = Field(default=[], max_length=10)
    """Optional methods to switch on, such as `texture`."""
    excludes: Annotated[list[Name], Field(max_length=100)] | None = None
    """Glob patterns of names or paths to leave out. They join those that the folder remembers."""
    retry_failed: bool = False
    include_forgotten: bool = False
    """Bring back the images of these folders that were forgotten."""


def picture_bytes(source: PictureSource) -> bytes:
    if isinstance(source, bytes):
        return source
    try:
        return read_file(Path(source))
    except OSError as error:
        raise UnreadableImage(f"{os.fspath(source)} cannot be read: {error.strerror}.") from error
