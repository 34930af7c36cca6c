"""Export a collection as a list that `import` reads back, and its vectors as arrays."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from lookalike.library.importing.sources import HASH_PREFIX, file_state_of, is_address
from lookalike.lists.reading import EXTERNAL_ID, IMAGE, LABEL, OWN_ID
from lookalike.lists.writing import MetadataColumns, csv_chunks
from lookalike.search import methods
from lookalike.search.store import Store
from lookalike_indexer.arrays import Ids
from lookalike_indexer.catalog import images, imports, vectors
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.filter_fields import Condition
from lookalike_indexer.catalog.images import Image
from lookalike_indexer.features.descriptor import Descriptor
from lookalike_indexer.paths import as_text, join
from lookalike_indexer.spool import Spool
from lookalike_types.errors import FileUnavailable, InvalidRequest
from lookalike_types.files import export_format, written_whole
from lookalike_types.options import ExportOptions, FilteredImages, ListFormat
from lookalike_types.reports import ExportReport, Vectors

PAGE = 1000

# Gives the `image` cell of a picture that is stored in the database, from the image and its record.
NameStored = Callable[[Image, imports.StoredImage], str]


class _Row(NamedTuple):
    own_id: int
    image: str
    external_id: str | None
    label: str | None
    metadata: dict[str, Any]


class Export:
    """The present images of a collection that a filter passes. They are read a page at a time."""

    def __init__(self, store: Store, chosen: FilteredImages) -> None:
        self._store = store
        self._collection: Collection = store.collection(chosen["collection"])
        allowed = store.filter(self._collection, chosen.get("filter"))
        self._where = [allowed.condition] if allowed else []
        self.report = ExportReport(warnings=store.unknown_keys(self._collection, chosen.get("filter")))

    def chunks(self, format: ListFormat, name_stored: NameStored | None = None) -> Iterator[bytes]:
        """The list as a file, in pieces. By default a stored picture is named by its hash."""
        rows = self._rows(name_stored or (lambda image, _: HASH_PREFIX.decode() + image.hash.hex()))
        if format == "jsonl":
            keys = OWN_ID, IMAGE, EXTERNAL_ID, LABEL, "metadata"
            for row in rows:
                # ASCII, since some readers end a line at characters such as U+2028.
                yield json.dumps(dict(zip(keys, row, strict=True))).encode() + b"\n"
            return
        spool = Spool(_Row, self._store.folder)  # the header depends on every row

        def spooled_metadata() -> Iterator[dict[str, Any]]:
            for row in rows:
                spool.append(row)
                yield row.metadata

        own = [OWN_ID, IMAGE, EXTERNAL_ID, LABEL]
        columns = MetadataColumns(spooled_metadata(), own)
        yield from csv_chunks(
            own + columns.header, ([*row[:-1], *columns.cells(row.metadata)] for row in spool)
        )

    def vectors(self, method_name: str, after: int = 0, limit: int | None = None) -> Vectors:
        """A method's stored vectors, end to end if it has several. Images without them are left out."""
        method = methods.usable(self._collection, method_name)
        descriptors = [descriptor for descriptor in method.descriptors if isinstance(descriptor, Descriptor)]
        if len(descriptors) < len(method.descriptors):
            raise InvalidRequest(
                f"`{method.name}` has no vector of one length. Name another, such as `fusion`."
            )
        ids = self._ids(*map(vectors.has, descriptors))
        ids = ids[ids > after][:limit]
        found = np.empty((len(ids), sum(descriptor.size for descriptor in descriptors)), np.float32)
        count = 0
        for start in range(0, len(ids), PAGE):
            page = ids[start : start + PAGE].tolist()
            with self._store.database.read() as db:
                parts = [vectors.of_images(db, descriptor, page) for descriptor in descriptors]
            page = [image_id for image_id in page if all(image_id in part for part in parts)]
            ids[count : count + len(page)] = page
            found[count : count + len(page)] = np.hstack(
                [
                    descriptor.decode([part[image_id] for image_id in page])
                    for descriptor, part in zip(descriptors, parts, strict=True)
                ]
            )
            count += len(page)
        return Vectors(ids[:count], found[:count])

    def write(self, target: Path, options: ExportOptions) -> ExportReport:
        """Write a list, or arrays, or both side by side. Each file appears whole or not at all."""
        method = options.get("vectors")
        format = export_format(target, method)
        if method:
            arrays = self.vectors(method)
            with self._writing(target.with_suffix(".npz") if format else target) as file:
                np.savez(file, **arrays._asdict())
            self.report.vectors = len(arrays.ids)
        if format:
            folder = target.with_name(f"{target.stem}-pictures")
            name_stored = partial(self._source_or_copy, folder, options["pictures"])
            with self._writing(target) as file:
                file.writelines(self.chunks(format, name_stored))
        return self.report

    def _ids(self, *where: Condition) -> Ids:
        """The chosen images, in order. Found once, since a filter can cost as much for a page as for all."""
        with self._store.database.read() as db:
            return np.sort(images.ids(db, self._collection.id, *where, *self._where))

    def _rows(self, name_stored: NameStored) -> Iterable[_Row]:
        present = images.IN_STATE["present"]
        ids = self._ids(present)
        for start in range(0, len(ids), PAGE):
            chosen = images.among(ids[start : start + PAGE].tolist())
            with self._store.database.read() as db:
                page = images.page(db, self._collection.id, present, chosen, limit=PAGE)
                uploads = [image.id for image in page if image.folder is None]
                records = {stored.id: stored for stored in imports.with_ids(db, self._collection.id, uploads)}
            for image in page:
                with suppress(KeyError, FileUnavailable):  # it was deleted meanwhile
                    folder = image.folder
                    cell = (
                        as_text(join(folder, image.path)) if folder else name_stored(image, records[image.id])
                    )
                    yield _Row(image.id, cell, image.external_id, image.label, image.metadata or {})
                    self.report.images += 1

    def _source_or_copy(
        self, folder: Path, always_write: bool, image: Image, stored: imports.StoredImage
    ) -> str:
        """Where an import can find a stored picture: where it came from, or else in a copy written now."""
        if stored.source and not always_write and _is_still_there(stored.source, stored.file_state):
            return as_text(stored.source)
        # A folder for each, so that it keeps its name. That is cut to what every system allows.
        name = (
            re.sub(r'[\x00-\x1f<>:"/\\|?*]|[. ]$', "_", image.path[-200:].decode(errors="ignore")) or "upload"
        )
        name = re.sub(r"(?i)^(con|prn|aux|nul|com\d|lpt\d)\b", r"_\1", name)
        path = folder / str(image.id) / name
        data = self._store.pictures.original(image)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        if not self.report.pictures:
            self.report.files.append(str(folder))
        self.report.pictures += 1
        return path.relative_to(folder.parent).as_posix()

    @contextmanager
    def _writing(self, target: Path) -> Iterator[IO[bytes]]:
        with written_whole(target) as path, path.open("wb") as file:
            yield file
        self.report.files.append(str(target))


def _is_still_there(source: bytes, file_state: str | None) -> bool:
    """Whether a source is an address, or a file that has not changed since it was imported."""
    if is_address(source):
        return True
    try:
        status = os.stat(source)
    except OSError:
        return False
    return file_state == file_state_of(status.st_size, status.st_mtime_ns)
