"""The networks on their real weights, with the modules of transformers as the oracle."""

import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from skimage import data

from lookalike_indexer.features.descriptor import DecodedImage
from lookalike_indexer.features.neural import DINO, SIGLIP, describe_text, running
from lookalike_indexer.features.normalise import unit
from lookalike_types.errors import MethodUnavailable
from tests import pictures
from tests.neural_models import need_extra, need_model


@pytest.fixture
def unloaded(monkeypatch):
    monkeypatch.setattr(running, "_runners", {})
    monkeypatch.setattr(running, "_failed_devices", set())


@pytest.fixture(scope="module")
def photos():
    return [data.chelsea(), data.coffee()]


@pytest.fixture(scope="module")
def dino_oracle(photos):
    folder = need_model(DINO)
    from transformers import BitImageProcessorPil, Dinov2Model

    squeeze = BitImageProcessorPil.from_pretrained(
        folder, size={"height": 140, "width": 140}, do_center_crop=False
    )
    return pooled(Dinov2Model.from_pretrained(folder), squeeze, photos)


def pooled(model, processor, photos):
    inputs = processor(images=list(map(Image.fromarray, photos)), return_tensors="pt")
    return unit(model.requires_grad_(False)(**inputs).pooler_output.numpy())


@pytest.mark.parametrize("onednn", [True, False])
@pytest.mark.parametrize(("precision", "least"), [("float32", 0.9999), ("bfloat16", 0.999)])
def test_dino_agrees_with_transformers(dino_oracle, photos, unloaded, monkeypatch, precision, least, onednn):
    monkeypatch.setenv("LOOKALIKE_NEURAL_PRECISION", precision)
    if not onednn:  # the products of ARM processors and GPUs
        monkeypatch.setattr("lookalike_indexer.features.neural.hardware._onednn_runs", lambda _: False)
    vectors = DINO.describe_all(list(map(DecodedImage, photos)))
    assert vectors.dtype == np.float32
    assert np.vecdot(vectors, dino_oracle).min() > least
    assert vectors[0] @ dino_oracle[1] < 0.5


def test_siglip_pictures_agree_with_transformers(photos):
    folder = need_model(SIGLIP)
    from transformers import SiglipImageProcessorPil, SiglipVisionModel

    model = SiglipVisionModel.from_pretrained(folder)
    expected = pooled(model, SiglipImageProcessorPil.from_pretrained(folder), photos[:1])
    assert SIGLIP.describe(DecodedImage(photos[0])) @ expected[0] > 0.999


def test_words_ignore_case_and_are_cut_to_the_model_s_length():
    need_model(SIGLIP)
    assert np.array_equal(describe_text("A Cat!"), describe_text("a cat"))
    assert np.array_equal(describe_text("cat " * 70 + "dog"), describe_text("cat " * 70 + "bus"))
    assert describe_text("a cat") @ describe_text("a kitten") > describe_text("a cat") @ describe_text(
        "a bus"
    )


def test_any_picture_gives_a_unit_vector_whatever_is_described_with_it():
    need_model(DINO)
    odd = [pictures.pixels(1, size) for size in [(1, 1), (512, 1), (2, 512), (140, 140), (512, 512)]]
    flat = [np.full((9, 9, 3), level, np.uint8) for level in (0, 1, 128, 255)]
    samples = list(map(DecodedImage, odd + flat))
    together = DINO.describe_all(samples)
    assert together.shape == (9, DINO.size)
    np.testing.assert_allclose(np.linalg.norm(together, axis=1), 1, atol=1e-5)
    assert min(DINO.describe(samples[n]) @ together[n] for n in (0, 4, 8)) > 0.9995


def test_threads_share_one_loading(unloaded, monkeypatch):
    need_model(DINO)
    loads, load = [], running._Runner

    def counted(*arguments):
        loads.append(arguments)
        time.sleep(0.05)
        return load(*arguments)

    monkeypatch.setattr(running, "_Runner", counted)
    with ThreadPoolExecutor(4) as pool:
        vectors = np.array(list(pool.map(DINO.describe, [DecodedImage(pictures.pixels(2))] * 4)))
    assert len(loads) == 1
    assert (vectors @ vectors[0]).min() > 0.9995


@pytest.mark.parametrize(
    ("gpu", "flags", "device", "precision"),
    [
        (None, {"avx2": True}, "cpu", "float32"),
        (None, {"avx2": True, "avx512_bw": True}, "cpu", "float32"),
        (None, {"avx2": True, "avx512_bf16": True}, "cpu", "bfloat16"),
        ("old", {"avx2": True, "avx512_bf16": True}, "cuda", "float32"),
        ("new", {}, "cuda", "bfloat16"),
    ],
)
def test_bfloat16_is_chosen_only_where_it_is_native(monkeypatch, gpu, flags, device, precision):
    need_extra()
    import torch

    from lookalike_indexer.features.neural import hardware

    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpu is not None)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: gpu == "new")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: flags)
    chosen = hardware.hardware_for(hardware.choose_device(()))
    assert chosen == hardware.Hardware(torch.device(device), getattr(torch, precision))


@pytest.mark.parametrize("fails_in", ["__init__", "__call__"])
def test_a_gpu_that_is_present_and_unusable_is_given_up(unloaded, monkeypatch, fails_in):
    need_model(DINO)
    import torch

    picture, on_processor, attempts = DecodedImage(pictures.pixels(1)), running._Runner, []

    def fail(*_):
        attempts.append(fails_in)
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    on_gpu = type("Runner", (), {fails_in: fail})
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(
        running, "_Runner", lambda *given: on_gpu() if "cuda" in given else on_processor(*given)
    )
    monkeypatch.setenv("LOOKALIKE_NEURAL_DEVICE", "cuda")
    with pytest.raises(MethodUnavailable, match="no kernel image"):
        DINO.describe(picture)
    monkeypatch.delenv("LOOKALIKE_NEURAL_DEVICE")
    assert DINO.describe(picture) @ DINO.describe(picture) > 0.999
    assert len(attempts) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="reads the report of GNU's OpenMP")
def test_pytorchs_threads_do_not_spin_while_they_wait():
    need_model(DINO)
    script = """
import numpy
from lookalike_indexer.features.neural import DINO, DecodedImage
DINO.describe(DecodedImage(numpy.zeros((9, 9, 3), "u1")))
"""
    settings = {name: value for name, value in os.environ.items() if not name.startswith("OMP_")}
    report = subprocess.check_output(
        [sys.executable, "-c", script],
        env=settings | {"OMP_DISPLAY_ENV": "VERBOSE"},
        stderr=subprocess.STDOUT,
    )
    assert set(re.findall(rb"GOMP_SPINCOUNT = '(\d+)'", report)) == {b"0"}


@pytest.mark.parametrize("variable", ["LOOKALIKE_NEURAL_DEVICE", "LOOKALIKE_NEURAL_PRECISION"])
def test_a_wrong_setting_is_named(unloaded, monkeypatch, variable):
    need_model(DINO)
    monkeypatch.setenv(variable, "fast")
    with pytest.raises(MethodUnavailable, match=f"{variable} is 'fast'.* can be"):
        DINO.describe(DecodedImage(pictures.pixels(1)))


def test_a_broken_installation_is_explained(unloaded, monkeypatch):
    need_model(SIGLIP)
    monkeypatch.setitem(sys.modules, "lookalike_indexer.features.neural.siglip", None)
    with pytest.raises(MethodUnavailable, match="CPU build"):
        SIGLIP.describe(DecodedImage(pictures.pixels(1)))
