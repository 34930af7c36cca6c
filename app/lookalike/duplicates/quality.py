"""Judge which of two copies of a picture is nearer to the original, and why."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from lookalike.duplicates.lineage import ENLARGERS, Blocks, Copy, QuantizationFit
from lookalike.duplicates.planes import TILE, Luma

Reason = Literal[
    "pixels", "enlarged", "source", "detail", "transparency", "depth", "camera", "extras", "unedited",
    "palette", "lossless", "upright", "file", "twin", "tagged", "name", "older", "first", "doubtful",
]  # fmt: skip

# Why the better copy is better, and why the other is spare.
REASON_TEXTS: dict[Reason, tuple[str, str]] = {
    "pixels": ("It has the most pixels.", "It is a smaller copy."),
    "enlarged": (
        "The larger copy was enlarged, and has no more real detail.",
        "It was enlarged, and has no more real detail.",
    ),
    "source": ("Its pixels show that it was saved first.", "Its pixels show that it was saved again later."),
    "detail": ("It keeps the most detail.", "Compression has cost it more detail."),
    "transparency": ("It has transparency.", "It has no transparency."),
    "depth": ("It has more bits for each colour.", "It has fewer bits for each colour."),
    "camera": ("It keeps the most of the camera's metadata.", "It has lost some of the camera's metadata."),
    "extras": (
        "It has the same pixels and holds more, such as a video or a gain map.",
        "It has the same pixels, and holds less beside them.",
    ),
    "unedited": ("It bears no sign of an editor.", "An editor has saved it again."),
    "palette": ("It has its full range of colours.", "It is reduced to a palette of colours."),
    "lossless": ("It is saved without loss.", "It is saved with loss."),
    "upright": ("It keeps its orientation tag.", "It has no orientation tag."),
    "file": ("The copies are equally good, and it is a file of its own.", "It is an upload or a link."),
    "twin": (
        "The copies are equally good, and it lies beside its twin.",
        "It is no better, and has no twin.",
    ),
    "tagged": (
        "The copies are equally good, and it has the most keywords, stars or dates.",
        "It is no better, and has fewer keywords, stars or dates.",
    ),
    "name": (
        "The copies are equally good, and it has the plainest name.",
        "It is no better, and its name is less plain.",
    ),
    "older": ("The copies are equally good, and it is the oldest.", "It is no better, and it is newer."),
    "first": ("The copies are equally good, and it was indexed first.", "It is no better."),
    "doubtful": (
        "It is the better copy.",
        "It may differ in a detail too fine to check, such as a comma. Compare them before you remove it.",
    ),
}

CAMERA_FORMATS = ("image/heic", "image/avif")

Choice = tuple[int, Reason | None]  # 1 for the first, -1 for the second, 0 for neither


def better_of(larger: Copy, smaller: Copy, reduced: Luma) -> Choice:
    """Choose the better of two copies. `reduced` is the larger copy at the size of the smaller."""
    if larger.luma.size != smaller.luma.size:
        return (-1, "enlarged") if _is_enlargement(larger, smaller, reduced) else (1, "pixels")
    for lead, reason in _evidence(larger, smaller):
        if lead:
            return (1 if lead > 0 else -1), reason
    return 0, None


def _is_enlargement(larger: Copy, smaller: Copy, reduced: Luma) -> bool:
    if min(smaller.luma.size) < TILE:
        return False
    large = Blocks(larger)
    guesses = [large.of_enlarged(smaller.luma, ENLARGERS[0])]
    if (rough := large.fit(guesses[0], resized=True)) and rough.within < 0.4:  # the usual case, settled early
        return False
    guesses += [large.of_enlarged(smaller.luma, interpolation) for interpolation in ENLARGERS[1:]]
    small = Blocks(smaller)
    down = small.fit(small.of(reduced), resized=True)
    if fits := [fit for guess in guesses if (fit := large.fit(guess, resized=True))]:
        up = max(fits)
        if down and down.shows_rounding:
            return up.within >= 0.6
        return up.within >= 0.88 and not up.shows_rounding and (down is None or up.within > down.within)
    if down and down.shows_rounding:
        return True
    # With no rounding to go by, only a picture with real contrast can show that it adds nothing.
    contrast = float(large.pixels.std(axis=(1, 2)).mean()) if len(large.pixels) else 0
    return (
        contrast >= 5
        and min(float(np.std(large.pixels - guess)) for guess in guesses) < 0.4 + 0.05 * contrast
    )


def _evidence(first: Copy, second: Copy) -> Iterator[tuple[float, Reason]]:
    """Yield the evidence on two copies of one size, the surest first. Above zero favours the first."""
    one, other = first.encoding, second.encoding
    ours, theirs = Blocks(first), Blocks(second)
    if not len(ours.pixels) or not len(theirs.pixels):
        same_pixels = np.array_equal(first.luma.plane, second.luma.plane)
    else:
        same_pixels = float(np.mean(ours.pixels == ours.of(second.luma))) > 0.97
    if same_pixels:  # a lossless file adds nothing to the lossy one that it was made from
        yield (other.lossless or other.palette) - (one.lossless or one.palette), "source"
    else:
        our_fit, their_fit = ours.fit(ours.of(second.luma)), theirs.fit(theirs.of(first.luma))
        if our_fit and their_fit:
            yield _source_of_jpegs(our_fit, their_fit), "source"
        elif our_fit:
            yield -_source_of_jpeg(our_fit, second), "source"
        elif their_fit:
            yield _source_of_jpeg(their_fit, first), "source"
        if (our_fit or their_fit) and not (ours.is_clipped or theirs.is_clipped):
            yield _clear_lead(ours.detail, theirs.detail, 1.3), "detail"
        if one.quantization and other.quantization:
            yield _clear_lead(sum(other.quantization), sum(one.quantization), 1.3), "detail"
    yield (one.transparent and one.lossless) - (other.transparent and other.lossless), "transparency"
    yield one.deep - other.deep, "depth"
    for field in ("camera", "shot_at", "maker_note"):
        yield bool(getattr(one, field)) - bool(getattr(other, field)), "camera"
    if same_pixels and first.media_type == second.media_type and not one.lossless:
        yield one.extras - other.extras, "extras"
        yield _clear_lead(first.file_size, second.file_size, 1.2), "extras"
    yield other.edited - one.edited, "unedited"
    if not same_pixels:
        yield other.palette - one.palette, "palette"
        yield one.lossless - other.lossless, "lossless"
        if bool(one.quantization) != bool(other.quantization):  # a JPEG so fine that no rounding shows
            yield bool(one.quantization) - bool(other.quantization), "detail"
        yield _clear_lead(ours.detail, theirs.detail, 1.1), "detail"
    yield any(one.orientation) - any(other.orientation), "upright"


def _source_of_jpegs(first: QuantizationFit, second: QuantizationFit) -> float:
    """Say which JPEG the other was made from: above zero for the first.

    Each fit is of the other JPEG around that one's own coefficients.
    """
    coarser, finer, lead = (first, second, 1) if first.step > second.step else (second, first, -1)
    if coarser.step > 1.3 * finer.step and coarser.shows_rounding:
        return lead
    if max(first.within, second.within) < 0.93:
        # On a page, white is cut off and blurs the rounding, but some of it still shows.
        return lead if coarser.step > 1.3 * finer.step and coarser.distance < 0.23 else 0
    if abs(first.exact - second.exact) > 0.04:
        return second.exact - first.exact
    if abs(first.lost - second.lost) > 0.1:
        return second.lost - first.lost
    return lead if coarser.step > 1.08 * finer.step else 0  # finer steps that hold no more came later


def _source_of_jpeg(fit: QuantizationFit, other: Copy) -> int:
    """1 if the other file is the better, -1 if the JPEG is."""
    if fit.shows_rounding:
        return -1
    if fit.reproduces or (other.media_type in CAMERA_FORMATS and other.encoding.camera and fit.within > 0.8):
        return 1
    return 0 if other.encoding.lossless or other.encoding.quantization else -1


def _clear_lead(first: float, second: float, factor: float) -> int:
    return (first > factor * second + 2) - (second > factor * first + 2)
