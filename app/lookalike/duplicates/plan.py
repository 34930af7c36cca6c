"""Which files `dedupe` would move, and which it leaves alone and why. Planning changes nothing."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from lookalike.duplicates.disk import File, full_path_of
from lookalike.duplicates.listing import Entry, FileGroup
from lookalike.duplicates.quality import REASON_TEXTS
from lookalike.duplicates.search import DuplicateSearch
from lookalike_indexer.catalog import images, moves
from lookalike_indexer.imaging import Facts
from lookalike_indexer.imaging.suffixes import PICTURE_SUFFIXES, RAW_SUFFIXES
from lookalike_indexer.paths import fold
from lookalike_indexer.sync import sidecars
from lookalike_types.reports import Progress

# Editors' sidecars, beside those that indexing reads. Each is named after its picture's name or stem.
EDITORS_SIDECARS = (b".aae", b".pp3", b".dop", b".on1", b".acr")
VIDEOS = (b".mov", b".mp4")  # the moving half of a Live Photo
# Apple's, Lightroom's and Capture One's. Each keeps a catalogue of its originals, and breaks if one goes.
PHOTO_LIBRARY = re.compile(rb"\.(photoslibrary|(migrated)?(photo|ap)library|lrlibrary|cocatalog)[/\\]", re.I)
_PICTURES = frozenset(suffix.encode() for suffix in PICTURE_SUFFIXES)
_RAWS = frozenset(suffix.encode() for suffix in RAW_SUFFIXES)


class Step(NamedTuple):
    spare: File
    keeper: File
    sidecars: list[bytes]


@dataclass
class Plan:
    steps: list[Step] = field(default_factory=list)
    left: list[tuple[File, str]] = field(default_factory=list)


class Planner:
    """Chooses each group's keeper, and the files that can safely move.

    `keep` are folders never to touch, `prefer` images to keep, and `only` the images that may move.
    """

    def __init__(
        self,
        search: DuplicateSearch,
        keep: Sequence[bytes],
        prefer: Collection[int],
        only: Collection[int] | None,
    ) -> None:
        self._search = search
        self._keep = [os.stat(folder) for folder in keep]
        self._prefer = set(prefer)
        self._only = None if only is None else set(only)
        self._by_stem = cache(_names_by_stem)
        self._own_sidecars = cache(self._find_own_sidecars)
        self._is_kept = cache(self._is_in_kept_folder)

    def plan(self, groups: Sequence[FileGroup]) -> Plan:
        plan, pairs = Plan(), []
        targets = {
            entry.file.identity for group in groups for entry in group.entries if entry.file.is_symbolic
        }
        for done, group in enumerate(groups):
            self._search.on_progress(Progress("planning", done, len(groups)))
            keeper = min(group.entries, key=self._keeper_order).file
            for file in (entry.file for entry in group.entries if entry.file is not keeper):
                if self._only is not None and file.image.id not in self._only:
                    continue
                if file.is_symbolic or file.link_count > 1 or (file.identity and file.identity in targets):
                    plan.left.append((file, "It is a link, or a link leads to it."))
                elif reason := self._reason_to_leave(file, keeper):
                    plan.left.append((file, reason))
                else:
                    pairs.append((file, keeper))
        self._search.verdicts.save()

        moving = {file.full_path for file, _ in pairs}
        # A JPEG that stays for its video keeps its RAW file too, and so on.
        while staying := {path for path in moving if self._has_partner_that_stays(path, moving)}:
            moving -= staying
        for file, keeper in pairs:
            if file.full_path not in moving:
                plan.left.append(
                    (file, "It belongs with a RAW, JPEG or video of the same name, which stays.")
                )
            else:
                plan.steps.append(Step(file, keeper, list(self._sidecars(file.full_path))))
        return plan

    def _keeper_order(self, entry: Entry) -> tuple[bool, bool, bool]:
        """Sort key for choosing the keeper.

        A file that has to stay is the keeper only if it is as good as the best.
        """
        image = entry.file.image
        stays = image.external_id is not None or self._protection(entry.file) is not None
        return image.id not in self._prefer, not entry.is_as_good, not stays

    def _reason_to_leave(self, file: File, keeper: File) -> str | None:
        """Why this spare must stay where it is, or None if it may move."""
        image = file.image
        if reason := self._protection(file):
            return reason
        if image.id in self._prefer:
            return "It was chosen to be kept."
        with self._search.store.database.read() as db:
            named = images.by_id(db, moves.ids_with_external_id(db, image.content_id)).values()
        if any(full_path_of(other) == file.full_path for other in named):
            return "It has an external id, so another program may rely on it."
        if file.identity and file.identity == keeper.identity:
            return "It is the copy to keep, under another name."
        if image.hash != keeper.image.hash:
            verdicts = self._search.verdicts
            verdict = verdicts.between(keeper.image.content_id, image.content_id)
            if verdict.error is None:
                return "It is not surely the same picture as the copy to keep."
            if verdict.reason == "doubtful":
                return REASON_TEXTS["doubtful"][1]
            ours, theirs = (verdicts.encoding(one.image.content_id) for one in (keeper, file))
            if ours and theirs and theirs.extras and not ours.extras:
                return "It holds a video, a gain map or a second view that the copy to keep lacks."
        if lacking := _facts_lacking(self._facts(keeper), self._facts(file)):
            return f"It has {lacking} that the copy to keep lacks. Add that in your photo manager first."
        return None

    def _facts(self, file: File) -> Facts:
        """An image's facts, with what its own sidecars hold now: they may be newer than the index."""
        image, (folder, name) = file.image, os.path.split(file.full_path)
        indexed = Facts(image.taken_at, keywords=tuple(image.keywords or ()), rating=image.rating)
        signed = sidecars.signature(os.path.join(folder, b""), self._own_sidecars(folder).get(name, ()))
        return indexed.updated_by(sidecars.read(folder, signed) or Facts())

    def _protection(self, file: File) -> str | None:
        """Why the file's folder must not be touched, or None if it may be."""
        paths = {file.full_path, os.path.realpath(file.full_path)}
        if any(map(PHOTO_LIBRARY.search, paths)):
            return "It is in another program's photo library. Remove it in that program."
        if self._keep and any(self._is_kept(os.path.dirname(path)) for path in paths):
            return "It is in a folder to keep."
        return None

    def _is_in_kept_folder(self, folder: bytes) -> bool:
        """Whether a folder is, or lies in, one to keep.

        It compares by identity, since letter case, Unicode forms and mounts give a folder many spellings.
        """
        try:
            status = os.stat(folder)
        except OSError:
            return True
        if any(os.path.samestat(status, kept) for kept in self._keep):
            return True
        return (parent := os.path.dirname(folder)) != folder and self._is_kept(parent)

    def _namesakes(self, picture: bytes) -> Iterator[tuple[bytes, bytes]]:
        """The other files whose names begin with this one's stem and a dot: each path, and the rest."""
        folder, name = os.path.split(picture)
        stem = os.path.splitext(name)[0].lower()
        for other in self._by_stem(folder).get(name.lower().partition(b".")[0], ()):
            if other != name and other.lower().startswith(stem + b"."):
                yield os.path.join(folder, other), other.lower()[len(stem) :]

    def _has_partner_that_stays(self, picture: bytes, moving: Collection[bytes]) -> bool:
        """Whether the other half of a RAW and JPEG pair, or of a Live Photo, is not among those `moving`."""
        is_raw = os.path.splitext(picture)[1].lower() in _RAWS
        partners = _PICTURES - _RAWS if is_raw else {*_RAWS, *VIDEOS}
        return any(rest in partners and path not in moving for path, rest in self._namesakes(picture))

    def _sidecars(self, picture: bytes) -> Iterator[bytes]:
        """List the sidecars that belong to this picture alone. One that another picture shares stays."""
        (folder, name), namesakes = os.path.split(picture), list(self._namesakes(picture))
        suffix = os.path.splitext(name)[1].lower()
        shares_stem = any(rest in _PICTURES or rest in VIDEOS for _, rest in namesakes)
        endings = {suffix + ending for ending in EDITORS_SIDECARS} | set(
            () if shares_stem else EDITORS_SIDECARS
        )
        found = [os.path.join(folder, one) for one in self._own_sidecars(folder).get(name, ())]
        for path in found + [path for path, rest in namesakes if rest in endings]:
            if os.path.isfile(path) and not os.path.islink(path):
                yield path

    def _find_own_sidecars(self, folder: bytes) -> dict[bytes, list[bytes]]:
        """Map each picture or video in a folder to the XMP and Takeout files that no other one claims."""
        names = [name for names in self._by_stem(folder).values() for name in names]
        possible, owners = sidecars.Sidecars(names), {*_PICTURES, *VIDEOS}
        claims = {name: possible.of(name) for name in names if os.path.splitext(name)[1].lower() in owners}
        claimed = Counter(sidecar for theirs in claims.values() for sidecar in theirs)
        return {name: [one for one in theirs if claimed[one] == 1] for name, theirs in claims.items()}


def _facts_lacking(keeper: Facts, spare: Facts) -> str | None:
    """Name what only the spare records. It cannot pass to the keeper, whose files are never written."""
    if set(map(fold, spare.keywords)) - set(map(fold, keeper.keywords)):
        return "a keyword"
    if max(spare.rating or 0, 0) > max(keeper.rating or 0, 0):
        return "a rating"
    return "a date" if spare.taken_at and not keeper.taken_at else None


def _names_by_stem(folder: bytes) -> dict[bytes, list[bytes]]:
    """A folder's names, by what precedes their first dot."""
    found: dict[bytes, list[bytes]] = {}
    with suppress(OSError):
        for name in sorted(os.listdir(folder)):
            found.setdefault(name.lower().partition(b".")[0], []).append(name)
    return found
