"""Each way to ask, checked against what the API answers to the same question."""

import io
import json

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from tests import pictures
from tests.browser.pages import (
    PHONE,
    SIZE,
    asked,
    drag,
    expect,
    expect_grid,
    file,
    hand_over,
    on_picture,
    open_detail,
    press,
    tile,
)


def heic(pixels):
    data = io.BytesIO()
    pillow_heif.from_bytes("RGB", pixels.shape[1::-1], pixels.tobytes()).save(data)
    return data.getvalue()


def crop_of(page):
    return dict(zip(("x", "y", "width", "height"), map(float, asked(page)["crop"].split(",")), strict=True))


def test_a_picture_is_picked_dropped_or_pasted_and_labelled(page, site):
    page.goto("/")
    with page.expect_file_chooser() as chooser:
        page.get_by_text("Choose a picture").click()
    chooser.value.set_files(file(pictures.picture(7, SIZE)))
    expect_grid(page, site.search(pictures.picture(7, SIZE)))
    expect(page.locator("#subject-label")).to_contain_text("Looks like b")

    for how, seed in (("drop", 8), ("paste", 9)):
        hand_over(page, how, file(pictures.picture(seed, SIZE), f"{how}.jpg"))
        expect_grid(page, [{"id": site.ids[f"{seed}.jpg"]}])
        expect(page.locator("#subject-name")).to_have_text(f"{how}.jpg")

    page.go_back()
    expect_grid(page, [{"id": site.ids["8.jpg"]}])
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("Choose the picture again")


def test_the_server_draws_the_query_so_any_format_is_cropped_upright(page, site):
    turned = Image.Exif()
    turned[0x0112] = 6
    queries = {
        3: pictures.picture(3, SIZE, "TIFF"),
        4: heic(pictures.pixels(4, SIZE)),
        5: pictures.encode(np.rot90(pictures.pixels(5, SIZE)), "WEBP", exif=turned),
    }
    page.goto("/")
    for seed, data in queries.items():
        page.get_by_label("Choose a picture to search by").set_input_files(file(data))
        expect_grid(page, [{"id": site.ids[f"{seed}.jpg"]}])
        expect(page.locator(".cropper img")).to_have_js_property("naturalWidth", SIZE[0])
    drag(page, (0.1, 0.1), (0.6, 0.9))
    expect_grid(page, site.search(data, crop=json.dumps(crop_of(page))))


def test_a_crop_is_drawn_moved_and_resized_by_mouse_and_keyboard(page, site):
    like = site.ids["5.jpg"]
    page.goto(f"/?like={like}")
    drag(page, (0.6, 0.7), (0.1, 0.2))
    assert crop_of(page) == pytest.approx({"x": 0.1, "y": 0.2, "width": 0.5, "height": 0.5}, abs=0.01)
    expect_grid(page, site.search(like=[like], crop=crop_of(page)))

    drag(page, (0.3, 0.4), (1, 0.4))  # by its middle, as far as the edge
    assert crop_of(page) == pytest.approx({"x": 0.5, "y": 0.2, "width": 0.5, "height": 0.5}, abs=0.01)
    drag(page, (0.5, 0.2), (0.2, 0.1))  # by a corner
    assert crop_of(page) == pytest.approx({"x": 0.2, "y": 0.1, "width": 0.8, "height": 0.6}, abs=0.01)

    press(page, "Uncrop")
    page.get_by_role("button", name="Crop", exact=True).press("Enter")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Shift+ArrowDown")
    expect(page).to_have_url(f"/?like={like}&crop=0.27,0.25,0.5,0.52")
    expect_grid(page, site.search(like=[like], crop=crop_of(page)))
    page.keyboard.press("Delete")
    expect(page).to_have_url(f"/?like={like}")
    expect(page.get_by_role("button", name="Crop", exact=True)).to_be_focused()


