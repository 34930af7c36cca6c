"""Find the images that show what a query picture shows: shortlist them by the index, then judge each."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lookalike.search.copies.guesses import ALL_ORIENTATIONS, NEGATIVE, Guesses, oriented
from lookalike.search.distances import distances_to
from lookalike.search.method import Postings, Scope
from lookalike.search.objects import postings, verdict, voting
from lookalike.search.objects.query_features import Keypoints, QueryFeatures
from lookalike.search.objects.verdict import IDENTICAL, MIN_OBJECT_SCORE, ObjectVerdict
from lookalike.search.query import QueryImage
from lookalike_indexer.arrays import Ids
from lookalike_indexer.caching import cached_property
from lookalike_indexer.features.descriptor import SAME_VECTOR_DISTANCE
from lookalike_indexer.features.fingerprint import FINGERPRINT
from lookalike_indexer.features.fusion import FUSION
from lookalike_indexer.features.local import LOCAL
from lookalike_indexer.features.local.record import Record
from lookalike_types.errors import FileUnavailable

LIKELY_SCORE = 0.11  # the similarity from which an unverified match is more often right than a look-alike is
CLEAR_EVIDENCE = 12  # of keypoints: with this much for any image, the query is not tried stretched
STRONG_EVIDENCE = 45  # a match with this much is not judged again on a rectified query
MAX_RECTIFIED = 3  # unverified matches that are judged again
MAX_MATCHES = 200
NEAR_FINGERPRINT = 0.5  # the distance within which two pictures are tried edge to edge
FINGERPRINT_MISSES = 2
BATCH = 8  # records read at a time


class SearchPass(NamedTuple):
    """The limits of one look-up of the query's keypoints in the index."""

    probes: int  # words looked up for each keypoint
    hits: int  # kept for each keypoint
    votes: float  # that an image needs to be judged
    misses: int  # unverified images in a row that end the pass


# Among this many keypoints, about 30,000 images, chance hits push a faint match far down the shortlist.
LARGE_INDEX = 8_000_000
DEEP_PASS = SearchPass(probes=12, hits=40, votes=0.1, misses=30)
FIRST_PASS = SearchPass(probes=12, hits=10, votes=0.5, misses=7)
CROWDED_PASS = SearchPass(probes=4, hits=MAX_MATCHES, votes=0.3, misses=4)
MIRRORED_PASS = SearchPass(probes=3, hits=6, votes=2.5, misses=2)
STRETCHED_PASS = SearchPass(probes=16, hits=8, votes=0.4, misses=4)


class Judged(NamedTuple):
    id: int
    verdict: ObjectVerdict


def find_matches(
    image: QueryImage, scope: Scope, left_out: Collection[int] = (), also: Sequence[int] = ()
) -> list[Judged]:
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
        search.rectify_weak_matches()
    matches = [found for found in search.best_first() if found.verdict.similarity >= LIKELY_SCORE]
    image.cached_matches = scope, set(left_out), matches
    return matches


def features_of(image: QueryImage) -> QueryFeatures:
    """The query's keypoints: from its pixels or, if its file is away, from its stored record."""
    try:
        return image.detail.derived(QueryFeatures.of_pixels)
    except FileUnavailable:
        return QueryFeatures.of_record(Record.from_bytes(image.record(LOCAL)))


def shortlist(keypoints: Keypoints, segments: Sequence[Postings], limits: SearchPass) -> list[int]:
    hits = postings.nearest(segments, keypoints.words(limits.probes), keypoints.codes[0], limits.hits)
    ids, votes = voting.shortlist(hits, keypoints.frames)
    return list(ids[votes >= limits.votes][:MAX_MATCHES].tolist())


