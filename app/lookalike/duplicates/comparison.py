"""Compare two files: whether every frame matches, and which file is the better."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from lookalike.duplicates.lineage import Copy
from lookalike.duplicates.planes import Planes, Size
from lookalike.duplicates.quality import Reason, better_of
from lookalike.duplicates.sameness import Overlay, same_shape, step_of
from lookalike_indexer.caching import cached_property
from lookalike_indexer.imaging import originals
from lookalike_indexer.imaging.originals import Encoding

VERSION = 5  # raise it whenever a verdict could change: those that are stored are then made again
FRAME_TIME_SLACK = 20  # milliseconds; GIF rounds to ten
RESAVED_SHARE = 0.1  # the most pixels that change when a file is saved again in the same way


class Verdict(NamedTuple):
    error: float | None  # None for different pictures
    better: int = 0  # 1 for the first, -1 for the second, 0 where the files' contents do not say
    reason: Reason | None = None

    def swapped(self) -> "Verdict":
        return self._replace(better=-self.better)


DIFFERENT = Verdict(None)


class OpenFile:
    """A file's bytes. Its pixels are decoded when they are first needed."""

    def __init__(self, data: bytes, size: Size, media_type: str, max_pixels: int) -> None:
        self.data = data
        self.size = size
        self.media_type = media_type
        self.encoding = originals.read_encoding(data)
        self._max_pixels = max_pixels

    @cached_property
    def shown(self) -> Planes:
        """The first frame in sRGB, as a viewer shows it."""
        if self.encoding and not self.encoding.profile and self._stored:
            return self._stored
        return Planes(originals.shown_frame(self.data, self.size, self._max_pixels))

    @property
    def stored(self) -> Planes:
        """The first frame with its colour profile ignored, where the format allows that."""
        return self._stored or self.shown

    @cached_property
    def _stored(self) -> Planes | None:
        frame = self.encoding and originals.stored_frame(self.data, self.encoding)
        return Planes(frame) if frame else None

    @cached_property
    def with_own_luma(self) -> Planes | None:
        """The frame with a JPEG's stored luma, or None for another format.

        A JPEG's colour is coarser than its luma, which at vivid edges spoils the lightness of its RGB.
        """
        luma = self.encoding and originals.jpeg_luma(self.data, self.encoding)
        if luma is None or luma.shape != self.stored.luma.plane.shape:
            return None
        return Planes(originals.Frame(luma, self.stored.color))

    def later_frames(self) -> Iterator[originals.Frame]:
        return originals.later_frames(self.data, self._max_pixels)


def may_match(first: Encoding | None, second: Encoding | None) -> bool:
    """Whether two files' headers allow them to be one picture.

    A camera RAW has no `Encoding`, and is a duplicate only of its own bytes.
    """
    if first is None or second is None or first.frames != second.frames:
        return False
    times = [(first.shot_at, second.shot_at), (first.subsecond, second.subsecond)]
    return not any(one and other and one != other for one, other in times)


def compare(first: OpenFile, second: OpenFile, turns: int) -> Verdict:
    """Judge whether two files are one picture, and which is the better.

    `turns` are the quarters by which the second must be turned anticlockwise to lie over the first.
    """
    if math.prod(first.size) < math.prod(second.size):
        return compare(second, first, -turns % 4).swapped()
    if not (first.encoding and second.encoding and may_match(first.encoding, second.encoding)):
        return DIFFERENT
    if not same_shape(first.size, second.size[::-1] if turns % 2 else second.size):
        return DIFFERENT
    steps = step_of(first.encoding), step_of(second.encoding)
    if _saved_alike(first, second) and turns == 0:  # saving again with the same steps changes next to nothing
        steps = 0.4 * steps[0], 0
    turned = second.stored.turned(turns)
    overlay = Overlay(first.stored, turned, steps).closest()
    if overlay.is_near_miss:
        retries = (
            Overlay(one, other.turned(turns), steps).closest()
            for one, other in _other_readings(first, second)
        )
        overlay = next((retry for retry in retries if retry.difference_kind is None), overlay)
    if overlay.difference_kind or (overlay.is_blank and first.encoding.frames == 1):
        return DIFFERENT
    if turns == 0 and _look_like_two_shots(first, second) and overlay.changed_share > RESAVED_SHARE:
        return DIFFERENT
    if first.encoding.frames > 1 and not _later_frames_match(first, second, turns, steps):
        return DIFFERENT
    larger = Copy(first.stored.luma, 0, first.encoding, first.media_type, len(first.data))
    smaller = Copy(turned.luma, turns, second.encoding, second.media_type, len(second.data))
    better, reason = better_of(larger, smaller, overlay.reduced)
    # Frames are compared at 8 bits, so two deep files of one size can differ unseen.
    both_deep = first.encoding.deep and second.encoding.deep and first.size == second.size
    return Verdict(overlay.error, better, "doubtful" if both_deep or overlay.may_hide_a_stroke else reason)


def _look_like_two_shots(first: OpenFile, second: OpenFile) -> bool:
    """Whether one camera could have written both: one format and size, and nearly one quality and length."""
    steps = sorted(step_of(file.encoding) for file in (first, second) if file.encoding)
    lengths = sorted(len(file.data) for file in (first, second))
    is_as_fine = steps[1] <= 1.15 * steps[0] and lengths[1] <= 1.1 * lengths[0]
    return is_as_fine and (first.media_type, first.size) == (second.media_type, second.size)


def _saved_alike(first: OpenFile, second: OpenFile) -> bool:
    one, other = (
        (file.size, file.encoding.quantization, tuple(file.encoding.orientation))
        for file in (first, second)
        if file.encoding
    )
    return one == other and one[1] is not None


def _other_readings(first: OpenFile, second: OpenFile) -> Iterator[tuple[Planes, Planes]]:
    """Other ways to decode the pair: through their colour profiles, or with a JPEG's stored luma."""
    if any(file.encoding and file.encoding.profile for file in (first, second)):
        yield first.shown, second.shown
    if second.stored.is_vivid and second.with_own_luma:
        yield first.stored, second.with_own_luma
    if first.stored.is_vivid and first.with_own_luma and not second.with_own_luma:
        yield first.with_own_luma, second.stored


def _later_frames_match(first: OpenFile, second: OpenFile, turns: int, steps: tuple[float, float]) -> bool:
    for one, other in zip(first.later_frames(), second.later_frames(), strict=False):
        larger, smaller = Planes(one), Planes(other).turned(turns)
        if (
            abs(one.milliseconds - other.milliseconds) > FRAME_TIME_SLACK
            or not same_shape(larger.luma.size, smaller.luma.size)
            or Overlay(larger, smaller, steps).closest().difference_kind
        ):
            return False
    return True
