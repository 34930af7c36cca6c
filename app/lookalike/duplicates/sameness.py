"""Whether two frames show the same picture, judged on their real pixels. Files are moved on this verdict.

Compression and resizing cause small errors wherever there is contrast. Another digit, a blink or a signature
causes large ones in a few places. So each tile's worst difference is compared with the usual one for tiles
of its contrast in the same pair, and the usual one with what the two encodings can explain.
Limits are in levels of 0..255.
"""

import math
from typing import Literal, cast

import cv2
import numpy as np

from lookalike.duplicates.planes import TILE, Luma, Planes, Size, blocks, evenly_spaced, per_tile
from lookalike_indexer.arrays import Matrix
from lookalike_indexer.caching import cached_property
from lookalike_indexer.imaging.originals import Encoding, Plane

CLASSES = np.array([0, 3, 6, 12, 24, 48, 96])  # of tiles, by their least contrast
MIN_TILES = 24  # a class with fewer has no usual difference of its own
STANDS_OUT = 3  # times the usual difference
BLANK = 6  # a picture with less contrast shows nothing that could have been copied
UNKNOWN_STEP = 20  # the quantisation assumed for a lossy format that does not state it
NEAR_MISS = 60  # a worst difference that another reading of the colours might yet explain
SAMPLED_TILES = 600

# Ways to reduce a picture. Those with no filter leave jagged edges, which only the same way matches.
REDUCERS = (cv2.INTER_AREA, cv2.INTER_LINEAR, cv2.INTER_NEAREST_EXACT, cv2.INTER_NEAREST, cv2.INTER_CUBIC)

DifferenceKind = Literal["tone", "color", "noise", "detail"]


def same_shape(first: Size, second: Size) -> bool:
    """Whether two sizes have the same proportions, allowing for rounding to whole pixels."""
    stretch = math.log(first[0] * second[1] / (first[1] * second[0]))
    return abs(stretch) <= 0.003 + 1.5 / min(*first, *second)


def step_of(encoding: Encoding) -> float:
    """The typical quantisation step of a file's coarse detail."""
    if encoding.quantization:
        return float(np.reshape(encoding.quantization, (8, 8))[:3, :3].mean())
    return 0 if encoding.lossless and not encoding.palette else UNKNOWN_STEP


