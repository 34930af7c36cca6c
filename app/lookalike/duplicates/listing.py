"""Turn groups of contents into ordered groups of files, with reasons and without what users dismissed."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from lookalike.duplicates.disk import Disk, File
from lookalike.duplicates.grouping import Group, rank_of
from lookalike.duplicates.quality import REASON_TEXTS, Reason

Dismissed = Mapping[bytes, dict[str, int]]  # as `catalog.duplicates.dismissed` gives it

LINK = "It is another name for the same file, so moving it would free nothing."
IDENTICAL = "It is the same as the first, byte for byte."
EDIT = "It is an edit of the same picture. Look before you remove it."

# What file managers, browsers and sync programs add to the name of a copy, in the commonest languages.
_COPY_NAME = re.compile(
    r" ?\(\d{1,3}\)$|(^|[ _(-])(copy|kopie|copie|copia|cópia|kopia|копия|conflicted)($|[ _)\d-])|副本|コピー",
    re.IGNORECASE,
)


class Entry(NamedTuple):
    file: File
    reason: str  # for the first, why it is the best; for another, why it is spare
    is_spare: bool = False
    is_as_good: bool = False  # as the first


class FileGroup(NamedTuple):
    entries: list[Entry]

    @property
    def reclaimable_bytes(self) -> int:
        """The space that moving the spares would free. A file counts only if all its links are spare."""
        spare = [entry.file for entry in self.entries if entry.is_spare]
        kept = {entry.file.identity for entry in self.entries if not entry.is_spare}
        places = {file.full_path: file.identity for file in spare if not file.is_symbolic}
        names = Counter(places.values())
        freed = {
            file.identity or file.image.id: file.image.size
            for file in spare
            if not file.identity or (file.identity not in kept and names[file.identity] >= file.link_count)
        }
        return sum(freed.values())


def list_groups(families: Sequence[Sequence[Group]], disk: Disk, dismissed: Dismissed) -> list[FileGroup]:
    """Turn families into groups of files, the largest saving first.

    A family is a group of copies and, at the level `edited`, the groups that are edits of it.
    """
    listed = []
    for family in families:
        for groups in _without_dismissed(family, disk, dismissed):
            entries = _entries(groups[0], disk, dismissed)
            for edit in groups[1:]:
                first, *copies = _entries(edit, disk, dismissed)
                entries += [first._replace(reason=EDIT), *(copy._replace(reason=EDIT) for copy in copies)]
            if len(entries) > 1:
                listed.append(FileGroup(entries))
    return sorted(listed, key=lambda group: (-group.reclaimable_bytes, group.entries[0].file.image.id))


def _without_dismissed(family: Sequence[Group], disk: Disk, dismissed: Dismissed) -> Iterator[list[Group]]:
    """Split a family by the users' dismissals.

    Of the contents that one dismissal names, only the first stays. Each other one stands alone.
    """
    seen: set[str] = set()
    kept = []
    for group in family:
        staying: list[int] = []
        for content in group.contents:
            if files := disk.files[content]:
                tokens = dismissed.get(files[0].image.hash, {}).keys()
                if seen.isdisjoint(tokens) and (content == group.best or staying):
                    seen |= tokens
                    staying.append(content)
                else:
                    yield [Group(content, {})]
        if staying:
            kept.append(Group(group.best, {content: group.others[content] for content in staying[1:]}))
    if kept:
        yield kept


def _entries(group: Group, disk: Disk, dismissed: Dismissed) -> list[Entry]:
    """List a group's files, the best first, each with its reason."""

    def files_of(content: int) -> list[File]:
        files = sorted(disk.files[content], key=_preference)
        were_dismissed = max(dismissed.get(files[0].image.hash, {}).values(), default=0) > 1
        return files[:1] if were_dismissed else files

    equals = [group.best, *(content for content, reason in group.others.items() if reason is None)]
    equal_files = [file for content in equals for file in files_of(content)]
    prefer = partial(_preference, stems=set(map(_stem_of, equal_files)))
    best, *as_good = sorted(equal_files, key=prefer)
    worse = sorted(
        ((file, reason) for content, reason in group.others.items() if reason for file in files_of(content)),
        key=lambda pair: (rank_of(pair[0].image), _preference(pair[0])),
    )
    # The reason that matters most is why the largest of the worse copies lost.
    reason = worse[0][1] if worse else _tie_breaker(prefer(best), prefer(as_good[0])) if as_good else "pixels"
    entries = [Entry(best, REASON_TEXTS[reason][0], is_as_good=True)]
    for file in as_good:
        words = (
            IDENTICAL
            if file.image.hash == best.image.hash
            else REASON_TEXTS[_tie_breaker(prefer(best), prefer(file))][1]
        )
        is_link = file.identity is not None and file.identity == best.identity
        entries.append(Entry(file, LINK if is_link else words, is_spare=True, is_as_good=True))
    return entries + [Entry(file, REASON_TEXTS[reason][1], is_spare=True) for file, reason in worse]


def _preference(file: File, stems: Collection[str] = ()) -> tuple[int, ...]:
    """Sort key among equally good files: no link, beside its twin, tagged, not named as a copy, oldest."""
    image, stem = file.image, _stem_of(file)
    extends_another = any(stem[: mark.start()] in stems for mark in re.finditer(r"[ _.(-]", stem))
    is_copy_name = extends_another or bool(_COPY_NAME.search(stem))
    return (
        image.folder is None or file.is_symbolic,
        image.twin is None,
        -len(image.keywords or ()) - max(image.rating or 0, 0) - (image.taken_at is not None),
        is_copy_name,
        image.mtime_ns or 0,
        len(stem),
        image.id,
    )


def _stem_of(file: File) -> str:
    return os.path.splitext(os.path.basename(file.image.path))[0].decode(errors="replace")


def _tie_breaker(best: Sequence[object], other: Sequence[object]) -> Reason:
    """The first way in which two preferences differ."""
    reasons: tuple[Reason, ...] = "file", "twin", "tagged", "name", "older", "name", "first"
    return next(
        (why for why, ours, theirs in zip(reasons, best, other, strict=True) if ours != theirs), "first"
    )
