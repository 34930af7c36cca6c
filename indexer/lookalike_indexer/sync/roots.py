"""Add, merge, move and forget a collection's indexed folders, and find the images that a purge drops."""

import os
from collections import Counter
from collections.abc import Sequence
from functools import cache, partial

from sqlalchemy import Connection

from lookalike_indexer.catalog import collections, files, folders, images, moves
from lookalike_indexer.catalog.database import chunks
from lookalike_indexer.catalog.files import FileRow
from lookalike_indexer.catalog.folders import Folder
from lookalike_indexer.paths import as_on_disk, as_text, join, relative_to, resolved, spellings
from lookalike_indexer.sync import exclusions
from lookalike_indexer.sync.exclusions import Exclusions
from lookalike_indexer.sync.labels import LABEL_RULES
from lookalike_indexer.sync.walk import Walk
from lookalike_types.errors import Conflict, FolderUnavailable, NotFound


def check_is_folder(path: bytes) -> None:
    if not os.path.isdir(path):
        problem = "is not a folder" if os.path.exists(path) else "does not exist"
        raise FolderUnavailable(f"{as_text(path)} {problem}. Name a folder of pictures, or mount its drive.")


def register(
    db: Connection,
    collection_id: int,
    paths: Sequence[bytes],
    labels: str | None,
    excludes: Sequence[str] | None,
) -> int:
    """Add these folders to a collection, or apply the options to its known ones. No file is reached twice.

    `excludes` are added to those that a folder has, and an empty list takes them all away. They take
    effect at once: the result is the number of images that they have taken out of the results.
    """
    _correct_spellings(db)
    before = {folder.id: folder for folder in folders.every(db, collection_id)}
    for path in paths or [folder.path for folder in before.values()]:
        known = folders.every(db, collection_id)
        if paths or any(folder.path == path for folder in known):  # else it has just been merged
            _register(db, collection_id, known, path, labels, excludes)
    known = folders.every(db, collection_id)
    for index, inner in enumerate(known):  # a folder with its own label rule obeys the one around it
        if outer := _enclosing(known[:index], inner.path):
            inherited = exclusions.rebased(inner.path, outer.path, outer.excludes)
            known[index] = _with_excludes(db, inner, [*inner.excludes, *inherited])
    if known == list(before.values()):
        return 0
    collections.next_revision(db, collection_id)
    return sum(_hide_excluded(db, folder) for folder in known)


def _register(
    db: Connection,
    collection_id: int,
    known: list[Folder],
    path: bytes,
    labels: str | None,
    excludes: Sequence[str] | None,
) -> None:
    """Add one folder, or apply the options to it, and merge the indexed folders that it now covers."""
    added = [stored for pattern in excludes or [] if (stored := exclusions.as_stored(pattern, path))]
    folder, outer = next((folder for folder in known if folder.path == path), None), _enclosing(known, path)
    if excludes == []:
        folders.drop_former(db, [old for old in folders.former(db) if relative_to(path, old) is not None])
    if folder:
        kept = [] if excludes == [] else folder.excludes
    elif outer and labels in (None, outer.labels) and _reaches(outer, path):
        folder, kept, added = outer, outer.excludes, exclusions.rebased(outer.path, path, added)
    else:  # it inherits every earlier exclusion there, so that indexing it again reveals nothing
        others = [] if excludes == [] else _all_exclusions(db)
        kept = [
            pattern for owner, patterns in others for pattern in exclusions.rebased(path, owner, patterns)
        ]
        folder = folders.add(db, collection_id, path, labels or "folders")
        if outer:
            _reassign_images(db, outer, folder)
    wanted = _with_excludes(db, folder, [*kept, *added])._replace(labels=labels or folder.labels)
    if wanted.labels != folder.labels:
        folders.change(db, folder.id, labels=wanted.labels)
        _reassign_images(db, folder, wanted)

    remaining = [wanted]
    for inner in known:
        if within := relative_to(wanted.path, inner.path):
            if excludes == []:
                lifted = exclusions.rebased(inner.path, folder.path, folder.excludes)
                inner = _with_excludes(db, inner, [own for own in inner.excludes if own not in lifted])
            is_alike = _enclosing(remaining, inner.path) is wanted and inner.labels == wanted.labels
            if (is_alike and _reaches(wanted, inner.path)) or (
                added and not Exclusions(patterns=added).allows(within)
            ):
                wanted = remaining[0] = _merge_into(db, wanted, inner)
            else:
                remaining.append(inner)


