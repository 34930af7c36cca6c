"""The plain way to find objects: OpenCV's SIFT, a faiss index, votes and RANSAC. It is not tuned."""

import io
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import faiss
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

NEIGHBOURS = 12
ANGLE_BINS = 12
SHORTLIST = 10
VERIFIED_INLIERS = 12


class Features(NamedTuple):
    points: NDArray[np.float32]  # x, y and the angle in degrees
    vectors: NDArray[np.float32]


def describe(data: bytes, count: int = 400, side: int = 512) -> Features:
    """RootSIFT. A picture under 360 pixels is enlarged to that."""
    with Image.open(io.BytesIO(data)) as image:
        image.draft("L", (side, side))
        grey = np.asarray(ImageOps.exif_transpose(image).convert("L"))
    scale = min(max(360, *grey.shape), side) / max(grey.shape)
    how = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=how)
    found, vectors = cv2.SIFT.create(count, contrastThreshold=0.01).detectAndCompute(grey, None)
    points = np.array([(*point.pt, point.angle) for point in found], np.float32).reshape(-1, 3)
    vectors = np.asarray(vectors if found else [], np.float32).reshape(-1, 128)
    return Features(points, np.sqrt(vectors / (vectors.sum(axis=1, keepdims=True) + 1e-6)))


class Baseline:
    name = "SIFT"

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = list(paths)
        self._numbers = {path: number for number, path in enumerate(paths)}
        features = [describe(path.read_bytes()) for path in paths]
        self._points = np.concatenate([one.points for one in features])
        self._owners = np.repeat(np.arange(len(paths)), [len(one.points) for one in features])
        self._index = faiss.index_factory(128, "PCA64,IVF1024,Flat")
        self._index.train(np.concatenate([one.vectors for one in features[:: max(1, len(paths) // 200)]]))
        for one in features:
            self._index.add(one.vectors)

    def search(self, data: bytes, left_out: Collection[Path], large: bool) -> list[tuple[Path, bool]]:
        """The best images, and whether each is verified."""
        query = describe(data, *((1500, 900) if large else (1000, 640)))
        if not len(query.points):
            return []
        options = faiss.SearchParametersIVF(nprobe=4)
        if left_out:
            barred = np.isin(self._owners, [self._numbers[path] for path in left_out])
            bits = np.packbits(~barred, bitorder="little")
            options.sel = selector = faiss.IDSelectorBitmap(bits)  # noqa: F841 - faiss holds no reference
        distances, found = self._index.search(
            query.vectors, NEIGHBOURS, params=faiss.SearchParametersPreTransform(index_params=options)
        )
        distances = np.sqrt(distances.clip(0, 4))
        rows, ranks = np.nonzero(found >= 0)
        once = np.unique(rows * len(self._paths) + self._owners[found[rows, ranks]], return_index=True)[1]
        rows, ranks = rows[once], ranks[once]
        entries, weights = found[rows, ranks], distances[rows, -1] - distances[rows, ranks]
        owners = self._owners[entries]
        turns = ((query.points[rows, 2] - self._points[entries, 2]) % 360 * ANGLE_BINS / 360).astype(int)
        bins = np.bincount(owners * ANGLE_BINS + turns % ANGLE_BINS, weights, len(self._paths) * ANGLE_BINS)
        bins = bins.reshape(-1, ANGLE_BINS)
        votes = (bins + np.roll(bins, 1, axis=1)).max(axis=1)
        inliers = {
            owner: _inliers(self._points[entries[owners == owner]], query.points[rows[owners == owner]])
            for owner in np.argsort(-votes)[:SHORTLIST].tolist()
        }
        best = sorted(inliers, key=lambda owner: -inliers[owner] - votes[owner])
        return [(self._paths[owner], inliers[owner] >= VERIFIED_INLIERS) for owner in best]


def _inliers(stored: NDArray[Any], asked: NDArray[Any]) -> int:
    if len(stored) < 4:
        return 0
    homography, mask = cv2.findHomography(
        stored[:, :2].copy(), asked[:, :2].copy(), cv2.RANSAC, 5.0, maxIters=500
    )
    return 0 if homography is None else len(np.unique(stored[mask.ravel() > 0, :2], axis=0))
