"""Label a picture by the vote of the nearest labelled images, and refuse one that is like none of them.

What counts as near is calibrated on the collection. A sample of its labelled images is classified twice:
among all the others, and as strangers (pictures of an unknown class), among the images of the other labels.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice, tee
from typing import NamedTuple

import numpy as np

from lookalike.search.engine import Search
from lookalike.search.index.fitting import QUICK_FIT
from lookalike.search.index.lifecycle import REFIT_SHARE, Build, Lifecycle, Status
from lookalike.search.method import Method
from lookalike.search.store import Store
from lookalike_indexer.arrays import Ids
from lookalike_indexer.catalog import filters, images
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.filters import Filter
from lookalike_indexer.catalog.fits import FitRecord
from lookalike_types.errors import FileUnavailable, NotFound
from lookalike_types.options import SearchOptions

VOTERS = 5
SAMPLE = 300
# `near` may refuse this share of right labels, and need not refuse this share of strangers.
ERROR_SHARE = 0.06
# Copies say nothing of how alike a new picture will be, so the calibration passes over them.
COPY_SIMILARITY = 0.99
# With fewer samples than this, the method's own `near` makes up the rest.
ENOUGH_SAMPLES = 20
PRIOR_SPREAD, MIN_SPREAD = 0.1, 0.01
LABEL_PRIOR_SAMPLES = 3  # a label's tightness is judged as if it had so many more images, all usual
DIVIDED_WEIGHT, TIGHTNESS_WEIGHT = 0.1, 0.7  # of the two terms of `penalty`

Neighbour = tuple[str, float]  # a label, and the similarity of an image that has it


class Vote(NamedTuple):
    """The label that won a vote."""

    label: str
    share: float  # of the weight of all the votes
    similarity: float  # of the label's nearest image


class Trial(NamedTuple):
    """One labelled image of the calibration's sample."""

    label: str | None
    among_all: Vote | None
    as_stranger: Vote | None  # among the images of the other labels


def vote(neighbours: Sequence[Neighbour]) -> Vote | None:
    """Find the label with the most weight.

    A vote weighs about 1 / (1 - similarity) squared, so one very close image outweighs several
    middling ones, and a label with one image can win.
    """
    weights: defaultdict[str, float] = defaultdict(float)
    nearest: defaultdict[str, float] = defaultdict(float)
    for label, similarity in neighbours:
        weights[label] += 1 / (1.01 - similarity) ** 2
        nearest[label] = max(nearest[label], similarity)
    if not weights:
        return None
    best = max(weights, key=weights.__getitem__)
    return Vote(best, weights[best] / sum(weights.values()), nearest[best])


class Calibration(NamedTuple):
    """The similarity that a vote needs, and its chance of being right.

    The values are for a unanimous vote for a usual label. Other votes have a `penalty`.
    """

    near: float  # the least similarity at which a label is given
    midpoint: float  # the similarity at which a known kind and a stranger are equally likely
    slope: float  # of the logistic curve through the midpoint
    tightness: Mapping[str, float]  # by label: how much more alike than usual its images are

    @classmethod
    def fit(cls, trials: Sequence[Trial], prior: float) -> "Calibration":
        """Fit a calibration to the sample's trials. `prior` is the method's own `near`."""

        def with_prior(statistic: float, samples: int, expected: float) -> float:
            return float(np.interp(samples, (0, ENOUGH_SAMPLES), (expected, statistic)))

        right = [winner for label, winner, _ in trials if winner and winner.label == label]
        strangers = [winner for *_, winner in trials if winner]
        usual = np.mean([winner.similarity for winner in right] or [prior])
        excesses = defaultdict(list)
        for winner in right:
            excesses[winner.label].append(float(winner.similarity - usual))
        tightness = {label: sum(each) / (len(each) + LABEL_PRIOR_SAMPLES) for label, each in excesses.items()}
        unscaled = cls(prior, prior, 0, tightness)
        known, unknown = (
            np.array([winner.similarity - unscaled.penalty(winner) for winner in votes] or [prior])
            for votes in (right, strangers)
        )
        keeps_right = with_prior(np.quantile(known, ERROR_SHARE), len(right), prior)
        refuses_strangers = with_prior(np.quantile(unknown, 1 - ERROR_SHARE), len(strangers), prior)
        # Two normal distributions of one variance make the chance of a known kind a logistic curve.
        low = with_prior(unknown.mean(), len(strangers), prior - PRIOR_SPREAD)
        high = max(with_prior(known.mean(), len(right), prior + PRIOR_SPREAD), low + MIN_SPREAD)
        variance = with_prior((known.var() + unknown.var()) / 2, len(right), PRIOR_SPREAD**2)
        slope = (high - low) / max(variance, MIN_SPREAD**2)
        return cls(min(keeps_right, refuses_strangers), (low + high) / 2, slope, tightness)

    def penalty(self, winner: Vote) -> float:
        """The further similarity needed if the vote is divided, or the label's images are alike."""
        return DIVIDED_WEIGHT * (1 - winner.share) + TIGHTNESS_WEIGHT * self.tightness.get(winner.label, 0)

    def chance_known(self, winner: Vote) -> float:
        """The chance that the picture is not a stranger."""
        excess = winner.similarity - self.penalty(winner) - self.midpoint
        return float(1 + np.tanh(self.slope * excess / 2)) / 2


