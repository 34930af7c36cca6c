"""Every format, and every fault in a file's contents, on files that the tests make."""

import io
import struct
import subprocess
import sys
import threading
import zlib
from contextlib import suppress
from datetime import datetime

import cv2
import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps, PngImagePlugin

from lookalike_indexer.imaging import (
    DECODING_VERSION,
    PICTURE_SUFFIXES,
    decode,
    decodes_differently,
    encode_jpeg,
    memory,
    preview,
)
from lookalike_indexer.imaging.originals import read_encoding
from lookalike_types.errors import LimitExceeded, UnreadableImage
from tests.image_files import (
    GREY,
    MEDIA_TYPES,
    PHOTO,
    WITH_EXIF,
    damaged_copies,
    difference,
    enlarged,
    exif,
    png_with,
    reduced_like,
    saved,
    tiff,
)
from tests.needs import dataset

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL.TiffImagePlugin")  # broken EXIF


@pytest.mark.parametrize("kind", MEDIA_TYPES)
def test_every_format_is_read_by_its_content(kind):
    picture = decode(saved(PHOTO, kind))
    assert (picture.width, picture.height, picture.media_type, picture.facts.taken_at) == (
        120,
        80,
        MEDIA_TYPES[kind],
        None,
    )
    assert picture.pixels.dtype == np.uint8
    assert picture.pixels.flags.c_contiguous
    assert difference(picture.pixels, PHOTO) < 4


@pytest.mark.parametrize("kind", MEDIA_TYPES)
def test_every_format_is_reduced(kind):
    original = enlarged(601, 403)
    picture = decode(saved(original, kind), side=128)
    assert (picture.width, picture.height) == (601, 403)
    assert 85 <= picture.pixels.shape[1] <= 128
    assert difference(picture.pixels, reduced_like(picture.pixels, original)) < 6


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_a_picture_of_working_size_is_unchanged(kind):
    file = saved(enlarged(512, 300), kind)
    np.testing.assert_array_equal(decode(file).pixels, Image.open(io.BytesIO(file)))


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGBA"])
def test_reducing_by_tiles_leaves_no_seams(mode):
    image = Image.fromarray(enlarged(1536, 600)).convert(mode)
    expected = np.asarray(image.convert("RGB").reduce(3))
    assert cv2.absdiff(decode(saved(image, compress_level=0)).pixels, expected).max() <= 1


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "TIFF", "MPO", "AVIF"])
def test_the_first_frame_is_used(kind):
    file = saved(PHOTO, kind, save_all=True, append_images=[Image.fromarray(255 - PHOTO)])
    assert difference(decode(file).pixels, PHOTO) < 8


def test_a_heics_embedded_copy_stands_in_only_where_it_is_large_enough():
    file = saved(enlarged(960, 720), "HEIF", thumbnails=[320])
    assert decode(file).pixels.shape == (240, 320, 3)
    assert decode(file, crop=(0, 0, 0.5, 0.5)).pixels.shape == (360, 480, 3)
    assert Image.open(io.BytesIO(preview(file, 384))).size == (384, 288)


@pytest.mark.parametrize(
    ("kind", "orientation"),
    [("JPEG", n) for n in range(1, 9)] + [(kind, n) for kind in WITH_EXIF[1:] for n in (6, 7)],
)
def test_a_turned_photo_is_upright_when_decoded_cropped_and_previewed(kind, orientation):
    undoing = Image.open(io.BytesIO(saved(PHOTO, exif=exif({6: 8, 8: 6}.get(orientation, orientation)))))
    file = saved(np.asarray(ImageOps.exif_transpose(undoing)), kind, exif=exif(orientation))
    picture = decode(file)
    assert (picture.width, picture.height) == (120, 80)
    assert difference(picture.pixels, PHOTO) < 4
    assert difference(decode(file, crop=(0.1, 0.5, 0.5, 0.75)).pixels, PHOTO[40:60, 12:60]) < 5
    shown = Image.open(io.BytesIO(preview(file, 60)))
    assert difference(np.asarray(shown), reduced_like(np.asarray(shown), PHOTO)) < 8
    assert not shown.getexif()


@pytest.mark.parametrize("kind", WITH_EXIF[:-1])
@pytest.mark.parametrize(
    "damage", [b"junkjunkjunk", b"MM\0*\xff\xff\xff\xff\0\0\0\0", b"MM\0*\0\0\0\x08\xff\xff\x01\x12"]
)
def test_broken_exif_never_rejects_a_file(kind, damage):
    tags = exif(taken="2020:01:02 03:04:05")
    file = saved(PHOTO, kind, exif=tags)
    start = file.index(b"MM\0*")
    picture = decode(file[:start] + damage + file[start + len(damage) :])
    assert difference(picture.pixels, PHOTO) < 4
    assert picture.facts.taken_at in (None, datetime(2020, 1, 2, 3, 4, 5))


