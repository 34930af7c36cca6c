"""Editing and forgetting by filter."""

import json

import pytest

from lookalike_types.errors import InvalidRequest, LimitExceeded
from tests.pictures import picture


@pytest.fixture
def shop(library, photos):
    library.index(photos)
    for seed in range(3):
        library.images.add(picture(50 + seed), label="a", metadata={"sku": seed, "size": {"w": 1, "h": 2}})
    library.images.add(picture(50), label="a", collection="other")
    return library


def ids(library, **options):
    return [image.id for image in library.images.list(**options).images]


def test_an_edit_merges_metadata_and_filters_see_it(shop):
    chosen = ids(shop, filter={"label": "a"})
    patch = {"sale": True, "size": {"h": None}}
    assert shop.images.update_many(filter={"label": "a"}, metadata=patch, dry_run=True).count == 7
    assert ids(shop, filter={"metadata.sale": True}) == []
    assert shop.images.update_many(filter={"label": "a"}, label="z", metadata=patch).count == 7
    assert ids(shop, filter={"metadata.sale": True, "label": "z"}) == chosen
    assert sorted(shop.ranked_ids(picture(1), filter={"label": "z"})) == chosen
    assert shop.images.get(chosen[-1]).metadata == {"sku": 2, "size": {"w": 1}, "sale": True}
    assert shop.status("other").labels == {"a": 1}


def test_an_edit_that_is_too_large_for_one_image_changes_none(shop):
    shop.images.update(14, metadata={"notes": "x" * 40_000})
    with pytest.raises(LimitExceeded):
        shop.images.update_many(filter={"label": "a"}, label="z", metadata={"more": "y" * 40_000})
    assert "z" not in shop.status().labels


def test_forgetting_destroys_uploads_and_leaves_files(shop, photos):
    assert shop.images.forget_many(filter={"label": "a"}, dry_run=True).count == 7
    assert shop.status().images == 15
    assert shop.images.forget_many(filter={"label": "a"}).count == 7
    assert (shop.status().images, shop.status().forgotten, len(shop.ranked_ids(picture(50)))) == (8, 4, 8)
    assert len(list((photos / "a").iterdir())) == 4
    assert shop.images.file(ids(shop, collection="other")[0]) == picture(50)


@pytest.mark.parametrize("spec", [None, {}, {"metadata.skuu": {"ne": 1}}])
def test_a_missing_or_misspelt_filter_changes_nothing(shop, spec):
    with pytest.raises(InvalidRequest):
        shop.images.forget_many(filter=spec)
    with pytest.raises(InvalidRequest):
        shop.images.update_many(filter=spec, label="z")
    assert shop.status().labels == {"a": 7, "b": 4, "c": 4}


def test_a_new_key_can_be_given_to_the_images_that_lack_it(shop):
    lacking = {"metadata.checked": {"exists": False}}
    assert shop.images.update_many(filter=lacking, metadata={"checked": True}).count == 15


def test_over_http(api, shop):
    assert api.patch("/images", json={"filter": {"label": "b"}, "label": "z"}).json()["count"] == 4
    assert api.patch("/images", json={"filter": {"label": "z"}, "label": None}).json()["count"] == 4
    assert api.delete("/images").status_code == 422
    assert api.delete("/images", params={"filter": json.dumps({"label": "b"})}).json()["count"] == 4
    assert shop.status().labels == {"a": 7, "c": 4}
