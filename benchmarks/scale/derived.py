"""More images than there are crops: catalog rows with no file, whose vectors blend those of two real crops.

Each takes 15% to 50% from the second crop, and both are chosen at random. So the new vectors are
not near copies that huddle in the cell of a real one: they fill the space between unrelated photos.
Local features cannot be blended. They are the first crop's, with an eighth of their codes' bits flipped.
"""

from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks import crops
from lookalike.search import methods
from lookalike.search.store import DATABASE_FILE
from lookalike_indexer.arrays import Matrix
from lookalike_indexer.catalog import attributes, collections, contents, images, vectors
from lookalike_indexer.catalog.backup import sqlite_url
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.content import Content, content_hash
from lookalike_indexer.features.descriptor import BaseDescriptor, Descriptor
from lookalike_indexer.features.local import LOCAL
from lookalike_indexer.features.local.record import Record
from lookalike_types.options import DEFAULT_COLLECTION

SECOND_SHARE = (0.15, 0.5)
BATCH = 10_000
# Images that are mostly of WANG's buses and horses get this, for a filter that follows the content.
SUBJECT = {"subject": "buses and horses"}
SUBJECT_CLASSES = (3, 7)


def label(number: int) -> str:
    """As the crops' folders give them: a thousand images of every kind to a label."""
    return crops.crop_path(Path(), number).parent.name


def default_collection(database: Database) -> Collection:
    with database.read() as db:
        collection = collections.find(db, DEFAULT_COLLECTION)
    assert collection is not None
    return collection


def all_vectors(database: Database, descriptor: Descriptor) -> Matrix:
    batches = vectors.batches(database, default_collection(database).id, descriptor)
    return np.concatenate([batch for _, batch in batches])


def open_catalog(data: Path) -> closing[Database]:
    return closing(Database(sqlite_url(data / DATABASE_FILE)))


def blended(real: Matrix, pairs: NDArray[np.int64], shares: Matrix) -> Matrix:
    """Unit vectors stay unit vectors."""
    first, second = real[pairs[:, 0]], real[pairs[:, 1]]
    blend: Matrix = first + shares * (second - first)
    if np.allclose(np.linalg.norm(first, axis=1), 1, atol=0.01):
        blend /= np.linalg.norm(blend, axis=1, keepdims=True)
    return blend


def altered(stored: bytes, chance: np.random.Generator) -> bytes:
    """The same keypoints, as another photo of the scene might show them."""
    record = Record.from_bytes(stored)
    keypoints = record.keypoints.copy()
    codes = np.ascontiguousarray(keypoints["code"])
    bits = codes.view(np.uint8)
    bits ^= np.bitwise_and.reduce(chance.integers(256, size=(3, *bits.shape), dtype=np.uint8))
    keypoints["code"] = codes
    return record._replace(keypoints=keypoints).to_bytes()


def extend(data: Path, size: int) -> None:
    """Fill a collection of crops, indexed in their order, up to `size`."""
    every = methods.descriptors_of(methods.switched_on([]))
    descriptors = [descriptor for descriptor in every if isinstance(descriptor, Descriptor)]
    has_subject = [
        path.parent.name == "wang" and int(path.stem) // 100 in SUBJECT_CLASSES for path in crops.photos()
    ]
    chance = np.random.default_rng(0)
    with open_catalog(data) as database:
        real = [all_vectors(database, descriptor) for descriptor in descriptors]
        batches = vectors.record_batches(database, default_collection(database).id, LOCAL)
        features = [record for _, records in batches for record in records]
        origins = list(range(len(real[0])))
        for start in range(len(origins), size, BATCH):
            numbers = range(start, min(start + BATCH, size))
            pairs = chance.integers(len(real[0]), size=(len(numbers), 2))
            shares = chance.uniform(*SECOND_SHARE, (len(numbers), 1)).astype(np.float32)
            encoded = [
                list(map(kind.encode, blended(each, pairs, shares)))
                for kind, each in zip(descriptors, real, strict=True)
            ]
            encoded.append([altered(features[first], chance) for first in pairs[:, 0]])
            _add(database, numbers, [*descriptors, LOCAL], encoded)
            origins += pairs[:, 0].tolist()
        with database.write() as db:
            ids = np.sort(images.ids(db, collections.ensure(db, DEFAULT_COLLECTION).id))
            for image_id, origin in zip(ids.tolist(), origins, strict=True):
                if has_subject[origin % len(has_subject)]:
                    attributes.replace(db, {image_id: SUBJECT})


def _add(
    database: Database, numbers: range, descriptors: list[BaseDescriptor], encoded: list[list[bytes]]
) -> None:
    names = [bytes(crops.crop_path(Path(), number)) for number in numbers]
    found = [Content(content_hash(name), 20_000, *crops.SIZE, "image/jpeg") for name in names]
    with database.write() as db:
        by_hash = contents.store(db, found)
        ids = [by_hash[content.hash] for content in found]
        vectors.store(db, descriptors, dict(zip(ids, zip(*encoded, strict=True), strict=True)))
        rows = [
            {"content_id": content_id, "path": name, "folder_label": label(number)}
            for content_id, name, number in zip(ids, names, numbers, strict=True)
        ]
        images.add_many(db, collections.ensure(db, DEFAULT_COLLECTION).id, rows)
