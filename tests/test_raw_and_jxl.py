"""Camera RAW, on DNGs that the tests make, and JPEG XL."""

import io
import struct
from datetime import datetime

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageOps

from lookalike_indexer.imaging import decode, preview, read_facts
from lookalike_types.errors import LimitExceeded, UnreadableImage
from tests.image_files import (
    GREY,
    PHOTO,
    damaged_copies,
    difference,
    dng,
    enlarged,
    exif,
    reduced_like,
    saved,
    tiff,
)
from tests.needs import dataset

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL.TiffImagePlugin")  # broken tags

SCENE = enlarged(1200, 800)


def turned(pixels, orientation):
    return np.asarray(
        ImageOps.exif_transpose(Image.open(io.BytesIO(saved(pixels, "JPEG", exif=exif(orientation)))))
    )


def shows(picture, expected, within):
    assert (picture.height, picture.width) == expected.shape[:2]
    assert difference(picture.pixels, reduced_like(picture.pixels, expected)) < within


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    ("embedded", "within"), [(enlarged(600, 400), 4), (None, 15)], ids=["preview", "developed"]
)
def test_a_raw_is_upright_and_dated(orientation, embedded, within):
    file = dng(SCENE, embedded, orientation)
    picture = decode(file)
    shows(picture, turned(SCENE, orientation), within)
    assert picture.facts == read_facts(file)
    assert (picture.facts.taken_at, picture.facts.camera) == (datetime(2019, 7, 14, 12), "Acme R1")


def test_the_preview_stands_in_only_where_it_is_large_enough():
    file = dng(SCENE, 255 - enlarged(600, 400))
    shows(decode(file), 255 - SCENE, 4)
    shows(decode(file, side=1200), SCENE, 15)
    shows(decode(dng(SCENE, 255 - enlarged(150, 100))), SCENE, 15)
    assert Image.open(io.BytesIO(preview(file, 768))).size == (768, 512)


@pytest.mark.parametrize("side", [300, 1200])
def test_a_preview_that_is_cropped_or_already_upright_frames_the_picture(side):
    shows(decode(dng(SCENE, enlarged(600, 400)[:, 100:500]), side=side), SCENE[:, 200:1000], 15)
    shows(decode(dng(SCENE, turned(enlarged(600, 400), 6), 6), side=side), turned(SCENE, 6), 15)


def test_an_editors_tiff_that_names_a_camera_is_no_raw():
    file = tiff(GREY.astype(np.uint16) * 257, extratags=[(271, "s", 0, "NIKON"), (272, "s", 0, "D850")])
    assert (decode(file).media_type, decode(file).facts.camera) == ("image/tiff", "NIKON D850")


def test_a_raw_that_libraw_does_not_know_is_unsupported():
    with pytest.raises(UnreadableImage, match="unsupported"):
        decode(b"FOVb" + bytes(1000))


def test_a_real_canon_file():
    file = (dataset("formats") / "raw/CRW_0113.CRW").read_bytes()
    picture, developed = decode(file), decode(file, side=1024)
    assert (picture.width, picture.height, picture.facts.taken_at) == (
        2272,
        1704,
        datetime(2021, 3, 26, 21, 14, 52),
    )
    assert picture.facts.camera.startswith("Canon PowerShot")
    assert (
        np.corrcoef(picture.pixels.ravel(), reduced_like(picture.pixels, developed.pixels).ravel())[0, 1]
        > 0.9
    )
    tables = len(file) - 6000
    for damaged in damaged_copies(file[tables:], 60):
        assert read_facts(file[:tables] + damaged).keywords == ()


def box(kind, content):
    return struct.pack(">I", 8 + len(content)) + kind + content


@pytest.mark.parametrize("lossless", [False, True])
@pytest.mark.parametrize("in_container", [False, True])
@pytest.mark.parametrize("picture", [PHOTO, GREY, enlarged(333, 77)], ids=["colour", "grey", "odd"])
def test_jpeg_xl(picture, lossless, in_container):
    file = imagecodecs.jpegxl_encode(picture, lossless=lossless, usecontainer=in_container, effort=3)
    shows(decode(file), picture, 0.01 if lossless else 5)
    assert decode(file).media_type == "image/jxl"
    with pytest.raises(LimitExceeded):
        decode(file, max_pixels=1000)


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_a_deep_jpeg_xl_in_linear_light(bits):
    """imagecodecs marks what is deeper than 8 bits as linear."""
    light = ((PHOTO / 255 + 0.055) / 1.055) ** 2.4 * (2**bits - 1)
    file = imagecodecs.jpegxl_encode(light.round().astype(np.uint16), lossless=True, bitspersample=bits)
    shows(decode(file), PHOTO, 2)


def test_jpeg_xl_with_alpha_or_frames():
    drawing = np.dstack([0 * PHOTO, 255 * (GREY > 128).astype(np.uint8)])
    assert (
        difference(decode(imagecodecs.jpegxl_encode(drawing, lossless=True)).pixels, 255 - drawing[..., 3])
        < 1
    )
    shows(decode(imagecodecs.jpegxl_encode(np.stack([PHOTO, 255 - PHOTO]), lossless=True)), PHOTO, 1)


def test_a_lossless_jpeg_xl_is_not_read_without_its_profile():
    # In the order of reading: 8 x 8 pixels of 8 bits, with no extra channel, not XYB, an ICC profile of RGB.
    fields = "1 00000 100", "0 0 0 00 1", "00", "0", "0 1 00"
    header = int("".join(fields).replace(" ", "")[::-1], 2).to_bytes(16, "little")
    with pytest.raises(UnreadableImage, match="ICC profile"):
        decode(b"\xff\x0a" + header)


def test_a_repacked_jpeg_gives_what_the_jpeg_gives():
    jpeg = saved(SCENE, "JPEG", exif=exif(6, "2019:07:14 12:00:00"))
    expected, picture = decode(jpeg), decode(imagecodecs.jpegxl_encode_jpeg(jpeg))
    assert picture.facts == expected.facts
    np.testing.assert_array_equal(picture.pixels, expected.pixels)


@pytest.mark.parametrize("packed", [False, True])
def test_a_jpeg_xls_exif(packed):
    tags = bytes(4) + exif(taken="2019:07:14 12:00:00")[6:]
    note = box(b"brob", b"Exif" + imagecodecs.brotli_encode(tags)) if packed else box(b"Exif", tags)
    file = imagecodecs.jpegxl_encode(PHOTO, usecontainer=True, effort=1)
    at = file.index(b"ftyp") + 16
    assert decode(file[:at] + note + file[at:]).facts.taken_at == datetime(2019, 7, 14, 12)


@pytest.mark.parametrize(
    "file",
    [
        dng(enlarged(60, 40), enlarged(60, 40)),
        imagecodecs.jpegxl_encode(PHOTO[:40, :48], usecontainer=True, effort=1),
        imagecodecs.jpegxl_encode(PHOTO[:40, :48].astype(np.uint16), lossless=True, effort=1),
        tiff(np.moveaxis(PHOTO[:40, :48], 2, 0).astype(np.uint16), planarconfig="separate"),
    ],
    ids=["DNG", "JPEG XL", "bare JPEG XL", "deep TIFF"],
)
def test_damaged_files_raise_only_the_two_errors(file):
    refused = 0
    for damaged in damaged_copies(file, 150, head=100):
        read_facts(damaged)
        try:
            assert decode(damaged, max_pixels=1_000_000, side=32).pixels.shape[2] == 3
        except (UnreadableImage, LimitExceeded):
            refused += 1
    assert refused >= 30