class ObjectSearch:
    """One search for a query picture's matches. Each step adds to `verdicts`, or improves one."""

    def __init__(self, image: QueryImage, scope: Scope, left_out: Collection[int]) -> None:
        self._image, self._scope, self._left_out = image, scope, set(left_out)
        self.verdicts: dict[int, ObjectVerdict] = {}

    @cached_property
    def _query(self) -> QueryFeatures:
        return features_of(self._image)

    def by_fingerprint(self) -> None:
        """Find copies of the whole picture: as it is, turned, mirrored or negative."""
        fingerprint = self._image.vector(FINGERPRINT)
        guesses = oriented(Guesses(fingerprint[None], np.eye(3)[None]), ALL_ORIENTATIONS)
        queries = np.vstack([guesses.fingerprints, fingerprint * NEGATIVE])
        nearest = self._scope.nearest(FINGERPRINT, queries, MAX_MATCHES, close=True)
        for number, (ids, distances) in enumerate(nearest):
            if number == 0:
                self._take_identical(ids[distances < SAME_VECTOR_DISTANCE])
            is_negative = number == len(ALL_ORIENTATIONS)
            misses, turn = 0, guesses.placements[number % len(ALL_ORIENTATIONS)]
            for image_id, record in self._records(ids[distances < NEAR_FINGERPRINT].tolist()):
                found = verdict.judge_edge_to_edge(self._query, record, turn, negative=is_negative)
                if (misses := self._keep_better(image_id, found, misses)) == FINGERPRINT_MISSES:
                    break

    def by_keypoints(self, segments: Sequence[Postings], also: Sequence[int]) -> None:
        """Search by the query as it is and mirrored and, if little was found, stretched."""

        def run(keypoints: Keypoints, limits: SearchPass, skipped: Collection[int] = ()) -> None:
            ids = [one for one in shortlist(keypoints, segments, limits) if one not in skipped]
            self._judge(keypoints, ids, limits.misses)

        query = self._query
        self._judge(query.keypoints, also, len(also))
        run(query.keypoints, FIRST_PASS, also)
        if sum(found.verified for found in self.verdicts.values()) >= FIRST_PASS.hits:
            run(query.keypoints, CROWDED_PASS, self.verdicts)  # so many matches crowd out others
        is_large = sum(len(segment.lists.ids) for segment in segments) > LARGE_INDEX
        if is_large and not any(found.verified for found in self.verdicts.values()):
            run(query.keypoints, DEEP_PASS, self.verdicts)
        if query.mirrored:
            run(query.mirrored, MIRRORED_PASS)
        if not any(found.verified or found.evidence > CLEAR_EVIDENCE for found in self.verdicts.values()):
            for keypoints in query.stretched:
                run(keypoints, STRETCHED_PASS)

    def rectify_weak_matches(self) -> None:
        """Judge again, with the perspective undone, the weak objects and the best few unverified matches.

        Every weak object is included, so that its similarity does not depend on the other results.
        """
        weak = [one for one in self.best_first() if one.verdict.evidence < STRONG_EVIDENCE]
        objects = [image_id for image_id, found in weak if found.kind == "object"]
        others = [
            image_id
            for image_id, found in weak
            if 0.8 * LIKELY_SCORE <= found.similarity < MIN_OBJECT_SCORE
            and not any(rival.dominates(found) for rival in self.verdicts.values())
        ]
        for image_id, record in self._records(objects + others[:MAX_RECTIFIED]):
            self.verdicts[image_id] = verdict.judge_rectified(self._query, record, self.verdicts[image_id])

    def best_first(self) -> list[Judged]:
        return sorted(
            map(Judged._make, self.verdicts.items()), key=lambda one: (-one.verdict.similarity, one.id)
        )

    def _judge(self, keypoints: Keypoints, ids: Sequence[int], max_misses: int) -> None:
        """Judge these images in order, until `max_misses` of them in a row prove no match."""
        misses = 0
        for image_id, record in self._records(ids):
            found = verdict.judge_by_keypoints(self._query, keypoints, record)
            if (misses := self._keep_better(image_id, found, misses)) == max_misses:
                break

    def _take_identical(self, ids: Ids) -> None:
        """Accept images with equal vectors as copies. A blank or tiny picture could not be compared."""
        if ids.size:
            same = distances_to(self._image.vector(FUSION), self._scope, FUSION, ids) < SAME_VECTOR_DISTANCE
            self.verdicts |= dict.fromkeys(set(ids[same].tolist()) - self._left_out, IDENTICAL)

    def _keep_better(self, image_id: int, found: ObjectVerdict | None, misses: int) -> int:
        """Keep the better verdict on an image, and return the new count of misses in a row."""
        earlier = self.verdicts.get(image_id)
        if found and (earlier is None or found.similarity > earlier.similarity):
            self.verdicts[image_id] = found
        return 0 if found and found.verified else misses + 1

    def _records(self, ids: Sequence[int]) -> Iterator[tuple[int, Record]]:
        """Yield these images' records, read in batches, except those left out or known to be copies."""
        copies = {image_id for image_id, found in self.verdicts.items() if found.kind == "copy"}
        ids = [image_id for image_id in ids if image_id not in self._left_out and image_id not in copies]
        for start in range(0, len(ids), BATCH):
            batch = ids[start : start + BATCH]
            for image_id, stored in zip(batch, self._scope.records(LOCAL, np.array(batch)), strict=True):
                if stored is not None:
                    yield image_id, Record.from_bytes(stored)
