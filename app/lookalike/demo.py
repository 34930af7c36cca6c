"""The demo's pictures: views cut from the photos that ship inside scikit-image and scikit-learn."""

import random
from collections.abc import Callable, Iterator
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lookalike.library import Library
from lookalike_indexer import imaging
from lookalike_indexer.arrays import Pixels

ROLLS = 10
SIDE = 640
SHAPES = (3 / 2, 4 / 3, 3 / 2, 1, 3 / 4)

Colouring = Callable[[Pixels], Pixels]


def _as_it_is(pixels: Pixels) -> Pixels:
    return pixels


def _tinted(dark: str, light: str) -> Colouring:
    """For a grey photo, so that a search by colour has more to find."""
    ramp = np.linspace(list(bytes.fromhex(dark)), list(bytes.fromhex(light)), 256).astype(np.uint8)
    return lambda pixels: ramp[pixels[..., 1]]


def _mixed(*rows: tuple[float, float, float]) -> Colouring:
    """Each row makes one channel from the red, the green and the blue."""
    return lambda pixels: (pixels @ np.array(rows).T).clip(0, 255).astype(np.uint8)


YELLOW = _mixed((1, 0, 0), (0.6, 0.45, 0), (0, 0, 0.85))
PINK = _mixed((1, 0, 0), (0, 0.85, 0), (0.45, 0, 0.65))
PETALS = (_as_it_is, YELLOW, PINK)


class Photo(NamedTuple):
    package: str  # the file is in its wheel, so nothing is downloaded
    file: str
    credit: str
    licence: str
    colourings: tuple[Colouring, ...] = (_as_it_is,)  # the rolls take them in turn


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


def write_pictures(folder: Path) -> Path:
    """Each roll has one view of every photo, so that browsing, which follows the paths, mixes them."""
    for label, photo in PHOTOS.items():
        if (folder / _place(1, label)).exists():
            continue
        for path, data in _pictures_of(label, photo):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)
    return folder


def add_credits(library: Library) -> None:
    """As metadata, which also gives filters and grouping something to work on."""
    for image in library.images.list(limit=1000).images:
        if not image.metadata and image.folder and (photo := PHOTOS.get(image.label or "")):
            library.images.update(image.id, metadata={"credit": photo.credit, "licence": photo.licence})


def _place(roll: int, label: str) -> str:
    return f"roll-{roll:02}/{label}/{label}-{roll}.jpg"


def _pictures_of(label: str, photo: Photo) -> Iterator[tuple[str, bytes]]:
    """The whole photo comes last, and so marks the rest as written."""
    pixels = imaging.decode(files(photo.package).joinpath(photo.file).read_bytes(), side=SIDE).pixels
    coloured = [colouring(pixels) for colouring in photo.colourings]
    chance = random.Random(label)
    for roll in range(2, ROLLS + 1):
        yield _place(roll, label), imaging.encode_jpeg(_view(coloured[(roll - 1) % len(coloured)], chance))
    for kind in COPIED.get(label, ()):
        yield f"shared/{label}/{label}-{kind}.jpg", COPIES[kind](coloured[0])
    yield _place(1, label), imaging.encode_jpeg(coloured[0])


def _view(pixels: Pixels, chance: random.Random) -> Pixels:
    full_height, full_width = pixels.shape[:2]
    shape = chance.choice(SHAPES)
    width = round(chance.uniform(0.55, 0.85) * min(full_width, full_height * shape))
    height = round(width / shape)
    left, top = chance.randint(0, full_width - width), chance.randint(0, full_height - height)
    return np.ascontiguousarray(pixels[top : top + height, left : left + width])
