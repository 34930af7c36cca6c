"""The main search, in the system's Firefox over WebDriver BiDi."""

import shutil

from tests import pictures
from tests.browser.pages import SIZE, expect, expect_grid, open_detail
from tests.needs import need

# Firefox then talks to nothing but the page's own server.
QUIET_FIREFOX = {
    "app.normandy.enabled": False,
    "app.update.auto": False,
    "browser.region.network.url": "",
    "browser.safebrowsing.downloads.enabled": False,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,  # the server has a bare address, so anything that needs a name is unwanted
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}


def test_a_chosen_picture_is_searched_cropped_and_explained(playwright, site, tmp_path):
    program = shutil.which("firefox") or shutil.which("firefox-esr")
    need(program, "firefox or firefox-esr on PATH")
    query = pictures.write(tmp_path, {"query.jpg": pictures.picture(7, SIZE)}) / "query.jpg"
    options = {"executable_path": program, "firefox_user_prefs": QUIET_FIREFOX}
    with playwright.firefox.launch(channel="moz-firefox", **options) as firefox:
        page, errors = firefox.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(site.url)
        expect_grid(page, site.images(limit=20))
        page.locator("#picker").set_input_files(query)
        results = site.search(query.read_bytes())
        expect_grid(page, results)
        expect(page.locator(".tile img").first).to_have_js_property("naturalWidth", SIZE[0])
        expect(page.locator("#subject-label")).to_contain_text("Looks like b")

        page.get_by_role("button", name="Crop", exact=True).click()
        results = site.search(query.read_bytes(), crop='{"x": 0.25, "y": 0.25, "width": 0.5, "height": 0.5}')
        expect_grid(page, results)
        expect(open_detail(page, results[0]["id"]).locator(".verdict")).to_be_visible()
        assert not errors
