"""The Duplicates view: reading a group, comparing, choosing, dismissing, moving and undoing."""

import re
import sqlite3
from contextlib import closing

import pytest

from benchmarks.processes import eventually, server
from tests.browser.pages import expect
from tests.pictures import picture, write

FILES = {
    "trip/lake.jpg": picture(1, (900, 600), quality=95),
    "sent/=lake.jpg": picture(1, (450, 300), quality=80),
    "trip/hill.png": picture(2, format="PNG"),
    "sent/hill (1).png": picture(2, format="PNG"),
}


@pytest.fixture(scope="module")
def mover(browser, tmp_path_factory):
    """A server that may move files. Each test leaves them as it found them."""
    home = tmp_path_factory.mktemp("duplicates")
    photos = write(home / "photos", FILES)
    with server(home / "data", photos, "--allow-dedupe", workers=1) as client:
        eventually(lambda: client.get("/api/v1/jobs").json()["jobs"][0]["state"] == "done")
        client.photos, client.data = photos, home / "data"
        yield client


@pytest.fixture
def view(open_page, mover):
    page = open_page(str(mover.base_url))
    page.goto("/?view=duplicates")
    return page


def group(page, name):
    return page.locator("#groups > li", has_text=name)


def on_disk(mover):
    return {name for name in FILES if (mover.photos / name).exists()}


def test_a_group_shows_each_file_and_why_one_is_best(view, mover):
    best, spare = (group(view, "lake.jpg").locator(".copy").nth(at) for at in range(2))
    expect(best).to_contain_text(re.compile(r"Best copy.*trip900 × 600.*\d:\d\d:\d\d.*the most pixels"))  # noqa: RUF001
    expect(spare).to_contain_text(f"=lake.jpg{mover.photos / 'sent'}")
    with view.expect_download() as download:
        view.get_by_role("link", name="Download as CSV").click()
    assert download.value.path().read_text("utf-8-sig").count("\n") == 1 + len(FILES)
    view.get_by_label("Count as duplicates").select_option("identical")
    expect(view.locator("#groups h2")).to_have_text(["2 identical files"])
    assert "level=identical" in view.url


def test_two_copies_are_compared_at_full_size_and_scroll_together(view):
    group(view, "lake.jpg").get_by_role("button", name="Compare").click()
    left, right = (view.locator(".comparing .pane").nth(at) for at in range(2))
    expect(left.locator("img")).to_have_js_property("naturalWidth", 900)
    assert [pane.locator("img").bounding_box()["width"] for pane in (left, right)] == [900, 900]
    left.evaluate("pane => pane.scrollTo(37, 0)")
    expect(right).to_have_js_property("scrollLeft", 37)


def test_a_group_is_dismissed_and_brought_back(view):
    group(view, "lake.jpg").get_by_role("button", name="Not duplicates").click()
    expect(view.locator("#groups > li")).to_have_count(1)
    view.reload()
    view.get_by_role("button", name="Bring back 1 dismissed group").click()
    expect(view.locator("#groups > li")).to_have_count(2)


def test_the_chosen_keeper_stays_and_the_move_is_undone(view, mover):
    view.get_by_role("radio", name=re.compile("hill .1.")).check()
    group(view, "hill.png").get_by_role("button", name="Move the spares").click()
    expect(view.locator("#groups > li")).to_have_count(1)
    assert on_disk(mover) == set(FILES) - {"trip/hill.png"}
    view.get_by_role("button", name="Move all the spares").click()
    expect(view.get_by_role("list", name="The plan")).to_contain_text("=lake.jpg, keeping")
    view.get_by_role("button", name="Move them").click()
    expect(view.get_by_role("heading", name="No duplicates")).to_be_visible()
    assert on_disk(mover) == {"trip/lake.jpg", "sent/hill (1).png"}
    view.get_by_role("button", name="Put back 2 moved pictures").click()
    expect(view.locator("#groups > li")).to_have_count(2)
    assert on_disk(mover) == set(FILES)


def test_a_long_search_shows_its_progress_and_is_cancelled(open_page, mover):
    """The search's job is made to look as if another server were half way through it."""
    with closing(sqlite3.connect(mover.data / "lookalike.db", timeout=60)) as db, db:
        db.execute(
            "INSERT INTO jobs (collection_id, kind, options, state, runner, heartbeat, progress)"
            " SELECT id, 'duplicates', ?, 'running', 'another', 1e12, ? FROM collections",
            [
                '{"level": "same", "filter": null, "against": null}',
                '{"stage": "comparing", "done": 5, "total": 9}',
            ],
        )
    page = open_page(str(mover.base_url))
    page.goto("/?view=duplicates")
    expect(page.get_by_text("comparing: 5 of 9")).to_be_visible()
    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Go on").click()
    expect(page.locator("#groups > li")).to_have_count(2)


def test_a_server_that_may_not_move_files_shows_the_command(page, site):
    page.goto("/?view=duplicates")
    page.get_by_role("radio", name=re.compile("small.jpg")).check()
    expect(page.locator(".dedupe-command")).to_have_text(f"lookalike dedupe --prefer {site.ids['small.jpg']}")
    expect(page.get_by_role("button", name=re.compile("Move"))).to_have_count(0)
