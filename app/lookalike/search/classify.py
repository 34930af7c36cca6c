"""A label by the vote of the nearest labelled images."""

from collections import defaultdict
from collections.abc import Sequence


def vote(neighbours: Sequence[tuple[str, float]], near: float) -> tuple[str | None, float]:
    """The winner among (label, score), best first, and its share of the vote.

    Only neighbours that are near vote. A vote weighs the inverse square of what its score lacks of 1,
    so one very close image outweighs several middling ones, and a label with one image can win.
    """
    weights: defaultdict[str, float] = defaultdict(float)
    for label, score in neighbours:
        if score >= near:
            weights[label] += _weight(score)
    if not weights:
        return None, 0.0
    winner = max(weights, key=weights.__getitem__)
    return winner, weights[winner] / sum(_weight(score) for _, score in neighbours)


def _weight(score: float) -> float:
    return 1 / (1.01 - score) ** 2
