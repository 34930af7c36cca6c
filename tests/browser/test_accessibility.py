"""axe-core's rules, on every view."""

import pytest

from tests.browser.pages import PHONE
from tests.needs import need


@pytest.mark.parametrize(("device", "scheme"), [({}, "light"), (PHONE, "dark")])
def test_axe_finds_nothing_serious(open_page, site, device, scheme):
    try:
        from axe_playwright_python.sync_playwright import Axe
    except ImportError:
        need(False, "axe-playwright-python")
    like, other = site.ids["original.jpg"], site.ids["small.jpg"]
    few = 'filter={"label":{"in":["c"]}}'
    views = {
        few: "#labels button",
        f"like={like}&unlike={site.ids['1.jpg']}&{few}": "body:has(.tile) #methods input",
        f"colors=ff0000&{few}": ".tile",
        f"like={like}&method=copy&image={other}&{few}": "dialog:has(.verdict) .strip button",
        "view=explore": ".cover",
        f"view=explore&groups={site.call('GET', '/clusters')['clusters'][0]['id']}": "#label-group",
        "view=add": "#more-methods input",
        "view=manage": "#collection-summary dl",
        "view=duplicates": ".copy",
    }
    page = open_page(**device)
    page.emulate_media(color_scheme=scheme)
    findings = []
    for query, last_drawn in views.items():
        page.goto(f"/?{query}")
        page.wait_for_selector(last_drawn)
        page.locator("#filters-toggle").dispatch_event("click")
        report = Axe().run(page).response
        assert len(report["passes"]) > 10
        findings += [
            (query, rule["id"], node["html"][:120])
            for rule in report["violations"]
            for node in rule["nodes"]
            if rule["impact"] in ("serious", "critical")
        ]
    assert findings == []