def test_junk_exif_and_huge_notes_in_a_sound_png():
    notes = PngImagePlugin.PngInfo()
    notes.add_text("history", "x" * 2_000_000, zip=True)
    for file in saved(PHOTO, exif=b"junk junk"), saved(PHOTO, pnginfo=notes):
        assert difference(decode(file).pixels, PHOTO) == 0


@pytest.mark.parametrize("kind", WITH_EXIF)
def test_the_date_taken(kind):
    assert decode(saved(PHOTO, kind, exif=exif(taken="2019:06:09 21:49:02"))).facts.taken_at == datetime(
        2019, 6, 9, 21, 49, 2
    )


@pytest.mark.parametrize(
    "text", ["0000:00:00 00:00:00", "    :  :     :  :  ", "2019:13:45 00:00:00", "yesterday"]
)
def test_a_junk_date_is_none(text):
    assert decode(saved(PHOTO, "JPEG", exif=exif(taken=text))).facts.taken_at is None


def drawing(ink, hidden, mode="RGBA", scale=1):
    image = Image.new("RGBA", (100 * scale, 100 * scale), (*hidden, 0))
    ImageDraw.Draw(image).rectangle(
        [20 * scale, 20 * scale, 60 * scale, 40 * scale], fill=(ink, ink, ink, 255)
    )
    return image.convert(mode)


@pytest.mark.parametrize("ink", [0, 255])
@pytest.mark.parametrize(
    ("kind", "mode"),
    [("PNG", "LA"), ("PNG", "P")]
    + [(kind, "RGBA") for kind in ("PNG", "WEBP", "GIF", "TIFF", "AVIF", "HEIF")],
)
def test_a_drawing_on_transparency_stays_visible(ink, kind, mode):
    pixels = decode(saved(drawing(ink, (ink, ink, ink), mode), kind)).pixels
    assert pixels[30, 40] == pytest.approx([ink] * 3, abs=4)
    assert pixels[80, 80] == pytest.approx([255 - ink] * 3, abs=4)


def test_a_drawing_in_black_and_white_shows_both():
    image = drawing(0, (0, 0, 0))
    ImageDraw.Draw(image).rectangle([20, 60, 60, 80], fill="white")
    assert decode(saved(image)).pixels[[30, 50, 70], 40, 0].tolist() == [0, 128, 255]


@pytest.mark.parametrize("scale", [1, 11])
def test_hidden_colours_count_for_nothing(scale):
    first, second = (decode(saved(drawing(90, hidden, scale=scale))) for hidden in [(255, 0, 0), (0, 0, 255)])
    np.testing.assert_array_equal(first.pixels, second.pixels)


def test_a_transparent_colour_key():
    for samples, key in (np.zeros((4, 4, 3), np.uint8), (0, 0, 0)), (np.full((4, 4), 9, np.uint16), 9):
        assert decode(saved(samples, transparency=key)).pixels.min() == 255


def sixteen_bit_files(samples):
    png = cv2.imencode(".png", samples[..., ::-1] if samples.ndim == 3 else samples)[1].tobytes()
    ppm = b"P%d 120 80 65535\n" % (samples.ndim + 3) + samples.astype(">u2").tobytes()
    return png, ppm, tiff(samples), tiff(samples, byteorder=">", compression="zlib")


@pytest.mark.parametrize("white", [255, 1023, 4095, 65535])
def test_an_instruments_grey_data_stays_visible_in_a_16_bit_file(white):
    for file in sixteen_bit_files((GREY * (white / 255)).round().astype(np.uint16)):
        assert difference(decode(file).pixels, GREY) < 1


@pytest.mark.parametrize(("picture", "share"), [(PHOTO, 1.0), (PHOTO, 0.24), (PHOTO, 0.05), (GREY, 0.24)])
def test_a_dark_deep_picture_stays_dark(picture, share):
    floats = [tiff((picture * (share / 255)).astype(dtype)) for dtype in (np.float16, np.float32)]
    for file in *sixteen_bit_files((picture * (share * 257)).astype(np.uint16)), *floats:
        assert difference(decode(file).pixels, picture * share) < 1


