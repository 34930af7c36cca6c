"""A collection's indexed folders: their label rules, and adding, moving and forgetting them."""

import os
import re
from collections.abc import Callable, Sequence

from sqlalchemy import Connection

from lookalike_indexer.catalog import collections, files, folders, images
from lookalike_indexer.catalog.database import chunks
from lookalike_indexer.catalog.folders import Folder
from lookalike_indexer.paths import as_text, relative_to, resolved, spellings
from lookalike_indexer.sync import exclusions
from lookalike_indexer.sync.exclusions import Exclusions
from lookalike_types.errors import Conflict, FolderUnavailable, InvalidRequest, NotFound

WANG_CLASSES = (
    "africa", "beach", "buildings", "buses", "dinosaurs", "elephants",
    "flowers", "horses", "mountains", "food",
)  # fmt: skip


def _own_folder(path: bytes) -> str | None:
    return as_text(path.rpartition(b"/")[0].rpartition(b"/")[2]) or None


def _wang_class(path: bytes) -> str | None:
    number = re.fullmatch(rb"0*(\d{1,3})\.\w+", os.path.basename(path))
    return WANG_CLASSES[int(number[1]) // 100] if number else None


# Each takes a path within the indexed folder.
LABEL_RULES: dict[str, Callable[[bytes], str | None]] = {
    "folders": _own_folder,
    "wang": _wang_class,
    "none": lambda _: None,
}


def check_labels(labels: str | None) -> None:
    if labels is not None and labels not in LABEL_RULES:
        raise InvalidRequest(f"There is no label rule {labels!r}. The rules are {', '.join(LABEL_RULES)}.")


def check_is_folder(path: bytes) -> None:
    if not os.path.isdir(path):
        problem = "is not a folder" if os.path.exists(path) else "does not exist"
        raise FolderUnavailable(f"{as_text(path)} {problem}. Name a folder of pictures, or mount its drive.")


def register(
    db: Connection, collection_id: int, path: bytes, labels: str | None, excludes: Sequence[str] | None
) -> None:
    """Make sure that some indexed folder reaches `path`, and that no file is reached twice.

    `excludes` are added to those that the folder has; an empty list takes them all away. A new folder
    starts with what any collection excludes there, so that indexing it again uncovers nothing.
    """
    known = folders.every(db, collection_id)
    added = [exclusions.as_stored(pattern, path) for pattern in excludes or [] if pattern.strip("/")]
    folder = next((folder for folder in known if folder.path == path), None)
    if folder:
        kept = [] if excludes == [] else folder.excludes
    elif folder := next(
        (outer for outer in known[::-1] if _covers(outer, path, labels or outer.labels)), None
    ):
        kept, added = folder.excludes, exclusions.seen_from(folder.path, path, added)
    else:
        around = [] if excludes == [] else folders.every(db)
        kept = [
            pattern for other in around for pattern in exclusions.seen_from(path, other.path, other.excludes)
        ]
        folder = folders.add(db, collection_id, path, labels or "folders")
    wanted = folder._replace(labels=labels or folder.labels, excludes=list(dict.fromkeys([*kept, *added])))
    if wanted != folder or folder not in known:
        collections.next_revision(db, collection_id)
        folders.change(db, folder.id, labels=wanted.labels, excludes=wanted.excludes)
    if wanted.labels != folder.labels:
        _rehome(db, folder, wanted)
    for inner in known:
        lifted = exclusions.seen_from(wanted.path, inner.path, inner.excludes)
        if (
            inner.id != folder.id
            and _covers(wanted, inner.path, inner.labels)
            and {*lifted} <= {*wanted.excludes}
        ):
            _rehome(db, inner, wanted)
            folders.remove(db, inner.id)


def related(known: Sequence[Folder], paths: Sequence[bytes]) -> list[Folder]:
    """The folders that hold, or lie in, any of these paths. Files can pass between them."""
    return [
        folder
        for folder in known
        if any(relative_to(folder.path, path) is not None or relative_to(path, folder.path) for path in paths)
    ]


def named(db: Connection, collection_id: int, name: str | bytes | os.PathLike[str]) -> Folder:
    """The name as written comes first, since a link may have been left where the folder was."""
    known = {folder.path: folder for folder in folders.every(db, collection_id)}
    path = os.path.abspath(os.fsencode(name))
    for candidate in (path, *spellings(as_text(path)), resolved(name)):
        if candidate in known:
            return known[candidate]
    raise NotFound(f"{as_text(path)} is not one of this collection's folders. `lookalike status` lists them.")


def repoint(db: Connection, folder: Folder, path: bytes) -> None:
    check_is_folder(path)
    others = [other for other in folders.every(db, folder.collection_id) if other.id != folder.id]
    if any(other.path == path for other in others):
        raise Conflict(
            f"{as_text(path)} is already indexed. To keep the old ids and labels, forget that folder first."
        )
    folders.change(db, folder.id, path=path)
    images.mark_changed(db, folder.collection_id, images.in_folder(folder.id))


def forget(db: Connection, folder: Folder) -> int:
    count = images.destroy(db, folder.collection_id, images.in_folder(folder.id))
    folders.remove(db, folder.id)
    return count


def purge(db: Connection, collection_id: int) -> int:
    """Destroy the missing images; give the number that were not forgotten ones.

    An edited file's image is missing until the file has been described again, and must be spared.
    """
    purged = 0
    for folder in folders.every(db, collection_id):
        reached = Exclusions(folder.excludes).reach
        for rows in chunks(files.missing(db, folder.id)):
            taken = {
                row.path
                for row in files.at_paths(db, folder.id, [row.path for row in rows])
                if not row.missing
            }
            gone = [
                row
                for row in rows
                if row.path in taken
                or not reached(row.path)
                or not os.path.isfile(os.path.join(folder.path, row.path))
            ]
            images.destroy(db, collection_id, images.among([row.id for row in gone]))
            purged += sum(not row.forgotten for row in gone)
    return purged


def _covers(outer: Folder, path: bytes, labels: str) -> bool:
    within = relative_to(outer.path, path)
    return within is not None and labels == outer.labels and Exclusions(outer.excludes).reach(within)


def _rehome(db: Connection, source: Folder, target: Folder) -> None:
    """Give the source's images the paths and labels that they have as seen from the target."""
    prefix = os.path.join(relative_to(target.path, source.path) or b"", b"")
    label = LABEL_RULES[target.labels]
    changes = {
        image_id: {"folder_id": target.id, "path": prefix + path, "folder_label": label(prefix + path)}
        for image_id, path in files.ids_and_paths(db, source.id)
    }
    files.change(db, source.collection_id, changes)
