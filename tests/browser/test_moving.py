"""Getting about: scrolling, Back, the keyboard, slow and failed replies, curl, light and dark."""

import json
import os
import shutil
import subprocess
from urllib.parse import urlencode

from tests import pictures
from tests.browser.pages import (
    SIZE,
    asked,
    expect,
    expect_grid,
    file,
    hand_over,
    press,
    scroll_to_the_end,
    tile,
)
from tests.needs import need

BOXES = "[...grid.children].map((tile) => tile.getBoundingClientRect().toJSON())"


def test_scrolling_goes_on_and_back_returns_to_the_same_place(page, site):
    everything = site.images(limit=1000)
    page.goto("/")
    expect(page.locator("#results-status")).to_contain_text(f"{len(everything)} pictures")
    assert page.locator(".tile").count() < len(everything)
    scroll_to_the_end(page, len(everything))
    expect_grid(page, everything)

    chosen = tile(page, everything[70]["id"])
    chosen.hover()
    page.evaluate("new Promise(requestAnimationFrame)")
    place = chosen.bounding_box()
    chosen.get_by_role("link").click()
    results = site.search(like=[everything[70]["id"]], limit=1000)
    expect_grid(page, results[:20])
    assert (asked(page), page.evaluate("scrollY")) == ({"like": str(everything[70]["id"])}, 0)
    scroll_to_the_end(page, len(results))
    expect_grid(page, results)

    page.go_back()
    expect_grid(page, everything)
    assert chosen.bounding_box() == place


def test_rows_are_justified_before_any_picture_loads(page):
    held = []
    page.route("**/thumbnail*", lambda route: held.append(route))
    page.goto("/", wait_until="domcontentloaded")
    expect(page.locator(".tile")).to_have_count(48)
    before = page.evaluate(BOXES)
    rows = {}
    for box in before:
        rows.setdefault(box["top"], []).append(box)
    full_rows = list(rows.values())[:-1]
    assert len({round(row[-1]["right"]) for row in full_rows}) == 1
    assert all(abs(box["height"] - row[0]["height"]) < 0.5 for row in full_rows for box in row)

    expect(page.locator("#labels button").first).to_be_visible()
    for route in held:
        route.continue_()
    page.wait_for_function("() => grid.querySelector('img').naturalWidth > 0")
    assert page.evaluate(BOXES) == before


def test_a_slow_reply_does_not_overwrite_a_newer_one(page, site):
    """The reply is kept back inside the page, where cancelling its request can no longer stop it."""
    page.add_init_script(
        """const json = Response.prototype.json;
        Response.prototype.json = async function () {
            const reply = await json.call(this);
            if (reply.method === "two-phase") await new Promise((resolve) => (window.release = resolve));
            return reply;
        };"""
    )
    like = site.ids["11.jpg"]
    page.goto(f"/?like={like}&method=two-phase")
    page.wait_for_function("() => 'release' in window")
    expect(page.get_by_text("Looking…")).to_be_visible()
    page.get_by_role("radio", name="Similar look").check()
    expect_grid(page, site.search(like=[like], method="fusion"))
    before = page.locator("#grid").inner_html()
    page.evaluate("release(), new Promise((resolve) => setTimeout(resolve))")
    assert page.locator("#grid").inner_html() == before


def test_errors_say_what_is_wrong_and_offer_a_way_on(page, site):
    page.refusals += [404, 422, "ERR_FAILED"]
    page.goto("/?like=999999&crop=nonsense&filter={broken&view=nowhere")
    expect(page.get_by_role("alert")).to_contain_text("That picture is no longer in the collection.")
    page.goto(f"/?{urlencode({'filter': json.dumps({'widht': 3})})}")
    expect(page.get_by_role("alert")).to_contain_text("Part of this search cannot be used")
    page.get_by_role("link", name="Start over").click()
    expect_grid(page, site.images(limit=20))

    page.locator("#picker").set_input_files(file(b"no picture"))
    expect(page.get_by_role("alert")).to_contain_text("not a picture in a known format")

    page.route("**/search/upload", lambda route: route.abort(), times=1)
    page.locator("#picker").set_input_files(file(pictures.picture(12, SIZE)))
    expect(page.get_by_role("alert")).to_contain_text("No answer from the server")
    press(page, "Try again")
    expect_grid(page, [{"id": site.ids["12.jpg"]}])


