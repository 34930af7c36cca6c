"""Which files `duplicates` groups, and which of them it puts first."""

import io
import os
import random

import pytest
from PIL import Image, ImageCms, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from benchmarks import edits
from benchmarks.duplicates import planted
from benchmarks.duplicates.planted import invoice, scaled, shot_at
from lookalike.duplicates.comparison import OpenFile, compare
from lookalike_indexer.imaging import decode
from lookalike_indexer.imaging.formats import format_of
from tests import pictures
from tests.scenes import PHOTOS, drawing, grainy, page, photo, smooth, written


def saved(image, suffix="jpg", **options):
    return planted.saved(image, suffix, **{"quality": 90} | options)[1]


def opened(data):
    return Image.open(io.BytesIO(data)).convert("RGB")


@pytest.fixture
def ordered(sqlite_library, tmp_path):
    """Index images or files by name, and give each group's names, the best first."""

    def index_and_group(images, **options):
        files = {
            name if "." in name else f"{name}.jpg": one if isinstance(one, bytes) else saved(one)
            for name, one in ((str(name), one) for name, one in images.items())
        }
        sqlite_library.index(pictures.write(tmp_path / "in", files))
        groups = sqlite_library.duplicates(**options).groups
        return sorted([image.path.rpartition(".")[0] for image in group.images] for group in groups)

    return index_and_group


@pytest.fixture
def grouped(ordered):
    return lambda images, **options: sorted(map(sorted, ordered(images, **options)))


def test_resized_recompressed_and_turned_copies_are_grouped(grouped):
    originals = {name: photo(name) for name in PHOTOS} | {
        "page": page(0),
        "sky": smooth(0),
        "logo": drawing(0),
    }
    changes = {
        "": lambda image: image,
        "-double": lambda image: scaled(image, 2),
        "-jagged": lambda image: scaled(image, 0.6, Image.Resampling.NEAREST),
        "-poor": lambda image: saved(image, quality=25),
        "-third": lambda image: scaled(image, 0.33),
        "-turned": lambda image: image.rotate(90, expand=True),
    }
    images = {name + end: edit(image) for name, image in originals.items() for end, edit in changes.items()}
    del images["page-jagged"]  # text that has lost whole rows of pixels is a doubtful match
    assert grouped(images) == [[one for one in images if one.startswith(name)] for name in sorted(originals)]


def test_copies_in_other_formats_are_grouped(grouped):
    files = {
        f"{suffix}.{suffix}": saved(photo("coffee"), suffix)
        for suffix in ("avif", "bmp", "jpg", "png", "webp")
    }
    files["tif.tif"] = planted.saved(photo("coffee"), "tif")[1]
    assert grouped(files) == [["avif", "bmp", "jpg", "png", "tif", "webp"]]


def test_a_copy_that_lost_its_color_space_or_was_converted_is_grouped(grouped):
    adobe_rgb = Image.Exif()
    adobe_rgb.get_ifd(0x8769)[0xA001] = 2
    original = saved(photo("coffee"), exif=adobe_rgb)
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    converted = saved(Image.fromarray(decode(original).pixels), icc_profile=srgb, quality=80)
    files = {"original": original, "stripped": saved(opened(original), quality=80), "converted": converted}
    assert grouped(files) == [sorted(files)]


def test_edits_are_no_duplicates_but_are_found_at_their_own_level(grouped, sqlite_library):
    changes = [
        lambda image: image,
        edits.grey,
        edits.shift_hue(30),
        edits.crop(0.02, 0.02, 1, 1),
        edits.scale(1.1, 1),
        ImageOps.mirror,
        lambda image: ImageEnhance.Brightness(image).enhance(1.08),
        lambda image: written(image, "(c) Me", (230, 30), 12),
    ]
    images = {number: edit(photo("coffee")) for number, edit in enumerate(changes)} | {
        "other": photo("rocket")
    }
    assert grouped(images) == []
    assert grouped({}, level="edited") == [list("01234567")]
    [group] = sqlite_library.duplicates(level="edited").groups
    assert (group.edited, group.reclaimable_bytes) == (True, 0)


