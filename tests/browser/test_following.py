"""The page while the collection changes under it."""

from benchmarks.processes import eventually
from tests import pictures
from tests.browser.pages import SIZE, expect, expect_grid, file, press, scroll_to_the_end, shown_ids, tile

NOTE_REPEATS = """new MutationObserver(() => {
    const ids = [...grid.children].map((tile) => tile.dataset.id);
    window.repeats = (window.repeats ?? 0) + ids.length - new Set(ids).size;
}).observe(grid, { childList: true })"""


def test_paging_while_an_index_runs_never_joins_two_rankings(open_page, site):
    folder = site.index("paged", {f"{seed}.jpg": seed for seed in range(60)})
    query = pictures.picture(500)
    reader, watcher = open_page(), open_page()
    for page in (reader, watcher):
        page.goto("/?collection=paged&method=fusion")
        page.locator("#picker").set_input_files(file(query))
        expect_grid(page, site.search(query, collection="paged", method="fusion"))
        page.evaluate(NOTE_REPEATS)
    # Were it told by its polling, the reader would not have to find out from the next page.
    unchanged = site.call("GET", "/changes", params={"collection": "paged"})
    reader.route("**/changes*", lambda route: route.fulfill(json=unchanged))
    before = shown_ids(reader)

    pictures.write(folder, {f"more/{seed}.jpg": seed for seed in range(400, 501)})
    site.call("POST", "/jobs", json={"collection": "paged"})
    eventually(lambda: site.call("GET", "/collections/paged")["images"] > 60)
    reader.mouse.wheel(0, 10_000)
    expect(reader.get_by_text("The collection has changed")).to_be_visible()
    assert shown_ids(reader) == before
    reader.unroute("**/changes*")
    press(reader, "Show the new results")

    def is_finished():
        jobs = site.call("GET", "/changes", params={"collection": "paged"})["jobs"]
        return all(job["state"] == "done" for job in jobs)

    eventually(is_finished)
    results = site.search(query, collection="paged", method="fusion", limit=1000)
    assert (len(results), results[0]["path"]) == (161, "more/500.jpg")
    for page in (reader, watcher):  # at the top of the page, the results catch up by themselves
        expect_grid(page, results[:48])
        scroll_to_the_end(page, len(results))
        assert (shown_ids(page), page.evaluate("repeats")) == ([result["id"] for result in results], 0)


def test_the_grid_counts_labels_and_failures_follow_watched_files(open_page, site):
    folder = site.index("watched", {"cats/1.jpg": 1, "cats/2.jpg": 2, "dogs/3.jpg": 3})
    first, *_ = site.images(collection="watched")
    page, adding = open_page(), open_page()
    page.refusals += [404]  # the preview of a file that has just gone
    page.goto("/?collection=watched")
    adding.goto("/?collection=watched&view=add")
    expect(page.locator("#labels button")).to_have_text(["cats2", "dogs1"])
    expect(tile(page, first["id"]).locator("img")).to_have_js_property("naturalWidth", 96)

    (folder / "dogs/3.jpg").unlink()
    (folder / "cats/2.jpg").rename(folder / "dogs/2.jpg")
    edited = pictures.picture(1, SIZE)
    pictures.write(folder, {"cats/1.jpg": edited, "owls/4.jpg": 4, "owls/5.jpg": 5, "junk.jpg": b"junk"})
    expect(page.locator("#labels button")).to_have_text(["owls2", "cats1", "dogs1"])
    expect(page.locator("#results-status")).to_contain_text("4 pictures")
    expect_grid(page, site.images(collection="watched"))
    expect(tile(page, first["id"]).locator("img")).to_have_js_property("naturalWidth", SIZE[0])
    expect(adding.locator("#failures")).to_contain_text("junk.jpg")

    (folder / "junk.jpg").unlink()
    expect(adding.locator("#failures")).to_be_hidden()