class Overlay:
    """Two frames of one shape, laid over each other at the size of the smaller."""

    def __init__(
        self, larger: Planes, smaller: Planes, steps: tuple[float, float], interpolation: int | None = None
    ) -> None:
        size = smaller.luma.size
        self._planes = larger, smaller
        self._steps = steps
        self._resized = larger.luma.size != size
        self._step = math.hypot(steps[0] * size[0] / larger.luma.size[0], steps[1])
        self.reduced = (
            larger.luma.resized(size, interpolation)
            if interpolation is not None
            else larger.luma.reduced(size)
        )
        self._smaller = smaller.luma

    @cached_property
    def difference_kind(self) -> DifferenceKind | None:
        """The first way in which they differ, or None for the same picture."""
        if self._differs_in_tone():
            return "tone"
        if self._differs_in_color():
            return "color"
        if not self._resized and self._differs_in_noise():
            return "noise"
        return "detail" if self._differs_in_detail() else None

    @property
    def is_blank(self) -> bool:
        return bool(_coarse(self._smaller).contrast.max() < BLANK)

    @property
    def is_near_miss(self) -> bool:
        """Whether another reading of the files' colours might yet make them agree."""
        return self.difference_kind in ("tone", "color") or (
            self.difference_kind == "detail" and self._peaks.max() <= NEAR_MISS
        )

    @property
    def error(self) -> float:
        """How much the frames differ, for choosing the closest of several matches."""
        return float(self._peaks.mean() + self._peaks.max() / 4)

    @property
    def changed_share(self) -> float:
        """The share of pixels whose lightness differs at all."""
        return float(np.mean(self.reduced.plane != self._smaller.plane))

    @property
    def may_hide_a_stroke(self) -> bool:
        """Whether this is print that was reduced or compressed, which can turn a comma into a full stop."""
        return bool(self._resized or self._peaks.max() > 1) and self.reduced.is_print

    def closest(self) -> "Overlay":
        """This overlay, or one that reduces the larger frame in the way that the smaller was made."""
        if self.difference_kind in ("tone", "detail") and self._resized and not self._differs_in_one_place():
            for interpolation in REDUCERS:
                if (other := Overlay(*self._planes, self._steps, interpolation)).difference_kind is None:
                    return other
        return self

    def _differs_in_one_place(self) -> bool:
        """Whether the difference is a lone spot. Another way of reducing would change every edge."""
        worst = int(self._peaks.max())
        return worst > NEAR_MISS and bool((self._peaks > worst / 3).sum() < MIN_TILES)

    def _differs_in_tone(self) -> bool:
        """Whether exposure, contrast or a faint watermark differs, over about 16 pixels.

        Compression leaves little error at that scale.
        """
        first, second = _coarse(self.reduced), _coarse(self._smaller)
        low, high = sorted(float(cv2.meanStdDev(luma.smooth)[1][0, 0]) for luma in (first, second))
        if high - low > (0.06 if self._resized else 0.03) * high + 0.3 + 0.03 * self._step:
            return True
        difference = cast(Plane, cv2.absdiff(first.smooth, second.smooth))
        peaks = per_tile(difference, np.maximum)
        limits = 3 + 0.3 * self._step + (0.1 if self._resized else 0.04) * first.contrast
        limits += 0.06 * self._saturation(peaks)
        return bool(
            difference.mean() > (1.8 if self._resized else 1) + 0.06 * self._step or (peaks > limits).any()
        )

    def _differs_in_color(self) -> bool:
        first, second = (planes.chroma(self._smaller.size) for planes in self._planes)
        shifts = cv2.magnitude(*(one - other for one, other in zip(first.planes, second.planes, strict=True)))
        unexplained = shifts - 0.3 * np.minimum(first.contrast, second.contrast)
        return bool(shifts.mean() > 2 + 0.1 * self._step or unexplained.max() > 6 + 0.3 * self._step)

    def _differs_in_noise(self) -> bool:
        """Whether each frame has noise that the other lacks, as two exposures do and a copy does not."""
        height, width = self._smaller.smooth.shape
        contrast = np.maximum(self.reduced.contrast, self._smaller.contrast)
        contrast = contrast[: height // TILE, : width // TILE]
        if contrast.size < MIN_TILES:
            return False
        quiet = (contrast > 0) & (contrast <= max(12, np.median(contrast[::3, ::3])))
        rows, columns = (
            places * (self._smaller.size[0] // width) for places in evenly_spaced(quiet, SAMPLED_TILES)
        )
        if len(rows) < MIN_TILES:
            return False
        stacks = (
            blocks(luma.plane, TILE, rows, columns).reshape(-1, TILE)
            for luma in (self.reduced, self._smaller)
        )
        first, second = (
            cv2.GaussianBlur(stack, (3, 3), 0).reshape(-1, TILE, TILE)[:, 1:-1, 1:-1] for stack in stacks
        )
        first, second = (tiles - tiles.mean(axis=(1, 2), keepdims=True) for tiles in (first, second))
        own = min(np.mean(first * (first - second)), np.mean(second * (second - first)))
        return bool(own > 0.3**2 + (0.125 * self._step) ** 2)

    def _differs_in_detail(self) -> bool:
        """Whether some tile differs by more than is usual for its contrast, or than compression explains."""
        peaks, step = self._peaks, self._step
        contrast = np.maximum(self.reduced.contrast, self._smaller.contrast)
        levels = np.arange(256, dtype=np.float32)
        within = _tiles_within(peaks, contrast)
        usual = _quantile(within, 0.75)
        explained = 6 + 0.4 * step + (0.1 if self._resized else 0.04) * CLASSES
        if (usual > explained).any():
            return True
        classes = np.digitize(levels, CLASSES) - 1
        floor = 5 + 0.05 * levels if self._resized else 4
        ceiling = 16 + step + (0.08 if self._resized else 0.04) * levels
        limits = np.minimum(floor + 0.3 * step + STANDS_OUT * usual[classes], ceiling)
        if within[0, -1] > within[:, -1].sum() / 2:
            # A mostly blank picture is a page or a screen, whose letters all have about the same error.
            on_a_page = 2 + 1.3 * _quantile(within, 0.985)
            is_text = (within[:, -1] >= 8 * MIN_TILES) & (CLASSES >= 24)
            limits = np.minimum(limits, np.where(is_text, on_a_page, np.inf)[classes] + 0.03 * levels)
        limits = limits.astype(np.float32)
        # Where a colour is cut off at its brightest, lightness is lost with it.
        return bool((peaks > cv2.LUT(contrast, limits) + 0.1 * self._saturation(peaks)).any())

    @cached_property
    def _peaks(self) -> Plane:
        """Each tile's worst difference."""
        wanted, plane = self._smaller.smooth, self.reduced.smooth
        if self._resized:
            plane = _equally_sharp(plane, wanted)
        return per_tile(cast(Plane, cv2.absdiff(plane, wanted)), np.maximum)

    def _saturation(self, like: Plane) -> Matrix:
        return cast(
            Matrix, cv2.resize(self._planes[0].chroma(self._smaller.size).saturation, like.shape[::-1])
        )


def _coarse(luma: Luma) -> Luma:
    for _ in range(3):
        if min(luma.size) >= 32:
            luma = luma.half
    return luma


def _equally_sharp(plane: Plane, like: Plane) -> Plane:
    """Sharpen or soften a plane to match another.

    Resizing filters differ mostly in sharpness, which one least-squares gain takes out.
    """
    softer = cv2.GaussianBlur(plane, (3, 3), 0)
    rows = slice(None, None, max(1, len(plane) // 100))
    detail = np.subtract(plane[rows], softer[rows], dtype=np.float32).ravel()
    wanted = np.subtract(like[rows], plane[rows], dtype=np.float32).ravel()
    gain = float(np.clip(detail @ wanted / (detail @ detail + 1), -1, 1.5))
    return cast(Plane, cv2.addWeighted(plane, 1 + gain, softer, -gain, 0))


def _tiles_within(peaks: Plane, contrast: Plane) -> Matrix:
    """(class, level): how many tiles of that class of contrast differ by at most that level."""
    counts = cv2.calcHist([contrast, peaks], [0, 1], None, [256, 256], [0, 256, 0, 256])
    return cast(Matrix, np.add.reduceat(counts, CLASSES).cumsum(axis=1))


def _quantile(within: Matrix, share: float) -> Matrix:
    """For each class, the difference that this share of its tiles stay within, or a fainter class's."""
    tiles = within[:, -1]
    levels = (within < share * tiles[:, None]).sum(axis=1) * (tiles >= MIN_TILES)
    return cast(Matrix, np.maximum.accumulate(levels).astype(np.float32))
