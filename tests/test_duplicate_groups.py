import shutil

import pytest
from PIL import ImageEnhance, ImageFilter, ImageOps

from benchmarks import edits
from benchmarks.edits import encoded, recompress, scale
from tests import pictures
from tests.scenes import PHOTOS, drawing, grainy, page, photo, smooth, written


@pytest.fixture
def grouped(sqlite_library, tmp_path):
    def index_and_group(images, *, then_remove=False):
        files = {
            f"{name}.jpg": one if isinstance(one, bytes) else encoded(one) for name, one in images.items()
        }
        sqlite_library.index(pictures.write(tmp_path / "in", files))
        if then_remove:
            shutil.rmtree(tmp_path / "in")
        groups = sqlite_library.duplicates().groups
        return sorted(sorted(image.path.removesuffix(".jpg") for image in group.images) for group in groups)

    return index_and_group


def test_resized_and_recompressed_copies_are_grouped(grouped):
    originals = {name: photo(name) for name in PHOTOS} | {
        "page": page(0),
        "sky": smooth(0),
        "logo": drawing(0),
    }
    changes = {"": scale(1, 1), "-double": scale(2, 2), "-poor": recompress(25), "-third": scale(0.33, 0.33)}
    images = {name + end: edit(image) for name, image in originals.items() for end, edit in changes.items()}
    assert grouped(images) == [[name + end for end in changes] for name in sorted(originals)]


@pytest.mark.parametrize(
    "edit",
    [
        edits.grey,
        edits.shift_hue(30),
        edits.crop(0.02, 0.02, 1, 1),
        scale(1.1, 1),
        ImageOps.mirror,
        lambda image: ImageEnhance.Brightness(image).enhance(1.12),
        lambda image: written(image, "(c) Me", (230, 30), 12),
    ],
)
def test_an_edited_picture_is_no_duplicate(grouped, edit):
    assert grouped({"a": photo("coffee"), "b": edit(photo("coffee"))}) == []


@pytest.mark.parametrize(
    "make",
    [
        page,
        lambda number: written(page(0), f"Invoice {1000 + number}"),
        lambda number: written(grainy(number, 245), f"{10 + number}", size=20),
        lambda number: written(grainy(number, 245), "DRAFT", size=30),
        lambda number: grainy(number, 6),
        lambda number: grainy(number, 6, glow=100),
    ],
    ids=["texts", "forms", "page numbers", "stamped scans", "dark frames", "glowing frames"],
)
def test_pictures_that_only_look_alike_stay_apart(grouped, make):
    assert grouped({number: make(number) for number in range(8)}) == []


def test_an_object_on_a_grainy_white_ground_is_not_taken_for_a_blank_scan(grouped):
    product = grainy(0, 235).filter(ImageFilter.GaussianBlur(1.5))
    product.paste(photo("coffee").resize((120, 80)), (100, 80))
    assert grouped({quality: recompress(quality)(product) for quality in (90, 70)}) == [["70", "90"]]


def test_small_steps_do_not_chain(grouped):
    steps = {
        f"{step:02}": photo("chelsea").point([min(255, v + step) for v in range(256)] * 3)
        for step in range(24)
    }
    groups = grouped(steps)
    assert groups
    assert max(int(group[-1]) - int(group[0]) for group in groups) <= 8


def test_a_thumbnail_does_not_join_two_pictures_that_differ_in_a_detail(grouped):
    one, other = written(page(0), "Invoice 1000"), written(page(0), "Invoice 1001")
    groups = grouped({"a-thumbnail": scale(0.3, 0.3)(one), "one": one, "other": other})
    assert len(groups) == 1
    assert len(groups[0]) == 2
    assert "a-thumbnail" in groups[0]


def test_crowds_larger_than_a_shortlist_form_one_group(grouped):
    small, large = encoded(scale(0.2, 0.2)(photo("coffee"))), encoded(scale(0.4, 0.4)(photo("coffee")))
    # Bytes after a JPEG's end make another file of the same pixels.
    files = {f"{number:03}": (small, large)[number % 2] + bytes(number) for number in range(150)}
    assert grouped(files) == [sorted(files)]


def test_files_that_have_gone_are_in_no_group(grouped):
    file = encoded(photo("coffee"))
    images = {"a": file, "b": file + b"\0", "c": scale(0.5, 0.5)(photo("coffee"))}
    assert grouped(images, then_remove=True) == []