def related(known: Sequence[Folder], paths: Sequence[bytes]) -> list[Folder]:
    """The folders that hold or lie in these paths, since files can move between them. No paths gives all."""
    return [
        folder
        for folder in known
        if not paths
        or any(relative_to(folder.path, path) is not None or relative_to(path, folder.path) for path in paths)
    ]


def is_excluded(db: Connection, path: bytes) -> bool:
    """Whether any folder around this path, of any collection, excludes it or used to."""
    rules = _all_exclusions(db)
    return not all(Exclusions(owner, patterns).allows(_prefix(owner, path)) for owner, patterns in rules)


def named(db: Connection, collection_id: int, name: str | bytes | os.PathLike[str]) -> Folder:
    """Find an indexed folder by its path. The path as written comes first, since a link may be there now."""
    known = {folder.path: folder for folder in folders.every(db, collection_id)}
    path = os.path.abspath(os.fsencode(name))
    for candidate in (path, *spellings(as_text(path)), resolved(name)):
        if candidate in known:
            return known[candidate]
    raise NotFound(f"{as_text(path)} is not one of this collection's folders. `lookalike status` lists them.")


def repoint(db: Connection, folder: Folder, path: bytes) -> None:
    """Give an indexed folder a new path."""
    check_is_folder(path)
    others = [other for other in folders.every(db, folder.collection_id) if other.id != folder.id]
    if any(other.path == path for other in others):
        raise Conflict(
            f"{as_text(path)} is already indexed. To keep the old ids and labels, forget that folder first."
        )
    folders.change(db, folder.id, path=path)
    moves.repoint(db, folder.collection_id, folder.path, path)
    images.mark_changed(db, folder.collection_id, images.in_folder(folder.id))


def to_forget(
    db: Connection, collection_id: int, name: str | bytes | os.PathLike[str]
) -> tuple[Folder | None, list[FileRow]]:
    """Find what `folders forget` drops: a folder and its images, or None and a vanished sub-folder's."""
    try:
        folder = named(db, collection_id, name)
    except NotFound:
        path = resolved(name)
        outer = _enclosing(folders.every(db, collection_id), path)
        rows = files.in_folder(db, outer.id, files.beneath(_prefix(outer.path, path))) if outer else []
        if not rows:
            raise
        if any(not row.excluded and os.path.lexists(join(row.folder, row.path)) for row in rows):
            raise Conflict(
                f"{as_text(path)} is part of an indexed folder, so its pictures would come back. "
                "Leave it out with `lookalike index --exclude`."
            ) from None
        return None, rows
    return folder, files.in_folder(db, folder.id)


def to_purge(db: Connection, collection_id: int, include_empty: bool) -> tuple[list[FileRow], Counter[bytes]]:
    """Find the missing and excluded images that `purge` destroys, and count those spared by empty folder.

    Forgotten files are never among them, since their rows are what keeps them out of later runs.
    """
    purged: list[FileRow] = []
    spared: Counter[bytes] = Counter()
    for folder in folders.every(db, collection_id):
        empty_above = cache(partial(_empty_above, folder))
        missing = files.in_folder(db, folder.id, files.is_missing())
        taken = {
            row.path
            for row in files.at_paths(db, folder.id, [row.path for row in missing])
            if not row.missing
        }
        for row in files.in_folder(db, folder.id) if include_empty else missing:
            place = join(folder.path, row.path)
            if row.forgotten:
                continue
            if row.excluded or (row.missing and row.path in taken):
                purged.append(row)
            elif not os.path.isfile(place):  # else it is back, and the next run finds it
                empty = empty_above(os.path.dirname(place))
                if empty and not include_empty:
                    spared[empty] += 1
                elif row.missing or (empty and os.access(empty, os.R_OK)):
                    purged.append(row)
    return purged, spared


