"""The real models, for the tests that run them."""

import os
from importlib.util import find_spec

from lookalike_indexer.pretrained import EXTRA, model_folder
from lookalike_types.errors import MethodUnavailable
from tests.needs import need


def need_extra():
    need(all(map(find_spec, EXTRA)), "the neural extra")


def need_model(descriptor):
    """Its folder. Only a run that requires every test downloads it."""
    need_extra()
    from huggingface_hub import try_to_load_from_cache

    weights = descriptor.weights
    if not os.environ.get("REQUIRE_ALL_TESTS"):
        cached = (
            try_to_load_from_cache(weights.repository, name, revision=weights.revision)
            for name in weights.checksums
        )
        need(all(isinstance(path, str) for path in cached), f"{weights.repository} in the Hugging Face cache")
    try:
        return model_folder(weights)
    except MethodUnavailable as error:
        need(False, f"{weights.repository}: {error}")
