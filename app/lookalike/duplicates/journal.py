"""Move a spare picture with its sidecars, and put it back, recording each step before it is taken.

Whatever moment a run is killed at, the rows of `catalog.moves` and the disk together say where each file is.
"""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from sqlalchemy import Connection

from lookalike.duplicates import holding
from lookalike.duplicates.disk import full_path_of, looks_unmounted
from lookalike.duplicates.holding import Snapshot
from lookalike.search.store import Store
from lookalike_indexer.catalog import contents, files, folders, images, moves
from lookalike_indexer.catalog.images import Image
from lookalike_indexer.catalog.moves import Move
from lookalike_indexer.content import Content, read_file
from lookalike_indexer.imaging import read_facts
from lookalike_indexer.paths import as_text, relative_to
from lookalike_types.errors import LimitExceeded, StorageFull, StorageUnavailable

OWN_COLUMNS = ("folder_id", "folder_label", "user_label", "metadata")
LOST = "It is not in its holding folder. Unless that was deleted for good, connect or restore it."


class Refused(Exception):
    """A file stays where it is, for the reason given."""


MOVE_ERRORS = (OSError, Refused, StorageFull, StorageUnavailable)


def by_picture(rows: Sequence[Move]) -> list[list[Move]]:
    """Group the journal's rows: each picture's row, followed by those of its sidecars."""
    pictures: list[list[Move]] = []
    for move in rows:
        if move.image or not pictures or pictures[-1][0].image_id != move.image_id:
            pictures.append([])
        pictures[-1].append(move)
    return pictures


class Journal:
    """Moves and returns files, keeping the journal and the images' rows in step with the disk."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def hold(self, spare: Image, keeper: Image, sidecars: Sequence[bytes], parent: bytes) -> list[Move]:
        """Move a spare to a holding folder in `parent`. After one of `MOVE_ERRORS`, it has not moved."""
        sources = [full_path_of(spare), *sidecars]
        seen = [_checked(spare, "It"), *map(holding.snapshot, sidecars)]
        kept = _checked(keeper, "The copy to keep")
        if os.path.islink(sources[0]) or seen[0].status.st_nlink > 1:
            raise Refused("It is a link, so moving it would free nothing.")
        if _is_one_file(sources[0], full_path_of(keeper)):
            raise Refused("It is the copy to keep, under another name.")
        targets = holding.free_paths(parent, sources)
        with self._store.database.write() as db:
            picture, *others = map(partial(_move_of, spare), sources, targets, seen)
            rows = moves.add(db, [picture._replace(image=_record(db, spare, keeper)), *others])
        try:
            os.makedirs(holding.holding_folder_of(targets[0]), mode=0o700, exist_ok=True)
            for move, file in zip(rows, seen, strict=True):
                holding.move(move.source, move.held, file)
            # It could have gone in that moment, or by another machine's `dedupe`.
            if not (os.path.exists(full_path_of(keeper)) and kept.is_current(full_path_of(keeper))):
                raise Refused("The copy to keep changed while it was being moved.")
            self._finish(rows)
        except MOVE_ERRORS:
            with suppress(StorageFull, StorageUnavailable):  # the files go back before the journal is written
                self.put_back(rows)
            raise
        return rows

    def recover(self, collection_id: int) -> None:
        """Put back whatever a run that was cut short had begun to move. The next plan includes it again."""
        with self._store.database.read() as db:
            rows = moves.unfinished(db, collection_id)
        for picture_rows in by_picture(rows):
            with suppress(OSError, Refused):  # it stays in the journal, for `undo` to report
                self.put_back(picture_rows)

    def put_back(self, rows: Sequence[Move]) -> list[str]:
        """Return a picture and its sidecars. Gives a note for each sidecar that has to stay behind."""
        picture = rows[0] if rows[0].image else None
        back, notes = [], []
        for move in rows:
            try:
                _return_file(move)
                back.append(move)
            except (OSError, Refused) as error:
                if move is rows[0]:
                    raise
                notes.append(f"{as_text(move.source)}: {reason_for(error)}")
        with self._store.database.write() as db:
            if picture:
                _restore_image(db, picture)
            moves.remove(db, back)
        return notes

    def _finish(self, rows: Sequence[Move]) -> None:
        """Mark the spare missing, and give the keeper the label and metadata that it lacks."""
        record = dict(rows[0].image or {})
        with self._store.database.write() as db:
            found = images.by_id(db, [rows[0].image_id, record["keeper"]])
            spare, keeper = found.get(rows[0].image_id), found.get(record["keeper"])
            if spare and keeper:
                record |= self._give_to_keeper(db, spare, keeper)
            if spare and full_path_of(spare) == rows[0].source:
                images.change(db, spare, missing=True)
            moves.finish(db, [rows[0]._replace(image=record), *rows[1:]])

    def _give_to_keeper(self, db: Connection, spare: Image, keeper: Image) -> dict[str, Any]:
        """Give the keeper the spare's label and metadata where it lacks them. Returns what it was given."""
        keeper_row, spare_row = (moves.image_row(db, image.id) or {} for image in (keeper, spare))
        given: dict[str, Any] = {}
        # A label that someone chose beats one that a folder's name gave, to the keeper or an earlier spare.
        if spare_row["user_label"] and keeper_row["user_label"] != spare.label:
            own_label = keeper_row["user_label"]
            takes_label = own_label is None or _is_spares_folder_label(db, keeper, own_label)
        else:
            takes_label = bool(spare.label) and keeper.label is None
        if takes_label:
            images.change(db, keeper, user_label=spare.label)
            given |= {"given_label": spare.label, "label_before": keeper_row["user_label"]}
        own = keeper.metadata or {}
        if lacking := {key: value for key, value in (spare.metadata or {}).items() if key not in own}:
            with suppress(LimitExceeded):  # it then stays with the held image alone
                self._store.settings.check_metadata(own | lacking)
                images.change(db, keeper, metadata=own | lacking)
                given["given_metadata"] = lacking
        return given


