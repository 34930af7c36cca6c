"""Duplicates, adding pictures, indexing folders, collections and the key."""

import re

from benchmarks.processes import server
from tests import pictures
from tests.browser.pages import MARKED_UP_NAME, MARKUP, asked, expect, expect_grid, file, hand_over, press


def start_indexing(page, folder, collection):
    page.locator("#destination").fill(collection)
    page.get_by_label("Folder to index").fill(str(folder))
    press(page, "Index folder")


def test_duplicates_stand_side_by_side_with_the_best_first(page):
    page.goto("/")
    page.get_by_role("link", name="Duplicates").click()
    copies = page.locator(".copies", has_text="original.jpg").locator(".copy")
    expect(copies).to_have_text(
        [re.compile("Best copy.*original.jpg300 . 200"), re.compile("^c/small.jpg150")]
    )
    best, lesser = copies.nth(0).bounding_box(), copies.nth(1).bounding_box()
    assert best["y"] == lesser["y"] and best["x"] < lesser["x"]
    copies.nth(1).get_by_role("link").click()
    expect(page.get_by_role("dialog").get_by_role("heading", level=2)).to_have_text("small.jpg")


def test_pictures_are_added_to_a_new_collection_and_failures_are_named(page, site):
    page.refusals += [422]
    page.goto("/?view=add")
    page.locator("#destination").fill("new shop")
    page.get_by_label("Label for them").fill("shoes")
    chosen = [file(pictures.picture(1), "1.jpg"), file(b"junk", f"{MARKUP}.jpg"), file(pictures.picture(2))]
    page.get_by_label("Choose pictures to add").set_input_files(chosen)
    expect(page.get_by_text("Added 2 pictures; 1 failed")).to_be_visible()
    expect(page.locator("#upload-progress li")).to_contain_text(f"{MARKUP}.jpgthe file is not a picture")
    expect(page.locator("#collection")).to_have_value("new shop")
    hand_over(page, "drop", file(pictures.picture(3)))
    expect(page.get_by_text("Added 1 picture")).to_be_visible()

    added = site.images(collection="new shop")
    assert [image["label"] for image in added] == ["shoes"] * 3
    page.get_by_role("link", name="Search", exact=True).click()
    expect_grid(page, added)
    page.locator("#collection").select_option("default")
    expect_grid(page, site.images(limit=20))
    assert asked(page) == {"collection": "default"}


def test_a_folder_is_indexed_and_its_failures_are_listed(page, site):
    page.refusals += [403]
    folder = pictures.write(site.home / "inbox" / "few", {"1.jpg": 1, "2.jpg": 2, MARKED_UP_NAME: b"junk"})
    page.goto("/?view=add")
    start_indexing(page, site.home / "data", "few")
    expect(page.get_by_role("alert")).to_contain_text("outside those that this server may index")

    start_indexing(page, folder, "few")
    expect(page.locator(".job")).to_contain_text(re.compile("Finished.*2 added · 1 failed"))
    expect(page.locator("#failures li")).to_contain_text(f"{MARKED_UP_NAME}the file is not a picture")
    page.get_by_role("link", name="Browse", exact=True).click()
    expect_grid(page, site.images(collection="few"))


def test_a_long_job_shows_its_progress_and_is_cancelled(page, site):
    large = pictures.picture(0, (1600, 1200))
    files = {f"{number}.jpg": large + str(number).encode() for number in range(1000)}
    page.goto("/?view=add")
    start_indexing(page, pictures.write(site.home / "inbox" / "many", files), "many")
    expect(page.locator(".job")).to_contain_text(re.compile(r"[1-9]\d* of 1,000"))
    expect(page.get_by_role("progressbar", name="Indexing")).to_be_visible()
    expect(page.locator("#activity")).to_contain_text("Indexing")
    press(page, "Cancel")
    expect(page.locator(".job")).to_contain_text("Cancelled")
    expect(page.locator("#activity")).to_be_hidden()
    assert site.call("GET", "/jobs", params={"collection": "many"})["jobs"][0]["state"] == "cancelled"


def test_the_grid_fills_while_a_folder_is_indexed(page, site):
    first = site.add(pictures.picture(0), "first.jpg", collection="growing")
    folder = pictures.write(site.home / "inbox" / "growing", {"1.jpg": 1, "2.jpg": 2})
    # The page's first replies are from before the job began, however quick the server is.
    job = site.call("POST", "/jobs", json={"folder": str(folder), "collection": "growing"})
    listing = {"images": [first], "total": 1}
    page.route("**/api/v1/jobs?*", lambda route: route.fulfill(json={"jobs": [job]}), times=1)
    page.route("**/api/v1/images?*", lambda route: route.fulfill(json=listing), times=1)
    page.goto("/?collection=growing")
    expect(page.locator(".tile")).to_have_count(3)
    expect(page.locator("#results-status")).to_contain_text("3 pictures")
    expect(page.locator("#activity")).to_be_hidden()


def test_with_a_key_the_page_asks_for_it_and_its_pictures_load(open_page, tmp_path):
    def unlock(key):
        page.get_by_label("Key", exact=True).fill(key)
        press(page, "Unlock")

    with server(tmp_path, api_key="sésame", read_only_key="only-look") as client:
        page = open_page(str(client.base_url))
        page.goto("/", wait_until="networkidle")
        page.refusals += [401]  # none before a key is tried
        unlock("wrong")
        expect(page.get_by_role("alert")).to_have_text("That is not this server\u2019s key.")
        unlock("sésame")
        expect(page.get_by_text("No pictures yet")).to_be_visible()
        page.locator(".notice").get_by_role("link", name="Add pictures").click()
        expect(page.get_by_text("No folder is open to this page yet")).to_be_visible()
        hand_over(page, "paste", file(pictures.picture(1)))
        expect(page.get_by_text("Added 1 picture")).to_be_visible()

        press(page, "Sign out")
        unlock("only-look")
        expect(page.locator(".tile img")).to_have_js_property("naturalWidth", 96)
        expect(page.get_by_role("link", name="Add pictures")).to_have_count(0)
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        press(page, "Copy as curl")
        assert '"Authorization: Bearer $LOOKALIKE_API_KEY"' in page.evaluate("navigator.clipboard.readText()")
        page.locator(".tile").get_by_label("Details").click()
        expect(page.locator("#facts")).to_contain_text("query.jpg")
        expect(page.locator("#facts").get_by_role("button")).to_have_count(0)

        page.context.clear_cookies()  # as when the key has changed
        page.get_by_role("link", name="Search by this").click()
        expect(page.get_by_role("heading", name="This server needs its key")).to_be_visible()
