"""Editing and forgetting an image, while others edit it too."""

import json

import pytest

from tests import pictures
from tests.browser.pages import MARKUP, asked, expect, expect_grid, open_detail, press, tile


@pytest.fixture
def edited(page, site, request):
    """Three uploads in a collection of their own, with the editor open on the first."""
    name = request.node.name[-40:]
    fields = {"collection": name, "label": "old", "metadata": json.dumps({"price": 1})}
    images = [site.add(pictures.picture(seed), f"{seed}.jpg", **fields) for seed in range(3)]
    page.goto(f"/?collection={name}")
    page.locator("#labels").get_by_text("old").click()
    expect(page.locator("#chips")).to_have_text("label: old")
    open_detail(page, images[0]["id"])
    press(page, "Edit label and metadata")
    return images


def stored(site, image):
    now = site.call("GET", f"/images/{image['id']}")
    return now["label"], now["metadata"]


def test_an_edit_is_checked_and_saved_and_the_picture_leaves_its_old_filter(page, site, edited):
    detail = page.get_by_role("dialog")
    detail.get_by_label("Label").fill(MARKUP)
    for wrong in ("{sku: 1}", "[1]"):
        detail.get_by_label("Metadata").fill(wrong)
        press(page, "Save")
        expect(detail.get_by_role("alert")).to_contain_text("must be a JSON object")
    detail.get_by_label("Metadata").fill(json.dumps({"shop": {"price": 25}}))
    press(page, "Save")
    expect(detail.get_by_text("shop.price")).to_be_visible()
    assert stored(site, edited[0]) == (MARKUP, {"shop": {"price": 25}})
    expect_grid(page, edited[1:])
    expect(page.locator("#labels")).to_contain_text(MARKUP)
    press(page, "Next picture")
    expect(detail.get_by_role("heading", level=2)).to_have_text("1.jpg")


def test_an_edit_made_elsewhere_meanwhile_is_kept(page, site, edited):
    page.refusals += [409]
    path, box = f"/images/{edited[0]['id']}", page.get_by_role("dialog").get_by_label("Metadata")
    site.call("PATCH", path, json={"metadata": {"price": 1, "theirs": 2}})
    box.fill('{"price": 1, "ours": 3}')
    press(page, "Save")
    press(page, "Edit label and metadata")
    assert stored(site, edited[0]) == ("old", {"price": 1, "theirs": 2, "ours": 3})

    site.call("PATCH", path, json={"metadata": {"price": 7}})
    box.fill(box.input_value().replace('"price": 1', '"price": 9'))
    press(page, "Save")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("somebody changed price to 7")
    assert stored(site, edited[0]) == ("old", {"price": 7})
    press(page, "Save")
    expect(box).to_be_hidden()
    assert stored(site, edited[0]) == ("old", {"price": 9})


def test_typed_text_outlasts_escape_and_a_save_that_fails_after_next(page, site, edited):
    page.refusals += ["ERR_FAILED"]
    detail = page.get_by_role("dialog")
    detail.get_by_label("Label").fill("typed")
    page.keyboard.press("Escape")
    expect(detail.get_by_role("alert")).to_contain_text("Save or cancel")

    held = []
    page.route(f"**/images/{edited[0]['id']}", lambda route: held.append(route), times=1)
    press(page, "Save")
    press(page, "Next picture")
    expect(detail.get_by_role("heading", level=2)).to_have_text("1.jpg")
    held[0].abort()
    expect(detail.locator("#toast")).to_contain_text("Your edit of 0.jpg was not saved")
    page.get_by_role("link", name="Go back to it").click()
    expect(detail.get_by_label("Label")).to_have_value("typed")
    press(page, "Save")
    expect(detail.get_by_label("Label")).to_be_hidden()
    assert stored(site, edited[0])[0] == "typed"


def test_a_forgotten_upload_is_destroyed_and_the_focus_goes_to_the_next(page, site, edited):
    page.refusals += [404]
    press(page, "Cancel")
    press(page, "Forget this picture")
    expect(page.get_by_role("dialog")).to_contain_text("cannot be undone")
    press(page, "Forget")
    expect_grid(page, edited[1:])
    expect(tile(page, edited[1]["id"]).get_by_role("link")).to_be_focused()
    assert "image" not in asked(page)
    assert site.client.get(f"/api/v1/images/{edited[0]['id']}").status_code == 404


def test_a_forgotten_file_is_seen_and_brought_back(page, site):
    page.refusals += [404]
    site.index("forgetful", {"1.jpg": 1, "2.jpg": 2})
    images = site.images(collection="forgetful")
    page.goto(f"/?collection=forgetful&image={images[0]['id']}")
    press(page, "Forget this picture")
    press(page, "Forget")
    expect_grid(page, images[1:])
    page.get_by_role("link", name="Manage").click()
    expect(page.locator("#forgotten img")).to_have_js_property("naturalWidth", 96)
    press(page, f"Bring back {images[0]['path']}")
    expect(page.get_by_text("There are none.")).to_be_visible()
    page.go_back()
    expect_grid(page, images)
