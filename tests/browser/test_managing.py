"""Adding pictures, indexing folders, and managing collections."""

import re

from tests import pictures
from tests.browser.pages import MARKED_UP_NAME, MARKUP, asked, expect, expect_grid, file, hand_over, press


def start_indexing(page, folder, collection):
    page.locator("#destination").fill(collection)
    page.get_by_label("Folder to index").fill(str(folder))
    press(page, "Index folder")


def test_pictures_are_added_to_a_new_collection_and_failures_are_named(page, site):
    page.refusals += [422]
    page.goto("/?view=add")
    page.locator("#destination").fill("Mum's photos")
    page.get_by_label("Label for them").fill("shoes")
    chosen = [file(pictures.picture(1), "1.jpg"), file(b"junk", f"{MARKUP}.jpg"), file(pictures.picture(2))]
    page.get_by_label("Choose pictures to add").set_input_files(chosen)
    expect(page.get_by_text("Added 2 pictures; 1 failed")).to_be_visible()
    expect(page.locator("#upload-progress li")).to_contain_text(f"{MARKUP}.jpgThe file is unsupported")
    expect(page.locator("#collection")).to_have_value("Mum's photos")
    hand_over(page, "drop", file(pictures.picture(3)), file(pictures.picture(1), "again.jpg"))
    expect(page.get_by_text("Added 1 picture; 1 was already there")).to_be_visible()

    added = site.images(collection="Mum's photos")
    assert [image["label"] for image in added] == ["shoes"] * 3
    assert "again.jpg" not in [image["path"] for image in added]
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
    expect(page.locator("#jobs")).to_contain_text(re.compile("Finished.*2 added · 1 failed"))
    expect(page.locator("#failures li")).to_contain_text(f"{MARKED_UP_NAME}the file is unsupported")
    page.get_by_role("link", name="Browse", exact=True).click()
    expect_grid(page, site.images(collection="few"))


def test_a_long_job_shows_its_progress_or_a_silent_server_and_is_cancelled(page, site):
    page.refusals += ["ERR_FAILED"]
    large = pictures.picture(0, (1600, 1200))
    files = {f"{number}.jpg": large + str(number).encode() for number in range(1000)}
    page.goto("/?view=add")
    start_indexing(page, pictures.write(site.home / "inbox" / "many", files), "many")
    expect(page.locator("#jobs")).to_contain_text(re.compile(r"[1-9]\d* of 1,000"))
    expect(page.get_by_role("progressbar", name="Indexing")).to_be_visible()
    expect(page.locator("#activity")).to_contain_text("Indexing")

    page.route("**/changes*", lambda route: route.abort())
    expect(page.locator("#jobs .job")).to_contain_text("No answer from the server")
    expect(page.get_by_role("alert").filter(has_text="not answering")).to_be_visible()
    expect(page.locator("#activity")).to_be_hidden()
    page.unroute("**/changes*")

    press(page, "Cancel")
    expect(page.locator("#jobs .job")).to_contain_text("Cancelled")
    expect(page.locator("#activity")).to_be_hidden()
    expect(page.locator("#offline")).to_be_hidden()
    assert site.call("GET", "/jobs", params={"collection": "many"})["jobs"][0]["state"] == "cancelled"


def choose(page, collection, seeds):
    page.locator("#destination").fill(collection)
    chosen = [file(pictures.picture(seed), f"{seed}.jpg") for seed in seeds]
    page.get_by_label("Choose pictures to add").set_input_files(chosen)


def test_stop_takes_a_click_however_often_the_progress_is_drawn(page, site):
    held = []
    page.route("**/api/v1/images", lambda route: held.append(route))
    site.add(pictures.picture(8), "8.jpg", collection="stopped")  # one with no jobs above the button
    page.goto("/?view=add&collection=stopped")
    choose(page, "stopped", range(8))
    page.get_by_role("button", name="Stop").hover()
    page.mouse.down()
    held[0].continue_()
    expect(page.locator("#upload-status")).to_have_text("Adding: 1 of 8")
    page.mouse.up()
    page.unroute("**/api/v1/images")  # which lets the two under way go on
    expect(page.locator("#upload-status")).to_have_text("Added 3 pictures; 5 not sent")
    assert len(site.images(collection="stopped")) == 1 + 3
    press(page, "Send the rest")
    expect(page.locator("#upload-status")).to_have_text("Added 5 pictures")


