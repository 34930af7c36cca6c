"""What is stored for an image: its strongest keypoints and a thumbnail, in under 8 KB."""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.arrays import Ids, Matrix, Pixels
from lookalike_indexer.features.descriptor import InvertedLists
from lookalike_indexer.features.local.detector import detect
from lookalike_indexer.features.local.network import WORDS, Codes, shipped
from lookalike_indexer.features.local.patches import histograms, orient
from lookalike_indexer.features.local.pyramid import build_pyramid

KEYPOINTS = 288
AREA = 110_000  # pixels that a picture is resized to, to find them
MAX_ENLARGEMENT = 3
THUMBNAIL_AREA = 9000
THUMBNAIL_BYTES = 1900
QUALITIES = (75, 55, 35, 20, 10, 1)  # the first that fits is taken

# Positions are in longest sides from the picture's centre, as are sigmas before their logarithm is taken.
KEYPOINT = np.dtype(
    [
        ("code", "<u8"),
        ("more_code", "<u4"),
        ("word", "<u2"),
        ("x", "<i2"),
        ("y", "<i2"),
        ("scale", "u1"),
        ("angle", "u1"),
    ]
)
POSITION_STEPS = 2**15  # to a longest side
SCALE_STEPS = 32  # to an octave
FINEST_SIGMA = 2**-8.5
HEADER = struct.Struct("<HHH2x")  # the count of keypoints, the picture's width and its height


class Record(NamedTuple):
    keypoints: NDArray[Any]  # of `KEYPOINT`, strongest first
    width: int  # of the decoded picture
    height: int
    jpeg: bytes

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Record":
        count, width, height = HEADER.unpack_from(stored)
        keypoints = np.frombuffer(stored, KEYPOINT, count, HEADER.size)
        return cls(keypoints, width, height, stored[HEADER.size + keypoints.nbytes :])

    def to_bytes(self) -> bytes:
        return (
            HEADER.pack(len(self.keypoints), self.width, self.height) + self.keypoints.tobytes() + self.jpeg
        )

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    def frames(self) -> Matrix:
        """Rows of x, y, sigma and angle, as `centred` gives them."""
        frames = np.empty((len(self.keypoints), 4), np.float32)
        frames[:, 0], frames[:, 1] = (
            self.keypoints["x"] / POSITION_STEPS,
            self.keypoints["y"] / POSITION_STEPS,
        )
        frames[:, 2] = FINEST_SIGMA * np.exp2(self.keypoints["scale"] / SCALE_STEPS)
        frames[:, 3] = self.keypoints["angle"] * (2 * np.pi / 256)
        return frames

    def codes(self) -> Codes:
        return np.array([self.keypoints["code"], self.keypoints["more_code"]], np.uint64)

    def thumbnail(self) -> Pixels:
        return cast(Pixels, cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_COLOR_RGB))


def describe(pixels: Pixels) -> Record:
    grey = resized(cast(Pixels, cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)), AREA)
    pyramid = build_pyramid(grey)
    found = orient(pyramid, detect(pyramid, KEYPOINTS))
    halves, codes = shipped().embed(histograms(pyramid, found))
    x, y, sigma, angle = centred(found, grey.shape).T
    keypoints = np.empty(len(found), KEYPOINT)
    keypoints["code"], keypoints["more_code"], keypoints["word"] = *codes, shipped().words(halves)
    keypoints["x"], keypoints["y"] = np.rint(x * POSITION_STEPS), np.rint(y * POSITION_STEPS)
    keypoints["scale"] = np.rint(np.log2(sigma / FINEST_SIGMA) * SCALE_STEPS).clip(0, 255)
    keypoints["angle"] = np.rint(angle * (256 / 2 / np.pi)) % 256
    return Record(keypoints, pixels.shape[1], pixels.shape[0], _thumbnail(pixels))


def invert(ids: Ids, records: Sequence[bytes]) -> InvertedLists:
    """An entry for each keypoint: the first 64 bits of its code, and its pose as a tag of 16 bits.

    From the highest bits, a tag holds x and y in 4 each, the scale in 3 and the angle in 5.
    """
    each = [Record.from_bytes(record).keypoints for record in records]
    keypoints = np.frombuffer(b"".join(map(np.ndarray.tobytes, each)), KEYPOINT)
    words = np.ascontiguousarray(keypoints["word"])
    x, y = (((keypoints[axis] >> 11) + 8).clip(0, 15).astype(np.uint16) for axis in "xy")
    scale = ((keypoints["scale"] >> 4).clip(1, 8) - 1).astype(np.uint16)
    poses = x << 12 | y << 8 | scale << 5 | keypoints["angle"] >> 3
    owners = np.repeat(np.asarray(ids, np.uint32), [len(one) for one in each])
    order = np.argsort(words, kind="stable")
    offsets = np.concatenate([[0], np.bincount(words, minlength=WORDS).cumsum()])
    return InvertedLists(offsets, owners[order], keypoints["code"][order], poses[order])


def centred(keypoints: Matrix, shape: tuple[int, ...]) -> Matrix:
    """Convert keypoints from pixels to longest sides of the picture, measured from its centre."""
    height, width = shape[:2]
    origin = np.array([(width - 1) / 2, (height - 1) / 2, 0, 0], np.float32)
    return np.asarray((keypoints - origin) / np.array([max(height, width)] * 3 + [1], np.float32))


def resized(pixels: Pixels, area: float) -> Pixels:
    """Resize to about `area` pixels. Halving and then interpolating is much faster than averaging areas."""
    height, width = pixels.shape[:2]
    scale = min(np.sqrt(area / (height * width)), MAX_ENLARGEMENT)
    if abs(scale - 1) < 0.07:
        return pixels
    size = np.array([width, height]) * scale
    for halvings in range(max(0, int(np.ceil(-np.log2(scale))) - 1), -1, -1):
        pixels = cast(Pixels, cv2.resize(pixels, (size.round().clip(1).astype(int) << halvings).tolist()))
    return pixels


def _thumbnail(pixels: Pixels) -> bytes:
    small = cv2.cvtColor(resized(pixels, min(THUMBNAIL_AREA, pixels.size / 3)), cv2.COLOR_RGB2BGR)
    for quality in QUALITIES:
        options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
        _, jpeg = cv2.imencode(".jpg", small, options)
        if len(jpeg) <= THUMBNAIL_BYTES:
            break
    return jpeg.tobytes()
