"""Find the images that show what a query picture shows: shortlist them by the index, then judge each."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lookalike.search.copies.guesses import EVERY_WAY, NEGATIVE, Guesses, oriented
from lookalike.search.distances import (
    distances_to,
)
from lookalike.search.method import Postings, Scope
from lookalike.search.objects import postings, verdict, voting
from lookalike.search.objects.query_features import Keypoints, QueryFeatures
from lookalike.search.objects.verdict import IDENTICAL, ObjectVerdict
from lookalike.search.query import QueryImage
from lookalike_indexer.arrays import Ids
from lookalike_indexer.caching import cached_property
from lookalike_indexer.features.descriptor import SAME_VECTOR_DISTANCE
from lookalike_indexer.features.fingerprint import FINGERPRINT
from lookalike_indexer.features.fusion import FUSION
from lookalike_indexer.features.local import LOCAL
from lookalike_indexer.features.local.record import Record
from lookalike_types.errors import FileUnavailable

LIKELY = 0.11  # the similarity from which an unverified match is more often right than a look-alike is
CLEAR_EVIDENCE = 12  # of keypoints: with this much for any image, the query is not tried stretched
PLENTY = 45  # likewise: a match with this much gets no second look
SECOND_LOOKS = 3  # at unverified matches
MAX_MATCHES = 200
NEAR_FINGERPRINT = 0.5  # the distance within which two pictures are tried edge to edge
FINGERPRINT_MISSES = 2
BATCH = 8  # records read at a time


class SearchPass(NamedTuple):
    """How hard one version of the query is sought."""

    probes: int  # words looked up for each keypoint
    hits: int  # kept for each keypoint
    votes: float  # that an image needs to be judged
    misses: int  # images in a row that may prove no match


# Among this many keypoints, about 30,000 images, chance hits push a faint match far down the shortlist.
LARGE_INDEX = 8_000_000
DEEP = SearchPass(probes=12, hits=40, votes=0.1, misses=30)
STRAIGHT = SearchPass(probes=12, hits=10, votes=0.5, misses=7)
CROWDED = SearchPass(probes=4, hits=MAX_MATCHES, votes=0.3, misses=4)
MIRRORED = SearchPass(probes=3, hits=6, votes=2.5, misses=2)
STRETCHED = SearchPass(probes=16, hits=8, votes=0.4, misses=4)


class Found(NamedTuple):
    id: int
    verdict: ObjectVerdict


def find_matches(
    image: QueryImage, scope: Scope, left_out: Collection[int] = (), also: Sequence[int] = ()
) -> list[Found]:
    """Find the verified matches and then the likely ones, best first. No result's file or preview is read.

    The images in `also` are judged even if the index does not shortlist them. A repeated call gets the
    first one's answer whatever its `also`, so that `compare` matches a pair once for all its methods.
    """
    if (cached := image.cached_matches) and cached[0] is scope and cached[1] == set(left_out):
        return cached[2]
    search = ObjectSearch(image, scope, left_out)
    search.by_fingerprint()
    if segments := [segment for segment in scope.segments(LOCAL) if len(segment.lists.ids)]:
        search.by_keypoints(segments, also)
        search.look_again()
    matches = [found for found in search.best_first() if found.verdict.similarity >= LIKELY]
    image.cached_matches = scope, set(left_out), matches
    return matches


def view_of(image: QueryImage) -> QueryFeatures:
    """The query's keypoints: from its pixels or, if its file is away, from its stored record."""
    try:
        return image.detail.derived(QueryFeatures.of_pixels)
    except FileUnavailable:
        return QueryFeatures.of_record(Record.from_bytes(image.record(LOCAL)))


def shortlist(keypoints: Keypoints, segments: Sequence[Postings], search_pass: SearchPass) -> list[int]:
    hits = postings.nearest(
        segments, keypoints.words(search_pass.probes), keypoints.codes[0], search_pass.hits
    )
    ids, votes = voting.shortlist(hits, keypoints.frames)
    return list(ids[votes >= search_pass.votes][:MAX_MATCHES].tolist())


