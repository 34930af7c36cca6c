"""The unlabelled pictures that `fusion` is fitted on, each as two views that should count as alike."""

from collections.abc import Collection, Iterator
from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import DATA, pictures
from lookalike_indexer.arrays import Pixels
from lookalike_indexer.imaging import decode
from scripts.fusion_drawings import drawing

SOURCES = ("general", "vistex", "flowers17", "ukbench", "drawings")
CUTS = {"general": 100, "vistex": 8}  # scenes cut from each photo; the other sources' are used whole
DRAWINGS = 400
SCENE_SIDE = 320

_SCIKIT_IMAGE = (
    "astronaut.png camera.png chelsea.png coffee.png coins.png motorcycle_left.png page.png rocket.jpg"
)
_FORMAT_SAMPLES = (
    "avif/fox.profile0.8bpc.yuv420.avif avif/kimono.avif exif-orientation/Landscape_1.jpg "
    "pillow/flower2.jpg pillow/frozenpond.mpo pillow/sugarshack.mpo"
)


def training_views(sources: Collection[str] = SOURCES, seed: int = 0) -> list[Pixels]:
    """Views 0 and 1 show one scene, and so on."""
    random = np.random.default_rng(seed)
    scenes = (_recolor(scene, random) for source in sources for scene in _scenes(source, random))
    return [_view(scene, random) for scene in scenes for _ in range(2)]


def _scenes(source: str, random: np.random.Generator) -> Iterator[Pixels]:
    if source == "drawings":
        yield from (drawing(random, SCENE_SIDE) for _ in range(DRAWINGS))
        return
    paths = general_photos() if source == "general" else pictures(source)
    if not paths:
        raise SystemExit(f"no {source} images in {DATA}: set BENCHMARK_DATA")
    for path in paths:
        photo = decode(path.read_bytes(), side=1024).pixels
        for _ in range(CUTS.get(source, 1)):
            scene = _crop(photo, 0.25, random) if source in CUTS else photo
            yield _resize(scene, min(SCENE_SIDE, max(scene.shape)))


def general_photos() -> list[Path]:
    return [
        *pictures("camera"),
        *(DATA / "formats" / name for name in _FORMAT_SAMPLES.split()),
        *sorted((DATA / "formats/webp/gallery1").glob("*.webp")),
        *(Path(str(files("skimage") / "data" / name)) for name in _SCIKIT_IMAGE.split()),
        *(Path(str(files("sklearn") / "datasets/images" / name)) for name in ("china.jpg", "flower.jpg")),
    ]


def _recolor(scene: Pixels, random: np.random.Generator) -> Pixels:
    """Some scenes turn grey or swap their bands, to cover the colours that the photos lack."""
    luck = random.random()
    if luck < 0.12:
        return np.asarray(cv2.cvtColor(cv2.cvtColor(scene, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB))
    return np.ascontiguousarray(scene[..., random.permutation(3)]) if luck < 0.45 else scene


def _view(scene: Pixels, random: np.random.Generator) -> Pixels:
    """Tilted, cropped, perhaps mirrored, exposed otherwise, and sometimes a poor copy."""
    height, width = scene.shape[:2]
    tilt = cv2.getRotationMatrix2D((width / 2, height / 2), random.normal(0, 9), 1)
    view = np.asarray(cv2.warpAffine(scene, tilt, (width, height), borderMode=cv2.BORDER_REFLECT), np.uint8)
    view = _expose(_crop(view, 0.6, random)[:, :: random.choice([1, -1])], random)
    if random.random() < 0.25:
        view = _resize(view, max(view.shape) * random.uniform(0.5, 1))
        _, jpeg = cv2.imencode(".jpg", view, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(20, 90))])
        view = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), np.uint8)
    return view


def _expose(view: Pixels, random: np.random.Generator) -> Pixels:
    gamma, gain, saturation = np.exp(random.normal(0, [0.22, 0.18, 0.22]))
    cast = np.exp(random.normal(0, 0.045, 3))
    curve = np.rint(255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8)
    mixing = gain * (saturation * np.eye(3) + (1 - saturation) / 3) * cast
    return np.asarray(cv2.transform(cv2.LUT(view, curve), mixing), np.uint8)


def _crop(pixels: Pixels, smallest: float, random: np.random.Generator) -> Pixels:
    shares = random.uniform(smallest, 1) * np.exp(random.uniform(-0.15, 0.15) * np.array([1, -1]))
    height, width = (np.minimum(shares, 1) * pixels.shape[:2]).astype(int)
    top, left = random.integers(pixels.shape[0] - height + 1), random.integers(pixels.shape[1] - width + 1)
    return pixels[top : top + height, left : left + width]


def _resize(pixels: Pixels, side: float) -> Pixels:
    scale = side / max(pixels.shape)
    return np.asarray(cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), np.uint8)