class StoredCalibration(Lifecycle[Calibration]):
    """One method's calibration on one collection. Its record's `clusters` counts the labelled images."""

    def __init__(self, store: Store, collection: Collection, method: Method) -> None:
        super().__init__(store.database, store.tasks, collection, method.scanned[0], f"labels:{method.name}")
        self._store = store
        self._method = method

    def _build(self, status: Status, ids: Ids, record: FitRecord) -> Build:
        labelled = self._labelled_ids(status)
        usable = np.intersect1d(labelled, ids)
        trials = []
        for image_id in np.random.default_rng(0).permutation(usable)[:SAMPLE].tolist():
            self._check_open()
            with suppress(NotFound, FileUnavailable):  # it was forgotten meanwhile, or its file is away
                trials.append(self._trial(status.collection, image_id))
        fitted = Calibration.fit(trials, self._method.near)
        arrays = {
            "curve": np.array(fitted[:3]),
            "labels": np.array(list(fitted.tightness), str),
            "tightness": np.array(list(fitted.tightness.values())),
        }
        return Build(record._replace(clusters=len(labelled)), arrays)

    def _open(self, build: Build) -> Calibration:
        if not (arrays := build.arrays):
            return Calibration.fit([], self._method.near)
        near, midpoint, slope = arrays["curve"].tolist()
        tightness = dict(zip(arrays["labels"].tolist(), arrays["tightness"].tolist(), strict=True))
        return Calibration(near, midpoint, slope, tightness)

    def _is_due(self, status: Status) -> bool:
        if not status.changed:
            return False
        before = status.record.clusters
        return super()._is_due(status) or abs(len(self._labelled_ids(status)) - before) > REFIT_SHARE * before

    def _must_wait(self, status: Status, is_lost: bool) -> bool:
        return status.record.images <= QUICK_FIT and self._is_due(status)

    def _labelled_ids(self, status: Status) -> Ids:
        with self._database.read() as db:
            return images.ids(db, status.collection.id, images.IN_STATE["present"], labelled().condition)

    def _trial(self, collection: Collection, image_id: int) -> Trial:
        own = self._store.image(image_id).label
        options: SearchOptions = {
            "collection": collection.name,
            "method": self._method.name,
            "like": [image_id],
        }
        search = Search(self._store, options, None, labelled())
        found = ((image.label or "", float(search.similarities[place])) for place, image in search.hits())
        first, again = tee(neighbour for neighbour in found if neighbour[1] < COPY_SIMILARITY)
        others = (neighbour for neighbour in again if neighbour[0] != own)
        return Trial(own, vote(list(islice(first, VOTERS))), vote(list(islice(others, VOTERS))))


def labelled() -> Filter:
    """The filter that passes the images that have a label."""
    found = filters.parse({"label": {"exists": True}})
    assert found
    return found
