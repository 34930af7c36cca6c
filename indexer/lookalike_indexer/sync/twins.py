"""Pair each RAW file with the JPEG or HEIF that the camera wrote beside it."""

from collections import defaultdict
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection

from lookalike_indexer.catalog import collections, files, folders, images
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.catalog.folders import Folder
from lookalike_indexer.imaging.suffixes import RAW_SUFFIXES, TWIN_SUFFIXES
from lookalike_indexer.sync.matching import is_same_picture

SAME_MOMENT = timedelta(seconds=2)

_RAW = tuple(suffix.encode() for suffix in RAW_SUFFIXES)
_DEVELOPED = tuple(suffix.encode() for suffix in TWIN_SUFFIXES)


def pair(database: Database, folder: Folder) -> None:
    """Pair a folder's twins anew, unless its collection has not changed since they were last paired."""
    with database.read() as db:
        revision = collections.current(db, folder.collection_id).revision
        if revision == folder.paired_at:
            return
        changes = _changes(db, folder)
    with database.write() as db:
        is_current = collections.current(db, folder.collection_id).revision == revision
        images.change_many(db, folder.collection_id, changes)
        if is_current:
            revision = collections.current(db, folder.collection_id).revision
        folders.change(db, folder.id, paired_at=revision)


def _changes(db: Connection, folder: Folder) -> dict[int, dict[str, Any]]:
    """The new `twin_id` of each image in the folder whose twin has changed."""
    before, raws = {}, defaultdict(list)
    for row in files.for_pairing(db, folder.id):
        if row.twin_id:
            before[row.id] = row.twin_id
        if row.path.lower().endswith(_RAW):
            raws[_stem(row.path)].append(row)
    after: dict[int, int] = {}
    for row in files.for_pairing(db, folder.id) if raws else ():
        for raw in raws.get(_stem(row.path), ()) if row.path.lower().endswith(_DEVELOPED) else ():
            is_known = before.get(raw.id) == row.id and max(raw.revision, row.revision) <= folder.paired_at
            if raw.id not in after and (is_known or _is_same_shot(db, raw, row)):
                after |= {raw.id: row.id, row.id: raw.id}
                break
    changed = [image for image in before | after if before.get(image) != after.get(image)]
    return {image: {"twin_id": after.get(image)} for image in changed}


def _is_same_shot(db: Connection, raw: Any, developed: Any) -> bool:
    """Whether two files of one name hold the same shot. Cameras reuse their file numbers."""
    if raw.taken_at and developed.taken_at and abs(raw.taken_at - developed.taken_at) <= SAME_MOMENT:
        return True
    return is_same_picture(db, raw.content_id, developed.content_id)


def _stem(path: bytes) -> bytes:
    return path.rpartition(b".")[0]
