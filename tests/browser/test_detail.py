"""The detail view: why a result matched, its palette, and editing and forgetting it."""

import json

import numpy as np
import pytest

from tests import pictures
from tests.browser.pages import (
    MARKED_UP_LABEL,
    MARKED_UP_NAME,
    MARKUP,
    asked,
    expect,
    expect_grid,
    file,
    photo,
    press,
    tile,
)


def open_detail(page, image_id):
    tile(page, image_id).get_by_label("Details").click()
    return page.get_by_role("dialog")


def fractions(page, selector):
    frame, box = page.locator(".frame").bounding_box(), page.locator(f"#overlay {selector}").bounding_box()
    sides = frame["width"], frame["height"]
    return np.divide([box["x"] - frame["x"], box["y"] - frame["y"], box["width"], box["height"]], sides * 2)


def test_markup_in_names_labels_and_metadata_stays_text(page, site):
    page.goto("/")
    page.locator("#labels").get_by_text(MARKED_UP_LABEL).click()
    expect(page.locator(".tile")).to_have_count(1)
    expect(page.locator("#chips")).to_have_text(f"label: {MARKED_UP_LABEL}")
    detail = open_detail(page, site.ids[MARKED_UP_NAME])
    expect(detail.get_by_role("heading", level=2)).to_have_text(MARKED_UP_NAME)
    expect(detail.get_by_text(MARKUP, exact=True)).to_have_count(2)  # a key and its value
    expect(detail.locator(".frame img")).to_have_js_property("naturalWidth", 192)
    detail.get_by_role("link", name="Search by this").click()
    expect(page.locator("#subject-name")).to_have_text(MARKED_UP_NAME)
    expect(page.locator("#subject-label")).to_have_text(f"Labelled {MARKED_UP_LABEL}")
    expect(page.locator("img[src=x]")).to_have_count(0)


def test_fusion_shows_colour_texture_and_layout_and_back_closes_the_view(page, site):
    like = site.ids["20.jpg"]
    best = site.search(like=[like], explain=True)[0]
    page.goto(f"/?like={like}")
    detail = open_detail(page, best["id"])
    page.reload()
    expect(detail.locator(".bar :first-child")).to_have_text(["Colour", "Texture", "Layout"])
    shown = [int(text.rstrip("%")) / 100 for text in detail.locator(".bar :last-child").all_inner_texts()]
    assert shown == pytest.approx(
        [best["explain"][name] for name in ("color", "texture", "layout")], abs=0.006
    )
    page.go_back()
    expect(detail).to_be_hidden()


def test_two_phase_draws_the_papers_crop_and_regions(page, site):
    like = site.ids["21.jpg"]
    best = site.search(like=[like], method="two-phase", explain=True)[0]
    page.goto(f"/?like={like}&method=two-phase")
    phases = open_detail(page, best["id"]).locator(".phases > li")
    expect(phases.nth(0)).to_contain_text(f"{best['explain']['histogram_distance']:.3f}")
    expect(phases.nth(1)).to_contain_text(f"{best['explain']['feature_distance']:.3f}")
    for side in (50, 100, 200):
        length = 7 / 8 * side / 200
        assert fractions(page, f".side-{side}") == pytest.approx([1 / 8, 1 / 8, length, length], abs=0.005)


def test_copy_gives_its_verdict_and_marks_where_the_query_was_cut(page, site):
    page.goto("/?method=copy")
    page.locator("#picker").set_input_files(file(pictures.encode(photo()[20:180, 30:270])))
    expect(tile(page, site.ids["original.jpg"]).locator(".badge")).to_contain_text("Copy")
    detail = open_detail(page, site.ids["original.jpg"])
    expect(detail.locator(".verdict")).to_have_text("The same picture")
    assert fractions(page, ".region") == pytest.approx([0.1, 0.1, 0.8, 0.8], abs=0.02)
    press(page, "Next picture")
    press(page, "Next picture")
    expect(detail.locator(".verdict")).to_have_text("Not found to be a copy")


def test_the_palette_starts_a_search_by_colour(page, site):
    image = site.ids["22.jpg"]
    colors = site.call("GET", f"/images/{image}/palette")["colors"]
    page.goto(f"/?image={image}")
    press(page, f"Search by the colour {colors[1]['hex']}")
    expect_grid(page, site.search(colors=[{"hex": colors[1]["hex"]}]))
    page.go_back()
    press(page, "Search by this palette")
    expect(page.locator(".chosen-color")).to_have_count(len(colors))
    expect_grid(page, [{"id": image}])
    expect(open_detail(page, image).locator(".bar")).to_have_count(len(colors))


def test_an_image_is_edited_and_forgotten(page, site):
    page.refusals += [422]
    image, other = (site.add(pictures.picture(seed), f"{seed}.jpg", collection="edits") for seed in (1, 2))
    page.goto("/?collection=edits")
    detail = open_detail(page, image["id"])
    press(page, "Edit label and metadata")
    detail.get_by_label("Label").fill(MARKUP)
    for wrong, complaint in (("{sku: 1}", "must be a JSON object"), ("[1]", "metadata: ")):
        detail.get_by_label("Metadata").fill(wrong)
        press(page, "Save")
        expect(detail.get_by_role("alert")).to_contain_text(complaint)
    detail.get_by_label("Metadata").fill(json.dumps({"shop": {"price": 25}}))
    press(page, "Save")
    expect(detail.get_by_text("shop.price")).to_be_visible()
    expect(tile(page, image["id"])).to_contain_text(MARKUP)
    stored = site.call("GET", f"/images/{image['id']}")
    assert (stored["label"], stored["metadata"]) == (MARKUP, {"shop": {"price": 25}})

    press(page, "Forget this image")
    expect(detail).to_contain_text("cannot be undone")
    press(page, "Forget")
    expect(page.locator(".tile")).to_have_count(1)
    expect(detail).to_be_hidden()
    assert asked(page) == {"collection": "edits"}
    assert [left["id"] for left in site.images(collection="edits")] == [other["id"]]
