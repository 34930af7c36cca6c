"""Form groups from candidate pairs. Each member matches its group's best, so matches cannot chain."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lookalike.duplicates.comparison import Verdict, may_match
from lookalike.duplicates.quality import Reason
from lookalike.duplicates.verdicts import Verdicts
from lookalike_indexer.catalog.images import Image
from lookalike_indexer.imaging.originals import Encoding

MAX_BESTS = 3


class Group(NamedTuple):
    """Contents that are one picture."""

    best: int
    others: dict[int, Reason | None]  # why the best is better than each; None for one that is as good

    @property
    def contents(self) -> list[int]:
        return [self.best, *self.others]


@dataclass(eq=False)
class _DraftGroup:
    """A group that contents are still joining. Its best can change."""

    best: int
    members: list[int] = field(default_factory=list)
    # One encoding for each time of taking: an undated best must not unite two exposures.
    times: dict[tuple[str | None, str | None], Encoding] = field(default_factory=dict)


def rank_of(image: Image) -> tuple[int, bool, bool, int, int]:
    """A guess at the order of quality, from the catalog alone. Starting with the best saves comparisons."""
    camera_format = image.media_type in ("image/jpeg", "image/heic")
    return (
        -image.width * image.height,
        not camera_format,
        image.taken_at is None,
        -image.size,
        image.content_id,
    )


def connected(pairs: Iterable[tuple[int, int]]) -> Iterator[dict[int, set[int]]]:
    """The connected parts of a graph, each as its nodes' neighbours."""
    neighbors = defaultdict(set)
    for first, second in pairs:
        neighbors[first].add(second)
        neighbors[second].add(first)
    while neighbors:
        node, around = neighbors.popitem()
        part, waiting = {node: around}, list(around)
        while waiting:
            if (node := waiting.pop()) not in part:
                part[node] = neighbors.pop(node)
                waiting += part[node]
        yield part


def form_groups(
    neighbors: Mapping[int, set[int]],
    rank: Callable[[int], Any],
    verdicts: Verdicts,
    on_content: Callable[[], None],
) -> Iterator[Group]:
    """Group one connected part. `on_content` is called for each content."""
    waiting = sorted(neighbors, key=rank)
    while len(waiting) > 1:
        group_of: dict[int, _DraftGroup] = {}
        for content in waiting:
            near = {group_of[other]: None for other in sorted(neighbors[content]) if other in group_of}
            group_of[content] = _join(content, near, verdicts)
            on_content()
        waiting = []
        for draft in dict.fromkeys(group_of.values()):
            found = _compare_with_best(draft, verdicts)
            waiting += [one for one, verdict in found.items() if verdict.error is None]
            if others := {
                one: _reason(verdict) for one, verdict in found.items() if verdict.error is not None
            }:
                yield Group(draft.best, others)
        waiting.sort(key=rank)


def _compare_with_best(group: _DraftGroup, verdicts: Verdicts) -> dict[int, Verdict]:
    """Compare every member with the final best, since those that joined early met an earlier one."""
    tried = set()
    while True:
        tried.add(group.best)
        found = {one: verdicts.between(group.best, one) for one in group.members if one != group.best}
        better = [one for one, verdict in found.items() if verdict.better < 0 and one not in tried]
        if not better or len(tried) == MAX_BESTS:
            return found
        group.best = better[0]


def _reason(verdict: Verdict) -> Reason | None:
    """Why the best beats this member. Verdicts can be circular, so one that beats the best gets None."""
    return verdict.reason if verdict.better >= 0 else None


def _join(content: int, near: Iterable[_DraftGroup], verdicts: Verdicts) -> _DraftGroup:
    """Add a content to the group that it matches most closely, or begin one."""
    encoding = verdicts.encoding(content)
    matches = [
        (verdict.error, verdict.better, group)
        for group in near
        if all(may_match(encoding, other) for other in group.times.values())
        and (verdict := verdicts.between(content, group.best)).error is not None
    ]
    _, better, group = min(matches, key=lambda match: match[0], default=(0, 1, _DraftGroup(content)))
    group.members.append(content)
    if better > 0:
        group.best = content
    if encoding:
        group.times[encoding.shot_at, encoding.subsecond] = encoding
    return group
