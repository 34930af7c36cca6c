"""The level `edited`: crops, mirrorings and recolourings, as the `copy` method finds them."""

import time
from collections.abc import Sequence

import numpy as np

from lookalike.duplicates.grouping import Group, connected, rank_of
from lookalike.duplicates.search import CachedResult, DuplicateSearch, ResultCache
from lookalike.search.engine import Search
from lookalike_indexer.catalog import images
from lookalike_indexer.catalog.images import Image
from lookalike_types.errors import FileUnavailable, NotFound, UnreadableImage
from lookalike_types.options import SearchOptions
from lookalike_types.reports import Progress

SAVE_SECONDS = 5


def edited_families(
    search: DuplicateSearch, groups: Sequence[Group], names: Sequence[str]
) -> list[list[Group]]:
    """Join the groups of copies, and single pictures, that are edits of each other. The largest is first.

    `names` are the selection's collection and, if it has one, the `against` collection.
    """
    group_of = {content: group for group in groups for content in group.contents}
    links = _links(search, group_of, names)
    search.disk.check(content for link in links for content in link)
    files = search.disk.files

    def group_for(content: int) -> Group:
        return group_of.get(content) or Group(content, {})

    pairs = [
        (group_for(one).best, group_for(other).best) for one, other in links if files[one] and files[other]
    ]
    parts = list(connected([*pairs, *((group.best, group.best) for group in groups)]))
    return [
        list(map(group_for, sorted(part, key=lambda best: rank_of(files[best][0].image)))) for part in parts
    ]


def _links(search: DuplicateSearch, group_of: dict[int, Group], names: Sequence[str]) -> list[list[int]]:
    """Pairs of contents of which one was made from the other. Each content is searched for once."""
    results = ResultCache(search.store, search.selection, "edited", search.filter_spec)
    covered, links = results.load()
    selected = set(search.contents.tolist())
    links = [link for link in links if set(link) <= selected]
    done = set(covered.tolist()) & selected
    copies = {content for group in group_of.values() for content in group.others}
    waiting = sorted(set(search.usable().tolist()) - done - copies)
    search.disk.check(waiting)
    found: set[int] = set()
    saved_at = time.monotonic()
    try:
        for number, content in enumerate(waiting):
            search.on_progress(Progress("looking for edits", number, len(waiting)))
            # One that was just found would mostly find the same pictures again.
            if content not in found and (files := search.disk.files[content]):
                edits = _edits_of(search, files[0].image, names) & selected - {content}
                found |= edits if len(names) == 1 else set()
                links += [[content, edit] for edit in sorted(edits)]
            if search.disk.files[content]:
                done.add(content)
            if time.monotonic() > saved_at + SAVE_SECONDS:
                results.save(CachedResult(np.array(sorted(done), np.int64), links))
                saved_at = time.monotonic()
    finally:
        if waiting:
            results.save(CachedResult(np.array(sorted(done), np.int64), links))
    return links


def _edits_of(search: DuplicateSearch, image: Image, names: Sequence[str]) -> set[int]:
    target = names[0] if image.collection != names[0] else names[-1]
    options: SearchOptions = {"collection": target, "method": "copy", "like": [image.id]}
    if target == names[0]:
        options["filter"] = search.filter_spec
    try:
        ranking = Search(search.store, options, None).ranking
    except (FileUnavailable, NotFound, UnreadableImage):  # it has just gone
        return set()
    ids = [one for one, is_copy in zip(ranking.ids.tolist(), ranking.is_copy or [], strict=False) if is_copy]
    with search.store.database.read() as db:
        return {other.content_id for other in images.by_id(db, ids).values()}