def with_light(color):
    image = page(0)
    ImageDraw.Draw(image).ellipse((20, 14, 32, 26), color)
    return image


@pytest.mark.parametrize(
    "make",
    [
        page,
        lambda number: invoice(1000 + number, (1240, 1754), 12),
        lambda number: written(grainy(number, 245), f"{10 + number}", size=20),
        lambda number: written(grainy(number, 245), "DRAFT", size=30),
        lambda number: grainy(number, 6),
        lambda number: grainy(number, 6, glow=100),
        lambda number: with_light(["#ff3030", "#00a000", "#5060ff", "#c04bc0"][number]),
        lambda number: planted.exposure(photo("coffee"), random.Random(number), eyes_shut=False, grain=3),
        lambda number: saved(photo("coffee"), exif=shot_at(number)),
    ],
    ids=["texts", "invoices", "page numbers", "stamps", "dark", "glowing", "lights", "grain", "times"],
)
def test_pictures_that_only_look_alike_stay_apart(grouped, make):
    assert grouped({number: make(number) for number in range(4)}) == []


@pytest.mark.parametrize(("suffix", "quality"), [("jpg", 60), ("jpg", 92), ("png", 0), ("webp", 80)])
def test_undated_exposures_stay_apart_however_faint_their_grain(grouped, suffix, quality):
    shots = (
        planted.exposure(photo("coffee"), random.Random(seed), eyes_shut=False, grain=0.5) for seed in (1, 2)
    )
    assert (
        grouped(
            {
                f"{name}.{suffix}": saved(shot, suffix, quality=quality)
                for name, shot in zip("ab", shots, strict=True)
            }
        )
        == []
    )


def test_a_file_saved_again_in_the_same_way_is_a_copy(grouped):
    original = saved(photo("coffee"), quality=80)
    assert grouped({"a": original, "b": saved(opened(original), quality=80)}) == [["a", "b"]]


def test_an_undated_copy_does_not_unite_two_exposures(grouped):
    files = {number: saved(photo("coffee"), exif=shot_at(number), quality=80) for number in range(2)}
    assert [len(group) for group in grouped(files | {"undated.png": saved(photo("coffee"), "png")})] == [2]


@pytest.mark.parametrize("suffix", ["gif", "webp", "png", "tif"])
def test_every_frame_counts(ordered, sqlite_library, suffix):
    def film(*seeds):
        first, *rest = (smooth(seed).reduce(4) for seed in seeds)
        return planted.saved(first, suffix, save_all=True, append_images=rest)[1]

    films = {"a": film(1, 2, 3), "b": film(1, 2, 3) + b"\0", "ending": film(1, 2, 4), "short": film(1, 2)}
    assert ordered(
        {f"{name}.{suffix}": data for name, data in films.items()} | {"still": smooth(1).reduce(4)}
    ) == [["a", "b"]]
    assert [image.frames for image in sqlite_library.duplicates().groups[0].images] == [3, 3]


def test_an_object_on_a_grainy_white_ground_is_not_taken_for_a_blank_scan(grouped):
    product = grainy(0, 235).filter(ImageFilter.GaussianBlur(1.5))
    product.paste(photo("coffee").resize((120, 80)), (100, 80))
    assert grouped({quality: saved(product, quality=quality) for quality in (90, 70)}) == [["70", "90"]]


def test_small_steps_do_not_chain(grouped):
    steps = {
        f"{step:02}": saved(
            photo("chelsea").point([min(255, v + step) for v in range(256)] * 3), quality=96 - step
        )
        for step in range(12)
    }
    groups = grouped(steps)
    assert groups
    assert max(int(group[-1]) - int(group[0]) for group in groups) <= 4


def test_each_copy_of_a_document_finds_its_own_among_many_like_it(ordered):
    pages = {number: invoice(number, (620, 877), 14) for number in range(1000, 1016)}
    copies = {f"{number}-small": scaled(image, 0.7) for number, image in pages.items()}
    assert ordered(pages | copies) == [[f"{number}", f"{number}-small"] for number in pages]


