"""The main search, in the system's Firefox, driven over its Marionette protocol."""

import json
import shutil
import socket
import subprocess

import pytest

from benchmarks.processes import eventually
from tests import pictures
from tests.browser.pages import SIZE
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


class Marionette:
    """Each message is its length, a colon, and JSON. The commands are WebDriver's."""

    def __init__(self, connection):
        self._stream = connection.makefile("rwb")
        self._receive()  # the greeting
        self.call("NewSession")

    def _receive(self):
        length = b""
        while (digit := self._stream.read(1)).isdigit():
            length += digit
        return json.loads(self._stream.read(int(length)))

    def call(self, command, **arguments):
        message = json.dumps([0, 1, f"WebDriver:{command}", arguments]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        *_, error, result = self._receive()
        assert not error, error
        return result.get("value")

    def evaluate(self, expression):
        return self.call("ExecuteScript", script=f"return {expression}", args=[])

    def find(self, selector):
        """The id of an element, once it is there."""
        [element] = eventually(lambda: self.evaluate(f"document.querySelector({selector!r})")).values()
        return element


@pytest.fixture
def firefox(tmp_path):
    program = shutil.which("firefox") or shutil.which("firefox-esr")
    need(program, "firefox or firefox-esr on PATH")
    profile = tmp_path / "profile"
    profile.mkdir()
    preferences = QUIET_FIREFOX | {"marionette.port": 0}
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items())
    (profile / "user.js").write_text("".join(lines))
    port_file = profile / "MarionetteActivePort"
    with subprocess.Popen(
        [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    ) as process:
        try:
            port = eventually(lambda: port_file.exists() and port_file.read_text())
            with socket.create_connection(("127.0.0.1", int(port)), timeout=120) as connection:
                yield Marionette(connection)
        finally:
            process.terminate()


def test_a_chosen_picture_is_searched_cropped_and_explained(site, firefox, tmp_path):
    def expect_grid(images):
        shown = "[...document.querySelectorAll('#grid .tile')].map((tile) => Number(tile.dataset.id))"
        eventually(lambda: firefox.evaluate(shown)[: len(images)] == [image["id"] for image in images])

    query = pictures.write(tmp_path, {"query.jpg": pictures.picture(7, SIZE)}) / "query.jpg"
    firefox.call("Navigate", url=site.url)
    expect_grid(site.images(limit=20))
    firefox.call("ElementSendKeys", id=firefox.find("#picker"), text=str(query))
    expect_grid(site.search(query.read_bytes()))
    eventually(lambda: firefox.evaluate("document.querySelector('.tile img').naturalWidth") == SIZE[0])

    firefox.call("ElementClick", id=firefox.find("[data-key=crop]:enabled"))
    crop = {"x": 0.25, "y": 0.25, "width": 0.5, "height": 0.5}
    expect_grid(site.search(query.read_bytes(), crop=json.dumps(crop)))
    firefox.call("ElementClick", id=firefox.find(".tile [data-shortcut=i]"))
    why = firefox.find("#why:has(.verdict)")
    eventually(lambda: "alike" in firefox.call("GetElementText", id=why))  # it has none until it fades in
