"""Find the image that a row of a list refers to, and what the row changes in it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection

from lookalike_indexer.catalog import imports
from lookalike_indexer.catalog.attributes import same
from lookalike_indexer.catalog.imports import ListIndex, Record, StoredImage
from lookalike_types.errors import Conflict, FileUnavailable

# The names in a record's `fields`. A metadata key is listed there as ".KEY".
LABEL, EXTERNAL_ID = "label", "external_id"


class Entry(NamedTuple):
    """A `Row` and its picture's `Location`, as one flat tuple that can be spooled."""

    line: int
    image: str
    external_id: str | None
    label: str | None
    metadata: dict[str, Any]
    own_id: int | None
    source: bytes
    path: bytes
    file_state: str
    folder_id: int | None
    problem: str | None
    is_first: bool = True  # no earlier row names the same picture
    hash: bytes | None = None  # the picture's, once that is known


class NotIndexed(FileUnavailable):
    """The file lies in an indexed folder, and has no image."""


class Match(NamedTuple):
    image: StoredImage | None  # None if one is to be added
    hash: bytes | None  # None if the picture has to be read to know it
    previous: StoredImage | None = None  # another image, which the row referred to until now


class Matcher:
    """Finds the images of a batch of entries, from a few queries."""

    def __init__(
        self, db: Connection, collection_id: int, list_index: ListIndex, entries: Sequence[Entry]
    ) -> None:
        self._list_index = list_index
        ids = [entry.external_id for entry in entries if entry.external_id is not None]
        self._by_id = {
            image.external_id: image for image in imports.with_external_ids(db, collection_id, ids)
        }
        self._by_source: dict[bytes | None, list[StoredImage]] = defaultdict(list)
        self._by_file: dict[tuple[int | None, bytes], StoredImage] = {}
        paths = defaultdict(list)
        sources = []
        for entry in entries:
            holder = self._by_id.get(entry.external_id)
            if holder and holder.source == entry.source:  # as for nearly every row of a second run
                self._add(holder)
            else:
                sources.append(entry.source)
        for image in sorted(imports.with_sources(db, collection_id, sources), key=lambda image: image.id):
            self._add(image)
        for entry in entries:
            if entry.folder_id is not None and not self.has_file(entry):
                paths[entry.folder_id].append(entry.path)
        for folder_id, within in paths.items():
            for image in imports.at_paths(db, collection_id, folder_id, within):
                self._add_file(image)

    def has_file(self, entry: Entry) -> bool:
        return (entry.folder_id, entry.path) in self._by_file

    def earlier_image(self, entry: Entry) -> StoredImage | None:
        """The image that has the row's id, or else the one that an import took from the same source."""
        if holder := self._by_id.get(entry.external_id):
            return holder
        for image in self._by_source.get(entry.source, ()) if entry.is_first else ():
            if image.external_id is None or not (
                entry.external_id or self._list_index.source_of(image.external_id)
            ):
                return image
        return None

    def match(self, entry: Entry) -> Match:
        """Find the image that a row refers to. Raises a `LookalikeError` if the row cannot be imported."""
        earlier = self.earlier_image(entry)
        if entry.problem:
            # The picture was imported before, so its file need not be at hand to change its price.
            if earlier and earlier.source == entry.source and not (earlier.forgotten or earlier.excluded):
                return Match(earlier, earlier.hash)
            raise FileUnavailable(entry.problem)
        image = None if entry.folder_id is None else self._file_image(entry, earlier)
        if image is not None:
            content: bytes | None = image.hash
        else:
            image = earlier if earlier and earlier.folder_id is None else None
            content = entry.hash or self._unchanged_hash(entry)
        previous = earlier if earlier and (image is None or image.id != earlier.id) else None
        if previous:
            _check_id_is_imported(previous)
        if image and image.id != entry.own_id and entry.external_id not in (None, image.external_id):
            _check_id_is_imported(image)
        return Match(image, content, previous)

    def _file_image(self, entry: Entry, earlier: StoredImage | None) -> StoredImage | None:
        """The indexed file's image, or None if another row has it and this one needs a copy."""
        image = self._by_file.get((entry.folder_id, entry.path))
        if image is None:
            raise NotIndexed("The file is in an indexed folder, but indexing passes it over or fails on it.")
        if image.forgotten:
            raise FileUnavailable(f"The file was forgotten. Bring image {image.id} back, or drop the row.")
        has_other_id = image.external_id not in (None, entry.external_id)
        if has_other_id and self._list_index.source_of(image.external_id) == entry.source:
            return None
        return image if entry.is_first or (earlier and earlier.id == image.id) else None

    def _unchanged_hash(self, entry: Entry) -> bytes | None:
        for image in self._by_source.get(entry.source, ()):
            if image.file_state == entry.file_state and image.folder_id is None:
                return image.hash
        return None

    def _add(self, image: StoredImage) -> None:
        self._by_source[image.source].append(image)
        self._add_file(image)

    def _add_file(self, image: StoredImage) -> None:
        if image.folder_id is not None and not image.missing:
            self._by_file[image.folder_id, image.path] = image


