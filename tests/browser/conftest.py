"""One real Chromium and one real server for all the browser tests."""

import json
import shutil
from functools import cache

import pytest

from benchmarks.processes import QUIET_BROWSER, eventually, run, server
from tests import pictures
from tests.browser.pages import MARKED_UP_NAME, MARKUP, expect, write_photos
from tests.needs import need

PATIENCE_MS = 60_000  # a fresh install compiles its kernels during the first searches


# Not the session's: Playwright keeps an event loop running, which would trouble the other tests.
@pytest.fixture(scope="package")
def browser():
    need(expect, "playwright")
    need(shutil.which("chromium"), "chromium on PATH")
    from playwright.sync_api import sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=QUIET_BROWSER,
            ignore_default_args=["--disable-back-forward-cache"],  # users have it on
        )


class Site:
    """The server, asked directly for what the page should show."""

    def __init__(self, client, home):
        self.client, self.home = client, home
        self.url = str(client.base_url).rstrip("/")
        self.ids = {image["path"].rpartition("/")[2]: image["id"] for image in self.images(limit=1000)}

    def call(self, method, path, **options):
        return self.client.request(method, f"/api/v1{path}", **options).raise_for_status().json()

    def images(self, **options):
        return self.call("GET", "/images", params=options)["images"]

    def search(self, data=None, **query):
        if data is None:
            return self.call("POST", "/search", json=query)["results"]
        return self.call("POST", "/search/upload", files={"image": data}, data=query)["results"]

    def add(self, data, name, **fields):
        return self.call("POST", "/images", files={"image": (name, data)}, data=fields)

    def index(self, name, files):
        """Write a folder, and index it as the collection of that name. The server then watches it."""
        folder = pictures.write(self.home / "inbox" / name, files)
        job = self.call("POST", "/jobs", json={"folder": str(folder), "collection": name})
        eventually(lambda: self.call("GET", f"/jobs/{job['id']}")["state"] == "done")
        return folder


@pytest.fixture(scope="package")
def site(browser, tmp_path_factory):
    """Tests leave its default collection as it is, and make others to change."""
    home = tmp_path_factory.mktemp("site")
    (home / "inbox").mkdir()
    run(home / "data", "index", write_photos(home / "photos"), "--workers", 1)
    with server(home / "data", "--watch", allowed_folders=home / "inbox", workers=1) as client:
        site = Site(client, home)
        tagged = {
            MARKED_UP_NAME: {MARKUP: MARKUP},
            "0.jpg": {"sku": "it's $HOME", "price": 5.5},
            "1.jpg": {"sku": "it's $HOME", "price": 20},
            "2.jpg": {"sku": "17", "price": 30},
        }
        for name, metadata in tagged.items():
            site.call("PATCH", f"/images/{site.ids[name]}", json={"metadata": metadata})
        yield site


@pytest.fixture(scope="package")
def context_for(browser):
    """Tests with the same server and device share a context, which takes twice as long to open as a tab."""

    @cache
    def context_for(url, options):
        usual = {"viewport": {"width": 1280, "height": 800}, "reduced_motion": "reduce"}
        permissions = ["clipboard-read", "clipboard-write"]
        return browser.new_context(base_url=url, permissions=permissions, **usual | json.loads(options))

    return lambda url, options: context_for(url, json.dumps(options, sort_keys=True))


@pytest.fixture
def open_page(context_for, site):
    """Any console error fails the test, but for the refusals that it names in `page.refusals`."""
    pages, problems = [], []

    def open_page(url=site.url, **options):
        page = context_for(url, options).new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.refusals = []

        def logged(message):
            meant = any(str(refusal) in message.text for refusal in page.refusals)
            if message.type in ("error", "warning") and not (meant and "Failed to load" in message.text):
                problems.append(message.text)

        page.on("console", logged)
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("dialog", lambda dialog: (problems.append(f"a {dialog.type} opened"), dialog.dismiss()))
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.context.set_offline(False)
        page.context.clear_cookies()
        page.close()
    assert not problems


@pytest.fixture
def page(open_page):
    return open_page()