@pytest.mark.parametrize("bits", [10, 12, 14])
@pytest.mark.parametrize("picture", [GREY // 3, PHOTO // 3], ids=["grey", "colour"])
def test_a_stated_depth_is_believed(bits, picture):
    white = 2**bits - 1
    samples = (picture * (white / 255)).round().astype(np.uint16)
    for file in (
        b"P%d 120 80 %d\n" % (samples.ndim + 3, white) + samples.astype(">u2").tobytes(),
        tiff(samples, bitspersample=bits),
        tiff(samples, extratags=[(281, "H", 1, white)]),
    ):
        assert difference(decode(file).pixels, picture) < 1


@pytest.mark.parametrize("compression", [None, "lzw"])
@pytest.mark.parametrize("tile", [None, (32, 32)])
@pytest.mark.parametrize(
    ("dtype", "white"), [("u1", 255), ("u2", 65535), ("u4", 2**32 - 1), ("f2", 1), ("f4", 1), ("f8", 1)]
)
def test_a_tiff_stored_channel_by_channel(dtype, white, compression, tile):
    opaque = np.full_like(GREY, 255)
    for channels, kinds in (
        (PHOTO, {}),
        (np.dstack([PHOTO, opaque]), {"extrasamples": ["unassalpha"]}),
        (np.dstack([PHOTO, opaque]), {"extrasamples": ["assocalpha"]}),
        (np.dstack([255 - PHOTO, 0 * GREY]), {"photometric": "separated"}),
    ):
        planes = (np.moveaxis(channels, 2, 0) / 255 * white).astype(dtype)
        file = tiff(planes, planarconfig="separate", compression=compression, tile=tile, **kinds)
        assert difference(decode(file).pixels, PHOTO) < 1


def test_highlights_beyond_white_do_not_darken_a_float_picture():
    samples = (PHOTO / 255).astype(np.float32)
    samples[0, :2] = [[4], [-0.01]]
    assert difference(decode(tiff(samples)).pixels, PHOTO) < 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("white", [1, 255])
@pytest.mark.parametrize("expected", [GREY, PHOTO], ids=["grey", "colour"])
def test_floats_are_scaled(dtype, white, expected):
    assert difference(decode(tiff((expected * (white / 255)).astype(dtype))).pixels, expected) < 1


def test_other_ranges_are_stretched_and_gaps_are_black():
    heights = np.array([[-300, 0, 210, np.nan, -3e38]], np.float32)
    assert decode(tiff(heights)).pixels[0, :, 0].tolist() == [0, 150, 255, 0, 0]
    assert decode(tiff(heights[:, :3].astype(np.int16))).pixels[0, :, 0].tolist() == [0, 150, 255]


@pytest.mark.parametrize(("dtype", "white"), [(np.uint16, 65535), (np.float32, 1)])
def test_a_turned_deep_tiff_is_turned_once(dtype, white):
    picture = decode(tiff((np.rot90(PHOTO) * (white / 255)).astype(dtype), extratags=[(0x0112, "H", 1, 6)]))
    assert (picture.width, picture.height) == (120, 80)
    assert difference(picture.pixels, PHOTO) < 1


def test_a_dark_crop_of_a_deep_picture_stays_dark():
    assert decode(saved(np.array([[2570, 65535]], np.uint16)), crop=(0, 0, 0.5, 1)).pixels.max() == 10


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("size", [(120, 80), (1500, 1000)])
def test_a_jpeg_may_lack_its_end_marker_but_not_its_data(progressive, size):
    file = saved(enlarged(*size), "JPEG", progressive=progressive)
    for whole in file[:-2], file[:-1], file[:-2] + bytes(1000), file + b"a video follows":
        np.testing.assert_array_equal(decode(whole).pixels, decode(file).pixels)
    half = file[: len(file) // 2]
    for cut in half, half + bytes(len(half)), file[: len(file) // 5], file[:100]:
        with pytest.raises(UnreadableImage, match="cut short"):
            decode(cut)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "empty"),
        (b"<svg/>", "known format"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n", "known format"),
        (b"\x89PNG?", "damaged"),
    ],
)
def test_what_is_no_picture_is_refused_with_a_reason(content, reason):
    with pytest.raises(UnreadableImage, match=reason):
        decode(content)


def test_a_valid_file_of_another_kind_is_unsupported_and_not_damaged():
    masks = 0xFF000000, 0x00000FF0, 0x00FF0000
    header = struct.pack("<IiiHHIIiiII3I", 40, 2, 2, 1, 32, 3, 16, 0, 0, 0, 0, *masks)
    for file in (
        b"BM" + struct.pack("<III", 82, 0, 66) + header + bytes(16),
        imagecodecs.jpeg8_encode(GREY.astype(np.uint16) * 16, bitspersample=12),
        saved(PHOTO, "JPEG").replace(b"\xff\xc0\0\x11", b"\xff\xc5\0\x11"),
        tiff(GREY.astype(np.complex64)),
        tiff(PHOTO.astype(np.uint16), photometric="cielab"),
        png_with(saved(PHOTO), CgBI=bytes(4)),
        b"8BPS\0\1" + bytes(100),
    ):
        with pytest.raises(UnreadableImage, match="unsupported") as refusal:
            decode(file)
        assert "damaged" not in str(refusal.value)
    with pytest.raises(UnreadableImage, match="unsupported"):
        read_encoding(png_with(saved(PHOTO), CgBI=bytes(4)))


@pytest.mark.parametrize("brand", [b"mif1", b"mif2", b"miaf", b"MiHB"])
def test_a_heic_is_read_whichever_brand_comes_first(brand):
    file = saved(PHOTO, "HEIF")
    assert difference(decode(file[:8] + brand + file[12:]).pixels, PHOTO) < 4


def test_a_malformed_resolution_does_not_reject_a_jpeg():
    entries = struct.pack(">H HHI4s HHIH2x I", 2, 0x011A, 2, 2, b"7", 0x0128, 3, 1, 2, 0)
    assert decode(saved(PHOTO, "JPEG", exif=b"Exif\0\0MM\0*\0\0\0\x08" + entries)).width == 120


def test_a_jpegs_padding_never_shows():
    padded = np.zeros((2336, 4128), np.uint8)
    padded[:2322] = 200
    file = saved(padded, "JPEG").replace(struct.pack(">HH", 2336, 4128), struct.pack(">HH", 2322, 4128))
    assert decode(file).pixels.min() >= 198
    assert decodes_differently(file, 1)
    assert not decodes_differently(saved(padded, "JPEG"), 1)


def test_only_the_files_whose_pixels_changed_decode_differently():
    bright, dark = PHOTO.astype(np.uint16) * 257, PHOTO.astype(np.uint16) * 50
    changed = [
        *sixteen_bit_files(dark),
        tiff(np.moveaxis(bright, 2, 0), planarconfig="separate"),
        png_with(saved(PHOTO), gAMA=struct.pack(">I", 100_000)),
    ]
    same = [
        *(saved(PHOTO, kind) for kind in MEDIA_TYPES),
        *sixteen_bit_files(bright),
        *sixteen_bit_files(GREY.astype(np.uint16) * 16),
        png_with(saved(PHOTO), gAMA=struct.pack(">I", 45_455)),
        b"no picture",
    ]
    assert [decodes_differently(file, 1) for file in changed] == [True] * len(changed)
    assert [decodes_differently(file, 1) for file in same] == [False] * len(same)
    assert not any(decodes_differently(file, DECODING_VERSION) for file in changed)


@pytest.mark.parametrize("kind", MEDIA_TYPES)
def test_the_pixel_limit(kind):
    file = saved(PHOTO, kind)
    assert decode(file, max_pixels=120 * 80).width == 120
    with pytest.raises(LimitExceeded, match="LOOKALIKE_MAX_MEGAPIXELS"):
        preview(file, 50, max_pixels=120 * 80 - 1)


def test_the_limit_is_checked_on_the_header_alone():
    file = saved(PHOTO)
    header = b"IHDR" + struct.pack(">II", 100_000, 100_000) + file[24:29]
    with pytest.raises(LimitExceeded, match="100,000 x 100,000"):
        decode(file[:12] + header + struct.pack(">I", zlib.crc32(header)) + file[33:])


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF"])
def test_pillows_own_limit_plays_no_part(kind, monkeypatch):
    file = saved(enlarged(1200, 800), kind)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 300_000)
    assert decode(file).width == 1200


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize(
    ("size", "shape"),
    [((1, 1), (1, 1)), ((790, 36_861), (512, 11)), ((30_000, 1), (1, 512)), ((2, 9_000), (512, 1))],
)
def test_strips_and_dots(kind, size, shape):
    file = saved(Image.new("L", size, 200), kind)
    picture = decode(file)
    assert (picture.width, picture.height) == size
    assert picture.pixels.shape[:2] == shape
    assert picture.pixels == pytest.approx(200, abs=1)
    assert max(Image.open(io.BytesIO(preview(file, 2048))).size) == min(2048, max(size))


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory as Linux reports it")
def test_a_panorama_is_never_held_whole(tmp_path):
    small = saved(Image.new("L", (8, 8), 128), "JPEG")
    frame, scan = small.index(b"\xff\xc0") + 5, small.index(b"\xff\xda") + 10
    blocks = b"\x28\xa2\x8a" * (2712 * 1356 // 4)  # mid-grey, four blocks at a time
    file = tmp_path / "panorama.jpg"
    file.write_bytes(
        small[:frame] + struct.pack(">HH", 10_847, 21_694) + small[frame + 4 : scan] + blocks + small[-2:]
    )
    script = """
import pathlib, re, sys
from lookalike_indexer.imaging import decode, preview
data = pathlib.Path(sys.argv[1]).read_bytes()
assert decode(data).pixels.shape == (256, 512, 3) and preview(data, 2048)
assert not {"pillow_heif", "PIL.ImageCms", "PIL.AvifImagePlugin"} & set(sys.modules)
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""
    kilobytes = int(subprocess.check_output([sys.executable, "-c", script, file]))
    assert kilobytes * 1024 < 21_694 * 10_847


def test_a_crop_is_cut_before_reducing():
    original = enlarged(4000, 3000)
    original[1500:1800:2] = 0  # lines that only the full resolution shows
    file = saved(original, "JPEG", subsampling=0)
    assert decode(file).pixels.shape == (375, 500, 3)  # an eighth, straight from the decoder
    picture = decode(file, crop=(0.5, 0.5, 0.6, 0.6))
    assert (picture.width, picture.height) == (4000, 3000)
    assert difference(picture.pixels, original[1500:1800, 2000:2400]) < 10
    assert decode(file, crop=(0.99999, 0, 1, 0.00001)).pixels.shape == (1, 1, 3)


@pytest.mark.parametrize("size", [1, 100, 333, 750, 1499, 2048])
def test_a_preview_has_the_size_asked_for(size):
    shown = Image.open(io.BytesIO(preview(saved(enlarged(1500, 1001), "JPEG"), size)))
    assert (shown.format, shown.width) == ("JPEG", min(size, 1500))
    assert shown.height == pytest.approx(shown.width * 1001 / 1500, abs=0.5)


def test_encode_jpeg():
    assert difference(decode(encode_jpeg(PHOTO, quality=95)).pixels, PHOTO) < 4


def test_huge_pictures_queue_and_the_others_pass_them(monkeypatch):
    monkeypatch.setattr(memory, "SMALL", 1_000_000)
    monkeypatch.setattr(memory, "ORDINARY", 4_000_000)
    small, ordinary, huge = saved(PHOTO), saved(enlarged(400, 300)), saved(enlarged(1200, 800))
    waiting = threading.Thread(target=decode, args=[huge])
    with memory.reserve(10**12):
        waiting.start()
        assert (decode(small).width, decode(ordinary).width) == (120, 400)
        waiting.join(0.3)
        assert waiting.is_alive()
    waiting.join(30)
    assert not waiting.is_alive()


def test_a_failure_returns_its_memory():
    pool = memory.Budget(10)
    with suppress(ValueError), pool.reserve(10):
        raise ValueError
    borrower = threading.Thread(target=pool.reserve(10).__enter__, daemon=True)
    borrower.start()
    borrower.join(30)
    assert not borrower.is_alive()


@pytest.mark.parametrize("kind", MEDIA_TYPES)
def test_damaged_files_raise_only_the_two_errors(kind):
    file = saved(
        PHOTO[:40, :48], kind, **({"exif": exif(6, "2020:01:02 03:04:05")} if kind in WITH_EXIF else {})
    )
    refused = 0
    for damaged in damaged_copies(file, 150):
        try:
            pixels = decode(damaged, max_pixels=1_000_000, side=32).pixels
        except (UnreadableImage, LimitExceeded):
            refused += 1
        else:
            assert pixels.shape[2] == 3
            assert 1 <= min(pixels.shape[:2]) <= max(pixels.shape[:2]) <= 32
    assert refused >= 30


def test_every_sample_file_is_read():
    paths = [path for name in ("formats", "camera") for path in dataset(name).rglob("*")]
    pictures = [path for path in paths if path.suffix.lower() in PICTURE_SUFFIXES]
    assert len(pictures) > 250
    for path in pictures:
        picture = decode(path.read_bytes())
        height, width, _ = picture.pixels.shape
        assert height == pytest.approx(width * picture.height / picture.width, abs=1), path


def test_an_avifs_margins_are_cropped():
    folder = dataset("formats") / "avif"
    upright, turned = (
        decode((folder / f"kimono.{name}.avif").read_bytes())
        for name in ("crop", "mirror-vertical.rotate270.crop")
    )
    assert (upright.width, upright.height) == (turned.width, turned.height) == (385, 330)
    assert difference(upright.pixels, turned.pixels) < 5