def test_a_crowd_of_copies_forms_one_group(grouped):
    small, large = (saved(scaled(photo("coffee"), factor)) for factor in (0.2, 0.4))
    # Bytes after a JPEG's end make another file of the same pixels.
    files = {f"{number:03}": (small, large)[number % 2] + bytes(number) for number in range(60)}
    assert grouped(files) == [sorted(files)]


MADE_FROM_IT = {
    "smaller.jpg": lambda image: saved(scaled(image, 0.8), quality=100),
    "enlarged.jpg": lambda image: saved(scaled(image, 1.5), quality=85),
    "enlarged.png": lambda image: saved(scaled(image, 2, Image.Resampling.BILINEAR), "png"),
    "pasted.png": lambda image: saved(image, "png"),
    "fatter.jpg": lambda image: saved(image, quality=98),
    "poorer.jpg": lambda image: saved(image, quality=60),
    "turned.jpg": lambda image: saved(image.rotate(90, expand=True), quality=93),
    "converted.webp": lambda image: saved(image, "webp", quality=95),
}


@pytest.mark.parametrize("name", MADE_FROM_IT)
def test_the_original_comes_before_what_was_made_from_it(ordered, name):
    original = saved(photo("chelsea"), quality=85)
    [group] = ordered({name: MADE_FROM_IT[name](opened(original)), "z-original": original})
    assert group[0] == "z-original"


@pytest.mark.parametrize("suffix", ["png", "webp", "avif"])
def test_a_jpeg_comes_after_the_file_that_it_was_made_from(ordered, suffix):
    original = saved(photo("chelsea"), suffix, quality=70)
    assert ordered({"a": saved(opened(original)), f"b.{suffix}": original}) == [["b", "a"]]


def test_the_copy_with_the_cameras_metadata_comes_first_and_says_so(ordered, sqlite_library):
    assert ordered({"a": saved(photo("coffee")), "b": saved(photo("coffee"), exif=shot_at(1))}) == [
        ["b", "a"]
    ]
    assert "camera" in sqlite_library.duplicates().groups[0].reason


def test_an_original_too_fine_to_show_its_rounding_comes_before_a_turned_copy(ordered):
    original = saved(photo("astronaut").crop((0, 0, 301, 299)), quality=100)
    assert ordered({"a": saved(opened(original).rotate(90, expand=True), quality=88), "b": original}) == [
        ["b", "a"]
    ]


def test_a_motion_photo_comes_before_its_still(ordered):
    still = saved(photo("coffee"))
    assert ordered({"a": still, "b": still + b"a video" * 9000}) == [["b", "a"]]


def test_pictures_of_any_shape_and_mode_can_be_compared():
    def as_file(image, suffix):
        data = planted.saved(image.convert("RGB") if suffix == "jpg" else image, suffix)[1]
        return OpenFile(data, image.size, format_of(data).media_type, 10**9)

    chance = random.Random(0)
    for _ in range(120):
        size = [chance.choice([1, 2, 7, 8, 9, 17, 33, 64, 700]) for _ in "xy"]
        image = photo("coffee").resize(size).convert(chance.choice(["RGB", "L", "P", "RGBA", "1"]))
        turns, factor = chance.randrange(4), chance.choice([1, 1, 2])
        copy = scaled(image, factor, Image.Resampling.NEAREST).rotate(-90 * turns, expand=True)
        files = [as_file(one, chance.choice(["jpg", "png", "bmp"])) for one in (image, copy)]
        assert compare(*files, turns) == compare(*files[::-1], -turns % 4).swapped() or factor == 1


@pytest.mark.parametrize("copy", ["a (1)", "a - Copy", "Copy of a", "a 2", "a_1", "Kopie von a"])
def test_a_plain_name_comes_before_an_older_copys(ordered, tmp_path, copy):
    folder = pictures.write(tmp_path / "in", {f"{copy}.jpg": 1})
    os.utime(folder / f"{copy}.jpg", (1e9, 1e9))
    assert ordered({"a": pictures.picture(1)}) == [["a", copy]]