def _is_spares_folder_label(db: Connection, keeper: Image, label: str) -> bool:
    """Whether a spare that is still held gave the keeper this label, and had it only from its folder."""
    return any(
        record.get("given_label") == label and record["row"]["user_label"] is None
        for record in moves.records_of_spares(db, keeper.id)
    )


def reason_for(error: Exception) -> str:
    return f"It could not be moved ({error.strerror})." if isinstance(error, OSError) else str(error)


def _checked(image: Image, subject: str) -> Snapshot:
    """Read an image's file, and refuse it unless it has the bytes that were indexed."""
    try:
        seen = holding.snapshot(full_path_of(image))
    except OSError as error:
        raise Refused(f"{subject} cannot be read ({error.strerror}).") from error
    if seen.hash != image.hash:
        raise Refused(f"{subject} has changed since it was indexed.")
    return seen


def _is_one_file(first: bytes, second: bytes) -> bool:
    """Whether two paths lead to one file: by inode, and by path for drives that have no inodes."""
    one, other = os.stat(first), os.stat(second)
    if one.st_ino and os.path.samestat(one, other):
        return True
    return os.path.normcase(os.path.realpath(first)) == os.path.normcase(os.path.realpath(second))


def _move_of(spare: Image, source: bytes, held: bytes, seen: Snapshot) -> Move:
    """The journal's row for one file of a spare: its picture or a sidecar."""
    return Move(
        collection_id=spare.collection_id,
        image_id=spare.id,
        source=source,
        held=held,
        hash=seen.hash,
        size=seen.status.st_size,
        mtime_ns=seen.status.st_mtime_ns,
        mode=stat.S_IMODE(seen.status.st_mode),
        image=None,
    )


def _record(db: Connection, spare: Image, keeper: Image) -> dict[str, Any]:
    """Record what an undo needs, even if the image is purged meanwhile. Refuses one that has changed."""
    found = images.by_id(db, [spare.id, keeper.id])
    for image in (spare, keeper):
        now = found.get(image.id)
        if now is None or (now.hash, now.path, now.state) != (image.hash, image.path, "present"):
            raise Refused("It or the copy to keep has changed in the index meanwhile.")
    if found[spare.id].external_id is not None:
        raise Refused("It has been given an external id meanwhile.")
    row = moves.image_row(db, spare.id) or {}
    return {
        "keeper": keeper.id,
        "path": spare.path.hex(),
        "mount": _mount_point(full_path_of(spare)).hex(),
        "row": {name: row[name] for name in OWN_COLUMNS},
        "content": [spare.width, spare.height, spare.media_type],
    }