def _check_id_is_imported(image: StoredImage) -> None:
    """Raise `Conflict` unless an import set the image's external id, since no other may be replaced."""
    if image.external_id is not None and EXTERNAL_ID not in (image.fields or ()):
        raise Conflict(
            f"Image {image.id} has the external_id {image.external_id!r}, which no import gave it. "
            "Change or clear that first."
        )


def values_after_row(entry: Entry, image: StoredImage | None, columns: Sequence[str]) -> dict[str, Any]:
    """The image's label, id and metadata after the row. What no import has set stays.

    A row that `export` wrote for this very image is an edit: it clears the `columns` that it leaves empty.
    """
    if image is None:
        return {
            "user_label": entry.label,
            "external_id": entry.external_id,
            "metadata": entry.metadata or None,
        }
    fields = () if entry.own_id == image.id else image.fields or ()
    cleared = set(columns) if entry.own_id == image.id else {field[1:] for field in fields if field[0] == "."}
    kept = {key: value for key, value in (image.metadata or {}).items() if key not in cleared}
    if entry.label is None:
        label = None if LABEL in fields else image.user_label
    else:
        label = None if image.user_label is None and entry.label == image.folder_label else entry.label
    return {
        "user_label": label,
        "external_id": entry.external_id or image.external_id,
        "metadata": kept | entry.metadata or None,
    }


def with_users_edits(values: dict[str, Any], replaced: StoredImage) -> dict[str, Any]:
    """Add to `values` the label and metadata that no import set on an image that is about to be destroyed."""
    label = None if LABEL in (replaced.fields or ()) else replaced.user_label
    return values | {
        "user_label": values["user_label"] or label,
        "metadata": _users_metadata(replaced) | (values["metadata"] or {}) or None,
    }


def _users_metadata(image: StoredImage) -> dict[str, Any]:
    """The part of an image's metadata that no import has set."""
    fields = image.fields or ()
    return {key: value for key, value in (image.metadata or {}).items() if f".{key}" not in fields}


def has_values(image: StoredImage, values: dict[str, Any]) -> bool:
    return (
        image.user_label == values["user_label"]
        and image.external_id == values["external_id"]
        and same(image.metadata or None, values["metadata"])
    )


def record_of(entry: Entry, image_id: int, image: StoredImage | None) -> Record:
    """The record to store for a row. `image` is its image as it was, or None if the row has added it."""
    fields = [f".{key}" for key in entry.metadata]
    if entry.label is not None:
        fields.append(LABEL)
    if image is None:
        return Record(image_id, entry.source, entry.file_state, [*fields, EXTERNAL_ID], None)
    if EXTERNAL_ID in (image.fields or ()) or (image.external_id is None and entry.external_id):
        fields.append(EXTERNAL_ID)
    if image.fields is None:
        original = {LABEL: image.user_label, "metadata": image.metadata or {}}
        return Record(image_id, entry.source, entry.file_state, fields, original)
    if entry.problem:  # the file cannot be read, so its state is still the one last seen
        return Record(image_id, image.source or b"", image.file_state or "", fields, image.original)
    return Record(image_id, entry.source, entry.file_state, fields, image.original)


def is_edit(entry: Entry, image: StoredImage, content: bytes | None) -> bool:
    """Whether the row is this image's own, from an export. Imports keep no record of such a row.

    Otherwise the next `sync` of another list would undo the user's edits.
    """
    return entry.own_id == image.id and content == image.hash


def has_record(image: StoredImage, record: Record) -> bool:
    return (image.source, image.file_state, image.fields) == (record.source, record.file_state, record.fields)


def values_before_import(image: StoredImage) -> dict[str, Any]:
    """The label, id and metadata of an image that was there before any import, without what imports set."""
    fields, original = image.fields or (), image.original or {}
    metadata = _users_metadata(image)
    metadata |= {key: value for key, value in original["metadata"].items() if f".{key}" in fields}
    return {
        "user_label": original[LABEL] if LABEL in fields else image.user_label,
        "external_id": None if EXTERNAL_ID in fields else image.external_id,
        "metadata": metadata or None,
    }
