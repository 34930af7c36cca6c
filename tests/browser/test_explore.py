"""The Explore view."""

from tests import pictures
from tests.browser.pages import asked, expect, press


def counts(groups):
    return [f"{group['count']} picture{'s' * (group['count'] > 1)}" for group in groups]


def test_groups_open_into_finer_groups_and_their_pictures(page, site):
    page.goto("/")
    page.get_by_role("link", name="Explore").click()
    top = site.call("GET", "/clusters")["clusters"]
    expect(page.locator(".cover b")).to_have_text(counts(top))

    page.locator(".cover").first.click()
    expect(page.locator("#group-pictures .tile")).to_have_count(top[0]["count"])
    finer = site.call("GET", "/clusters", params={"parent": top[0]["id"]})["clusters"]
    expect(page.locator(".cover b")).to_have_text(counts(finer) if len(finer) > 1 else [])
    page.get_by_role("link", name="All groups").click()

    page.get_by_label("Group pictures by").select_option("two-phase")
    papers = site.call("GET", "/clusters", params={"method": "two-phase"})["clusters"]
    expect(page.locator(".cover b")).to_have_text(counts(papers))


def test_a_group_is_labelled_in_one_step_and_given_labels_stay(page, site):
    page.refusals += [409]
    folder = site.index("unsorted", {f"{seed}.jpg": seed for seed in range(40)})
    group = site.call("GET", "/clusters", params={"collection": "unsorted"})["clusters"][0]
    site.call("PATCH", f"/images/{group['covers'][0]['id']}", json={"label": "mine"})

    def labels():
        return site.call("GET", "/collections/unsorted")["labels"]

    page.goto("/?view=explore&collection=unsorted")
    page.locator(".cover").first.click()
    for replace, wanted in ((False, {"mine": 1, "new": group["count"] - 1}), (True, {"all": group["count"]})):
        page.get_by_label("existing label").set_checked(replace)
        page.get_by_label("A label for this group").fill([*wanted][-1])
        press(page, "Label")
        expect(page.locator("#toast")).to_contain_text(f"“{[*wanted][-1]}”")
        assert labels() == wanted

    pictures.write(folder, {f"{seed}.jpg": seed for seed in range(40, 80)})
    expect(page.locator("#toast")).to_contain_text("grouped anew")
    expect(page.locator("#explore-status")).to_contain_text("80 pictures")
    assert "groups" not in asked(page)