def test_uploads_outlast_a_network_cut_and_keep_their_collection(page, site):
    page.refusals += ["ERR_INTERNET_DISCONNECTED"]
    page.goto("/?view=add", wait_until="networkidle")
    page.locator("#destination").fill("cut")
    page.get_by_role("link", name="Search", exact=True).click()
    page.get_by_role("link", name="Add pictures").click()
    expect(page.locator("#destination")).to_have_value("cut")

    page.context.set_offline(True)
    choose(page, "cut", range(5))
    expect(page.locator("#upload-status")).to_have_text("Waiting for the server: 0 of 5")
    page.context.set_offline(False)
    expect(page.locator("#upload-status")).to_have_text("Added 5 pictures")
    assert len(site.images(collection="cut")) == 5


def test_a_folder_from_the_device_uploads_with_its_sub_folders_as_labels(page, site, tmp_path):
    files = {"top.jpg": 1, "cats/1.JPG": 2, "2020/dogs/2.jpg": 3, ".hidden/3.jpg": 4, "cats/notes.txt": b"x"}
    folder = pictures.write(tmp_path / "Holiday", files)

    def drop():
        drag = {"x": 600, "y": 600, "data": {"items": [], "files": [str(folder)], "dragOperationsMask": 1}}
        browser = page.context.new_cdp_session(page)
        for kind in ("dragEnter", "dragOver", "drop"):
            browser.send("Input.dispatchDragEvent", {"type": kind, **drag})

    def pick():
        with page.expect_file_chooser() as chooser:
            press(page, "Choose a folder")
        chooser.value.set_files(folder)

    for how in (drop, pick):
        page.goto("/?view=add")
        expect(page.locator("#folder-form")).to_be_visible()
        page.locator("#destination").fill(how.__name__)
        how()
        expect(page.locator("#upload-status")).to_contain_text("Added 3 pictures")
        added = {image["path"]: image["label"] for image in site.images(collection=how.__name__)}
        assert added == {"top.jpg": None, "1.JPG": "cats", "2.jpg": "dogs"}


def test_a_collection_is_renamed_exported_and_deleted(page, site):
    page.refusals += [404, 409, 422]
    image = site.add(pictures.picture(1), "1.jpg", collection="draft")
    page.goto("/?view=manage&collection=draft")
    for name, complaint in (("default", "already a collection"), ("2020/21", "cannot contain /")):
        page.get_by_label("Name", exact=True).fill(name)
        press(page, "Rename")
        expect(page.locator("#rename-form .error")).to_contain_text(complaint)
    page.get_by_label("Name", exact=True).fill("Dad's #1? 100%")
    press(page, "Rename")
    expect(page.locator("#collection")).to_have_value("Dad's #1? 100%")
    assert site.call("GET", f"/images/{image['id']}")["collection"] == "Dad's #1? 100%"

    with page.expect_download() as download:
        page.get_by_role("link", name="Download its list").click()
    assert image["content_hash"] in download.value.path().read_text()

    expect(page.locator("#delete-warning")).to_contain_text("1 uploaded picture")
    page.get_by_label("Type its name").fill("default")
    press(page, "Delete collection")
    expect(page.locator("#delete-form .error")).to_contain_text("Type")
    page.get_by_label("Type its name").fill("Dad's #1? 100%")
    press(page, "Delete collection")
    expect_grid(page, site.images(limit=20))
    assert site.client.get(f"/api/v1/images/{image['id']}").status_code == 404


def test_a_list_is_checked_and_imported_and_its_bad_rows_are_named(page, site):
    page.refusals += [422]
    folder = pictures.write(site.home / "inbox" / "products", {"1.jpg": 1, "2.jpg": 2})
    page.goto("/?view=add")
    page.locator("#destination").fill("shop")
    page.get_by_label("Folder that its paths start from").fill(str(folder))
    rows = b"Sku;Snap;Price\n001;1.jpg;19,5\n002;2.jpg;7\n003;gone.jpg;1\n"
    page.get_by_label("The list").set_input_files(file(rows, "products.csv"))
    page.get_by_label("Picture column").fill("nowhere")
    press(page, "Import list")
    expect(page.locator("#import-form .error")).to_contain_text("Snap")

    page.get_by_label("Picture column").fill("snap")
    page.get_by_label("Id column").fill("sku")
    press(page, "Only check it")
    expect(page.locator("#jobs")).to_contain_text(re.compile("Finished.*nothing changed.*2 added"))
    assert "shop" not in page.request.get("/api/v1/collections").text()
    press(page, "Import list")
    expect(page.locator("#jobs")).to_have_text(
        re.compile(r"^Finished(?!.*nothing changed).*2 added · 1 failed.*Line 4: gone.jpg")
    )
    imported = {
        image["external_id"]: [*image["metadata"].values()] for image in site.images(collection="shop")
    }
    assert imported == {"001": [19.5], "002": [7]}
