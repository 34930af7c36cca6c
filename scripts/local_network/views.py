"""Pairs of gradient histograms that show one point: in a picture, and in a simulated photo of it."""

import string
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from benchmarks.common import pictures
from lookalike_indexer.arrays import Matrix
from lookalike_indexer.features.local.detector import detect
from lookalike_indexer.features.local.patches import histograms, orient
from lookalike_indexer.features.local.pyramid import build_pyramid
from lookalike_indexer.imaging import decode
from scripts.fusion_photos import general_photos

Grey = NDArray[np.uint8]
Random = np.random.Generator

SIDE = 320
PAIRS_A_SCENE = 128
FONTS = "DejaVuSans DejaVuSans-Bold DejaVuSerif DejaVuSerif-Bold STIXGeneral STIXGeneralBolIta cmr10 cmss10"


def matching_pairs(scenes: int, seed: int) -> Iterator[NDArray[np.float16]]:
    """For each scene, (pairs, 2, 200)."""
    random = np.random.default_rng(seed)
    for _ in range(scenes):
        scene = _scene(random)
        turn = _viewpoint(random)
        pyramids = build_pyramid(scene), build_pyramid(_photographed(scene, turn, random))
        first = orient(pyramids[0], detect(pyramids[0], 400))
        second = orient(pyramids[1], detect(pyramids[1], 700), runner_up=0.6)
        here, there = _corresponding(first, second, turn)
        chosen = random.permutation(len(here))[:PAIRS_A_SCENE]
        pair = histograms(pyramids[0], first[here[chosen]]), histograms(pyramids[1], second[there[chosen]])
        yield np.stack(pair, axis=1).astype(np.float16)