def destroy(db: Connection, collection_id: int, rows: Sequence[FileRow]) -> None:
    for part in chunks(rows):
        images.destroy(db, collection_id, images.among([row.id for row in part]))


def _empty_above(folder: Folder, directory: bytes) -> bytes | None:
    """The nearest directory that exists at or above this one, if no picture can be seen beneath it."""
    while directory != folder.path and not os.path.isdir(directory):
        directory = os.path.dirname(directory)
    rules = Exclusions(directory, exclusions.rebased(directory, folder.path, folder.excludes))
    return None if any(Walk(directory, rules)) else directory


def _all_exclusions(db: Connection) -> list[tuple[bytes, list[str]]]:
    """(path, patterns) of every collection's folders, and of those that are no longer indexed."""
    current = [(folder.path, folder.excludes) for folder in folders.every(db)]
    return [(as_on_disk(path), patterns) for path, patterns in [*current, *folders.former(db).items()]]


def _enclosing(known: Sequence[Folder], path: bytes) -> Folder | None:
    """The innermost of these folders that holds the path."""
    holders = (folder for folder in known if relative_to(folder.path, path))
    return max(holders, key=lambda folder: len(folder.path), default=None)


def _reaches(outer: Folder, path: bytes) -> bool:
    """Whether the walk of an indexed folder would enter this sub-folder."""
    return Exclusions(outer.path, outer.excludes).allows(_prefix(outer.path, path))


def _prefix(outer: bytes, path: bytes) -> bytes:
    """What the stored paths in `outer` start with beneath `path`. Empty unless `path` lies in it."""
    within = relative_to(outer, path)
    return within + b"/" if within else b""


def _with_excludes(db: Connection, folder: Folder, patterns: Sequence[str]) -> Folder:
    changed = folder._replace(excludes=list(dict.fromkeys(patterns)))
    if changed != folder:
        folders.change(db, folder.id, excludes=changed.excludes)
    return changed


def _merge_into(db: Connection, outer: Folder, inner: Folder) -> Folder:
    """Merge an indexed folder into the one around it, with its images and its own exclusions."""
    inherited = exclusions.rebased(inner.path, outer.path, outer.excludes)
    own = [pattern for pattern in inner.excludes if pattern not in inherited]
    _reassign_images(db, inner, outer)
    folders.remove(db, inner.id)
    return _with_excludes(db, outer, [*outer.excludes, *exclusions.rebased(outer.path, inner.path, own)])


def _reassign_images(db: Connection, source: Folder, target: Folder) -> None:
    """Give the source's images that lie in the target the folder, path and label that they have there."""
    cut, prefix = _prefix(source.path, target.path), _prefix(target.path, source.path)
    changes = {}
    for row in files.in_folder(db, source.id, files.beneath(cut)):
        path = prefix + row.path[len(cut) :]
        changes[row.id] = {
            "folder_id": target.id,
            "path": path,
            "folder_label": LABEL_RULES[target.labels](path),
        }
    images.change_many(db, source.collection_id, changes)


def _hide_excluded(db: Connection, folder: Folder) -> int:
    """Mark which of a folder's images are excluded now. Returns how many of them were in the results."""
    allows = Exclusions(folder.path, folder.excludes).allows
    rows = [row for row in files.in_folder(db, folder.id) if row.excluded == allows(row.path)]
    images.change_many(
        db, folder.collection_id, {row.id: {"missing": True, "excluded": not row.excluded} for row in rows}
    )
    return sum(not (row.missing or row.forgotten) for row in rows)


def _correct_spellings(db: Connection) -> None:
    """Respell the folders whose stored path differs from the disk's in letter case or accents."""
    known = folders.every(db)
    taken = {(folder.collection_id, folder.path) for folder in known}
    for folder in known:
        if (folder.collection_id, path := as_on_disk(folder.path)) not in taken:
            taken.add((folder.collection_id, path))
            folders.change(db, folder.id, path=path)
