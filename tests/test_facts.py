"""Dates, keywords, ratings and cameras, wherever programs write them."""

import json
import struct
import zlib
from datetime import datetime

import numpy as np
import pytest
from PIL import Image

from lookalike_indexer.imaging import Facts, decode, read_facts, read_sidecar
from tests.image_files import PHOTO, WITH_EXIF, damaged_copies, exif, png_with, saved, tiff

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL.TiffImagePlugin")  # broken EXIF

TAKEN = datetime(2019, 7, 14, 12)


def xmp(attributes="", elements=""):
    return f"""<?xpacket begin="\ufeff" id="x"?><x:xmpmeta xmlns:x="adobe:ns:meta/">
    <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description
    xmlns:xap="http://ns.adobe.com/xap/1.0/" xmlns:dc="http://purl.org/dc/elements/1.1/"
    xmlns:ps="http://ns.adobe.com/photoshop/1.0/" xmlns:lr="http://ns.adobe.com/lightroom/1.0/"
    xmlns:tiff="http://ns.adobe.com/tiff/1.0/" {attributes}>{elements}</rdf:Description></rdf:RDF>
    </x:xmpmeta>  <?xpacket end="w"?>""".encode()


def bag(name, *items):
    return f"<{name}><rdf:Bag>{''.join(f'<rdf:li>{item}</rdf:li>' for item in items)}</rdf:Bag></{name}>"


PACKET = xmp(
    'xap:Rating="4" xap:ModifyDate="2026-01-02T03:04:05" '
    'tiff:Make="NIKON CORPORATION" tiff:Model="NIKON D850"',
    "<ps:DateCreated>2019-07-14T12:00:00.25+02:00</ps:DateCreated>"
    + bag("dc:subject", "Café &amp; bar", "paris")
    + bag("lr:hierarchicalSubject", "Places|Paris", "darktable|exported"),
)
TAKEOUT = json.dumps({"photoTakenTime": {"timestamp": "1563105600"}, "people": [{"name": "Mum"}]}).encode()


def summary(facts):
    return facts.taken_at, facts.keywords, facts.rating, facts.camera


def facts_in(file):
    assert read_facts(file) == decode(file).facts
    return read_facts(file)


def raw_profile(name, data):
    text = f"\n{name}\n{len(data):8}\n{data.hex()}\n".encode()
    return f"Raw profile type {name}\0\0".encode() + zlib.compress(text)


def test_xmp_in_every_format_and_in_a_sidecar():
    note, packed = b"XML:com.adobe.xmp\0", zlib.compress(PACKET)
    files = [
        *(saved(PHOTO, kind, xmp=PACKET) for kind in ("JPEG", "WEBP", "AVIF", "HEIF")),
        *(tiff(PHOTO.astype(dtype), extratags=[(700, "B", len(PACKET), PACKET)]) for dtype in ("u1", "f4")),
        png_with(saved(PHOTO), iTXt=note + b"\0\0\0\0" + PACKET),
        png_with(saved(PHOTO), after_pixels=True, iTXt=note + b"\1\0\0\0" + packed),
        png_with(saved(PHOTO), zTXt=raw_profile("xmp", PACKET)),
    ]
    sidecars = [PACKET, b"\xef\xbb\xbf" + PACKET, PACKET + b"\0", PACKET.decode().encode("utf-16")]
    for facts in *map(facts_in, files), *map(read_sidecar, sidecars):
        assert summary(facts) == (TAKEN, ("Café & bar", "paris", "Places"), 4, "NIKON D850")


@pytest.mark.parametrize("kind", WITH_EXIF)
def test_exif(kind):
    tags = Image.Exif()
    tags.update({0x010F: "Apple", 0x0110: "iPhone 15 ", 0x4746: 3, 0x9C9E: "猫;dog\0".encode("utf-16-le")})
    tags[0x8769] = {0x9003: "2019:07:14 12:00:00", 0x9004: "2002:12:08 12:00:00"}
    assert summary(facts_in(saved(PHOTO, kind, exif=tags.tobytes()))) == (
        TAKEN,
        ("猫", "dog"),
        3,
        "Apple iPhone 15",
    )


