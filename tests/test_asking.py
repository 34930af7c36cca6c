"""Ways of asking: by a filter, in batches, with pictures in memory; and the warnings that come back."""

import base64
import hashlib
import io

import numpy as np
import pytest
from PIL import Image

from benchmarks.processes import run, run_json
from lookalike_types.errors import InvalidRequest, NotFound, UnreadableImage
from lookalike_types.pictures import picture_bytes
from tests.pictures import encode, picture, pixels, write


@pytest.fixture
def shop(library):
    for seed, sku in enumerate("AABCD"):
        library.images.add(picture(seed), metadata={"sku": sku, "price": 10 * seed})
    return library


def test_like_filter_searches_by_the_images_that_it_passes(shop):
    assert shop.ranked_ids(like_filter={"metadata.sku": "A"}) == shop.ranked_ids(like=[1, 2])
    assert shop.ranked_ids(like_filter={"metadata.sku": "A"}, unlike=[2], like=[3]) == shop.ranked_ids(
        like=[3, 1], unlike=[2]
    )
    with pytest.raises(NotFound, match="No image passes"):
        shop.search(like_filter={"metadata.sku": "Z"})
    with pytest.raises(NotFound, match="Did you mean 'sku'"):
        shop.search(like_filter={"metadata.skus": "A"})
    with pytest.raises(InvalidRequest, match="empty"):
        shop.search(like_filter={})


def test_a_metadata_key_that_no_image_has_gives_a_warning(shop):
    shop.images.add(picture(9), metadata={"prise": 1}, collection="other")
    expected = ["No image has the metadata key 'prise'. Did you mean 'price'?"]
    typo = {"metadata.prise": {"lt": 50}}
    assert shop.search(like=[1], filter=typo).warnings == expected
    assert shop.search(like=[1], group_by="metadata.prise").warnings == expected
    assert shop.images.list(filter=typo).warnings == expected
    assert shop.search(like=[1], filter={"metadata.price": {"lt": 0}}).warnings == []


def test_replies_carry_the_content_hash(shop):
    assert shop.search(picture(2)).results[0].content_hash == hashlib.sha256(picture(2)).hexdigest()


def test_the_ranking_version_changes_only_when_pages_would_not_join_up(shop):
    def version(**options):
        return shop.search(picture(1), limit=2, **options).ranking_version

    before, grouped = version(), version(group_by="metadata.sku")
    assert version(offset=2) == before
    shop.images.update(3, metadata={"sku": "A"})
    assert version() == before and version(group_by="metadata.sku") != grouped
    shop.images.forget(4)
    assert version() != before


def test_a_batch_answers_as_single_calls_do_and_a_bad_query_costs_only_itself(shop):
    queries = [picture(3), b"words", {"like": [1], "limit": 1}, {"picture": picture(4), "limt": 1}]
    first, damaged, liked, misspelt = shop.search_many(queries, limit=3)
    assert first.results == shop.search(picture(3), limit=3).results
    assert liked.results == shop.search(like=[1], limit=1).results
    assert (damaged.code, misspelt.code) == ("unreadable_image", "invalid_request")
    with pytest.raises(InvalidRequest, match="limt"):
        shop.search_many([picture(1)], limt=3)
    for one in ("photo.jpg", pixels(1), Image.fromarray(pixels(1))):
        with pytest.raises(InvalidRequest, match="list of queries"):
            shop.search_many(one)


def test_a_batch_over_http(api, shop):
    queries = [
        {"image_base64": base64.b64encode(picture(3)).decode()},
        {"like": [99]},
        {"like": [1], "limit": 1},
    ]
    found, missing, liked = api.post("/search/batch", json={"queries": queries, "limit": 2}).json()["replies"]
    assert (found["results"][0]["id"], len(found["results"]), len(liked["results"])) == (4, 2, 1)
    assert (missing["status"], missing["code"]) == (404, "not_found")
    assert api.post("/search/batch", json={"queries": [{"like": [1]}] * 101}).status_code == 422


def test_several_files_on_the_command_line(sqlite_library, tmp_path):
    folder = write(tmp_path / "photos", {"a.jpg": 1, "b.jpg": 2})
    sqlite_library.index(folder)
    data, files = sqlite_library.settings.data, [folder / "b.jpg", folder / "a.jpg"]
    replies = run_json(data, "search", *files, "--limit", 1)["replies"]
    assert [(reply["query"], reply["results"][0]["path"]) for reply in replies] == [
        (str(file), file.name) for file in files
    ]
    done = run(data, "search", folder / "gone.jpg", files[0], status=1)
    assert "gone.jpg" in done.stderr and done.stdout.startswith(f"{files[0]}:")


def turned_by_its_tag(array):
    exif = Image.Exif()
    exif[0x0112] = 6
    return Image.open(io.BytesIO(encode(np.rot90(array), "PNG", exif=exif)))


@pytest.mark.parametrize(
    "form",
    [
        lambda array: array,
        Image.fromarray,
        turned_by_its_tag,
        lambda array: Image.open(io.BytesIO(encode(array, "TIFF", compression="tiff_lzw"))),
        lambda array: Image.fromarray(array).convert("CMYK"),
        lambda array: Image.fromarray(array).convert("RGBA"),
        lambda array: array / 255,
        lambda array: array.astype(np.float32),
        lambda array: array.astype(np.uint16) * 257,
        lambda array: array[..., ::-1].copy()[..., ::-1],
        lambda array: io.BytesIO(encode(array, "PNG")),
        lambda array: bytearray(encode(array, "PNG")),
    ],
)
def test_a_picture_in_memory_is_read_as_its_file_is(sqlite_library, form):
    added = sqlite_library.images.add(form(pixels(1)))
    assert (added.path, added.width, added.height) == ("upload", 96, 72)
    assert sqlite_library.search(encode(pixels(1), "PNG"), method="fusion").results[0].similarity > 0.999
    assert sqlite_library.search(form(pixels(1)), method="fusion").results[0].similarity > 0.999


def test_a_dark_16_bit_array_stays_dark():
    dark = pixels(1) // 5
    assert np.array_equal(Image.open(io.BytesIO(picture_bytes(dark.astype(np.uint16) * 257))), dark)


@pytest.mark.parametrize(
    ("given", "error", "words"),
    [
        (3.5, InvalidRequest, "float is not a picture"),
        (np.zeros((3, 40, 50)), UnreadableImage, "shape"),
        (np.zeros((0, 5, 3), np.uint8), UnreadableImage, "shape"),
        (np.full((9, 9), np.nan), UnreadableImage, "finite"),
        (np.full((9, 9, 3), -2.0), UnreadableImage, "values run from"),
        ("a\0b.jpg", UnreadableImage, "cannot be read"),
    ],
)
def test_what_is_no_picture_is_told_so(sqlite_library, given, error, words):
    with pytest.raises(error, match=words):
        sqlite_library.search(given)
