"""However a file states its colours, it matches its sRGB export."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms

from lookalike_indexer.imaging import decode
from tests.image_files import GREY, PHOTO, difference, png_with, saved

# From linear RGB to XYZ under D50, and gamma.
SRGB = [[0.4361, 0.3851, 0.1431], [0.2225, 0.7169, 0.0606], [0.0139, 0.0971, 0.7141]]
SPACES = {
    "Display P3": ([[0.5151, 0.2920, 0.1571], [0.2412, 0.6922, 0.0666], [-0.0011, 0.0419, 0.7841]], 2.2),
    "Adobe RGB": ([[0.6097, 0.2053, 0.1492], [0.3111, 0.6257, 0.0632], [0.0195, 0.0609, 0.7446]], 2.2),
    "ProPhoto": ([[0.7977, 0.1352, 0.0313], [0.2880, 0.7119, 0.0001], [0.0, 0.0, 0.8249]], 1.8),
}


def icc_profile(matrix, gamma):
    def xyz(values):
        return b"XYZ \0\0\0\0" + struct.pack(">3i", *(round(value * 65536) for value in values))

    white = xyz([0.9642, 1, 0.8249])
    tags = {b"wtpt": white}
    for channel, column in zip([b"r", b"g", b"b"], np.transpose(matrix), strict=True):
        tags[channel + b"XYZ"] = xyz(column)
        tags[channel + b"TRC"] = b"curv" + struct.pack(">IIHH", 0, 1, round(gamma * 256), 0)
    table, body, start = struct.pack(">I", len(tags)), b"", 132 + 12 * len(tags)
    for name, tag in tags.items():
        table += name + struct.pack(">II", start + len(body), len(tag))
        body += tag
    header = struct.pack(
        ">I4xI12s12x4s28x12s48x", start + len(body), 0x02100000, b"mntrRGB XYZ ", b"acsp", white[8:]
    )
    return header + table + body


def light_in(matrix, pixels):
    level = pixels / 255
    light = np.where(level < 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4)
    return (light @ np.linalg.solve(matrix, SRGB).T).clip(0, 1)


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize(
    ("kind", "mode"), [("PNG", "RGB"), ("PNG", "RGBA"), ("TIFF", "RGB"), ("JPEG", "RGB")]
)
def test_a_wide_gamut_photo_matches_its_srgb_export(space, kind, mode):
    matrix, gamma = SPACES[space]
    wide = (255 * light_in(matrix, PHOTO) ** (1 / gamma)).round().astype(np.uint8)
    options = {"quality": 100, "subsampling": 0} if kind == "JPEG" else {}
    file = saved(Image.fromarray(wide).convert(mode), kind, icc_profile=icc_profile(matrix, gamma), **options)
    assert difference(decode(file).pixels, PHOTO) < 1.5 < 5 < difference(wide, PHOTO)


BT2020 = [[0.6734, 0.1657, 0.1251], [0.2790, 0.6753, 0.0456], [-0.0019, 0.0300, 0.7971]]


def named_by_code_points(kind, levels, primaries, transfer):
    if kind == "HEIF":
        return saved(levels, kind, color_primaries=primaries, transfer_characteristics=transfer)
    if kind == "PNG":
        return png_with(saved(levels), cICP=bytes([primaries, transfer, 0, 1]))
    file = saved(levels, kind)
    at = file.index(b"colrnclx") + 8
    return file[:at] + struct.pack(">HH", primaries, transfer) + file[at + 4 :]


@pytest.mark.parametrize("kind", ["HEIF", "AVIF", "PNG"])
@pytest.mark.parametrize(("primaries", "transfer"), [(12, 13), (9, 16), (9, 18), (1, 16), (1, 8), (1, 13)])
def test_colours_named_by_code_points(kind, primaries, transfer):
    color = np.full((64, 64, 3), (170, 70, 40), np.uint8)
    light = light_in({1: SRGB, 9: BT2020, 12: SPACES["Display P3"][0]}[primaries], color)
    pq, hlg = (light * 0.0203) ** 0.1593, 12 * (light * 0.203) ** (1 / 1.2)
    level = {
        8: light,
        13: 1.055 * light ** (1 / 2.4) - 0.055,
        16: ((0.8359 + 18.8516 * pq) / (1 + 18.6875 * pq)) ** 78.84,
        18: np.where(hlg < 1, np.sqrt(hlg) / 2, 0.1788 * np.log(np.maximum(hlg, 1) - 0.2847) + 0.5599),
    }[transfer]
    file = named_by_code_points(kind, (255 * level).round().astype(np.uint8), primaries, transfer)
    assert difference(decode(file).pixels, color) < 4


def in_space(name):
    matrix, gamma = SPACES[name]
    return (255 * light_in(matrix, PHOTO) ** (1 / gamma)).round().astype(np.uint8)


PROPHOTO_CHUNKS = {
    "gAMA": struct.pack(">I", 55_556),
    "cHRM": struct.pack(">8I", 34570, 35850, 73470, 26530, 15960, 84040, 3660, 10),
}


def test_a_pngs_gamma_and_chromaticities():
    assert difference(decode(png_with(saved(in_space("ProPhoto")), **PROPHOTO_CHUNKS)).pixels, PHOTO) < 1.5


@pytest.mark.parametrize(
    "chunks",
    [
        {"sRGB": b"\0", **PROPHOTO_CHUNKS},
        {"cICP": bytes([1, 13, 0, 1]), "iCCP": b"x\0\0" + zlib.compress(icc_profile(*SPACES["ProPhoto"]))},
        {"gAMA": struct.pack(">I", 45_455)},
        {"gAMA": struct.pack(">I", 1), "cHRM": bytes(32)},
        {"gAMA": b"", "cHRM": b"short", "cICP": b"\x09", "iCCP": b"junk"},
    ],
    ids=["sRGB first", "cICP first", "gamma 2.2", "impossible", "broken"],
)
def test_png_chunks_that_change_nothing(chunks):
    assert difference(decode(png_with(saved(PHOTO), **chunks)).pixels, PHOTO) == 0


def test_a_huge_note_does_not_cost_a_png_its_profile():
    file = saved(in_space("ProPhoto"), icc_profile=icc_profile(*SPACES["ProPhoto"]))
    file = png_with(file, zTXt=b"history\0\0" + zlib.compress(bytes(2_000_000)))
    assert difference(decode(file).pixels, PHOTO) < 1.5


@pytest.mark.parametrize(
    ("kind", "color_space", "index"),
    [*((kind, 0xFFFF, "R03") for kind in ("JPEG", "PNG", "WEBP")), ("JPEG", 2, "R98"), ("TIFF", 2, "R98")],
)
def test_adobe_rgb_as_cameras_name_it(kind, color_space, index):
    tags = Image.Exif()
    tags[0x8769] = {0xA001: color_space, 0xA005: {1: index}}
    file = saved(in_space("Adobe RGB"), kind, exif=tags.tobytes(), lossless=True, subsampling=0)
    assert difference(decode(file).pixels, PHOTO) < 2.5 < 5 < difference(in_space("Adobe RGB"), PHOTO)


SRGB_PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


@pytest.mark.parametrize("profile", [None, SRGB_PROFILE, b"not a profile"], ids=["none", "sRGB", "junk"])
@pytest.mark.parametrize(
    ("mode", "expected"), [("CMYK", PHOTO), ("RGB", PHOTO), ("L", GREY)], ids=["CMYK", "RGB", "L"]
)
def test_a_profile_that_does_not_fit_is_ignored(profile, mode, expected):
    file = saved(Image.fromarray(PHOTO).convert(mode), "JPEG", icc_profile=profile)
    assert difference(decode(file).pixels, expected) < 4