def test_a_pngs_exif_wherever_it_lies():
    tags = exif(taken="2019:07:14 12:00:00")
    for chunk in {"eXIf": tags[6:]}, {"zTXt": raw_profile("exif", tags)}, {"zTXt": raw_profile("APP1", tags)}:
        for after_pixels in False, True:
            assert facts_in(png_with(saved(PHOTO), after_pixels, **chunk)).taken_at == TAKEN


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_iptc(encoding):
    records = [(25, "Café"), (25, "Zürich"), (55, "20190714"), (60, "120000+0200")]
    iptc = b"".join(
        struct.pack(">BBBH", 0x1C, 2, number, len(text.encode(encoding))) + text.encode(encoding)
        for number, text in records
    )
    resource = b"Photoshop 3.0\0" + b"8BIM\4\4\0\0" + struct.pack(">I", len(iptc)) + iptc
    jpeg = saved(PHOTO, "JPEG", extra=b"\xff\xed" + struct.pack(">H", len(resource) + 2) + resource)
    for file in jpeg, tiff(PHOTO, extratags=[(33723, 7, len(iptc), iptc)]):
        assert summary(facts_in(file)) == (TAKEN, ("Café", "Zürich"), None, None)


def test_a_time_of_saving_never_beats_a_time_of_taking():
    saving = Image.Exif()
    saving[0x0132] = "2026:01:02 03:04:05"
    edited = facts_in(saved(PHOTO, "JPEG", exif=saving.tobytes()))
    shot = facts_in(saved(PHOTO, "JPEG", exif=exif(taken="2019:07:14 12:00:00")))
    assert edited.taken_at.year == 2026
    assert facts_in(saved(PHOTO, "JPEG", exif=saving.tobytes(), xmp=PACKET)).taken_at == TAKEN
    assert edited.updated_by(read_sidecar(TAKEOUT)).taken_at == TAKEN
    for name in "ModifyDate", "CreateDate":
        assert shot.updated_by(read_sidecar(xmp(f'xap:{name}="2026-01-02T03:04:05"'))).taken_at == TAKEN


def test_a_sidecar_corrects_the_date_and_the_rating_and_adds_keywords():
    sidecar = read_sidecar(xmp('ps:DateCreated="1975-06" xap:Rating="-1"', bag("dc:subject", "PARIS", "new")))
    facts = read_sidecar(PACKET).updated_by(sidecar)
    assert summary(facts) == (
        datetime(1975, 6, 1),
        ("Café & bar", "paris", "Places", "new"),
        -1,
        "NIKON D850",
    )


def test_the_cameras_clock_beats_takeouts_utc():
    shot = facts_in(saved(PHOTO, "JPEG", exif=exif(taken="2019:07:14 14:00:00")))
    assert summary(shot.updated_by(read_sidecar(TAKEOUT))) == (
        datetime(2019, 7, 14, 14),
        ("Mum",),
        None,
        None,
    )


@pytest.mark.parametrize(
    "sidecar",
    [
        b"",
        b"[1]",
        b"[" * 100_000,
        b'{"photoTakenTime": {"timestamp": "1e999"}, "tags": [1], "people": 3}',
        b'{"photoTakenTime": {"timestamp": "0"}}',
        b'{"tags": "sea sand"}',
        b'{"tags": {"general": ["sea"]}}',
        b'<!DOCTYPE a [<!ENTITY b "c">]>' + xmp('xap:Rating="4"'),
        xmp('xap:Rating="inf" ps:DateCreated="0000-00-00"'),
    ],
    ids=range(9),
)
def test_junk_gives_no_facts(sidecar):
    assert read_sidecar(sidecar) == Facts()


def test_damage_never_raises_and_leaves_only_storable_text():
    png = png_with(saved(np.zeros((2, 2), np.uint8)), iTXt=b"XML:com.adobe.xmp\0\0\0\0\0" + PACKET)
    found = [read_sidecar(copy) for sidecar in (PACKET, TAKEOUT) for copy in damaged_copies(sidecar, 500)]
    found += [*map(read_facts, damaged_copies(png, 500)), read_sidecar(b'{"tags": ["a\\ud800\\u0000b"]}')]
    texts = [text for facts in found for text in (*facts.keywords, facts.camera or "")]
    assert len(set(texts)) > 10
    assert not any(b"\0" in text.encode() for text in texts)