def is_lost(move: Move) -> bool:
    """Whether a file is neither held nor back. Its row stays, since the user may yet restore it."""
    if os.path.lexists(move.held):
        return False
    return not holding.has_hash(move.source, move.hash) if move.finished else not os.path.lexists(move.source)


def _return_file(move: Move) -> None:
    """Put one file back, from whatever state a finished or interrupted move left it in."""
    holding.clear_partial(move.source)
    holding.clear_partial(move.held)
    if not os.path.lexists(move.held):
        if is_lost(move):
            raise Refused(LOST)
    elif os.path.lexists(move.source):  # a move in either direction was cut short, or this is another file
        if os.path.islink(move.source) or not all(
            holding.has_hash(one, move.hash) for one in (move.source, move.held)
        ):
            raise Refused(f"Another file is there now. Yours is still at {as_text(move.held)}.")
        holding.remove(move.held)
    else:
        if (seen := holding.snapshot(move.held)).hash != move.hash:
            raise Refused(f"It has changed in the holding folder. Look at {as_text(move.held)}.")
        if move.image:
            _check_is_mounted(move.source, move.image)
        holding.move(move.held, move.source, seen)
    if move.finished:  # the holding folder's drive may have kept neither
        with suppress(OSError):
            os.utime(move.source, ns=(os.stat(move.source).st_atime_ns, move.mtime_ns))
            os.chmod(move.source, move.mode)
    holding.remove_empty_folders(move.held)


def _mount_point(path: bytes) -> bytes:
    path = os.path.realpath(path)
    while not os.path.ismount(path) and (parent := os.path.dirname(path)) != path:
        path = parent
    return path


def _check_is_mounted(source: bytes, record: dict[str, Any]) -> None:
    """Refuse to return a file to an unmounted drive's mount point, where mounting would hide it."""
    root, mount = source[: -len(bytes.fromhex(record["path"]))], bytes.fromhex(record["mount"])
    if not os.path.isdir(root):
        raise Refused(f"{as_text(root)} cannot be found. Connect its drive.")
    is_beneath = relative_to(mount, os.path.realpath(source))  # no longer, after `folders move`
    if is_beneath and os.path.isdir(mount) and not os.path.ismount(mount) and looks_unmounted(mount):
        raise Refused(f"{as_text(mount)} is a drive that is not mounted. Connect it.")


def _restore_image(db: Connection, move: Move) -> None:
    """Make the image present again, and take back from its keeper whatever has not been edited since."""
    assert move.image
    record, path = move.image, bytes.fromhex(move.image["path"])
    found = images.by_id(db, [move.image_id, record["keeper"]])
    if keeper := found.get(record["keeper"]):
        if record.get("given_label") and keeper.label == record["given_label"]:
            before = record.get("label_before")  # an earlier spare's, which may have gone back since
            is_still_given = before and _is_spares_folder_label(db, keeper, before)
            images.change(db, keeper, user_label=before if is_still_given else None)
        if given := record.get("given_metadata"):
            own = {
                key: value
                for key, value in (keeper.metadata or {}).items()
                if (key, value) not in given.items()
            }
            images.change(db, keeper, metadata=own or None)

    folder_id = record["row"]["folder_id"]
    if folder_id not in [folder.id for folder in folders.every(db, move.collection_id)]:
        return
    if any(row.id != move.image_id and not row.missing for row in files.at_paths(db, folder_id, [path])):
        return  # it has been indexed anew meanwhile
    if image := found.get(move.image_id):
        if image.missing and (image.hash, full_path_of(image)) == (move.hash, move.source):
            images.change(db, image, missing=False, mtime_ns=move.mtime_ns)
    elif (row := moves.image_row(db, move.image_id)) and row["collection_id"] == move.collection_id:
        width, height, media_type = record["content"]
        content = Content(move.hash, move.size, width, height, media_type, read_facts(read_file(move.source)))
        place = {
            "path": path,
            "size": move.size,
            "mtime_ns": move.mtime_ns,
            "missing": False,
            "forgotten": False,
        }
        content_id = contents.store(db, [content])[move.hash]  # the next `index` describes it, if need be
        images.change_many(
            db, move.collection_id, {move.image_id: {**record["row"], **place, "content_id": content_id}}
        )
