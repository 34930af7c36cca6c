"""Search by colour: a weighted palette, the colours of example pictures, or a picture in other colours."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from lookalike.search.method import DEPTH, Method, Ranking, Scope, by_distance
from lookalike.search.methods.auto import lookalikes
from lookalike.search.query import Query
from lookalike_indexer.arrays import Matrix, Vector
from lookalike_indexer.features.palette import GREY, PALETTE, bins, color_points, color_shares
from lookalike_types.options import Color, ColorsOptions

CANDIDATES = 2 * DEPTH

# In the palette's units: how far a colour may be from the wanted one and still count for much of it.
TOLERANCE = 0.7
# Light and shade change a vivid colour's lightness but not its name, whereas a dark white is grey.
SHADING = 0.3
# A lacking colour counts as this much of its wanted share, so that the others still rank the picture.
TRACE = 0.01
# With a picture, a colour counts for little more beyond an ample share, since a thing seldom fills the frame.
# A picture without the colour keeps about two fifths of its similarity.
NO_SHARE, AMPLE_SHARE, FAVOR = 0.002, 0.1, 0.25


class WantedColors:
    """The query's palette, and how much of each of its colours a picture has."""

    def __init__(self, colors: Sequence[Color]) -> None:
        weights: dict[bytes, float] = {}
        for color in colors:
            rgb = _rgb(color["hex"])
            weights[rgb] = weights.get(rgb, 0) + color.get("weight", 1)
        self.names = ["#" + rgb.hex() for rgb in weights]
        self.weights = np.maximum(np.array(list(weights.values())) / sum(weights.values()), 1e-6)
        swatches = np.frombuffer(b"".join(weights), np.uint8).reshape(-1, 3)
        points = color_points(swatches)
        self._swatch_shares = np.array([color_shares(swatch) for swatch in swatches], float)
        self._offsets = (bins().points - points[:, None]).astype(float)  # (colour, bin, axis)
        self._offsets[..., 0] /= 1 + SHADING * np.hypot(*(points[:, 1:] - GREY).T)[:, None]
        self._likeness = np.exp(-(self._offsets**2).sum(axis=2) / (2 * TOLERANCE**2))

    def vector(self) -> Vector:
        """The stored vector of a picture that has just these colours, in their usual spread of shades."""
        spread = self._likeness**2 / (self._likeness**2).sum(axis=1, keepdims=True)
        vector: Vector = np.sqrt(self.weights @ spread).astype(np.float32)
        return vector

    def found_in(self, vectors: Matrix) -> Matrix:
        """The share of each picture (rows) that has each colour (columns). Near shades count for less."""
        claims = self._likeness * self.weights[:, None]
        likeness = self._likeness * claims / claims.sum(axis=0)  # no pixel counts for two colours
        shares = np.vstack([self.weights @ self._swatch_shares, vectors**2])  # the ideal picture first
        amounts = np.maximum(shares @ likeness.T, 1e-300)
        # Sharing a pixel among bins keeps its mean position, so shades finer than a bin still show.
        shades = np.tensordot(shares, likeness[..., None] * self._offsets, (1, 1)) / amounts[..., None]
        trueness = np.exp(-((shades[1:] - shades[0]) ** 2).sum(axis=2) / (2 * TOLERANCE**2))
        found = amounts[1:] / amounts[0] * self.weights
        result: Matrix = found / np.maximum(found.sum(axis=1, keepdims=True), 1) * trueness
        return result

    def score(self, found: Matrix) -> Vector:
        """Score by the shares found: for several colours, a geometric mean that is 1 at those wanted."""
        score: Vector = TRACE * np.expm1(np.log1p(found / self.weights / TRACE) @ self.weights)
        return score.clip(0, 1)

    def explain(self, found: Matrix, position: int) -> dict[str, Any]:
        shares = zip(self.names, self.weights.tolist(), found[position].tolist(), strict=True)
        return {
            "colors": [
                {"hex": name, "wanted": weight, "found": round(share, 4)} for name, weight, share in shares
            ]
        }


def _rgb(text: str) -> bytes:
    digits = text.removeprefix("#")
    return bytes.fromhex(digits if len(digits) == 6 else "".join(2 * digit for digit in digits))


def rank(query: Query, scope: Scope) -> Ranking:
    wanted = WantedColors(colors) if (colors := query.options.get("colors")) else None
    if wanted and query.like:
        return _in_other_colors(query, scope, wanted)
    target = query.target(PALETTE, wanted.vector() if wanted else None)
    [(ids, distances)] = scope.nearest(PALETTE, target[None], CANDIDATES if wanted else DEPTH)
    likeness = np.exp(-(distances**2))
    if wanted is None:
        return Ranking(ids, likeness, lambda position: {"distance": float(distances[position])})

    found = wanted.found_in(scope.vectors(PALETTE, ids))
    scores = wanted.score(found)
    if query.unlike:
        scores = np.sqrt(scores) * likeness
    order = by_distance(ids, -scores)[:DEPTH]
    return Ranking(ids[order], scores[order].astype(np.float32), partial(wanted.explain, found[order]))


def _in_other_colors(query: Query, scope: Scope, wanted: WantedColors) -> Ranking:
    """Rank the pictures that look like the examples, favouring those that have the wanted colours."""
    _, alike = lookalikes(query, scope)
    found = wanted.found_in(scope.vectors(PALETTE, alike.ids))
    shares = wanted.score(found)
    favor = ((shares + NO_SHARE) / (shares + AMPLE_SHARE) * (1 + AMPLE_SHARE) / (1 + NO_SHARE)) ** FAVOR
    # Sorted, the similarities follow the look-alikes' re-ranked order, which is the better guide.
    order = by_distance(alike.ids, np.sort(-alike.similarities) * favor)
    similarities = (alike.similarities * favor)[order].astype(np.float32)
    explain = partial(wanted.explain, found[order])
    return Ranking(alike.ids[order], similarities, explain, warnings=alike.warnings)


COLORS = Method(
    name="colors",
    summary="Pictures with these colours, or with the colours of a picture",
    descriptors=(PALETTE,),
    scanned=(PALETTE,),
    rank=rank,
    near=0.6,
    options=ColorsOptions,
)
