"""One small photo, and ways to save it in every format."""

import io
import struct
import zlib

import cv2
import numpy as np
import pillow_heif
import tifffile
from PIL import Image
from skimage import data

PHOTO = cv2.resize(data.coffee(), (120, 80), interpolation=cv2.INTER_AREA)
GREY = cv2.cvtColor(PHOTO, cv2.COLOR_RGB2GRAY)
MEDIA_TYPES = {
    "JPEG": "image/jpeg",
    "PNG": "image/png",
    "WEBP": "image/webp",
    "AVIF": "image/avif",
    "HEIF": "image/heic",
    "TIFF": "image/tiff",
    "GIF": "image/gif",
    "BMP": "image/bmp",
    "JPEG2000": "image/jp2",
    "PPM": "image/x-portable-anymap",
}
WITH_EXIF = ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF"]


def saved(picture, kind="PNG", **options):
    image = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
    file = io.BytesIO()
    if kind == "HEIF":
        pillow_heif.from_pillow(image).save(file, quality=90, enc_params={"preset": "ultrafast"}, **options)
    else:
        settings = {"JPEG": {"quality": 95}, "WEBP": {"quality": 95}, "AVIF": {"quality": 90, "speed": 10}}
        image.save(file, kind, **settings.get(kind, {}) | options)
    return file.getvalue()


def tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **{"photometric": "rgb" if samples.ndim == 3 else "minisblack"} | options)
    return file.getvalue()


def exif(orientation=1, taken=None):
    tags = Image.Exif()
    tags[0x0112] = orientation
    if taken:
        tags.get_ifd(0x8769)[0x9003] = taken
    return tags.tobytes()


def enlarged(width, height):
    return cv2.resize(PHOTO, (width, height))


def difference(pixels, expected):
    if expected.ndim == 2:
        expected = np.dstack([expected] * 3)
    assert pixels.shape == expected.shape
    return np.abs(pixels.astype(float) - expected).mean()


def reduced_like(pixels, original):
    return cv2.resize(original, pixels.shape[1::-1], interpolation=cv2.INTER_AREA)


def png_with(file, after_pixels=False, **chunks):
    added = b"".join(
        struct.pack(">I", len(body))
        + name.encode()
        + body
        + struct.pack(">I", zlib.crc32(name.encode() + body))
        for name, body in chunks.items()
    )
    at = len(file) - 12 if after_pixels else 33
    return file[:at] + added + file[at:]


def damaged_copies(file, count, head=300):
    """Seeded: each is cut short, or has three bits flipped in its head or anywhere."""
    random = np.random.default_rng(0)
    for attempt in range(count):
        damaged = np.frombuffer(file, np.uint8).copy()
        if attempt % 3:
            places = random.integers(0, len(file) if attempt % 2 else min(len(file), head), 3)
            damaged[places] ^= 1 << random.integers(0, 8, 3, np.uint8)
        else:
            damaged = damaged[: random.integers(len(file))]
        yield damaged.tobytes()


def dng(scene, preview=None, orientation=1):
    """What a camera whose filters are sRGB's primaries would record of the scene."""
    light = ((scene / 255 + 0.055) / 1.055) ** 2.4
    rows, columns = np.indices(scene.shape[:2])
    mosaic = (4095 * light[rows, columns, rows % 2 + columns % 2]).astype(np.uint16)
    from_xyz = [32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570]
    camera = [
        (271, "s", 0, "Acme"),
        (272, "s", 0, "R1"),
        (274, "H", 1, orientation),
        (36867, "s", 0, "2019:07:14 12:00:00"),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50721, "2i", 9, [part for number in from_xyz for part in (number, 10_000)]),
        (50728, "2I", 3, (1,) * 6),
    ]
    sensor = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50717, "H", 1, 4095)]
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        writer.write(scene[::40, ::40], subfiletype=1, subifds=1 + (preview is not None), extratags=camera)
        writer.write(mosaic, photometric="cfa", subfiletype=0, extratags=sensor)
        if preview is not None:
            strips = iter([saved(preview, "JPEG")])
            layout = {"shape": preview.shape, "dtype": "u1", "rowsperstrip": len(preview)}
            writer.write(strips, subfiletype=1, compression="jpeg", photometric="ycbcr", **layout)
    return file.getvalue()
