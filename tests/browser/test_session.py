"""A server with a key, started as `serve FOLDER --collection holiday`."""

import pytest

from benchmarks.processes import server
from tests import pictures
from tests.browser.pages import asked, expect, press

# Notes what can be seen in each frame, in a place that outlives the page.
NOTE_PICTURES = """addEventListener("pageshow", function look() {
    for (const img of document.querySelectorAll("main img"))
        if (img.checkVisibility()) localStorage.seen = "yes";
    requestAnimationFrame(look);
});"""


@pytest.fixture(scope="module")
def keyed(browser, tmp_path_factory):
    home = tmp_path_factory.mktemp("keyed")
    photos = pictures.write(home / "photos", {"1.jpg": 1})
    keys = {"api_key": "sésame", "read_only_key": "only-look"}
    with server(home / "data", photos, "--collection", "holiday", workers=1, **keys) as client:
        upload = {
            "files": {"image": pictures.picture(2)},
            "headers": {"Authorization": "Bearer sésame".encode()},
        }
        client.post("/api/v1/images", **upload).raise_for_status()  # so the default collection is not empty
        yield str(client.base_url)


def unlock(page, key):
    page.get_by_label("Key", exact=True).fill(key)
    press(page, "Unlock")


def expect_locked(page):
    expect(page.get_by_role("heading", name="This server needs its key")).to_be_visible()
    expect(page.locator("main img, dialog img")).to_have_count(0)


def test_the_page_asks_for_the_key_and_opens_on_the_served_collection(open_page, keyed):
    page = open_page(keyed)
    page.goto("/", wait_until="networkidle")
    page.refusals += [401]  # none before a key is tried
    unlock(page, "wrong")
    expect(page.get_by_role("alert")).to_have_text("That is not this server\u2019s key.")
    unlock(page, "only-look")
    expect(page.locator(".tile img")).to_have_js_property("naturalWidth", 96)
    assert asked(page) == {"collection": "holiday"}
    expect(page.get_by_role("link", name="Add pictures")).to_have_count(0)
    press(page, "Copy as curl")
    assert '"Authorization: Bearer $LOOKALIKE_API_KEY"' in page.evaluate("navigator.clipboard.readText()")
    page.locator(".tile").get_by_label("Details").click()
    expect(page.locator("#facts")).to_contain_text("1.jpg")
    expect(page.locator("#facts").get_by_role("button")).to_have_count(0)

    page.context.clear_cookies()  # as when the session has run out
    expect_locked(page)


def test_after_signing_out_neither_back_nor_another_tab_shows_pictures(open_page, keyed):
    page = open_page(keyed)
    page.refusals += [401]
    page.add_init_script(NOTE_PICTURES)
    page.goto("/")
    unlock(page, "sésame")
    page.locator(".tile").get_by_role("link").click()
    expect(page.locator(".cropper img")).to_be_visible()
    other = open_page(keyed)
    other.refusals += [401]
    other.route("**/changes*", lambda route: route.fulfill(json={"version": "", "jobs": []}))  # as if asleep
    other.goto("/")
    expect(other.locator(".tile img")).to_be_visible()

    # Whether a browser caches a page varies, so the events of its caching are sent here too.
    page.evaluate("dispatchEvent(new PageTransitionEvent('pagehide', { persisted: true }))")
    expect(page.locator(".cropper img")).to_be_hidden()
    page.evaluate("dispatchEvent(new PageTransitionEvent('pageshow', { persisted: true }))")
    expect(page.locator(".cropper img")).to_be_visible()

    page.goto("/?view=add")  # another document, which leaves the first to the back/forward cache
    press(page, "Sign out")
    expect_locked(page)
    expect_locked(other)
    page.evaluate("localStorage.seen = 'no'")
    for _ in range(2):
        page.go_back(wait_until="commit")
        expect_locked(page)
    assert page.evaluate("localStorage.seen") == "no"
