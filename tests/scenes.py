"""Photos, pages and drawings for the tests of copies and duplicates."""

from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from skimage import data

from tests.pictures import pixels

PHOTOS = ("astronaut", "chelsea", "coffee", "rocket", "camera", "coins", "immunohistochemistry")


@cache
def photo(name):
    image = Image.fromarray(getattr(data, name)()).convert("RGB")
    image.thumbnail((360, 360))
    return image


def smooth(seed):
    return Image.fromarray(pixels(seed, (320, 240)))


def written(image, text, place=(150, 14), size=14):
    image = image.copy()
    ImageDraw.Draw(image).text(place, text, "black", ImageFont.load_default(size))
    return image


def page(seed):
    letters = np.random.default_rng(seed).choice(list("etaoinshrdlu   "), (22, 56))
    return written(Image.new("RGB", (380, 480), "white"), "\n".join(map("".join, letters)), (30, 50))


def grainy(seed, level, glow=0):
    """A dark frame or a blank scan."""
    shading = level + glow * np.exp(-(np.indices((240, 320)) ** 2).sum(axis=0) / 30_000)
    levels = np.random.default_rng(seed).normal(shading, 3)
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8)).convert("RGB")


def drawing(seed):
    """Two boxes on a plain ground, which can nearly be stretched to fit any other two."""
    chance = np.random.default_rng(seed)
    image = Image.new("RGB", (320, 240), "white")
    for color in ("navy", "red"):
        corner = chance.integers(10, (220, 140))
        ImageDraw.Draw(image).rectangle([*corner, *(corner + chance.integers(30, 90, 2))], color)
    return image
