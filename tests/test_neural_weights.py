"""What happens without the extra, the model or a network. No real model is needed, and none is fetched."""

import hashlib
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from lookalike_indexer import pretrained
from lookalike_indexer.features.descriptor import DecodedImage
from lookalike_indexer.features.neural import DINO, SIGLIP, describe_text
from lookalike_indexer.pretrained import Weights, model_folder
from lookalike_types.errors import MethodUnavailable
from tests import pictures
from tests.neural_models import need_extra

CONTENT = b"the right weights"
CHECKSUM = hashlib.sha256(CONTENT).hexdigest()
TOY = Weights("someone/toy", "1" * 40, {"model.safetensors": CHECKSUM}, "LOOKALIKE_TOY_MODEL")


@pytest.fixture(autouse=True)
def _as_a_new_process(monkeypatch):
    monkeypatch.setattr(pretrained, "_found", {})
    monkeypatch.setattr(pretrained, "_failed", {})


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests += 1
        self.server.asked.set()
        self.server.may_answer.wait(10)
        if not self.server.online:
            return
        self.send_response(200)
        self.send_header("X-Repo-Commit", TOY.revision)
        self.send_header("ETag", CHECKSUM)
        self.send_header("Content-Length", len(CONTENT))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(CONTENT)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A model hub on loopback, and an empty cache."""
    need_extra()
    from huggingface_hub import constants

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.online = 0, True
        server.asked, server.may_answer = threading.Event(), threading.Event()
        server.may_answer.set()
        address = f"http://127.0.0.1:{server.server_port}"
        for name, value in {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_ASSETS_CACHE": str(tmp_path / "assets"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }.items():
            monkeypatch.setattr(constants, name, value)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.may_answer.set()
        server.shutdown()


@pytest.mark.parametrize("descriptor", [DINO, SIGLIP], ids=lambda descriptor: descriptor.name)
def test_without_the_extra_the_message_says_how_to_get_it(descriptor, sqlite_library, photos, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    for attempt in (
        lambda: sqlite_library.index(photos, with_methods=[descriptor.name]),
        lambda: descriptor.describe(DecodedImage(pictures.pixels(1))),
        lambda: describe_text("words that were never asked before"),
    ):
        with pytest.raises(MethodUnavailable, match=r"not installed.*pytorch\.org.*CPU build.*\[neural\]"):
            attempt()
    monkeypatch.delitem(sys.modules, "torch")  # other libraries take its presence there for an import
    monkeypatch.setattr(pretrained, "EXTRA", ["no_such_package"])
    report = sqlite_library.index(photos)
    assert (report.added, report.notes) == (12, [])


def test_a_model_is_downloaded_once_and_then_needs_no_network(hub, capsys):
    assert (model_folder(TOY) / "model.safetensors").read_bytes() == CONTENT
    assert capsys.readouterr().out == ""
    pretrained._found.clear()
    hub.requests = 0
    assert model_folder(TOY).is_dir() and hub.requests == 0


def test_with_no_network_it_asks_once_and_again_only_later(hub, monkeypatch):
    hub.online = False
    for _ in range(3):
        with pytest.raises(
            MethodUnavailable, match=r"someone/toy.*network.*hf download.*LOOKALIKE_TOY_MODEL"
        ):
            model_folder(TOY)
    assert hub.requests == 1
    hub.online = True
    pretrained._failed[TOY.repository] = 0, "long ago"
    assert model_folder(TOY).is_dir()


def test_a_silent_network_is_given_up_on(hub, monkeypatch):
    monkeypatch.setattr(pretrained, "PROBE_SECONDS", 0.05)
    hub.may_answer.clear()
    with pytest.raises(MethodUnavailable, match="timed out"):
        model_folder(TOY)


def test_nobody_waits_for_another_s_download(hub):
    hub.may_answer.clear()
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(model_folder, TOY)
        hub.asked.wait(10)
        with pytest.raises(MethodUnavailable, match="being downloaded"):
            model_folder(TOY)
        hub.may_answer.set()
        assert first.result() == model_folder(TOY)


def test_a_damaged_cache_is_noticed_and_the_advice_mends_it(hub):
    file = (model_folder(TOY) / "model.safetensors").resolve()
    file.chmod(0o600)
    file.write_bytes(CONTENT[:-1])
    pretrained._found.clear()
    with pytest.raises(MethodUnavailable, match=r"damaged.*Delete it") as raised:
        model_folder(TOY)
    assert str(file) in str(raised.value)
    file.unlink()
    assert (model_folder(TOY) / "model.safetensors").read_bytes() == CONTENT


@pytest.mark.parametrize(("content", "fault"), [(None, "cannot be read"), (CONTENT.upper(), "another model")])
def test_a_local_folder_must_hold_exactly_that_model(hub, tmp_path, monkeypatch, content, fault):
    monkeypatch.setenv(TOY.variable, str(tmp_path))
    if content:
        (tmp_path / "model.safetensors").write_bytes(content)
    with pytest.raises(MethodUnavailable, match=f"LOOKALIKE_TOY_MODEL must name .*{fault}"):
        model_folder(TOY)
    (tmp_path / "model.safetensors").write_bytes(CONTENT)
    assert model_folder(TOY) == tmp_path and hub.requests == 0


def test_an_unchanged_file_is_read_only_once(hub, monkeypatch):
    folder = model_folder(TOY)
    pretrained._found.clear()
    monkeypatch.setattr(hashlib, "file_digest", lambda *_: pytest.fail("it was read again"))
    assert model_folder(TOY) == folder