class ObjectSearch:
    def __init__(self, image: QueryImage, scope: Scope, left_out: Collection[int]) -> None:
        self._image, self._scope, self._left_out = image, scope, set(left_out)
        self.verdicts: dict[int, ObjectVerdict] = {}

    @cached_property
    def _query(self) -> QueryFeatures:
        return view_of(self._image)

    def by_fingerprint(self) -> None:
        """Find copies of the whole picture: as it is, turned, mirrored or negative."""
        fingerprint = self._image.vector(FINGERPRINT)
        guesses = oriented(Guesses(fingerprint[None], np.eye(3)[None]), EVERY_WAY)
        queries = np.vstack([guesses.fingerprints, fingerprint * NEGATIVE])
        nearest = self._scope.nearest(FINGERPRINT, queries, MAX_MATCHES, close=True)
        for way, (ids, distances) in enumerate(nearest):
            if not way:
                self._take_identical(ids[distances < SAME_VECTOR_DISTANCE])
            misses, turn = 0, guesses.placements[way % len(EVERY_WAY)]
            for image_id, record in self._records(ids[distances < NEAR_FINGERPRINT].tolist()):
                found = verdict.edge_to_edge(self._query, record, turn, negative=way == len(EVERY_WAY))
                if (misses := self._note(image_id, found, misses)) == FINGERPRINT_MISSES:
                    break

    def by_keypoints(self, segments: Sequence[Postings], also: Sequence[int]) -> None:
        """Search by the query as it is and mirrored and, if little was found, stretched."""
        query = self._query
        self._judge(query.keypoints, also, len(also))
        ids = shortlist(query.keypoints, segments, STRAIGHT)
        self._judge(query.keypoints, [one for one in ids if one not in also], STRAIGHT.misses)
        if sum(found.verified for found in self.verdicts.values()) >= STRAIGHT.hits:  # they crowd out others
            ids = [one for one in shortlist(query.keypoints, segments, CROWDED) if one not in self.verdicts]
            self._judge(query.keypoints, ids, CROWDED.misses)
        is_large = sum(len(segment.lists.ids) for segment in segments) > LARGE_INDEX
        if is_large and not any(found.verified for found in self.verdicts.values()):
            ids = [one for one in shortlist(query.keypoints, segments, DEEP) if one not in self.verdicts]
            self._judge(query.keypoints, ids, DEEP.misses)
        if query.mirrored:
            self._judge(query.mirrored, shortlist(query.mirrored, segments, MIRRORED), MIRRORED.misses)
        if not any(found.verified or found.evidence > CLEAR_EVIDENCE for found in self.verdicts.values()):
            for keypoints in query.stretched:
                self._judge(keypoints, shortlist(keypoints, segments, STRETCHED), STRETCHED.misses)

    def look_again(self) -> None:
        """Judge again, with the perspective undone, the weak objects and the best few unverified matches.

        Every weak object is included, so that its similarity does not depend on the other results.
        """
        weak = [(image_id, found) for image_id, found in self.best_first() if found.evidence < PLENTY]
        objects = [image_id for image_id, found in weak if found.kind == "object"]
        others = [
            image_id
            for image_id, found in weak
            if 0.8 * LIKELY <= found.similarity < verdict.OBJECT
            and not any(rival.outdoes(found) for rival in self.verdicts.values())
        ]
        for image_id, record in self._records(objects + others[:SECOND_LOOKS]):
            self.verdicts[image_id] = verdict.on_second_look(self._query, record, self.verdicts[image_id])

    def best_first(self) -> list[Found]:
        return sorted(
            map(Found._make, self.verdicts.items()), key=lambda one: (-one.verdict.similarity, one.id)
        )

    def _judge(self, keypoints: Keypoints, ids: Sequence[int], patience: int) -> None:
        """Judge these images in order, until `patience` of them in a row prove no match."""
        misses = 0
        for image_id, record in self._records(ids):
            found = verdict.by_keypoints(self._query, keypoints, record)
            if (misses := self._note(image_id, found, misses)) == patience:
                break

    def _take_identical(self, ids: Ids) -> None:
        """Accept images with equal vectors as copies. A blank or tiny picture could not be compared."""
        if ids.size:
            apart = distances_to(self._image.vector(FUSION), self._scope, FUSION, ids)
            self.verdicts |= dict.fromkeys(
                set(ids[apart < SAME_VECTOR_DISTANCE].tolist()) - self._left_out, IDENTICAL
            )

    def _note(self, image_id: int, found: ObjectVerdict | None, misses: int) -> int:
        """Keep the better verdict on an image, and count the misses in a row."""
        earlier = self.verdicts.get(image_id)
        if found and (earlier is None or found.similarity > earlier.similarity):
            self.verdicts[image_id] = found
        return 0 if found and found.verified else misses + 1

    def _records(self, ids: Sequence[int]) -> Iterator[tuple[int, Record]]:
        """Yield the records of these images, in batches, but for those left out or known to be copies."""
        copies = {image_id for image_id, found in self.verdicts.items() if found.kind == "copy"}
        ids = [image_id for image_id in ids if image_id not in self._left_out and image_id not in copies]
        for start in range(0, len(ids), BATCH):
            batch = ids[start : start + BATCH]
            for image_id, stored in zip(batch, self._scope.records(LOCAL, np.array(batch)), strict=True):
                if stored is not None:
                    yield image_id, Record.from_bytes(stored)
