"""Small pictures that tests make for themselves."""

import io

import numpy as np
from PIL import Image


def pixels(seed, size=(96, 72)):
    """Smooth blobs of colour, different for each seed."""
    coarse = np.random.default_rng(seed).integers(0, 256, (5, 6, 3), np.uint8)
    return np.asarray(Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC))


def encode(array, format="JPEG", **options):
    data = io.BytesIO()
    Image.fromarray(array).save(data, format, **options)
    return data.getvalue()


def picture(seed, size=(96, 72), format="JPEG", **options):
    return encode(pixels(seed, size), format, **options)


def write(folder, files):
    """`files` maps a path within the folder to a seed or to bytes."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else picture(content))
    return folder