def test_on_a_phone_one_tap_takes_a_photo_a_finger_crops_and_marks_and_nothing_overflows(open_page, site):
    page = open_page(**PHONE)
    page.goto("/")
    data = pictures.picture(6, SIZE)
    with page.expect_file_chooser() as camera:
        page.get_by_text("Take a photo").tap()
    assert camera.value.element.get_attribute("capture") == "environment"
    camera.value.set_files(file(data))
    expect_grid(page, site.search(data))
    touch = page.context.new_cdp_session(page)
    for kind, places in (
        ("Start", [(0.2, 0.2)]),
        ("Move", [(0.5, 0.5)]),
        ("Move", [(0.8, 0.9)]),
        ("End", []),
    ):
        points = [dict(zip("xy", on_picture(page, *place), strict=True)) for place in places]
        page.wait_for_timeout(150)  # a quick lift would be a fling, and the next tap would only stop it
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    page.wait_for_url("**crop=*")
    assert crop_of(page) == pytest.approx({"x": 0.2, "y": 0.2, "width": 0.6, "height": 0.7}, abs=0.02)
    results = site.search(data, crop=json.dumps(crop_of(page)))
    expect_grid(page, results)

    assert page.locator("#results-title").bounding_box()["height"] < 30  # on one line
    assert page.evaluate(
        """[...grid.children].every((tile) => {
            const box = (part) => tile.querySelector(part).getBoundingClientRect();
            return box(".controls").top >= box("img").bottom - 1 && tile.scrollWidth <= tile.clientWidth;
        })"""
    )
    tile(page, results[1]["id"]).get_by_label("Less like this").tap()
    page.wait_for_url(f"**unlike={results[1]['id']}*")
    steps = (
        ("button", "Filters", "#filters"),
        ("link", "Explore", ".cover"),
        ("link", "Duplicates", ".copy"),
        ("link", "Add pictures", "#folder-form"),
        ("link", "Manage", "#collection-summary dl"),
    )
    for role, name, shown in steps:
        page.get_by_role(role, name=name, exact=True).tap()
        expect(page.locator(shown).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_colours_are_picked_and_weighted(page, site):
    page.goto("/")
    press(page, "Red")
    expect_grid(page, [{"id": site.ids["red.png"]}])
    expect(page.locator("#methods input:checked")).to_have_attribute("data-key", "colors")
    expect(page.locator("#method-section")).to_be_hidden()  # there is no other to choose

    page.get_by_label("Another colour").fill("#2060d0")
    page.get_by_label("Amount of #2060d0").press("End")
    expect(page.get_by_label("Amount of #2060d0")).to_be_focused()
    expect(page.locator(".share")).to_have_text(["33%", "67%"])
    assert asked(page) == {"colors": "c9302c:50,2060d0:100"}
    page.reload()
    expect_grid(page, site.search(colors=[{"hex": "c9302c", "weight": 1}, {"hex": "2060d0", "weight": 2}]))

    press(page, "Remove #c9302c")
    expect_grid(page, site.search(colors=[{"hex": "2060d0"}]))


def test_results_are_marked_more_and_less_like_this(page, site):
    first = site.ids["10.jpg"]
    page.goto(f"/?like={first}")
    liked = site.search(like=[first])[2]["id"]
    tile(page, liked).get_by_label("More like this").click()
    results = site.search(like=[first, liked])
    expect_grid(page, results)
    unliked = results[1]["id"]
    tile(page, unliked).get_by_label("Less like this").click()
    expect_grid(page, site.search(like=[first, liked], unlike=[unliked]))
    expect(page.get_by_role("radio", name="Same picture")).to_be_disabled()

    press(page, "Take out example 1 of “More like”")
    expect_grid(page, site.search(like=[first], unlike=[unliked]))


def test_the_text_box_shows_only_when_a_method_takes_words(page, site):
    """A mock stands in for the neural method, whose model is a large download."""
    page.goto("/")
    expect(page.locator("#labels button").first).to_be_visible()
    expect(page.get_by_label("Search by words")).to_be_hidden()

    reader = {"name": "reader", "summary": "Words", "accepts": ["text"], "enabled": True}
    reply = site.call("POST", "/search", json={"like": [site.ids["1.jpg"]], "limit": 3}) | {
        "next_offset": None
    }
    page.route("**/api/v1/methods*", lambda route: route.fulfill(json={"methods": [reader]}))
    page.route("**/api/v1/search", lambda route: route.fulfill(json=reply))
    page.reload()
    page.get_by_label("Search by words").fill("a <red> bus & more")
    with page.expect_request("**/api/v1/search") as sent:
        page.keyboard.press("Enter")
    assert sent.value.post_data_json["text"] == asked(page)["text"] == "a <red> bus & more"
    expect_grid(page, reply["results"])
    expect(page.get_by_role("heading", level=1)).to_have_text("“a <red> bus & more”")


def test_filters_narrow_the_grid_and_are_taken_off_again(page, site):
    def expect_only(*names):
        expect(page.locator(".tile")).to_have_count(len(names))
        expect_grid(page, [{"id": image_id} for image_id in sorted(site.ids[name] for name in names)])

    def enter(label, value):
        page.get_by_label(label, exact=True).fill(value)
        page.keyboard.press("Enter")

    def on_metadata(key, test, value):
        page.get_by_label("Metadata test").select_option(label=test)
        page.get_by_label("Metadata key").fill(key)
        enter("Metadata value", value)

    page.goto("/")
    press(page, "Filters")
    enter("Label", "C ")
    expect_only("dated.jpg", "original.jpg", "red.png", "small.jpg", "upright.jpg")
    page.get_by_label("Orientation").select_option("landscape")
    enter("Least width", "200")
    expect_only("original.jpg")
    enter("Greatest file size in KB", "1")
    expect(page.get_by_text("No picture fits")).to_be_visible()
    press(page, "Clear filters")
    expect(page.get_by_label("Least width")).to_have_value("")

    page.get_by_role("combobox", name="Folder").fill(f"{site.home / 'photos' / 'c'} ")
    page.keyboard.press("Tab")
    expect(page.locator(".tile")).to_have_count(5)
    page.get_by_label("Taken from").fill("2021-06-15")
    expect_only("dated.jpg")
    press(page, "Clear all")
    page.get_by_label("Rating").select_option("4")
    enter("Camera", "pinhole")
    expect(page.locator("#chips .active")).to_have_text(["rating ≥ 4", "camera has pinhole"])
    expect_only("dated.jpg")
    press(page, "Clear all")

    on_metadata("price ", "is", "5,5 ")
    expect_only("0.jpg")
    press(page, "Remove the filter price: 5.5")
    on_metadata("price", "at least", "19,5")
    expect_only("1.jpg", "2.jpg")
    on_metadata("sku", "is", "17")  # stored as text
    expect_only("2.jpg")
    press(page, "Remove the filter sku: 17")
    expect_only("1.jpg", "2.jpg")


def test_the_method_and_the_grouping_are_switched(page, site):
    like = site.ids["0.jpg"]
    page.goto(f"/?like={like}")
    page.get_by_role("radio", name="Colour, then texture").check()
    expect_grid(page, site.search(like=[like], method="two-phase"))
    page.get_by_label("Group by").select_option("label")
    groups = site.search(like=[like], method="two-phase", group_by="label")
    expect(page.locator(".tile")).to_have_count(len(groups))
    expect_grid(page, groups)
    expect(page.locator(".caption.group")).to_have_text([image["label"] for image in groups])
    expect(page.locator(".caption.group").first).to_have_css("opacity", "1")
    expect(page.locator("#results-status")).to_contain_text("without a, which you searched by")
    page.get_by_label("Group by").select_option(label="One per sku")
    expect_grid(page, site.search(like=[like], method="two-phase", group_by="metadata.sku"))


def test_a_double_click_acts_once(page, site):
    first = site.ids["10.jpg"]
    page.goto(f"/?like={first}")
    results = site.search(like=[first])
    expect_grid(page, results)

    def double_click(target, wanted):
        """The second click comes only once other tiles lie under the pointer."""
        target.hover()
        for count in (1, 2):
            page.mouse.down(click_count=count)
            page.mouse.up(click_count=count)
            expect_grid(page, site.search(like=wanted))
        assert asked(page) == {"like": ",".join(map(str, wanted))}

    double_click(tile(page, results[0]["id"]).get_by_label("More like this"), [first, results[0]["id"]])
    third = site.search(like=[first, results[0]["id"]])[2]["id"]
    double_click(tile(page, third).get_by_role("link"), [third])


def test_a_thumb_down_ends_with_its_search(page, site):
    page.goto(f"/?colors=c9302c&unlike={site.ids['1.jpg']}")
    press(page, "Blue")
    assert "unlike" in asked(page)
    for color in ("Blue", "Red"):
        press(page, color)
    assert asked(page) == {}


def test_a_typed_label_adds_only_itself_and_every_label_is_in_reach(page, site):
    labels = ["soccer_ball", "sunflower", *(f"a long label, number {number}" for number in range(8))]
    for seed, label in enumerate(labels):
        site.add(pictures.picture(seed), f"{seed}.jpg", label=label, collection="labels")
    page.goto("/?collection=labels")
    press(page, "All labels")
    for pill in page.locator("#labels button").all():
        expect(pill).to_be_in_viewport(ratio=1)

    press(page, "Filters")
    page.get_by_role("combobox", name="Label").press_sequentially("sun")
    page.keyboard.press("Enter")
    expect(page.locator("#chips")).to_have_text("label: sunflower")


def test_one_box_finds_by_name_and_keyword_and_the_details_show_the_files_facts(page, site):
    page.goto("/")
    box = page.get_by_label("Find by name or keyword")
    for typed, name in (("UPRI", "upright.jpg"), ("lighthouse ", "dated.jpg")):
        box.fill(typed)
        expect_grid(page, [{"id": site.ids[name]}])
        expect(page.locator(".tile")).to_have_count(1)
    facts = open_detail(page, site.ids["dated.jpg"]).locator("#facts")
    expect(facts.get_by_role("img", name="4 of 5 stars")).to_be_visible()
    expect(facts).to_contain_text("Pinhole 3")
    facts.get_by_role("link", name="Old lighthouse").click()
    expect(page.locator("#chips")).to_have_text("keywords: Old lighthouse")
    expect_grid(page, [{"id": site.ids["dated.jpg"]}])