def _corresponding(first: Matrix, second: Matrix, turn: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The keypoints that were found again, at about the right size and angle."""
    if not (len(first) and len(second)):
        return np.zeros(0, int), np.zeros(0, int)
    steps = np.array([[0, 0], [1, 0], [0, 1]], np.float32)
    moved = cv2.perspectiveTransform(first[:, None, :2] + steps, turn)
    jacobians = moved[:, 1:] - moved[:, :1]
    sigmas = first[:, 2] * np.sqrt(np.abs(np.linalg.det(jacobians)))
    gradients = np.linalg.solve(jacobians, np.stack([np.cos(first[:, 3]), np.sin(first[:, 3])], 1)[..., None])
    angles = np.arctan2(gradients[:, 1, 0], gradients[:, 0, 0])
    apart = np.hypot(moved[:, :1, 0] - second[:, 0], moved[:, :1, 1] - second[:, 1]) / sigmas[:, None]
    here, there = np.nonzero(apart < 1.3)
    alike = np.abs(np.log(sigmas[here] / second[there, 2])) < 0.4
    alike &= np.cos(angles[here] - second[there, 3]) > np.cos(0.5)
    here, once = np.unique(here[alike], return_index=True)
    return here, there[alike][once]


@cache
def _photos() -> list[list[Path]]:
    return [general_photos(), general_photos(), pictures("ukbench"), pictures("ukbench"),
            pictures("flowers17"), pictures("vistex")]  # fmt: skip


@cache
def _grey(path: Path) -> Grey:
    return np.asarray(cv2.cvtColor(decode(path.read_bytes(), side=1400).pixels, cv2.COLOR_RGB2GRAY))


def _photo(random: Random) -> Grey:
    source = _photos()[random.integers(len(_photos()))]
    photo = _grey(source[random.integers(len(source))])
    side = int(np.exp(random.uniform(*np.log([min(0.8 * min(photo.shape), 260), min(photo.shape)]))))
    top, left = (random.integers(length - side + 1) for length in photo.shape)
    part = photo[top : top + side, left : left + side]
    return np.asarray(cv2.resize(part, (SIDE, SIDE), interpolation=cv2.INTER_AREA))


def _scene(random: Random) -> Grey:
    """A photo, perhaps with panels and lettering printed over it as on a cover, or with rows of windows."""
    image = Image.fromarray(_photo(random))
    draw, luck = ImageDraw.Draw(image), random.random()
    for _ in range(random.integers(4) if luck < 0.45 else 0):
        left, top, width, height = random.integers([-40, -40, 30, 20], [SIDE, SIDE, SIDE, 150]).tolist()
        shape = draw.rectangle if random.random() < 0.7 else draw.ellipse
        shape((left, top, left + width, top + height), int(random.integers(256)))
    for _ in range(random.integers(2, 9) if luck < 0.35 else 0):
        letters = string.ascii_uppercase if random.random() < 0.5 else string.ascii_lowercase
        words = "".join(random.choice(list(letters + "   "), random.integers(4, 20)))
        font = _font(str(random.choice(FONTS.split())), int(np.exp(random.uniform(2.3, 4.1))))
        draw.text(random.integers(-20, [SIDE // 2, SIDE]).tolist(), words, int(random.integers(256)), font)
    scene = np.array(image)
    if luck > 0.88:
        height, width = random.integers(12, 50, 2).tolist()
        window = np.asarray(
            cv2.resize(_photo(random)[:80, :80], (width, height), interpolation=cv2.INTER_AREA), np.uint8
        )
        window[height // 4 : -height // 5, width // 4 : -width // 4] //= 3
        wall = np.tile(window, (SIDE // height + 1, SIDE // width + 1))[:SIDE, :SIDE]
        scene = np.asarray(cv2.addWeighted(wall, 0.65, scene, 0.35, 0))
    return 255 - scene if random.random() < 0.2 else scene


@cache
def _font(name: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(str(files("matplotlib") / f"mpl-data/fonts/ttf/{name}.ttf"), size)


def _viewpoint(random: Random) -> NDArray[np.float64]:
    """A homography about the centre: foreshortened up to twice along any axis, then turned and zoomed."""

    def rotation() -> NDArray[np.float64]:
        return np.vstack([cv2.getRotationMatrix2D((0, 0), random.uniform(0, 360), 1), [0, 0, 1]])

    squash, zoom = np.exp(random.uniform([0, -0.45], [0.36, 0.35]))
    tilt = np.diag([zoom * squash, zoom / squash, 1])
    tilt[2, :2] = random.normal(0, 0.15 / SIDE, 2)
    centre = np.array([[1, 0, SIDE / 2], [0, 1, SIDE / 2], [0, 0, 1]])
    return np.asarray(centre @ rotation() @ tilt @ rotation() @ np.linalg.inv(centre))


def _photographed(scene: Grey, turn: NDArray[np.float64], random: Random) -> Grey:
    """Before another background, partly hidden, unevenly lit, blurred, noisy and compressed."""

    def clouds(cells: int) -> Matrix:
        return np.asarray(cv2.resize(random.normal(size=(cells, cells)).astype(np.float32), (SIDE, SIDE)))

    other = _photo(random)
    view = cv2.warpPerspective(scene, turn, (SIDE, SIDE), other.copy(), borderMode=cv2.BORDER_TRANSPARENT)
    light = np.where(clouds(7) > random.uniform(0.7, 2.5), other, view).astype(np.float32) / 255
    light = (light + 0.02 * random.random() * clouds(40)).clip(1e-3) ** np.float32(
        np.exp(random.normal(0, 0.35))
    )
    light *= np.exp(random.uniform(0, 0.45) * clouds(int(random.integers(3, 14))) + random.normal(-0.2, 0.3))
    light += random.uniform(0, 0.25) * clouds(int(random.integers(3, 10))).clip(0)  # glare
    blur = np.exp(random.uniform(-1.2, 0.6, 2))
    light = np.asarray(cv2.GaussianBlur(light, (0, 0), blur[0], sigmaY=blur[1]))
    light += random.uniform(0, 0.02) * random.standard_normal(light.shape, np.float32)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(30, 95))]
    jpeg = cv2.imencode(".jpg", (255 * light.clip(0, 1)).astype(np.uint8), quality)[1]
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))