def test_the_keyboard_alone_browses_searches_and_marks(page, site):
    images = site.images(limit=20)
    page.goto("/")
    expect_grid(page, images)
    for key in ("Tab", "Enter", "ArrowDown"):
        page.keyboard.press(key)
    top, below = page.locator(".tile").first.bounding_box(), page.locator(":focus").bounding_box()
    assert below["x"] == top["x"] and 0 < below["y"] - top["y"] - top["height"] < 10
    for key in ("ArrowUp", "ArrowRight", "i"):
        page.keyboard.press(key)
    expect(page.get_by_role("dialog")).to_contain_text(images[1]["path"])
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("dialog")).to_contain_text(images[2]["path"])
    page.keyboard.press("Escape")
    expect(tile(page, images[2]["id"]).get_by_role("link")).to_be_focused()
    assert asked(page) == {}

    page.keyboard.press("Enter")
    best = site.search(like=[images[2]["id"]])[0]["id"]
    expect(page.locator(".tile").first).to_have_attribute("data-id", str(best))
    expect(tile(page, best).get_by_role("link")).to_be_focused()
    page.keyboard.press("-")
    assert asked(page) == {"like": str(images[2]["id"]), "unlike": str(best)}


def test_the_copied_curl_command_gives_the_same_results(page, site, tmp_path):
    need(shutil.which("curl"), "curl")

    def run(command):
        environment = os.environ | {"no_proxy": "*"}
        done = subprocess.run(
            ["sh", "-c", command], cwd=tmp_path, env=environment, capture_output=True, check=True
        )
        return json.loads(done.stdout)

    def copied():
        press(page, "Copy as curl")
        expect(page.locator("#toast")).to_contain_text("Copied")
        return page.evaluate("navigator.clipboard.readText()")

    awkward = {"filter": json.dumps({"metadata.sku": "it's $HOME"})}
    page.goto("/")
    with page.expect_download() as download:
        hand_over(page, "paste", file(pictures.picture(2, SIZE), "image.jpg"))
        command = copied()
    download.value.save_as(tmp_path / download.value.suggested_filename)
    pasted = run(command)["results"]
    expect(page.locator(".tile")).to_have_count(len(pasted))
    expect_grid(page, pasted)

    page.goto(f"/?{urlencode(awkward)}")
    assert [image["id"] for image in run(copied())["images"]] == [site.ids["0.jpg"], site.ids["1.jpg"]]

    page.goto(f"/?{urlencode(awkward | {'like': site.ids['9.jpg'], 'method': 'two-phase'})}")
    reply = run(copied())
    assert (reply["method"], len(reply["results"])) == ("two-phase", 2)
    expect_grid(page, reply["results"])

    query = tmp_path / 'it\'s "$HOME"; a,b `c` \\ é.jpg'
    query.write_bytes(pictures.picture(1, SIZE))
    page.locator("#picker").set_input_files(query)
    command = copied()
    assert [image["id"] for image in run(command)["results"]] == [site.ids["1.jpg"], site.ids["0.jpg"]]

    page.evaluate("delete Navigator.prototype.clipboard")  # as over plain HTTP, away from loopback
    press(page, "Copy as curl")
    expect(page.get_by_label("The curl command")).to_have_value(command)


def test_dark_follows_the_system_until_the_user_chooses(page):
    page.emulate_media(color_scheme="dark")
    page.goto("/")
    expect(page.locator("html")).to_have_css("background-color", "rgb(17, 17, 19)")
    press(page, "Switch between light and dark")
    page.reload()
    expect(page.locator("html")).to_have_css("background-color", "rgb(251, 251, 250)")
    press(page, "Switch between light and dark")
    assert page.evaluate("localStorage.theme") == ""  # the system's again
