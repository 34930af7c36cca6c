"""The detail view: why a result matched, and its palette."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image

from tests import pictures
from tests.browser.pages import (
    MARKED_UP_LABEL,
    MARKED_UP_NAME,
    MARKUP,
    PHONE,
    SIZE,
    drag,
    expect,
    expect_grid,
    file,
    open_detail,
    photo,
    press,
    tile,
)
from tests.image_files import dng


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
    best = site.search(like=[like], method="fusion", explain=True)[0]
    page.goto(f"/?like={like}&method=fusion")
    detail = open_detail(page, best["id"])
    page.reload()
    expect(detail.locator(".bar > :first-child")).to_have_text(["Colour", "Texture", "Layout"])
    shown = [int(text.rstrip("%")) / 100 for text in detail.locator(".bar > :last-child").all_inner_texts()]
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


def test_a_copy_is_outlined_and_told_in_words(page, site):
    def why(pixels, name):
        page.goto("/?method=copy")
        page.locator("#picker").set_input_files(file(pictures.encode(pixels)))
        expect(tile(page, site.ids[name]).locator(".badge")).to_have_text("Same picture")
        return open_detail(page, site.ids[name]).locator("#why")

    expect(why(photo()[20:180, 30:270], "original.jpg")).to_contain_text("Yours is a crop of this one")
    expect(page.locator(".verdict")).to_have_text("Same picture")
    assert fractions(page, "polygon") == pytest.approx([0.1, 0.1, 0.8, 0.8], abs=0.03)
    press(page, "Next picture")
    press(page, "Next picture")
    expect(page.locator(".verdict")).to_have_text("Not much alike")

    larger = np.array(pictures.pixels(300, (400, 270)))
    larger[35:235, 50:350] = photo()
    expect(why(larger, "original.jpg")).to_contain_text("This one is a crop of yours")
    expect(page.locator(".asked polygon")).to_be_visible()

    turned = np.asarray(Image.fromarray(photo()).rotate(-4, Image.Resampling.BICUBIC))[12:-12, 12:-12]
    expect(why(turned, "original.jpg")).to_contain_text("turned 4° to the right")


def test_an_object_in_a_photo_is_outlined_in_both_pictures(page, site):
    corners = np.float32([[150, 90], [440, 130], [420, 330], [120, 290]])
    placing = cv2.getPerspectiveTransform(np.float32([[0, 0], [300, 0], [300, 200], [0, 200]]), corners)
    scene = np.array(pictures.pixels(301, (560, 420)))
    cv2.warpPerspective(photo(), placing, (560, 420), scene, borderMode=cv2.BORDER_TRANSPARENT)
    page.goto("/?verified=true")
    page.locator("#picker").set_input_files(file(pictures.encode(scene, quality=90)))
    for is_cropped in (False, True):  # a region comes in fractions of the crop
        if is_cropped:
            with page.expect_response("**/search/upload"):
                drag(page, (0.1, 0.1), (0.9, 0.95))
        expect(page.locator("#grid:not([aria-busy]) .verified").first).to_contain_text("Same")
        points = page.locator(".cropper polygon").get_attribute("points")
        drawn = sorted(tuple(map(float, point.split(","))) for point in points.split())
        assert np.abs(np.subtract(drawn, sorted(corners.tolist()))).max() < 15

    page.locator("#picker").set_input_files(file(pictures.picture(302, SIZE)))
    expect(page.get_by_role("heading", name="No sure match")).to_be_visible()
    press(page, "Show what looks similar")
    expect(page.locator(".tile")).to_have_count(48)


def test_every_example_is_shown_beside_the_figures_for_them(page, site):
    like, unlike = [site.ids["30.jpg"], site.ids["31.jpg"]], site.ids["32.jpg"]
    page.goto(f"/?like={like[0]},{like[1]}&unlike={unlike}")
    expect(page.locator(".cropper img")).to_be_visible()
    why = open_detail(page, site.search(like=like, unlike=[unlike])[0]["id"]).locator("#why")
    expect(why.locator("img")).to_have_count(3)
    expect(why).to_contain_text("all of these examples together")


def test_on_a_phone_details_open_at_their_top(open_page, site):
    page = open_page(**PHONE)
    page.goto(f"/?like={site.ids['30.jpg']}")
    first, second = site.search(like=[site.ids["30.jpg"]])[:2]
    detail = open_detail(page, first["id"])
    detail.get_by_text("Forget this picture").scroll_into_view_if_needed()
    assert detail.evaluate("dialog => dialog.scrollTop") > 100
    press(page, "Close")
    expect(open_detail(page, second["id"]).locator(".frame")).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize(("scheme", "color"), [("light", "ffffff"), ("dark", "111113")])
def test_a_colour_that_is_the_pages_own_still_shows_in_its_bar(page, scheme, color):
    page.emulate_media(color_scheme=scheme)
    page.goto(f"/?colors={color}:100")
    shot = Image.open(io.BytesIO(page.get_by_label(f"Amount of #{color}").screenshot())).convert("L")
    assert np.ptp(np.asarray(shot)[:, shot.width // 2]) > 80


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


def test_a_raw_and_its_jpeg_are_one_tile_that_leads_to_both(page, site):
    scene = pictures.pixels(1, (240, 160))
    site.index("twins", {"shot.jpg": pictures.encode(scene), "shot.dng": dng(scene)})
    ids = {image["path"]: image["id"] for image in site.images(collection="twins")}
    page.goto("/?collection=twins")
    expect(page.locator(".tile .badge")).to_have_text(["RAW pair"])
    detail = open_detail(page, ids["shot.jpg"])
    download = detail.get_by_role("link", name="shot.dng", exact=True)
    expect(download).to_have_attribute("href", f"/api/v1/images/{ids['shot.dng']}/file")
    detail.locator("#facts").get_by_role("link", name="shot.dng").click()
    expect(detail.get_by_role("heading", level=2)).to_have_text("shot.dng")
