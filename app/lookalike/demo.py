"""The demo's pictures: views cut from the photos that ship inside scikit-image and scikit-learn."""

import random
from collections.abc import Callable, Iterator
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from lookalike.library import Library
from lookalike_indexer import imaging
from lookalike_indexer.arrays import Pixels

ROLLS = 10
SIDE = 640
SHAPES = (3 / 2, 4 / 3, 3 / 2, 1, 3 / 4)

Coloring = Callable[[Pixels], Pixels]


def _as_it_is(pixels: Pixels) -> Pixels:
    return pixels


def _tinted(dark: str, light: str) -> Coloring:
    """Make a colouring that tints a grey photo, so that a search by colour has more to find."""
    ramp = np.linspace(list(bytes.fromhex(dark)), list(bytes.fromhex(light)), 256).astype(np.uint8)
    return lambda pixels: ramp[pixels[..., 1]]


def _mixed(*rows: tuple[float, float, float]) -> Coloring:
    """Make a colouring that mixes the channels. Each row makes one from the red, green and blue."""
    return lambda pixels: (pixels @ np.array(rows).T).clip(0, 255).astype(np.uint8)


YELLOW = _mixed((1, 0, 0), (0.6, 0.45, 0), (0, 0, 0.85))
PINK = _mixed((1, 0, 0), (0, 0.85, 0), (0.45, 0, 0.65))
PETALS = (_as_it_is, YELLOW, PINK)


class Photo(NamedTuple):
    package: str  # the file is in its wheel, so nothing is downloaded
    file: str
    credit: str
    licence: str
    colorings: tuple[Coloring, ...] = (_as_it_is,)  # the rolls take them in turn


PHOTOS = {
    "astronaut": Photo("skimage", "data/astronaut.png", "NASA", "public domain"),
    "brick": Photo("skimage", "data/brick.png", "CC0Textures", "CC0", (_tinted("4a0c00", "ffc9a3"),)),
    "cat": Photo("skimage", "data/chelsea.png", "Stefan van der Walt", "CC0"),
    "coffee": Photo("skimage", "data/coffee.png", "Rachel Michetti", "CC0"),
    "coins": Photo("skimage", "data/coins.png", "Brooklyn Museum", "no known restrictions"),
    "flower": Photo("sklearn", "datasets/images/flower.jpg", "vultilion", "CC BY 2.0", PETALS),
    "galaxies": Photo("skimage", "data/hubble_deep_field.jpg", "NASA", "public domain"),
    "grass": Photo("skimage", "data/grass.png", "linolafett", "CC0", (_tinted("03230a", "b4e66e"),)),
    "gravel": Photo("skimage", "data/gravel.png", "CC0Textures", "CC0", (_tinted("241a10", "fff0d4"),)),
    "rocket": Photo("skimage", "data/rocket.jpg", "SpaceX", "public domain"),
    "temple": Photo("sklearn", "datasets/images/china.jpg", "danielbuechele", "CC BY 2.0"),
    "tissue": Photo("skimage", "data/ihc.png", "CMMI", "no known restrictions"),
}

# Something for `duplicates` and `copy` to find.
COPIES: dict[str, Callable[[Pixels], bytes]] = {
    "small": lambda pixels: imaging.preview(imaging.encode_jpeg(pixels), SIDE // 2),
    "compressed": lambda pixels: imaging.encode_jpeg(pixels, 35),
    "backup": imaging.encode_jpeg,
    "mirrored": lambda pixels: imaging.encode_jpeg(np.ascontiguousarray(pixels[:, ::-1])),
}
COPIED = {
    "astronaut": ("small",),
    "cat": ("small", "mirrored"),
    "coffee": ("small", "compressed"),
    "rocket": ("backup",),
    "temple": ("compressed",),
}

# Something for `object` to find: prints lying on the gravel, with each one's corners in a snapshot of them.
SNAPSHOTS = {
    "astronaut": {"astronaut": [(395, 40), (545, 290), (265, 445), (150, 165)]},
    "coffee": {
        "coffee": [(50, 75), (330, 25), (375, 215), (65, 275)],
        "temple": [(345, 235), (615, 275), (600, 465), (285, 415)],
    },
}


def write_pictures(folder: Path) -> Path:
    """Write the demo's pictures, unless they are there.

    Each roll has one view of every photo, so that browsing, which follows the paths, mixes them.
    """
    for label, photo in PHOTOS.items():
        if (folder / _path_of(1, label)).exists():
            continue
        for path, data in _pictures_of(label, photo):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)
    return folder


def add_credits(library: Library) -> None:
    """Store each photo's credit as metadata, which also gives filters and grouping something to work on."""
    for image in library.images.list(limit=1000).images:
        if not image.metadata and image.folder and (photo := PHOTOS.get(image.label or "")):
            library.images.update(image.id, metadata={"credit": photo.credit, "licence": photo.licence})


def _path_of(roll: int, label: str) -> str:
    return f"roll-{roll:02}/{label}/{label}-{roll}.jpg"


def _pictures_of(label: str, photo: Photo) -> Iterator[tuple[str, bytes]]:
    """Yield the paths and bytes of one photo's views.

    The whole photo comes last, and so marks the rest as written.
    """
    colored = _colorings(photo)
    rng = random.Random(label)
    for roll in range(2, ROLLS + 1):
        yield _path_of(roll, label), imaging.encode_jpeg(_view(colored[(roll - 1) % len(colored)], rng))
    for kind in COPIED.get(label, ()):
        yield f"shared/{label}/{label}-{kind}.jpg", COPIES[kind](colored[0])
    if label in SNAPSHOTS:
        yield f"snapshots/{label}/{label}-snapshot.jpg", imaging.encode_jpeg(_snapshot(SNAPSHOTS[label]))
    yield _path_of(1, label), imaging.encode_jpeg(colored[0])


def _colorings(photo: Photo) -> list[Pixels]:
    pixels = imaging.decode(files(photo.package).joinpath(photo.file).read_bytes(), side=SIDE).pixels
    return [coloring(pixels) for coloring in photo.colorings]


def _snapshot(prints: dict[str, list[tuple[int, int]]]) -> Pixels:
    """Draw prints as a phone would photograph them: aslant, under a warm lamp that glares."""
    size = SIDE, SIDE * 3 // 4
    ground = cv2.blur(cv2.resize(_colorings(PHOTOS["gravel"])[0][:96, :128], size), (15, 15))
    for label, corners in prints.items():
        pixels = _colorings(PHOTOS[label])[0]
        own = np.multiply([(0, 0), (1, 0), (1, 1), (0, 1)], pixels.shape[1::-1]).astype(np.float32)
        view = cv2.getPerspectiveTransform(own, np.array(corners, np.float32))
        cv2.warpPerspective(cv2.blur(pixels, (2, 2)), view, size, ground, borderMode=cv2.BORDER_TRANSPARENT)
    down, across = np.indices(size[::-1])[..., None] / SIDE
    lamp = np.exp(-((across - 0.35) ** 2 + (down - 0.25) ** 2) * 4)
    return np.asarray((ground * [1, 0.9, 0.75] * (0.5 + 0.4 * lamp) + 70 * lamp**12).clip(0, 255), np.uint8)


def _view(pixels: Pixels, rng: random.Random) -> Pixels:
    full_height, full_width = pixels.shape[:2]
    shape = rng.choice(SHAPES)
    width = round(rng.uniform(0.55, 0.85) * min(full_width, full_height * shape))
    height = round(width / shape)
    left, top = rng.randint(0, full_width - width), rng.randint(0, full_height - height)
    return np.ascontiguousarray(pixels[top : top + height, left : left + width])
