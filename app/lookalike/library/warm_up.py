"""Load the kernels and the default method's index before the first user has to wait for them."""

import logging
from collections.abc import Sequence

import numpy as np

from lookalike.library.searching import Searching
from lookalike_indexer import imaging
from lookalike_types.errors import Busy, LookalikeError

log = logging.getLogger("lookalike")


def warm_up(searching: Searching, collections: Sequence[str]) -> None:
    picture = imaging.encode_jpeg(np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8))
    try:
        for name in collections:
            searching.search({"collection": name}, picture)
        searching.exercise(picture, imaging.preview(picture, 64))
    except Busy:
        pass  # closed again already
    except LookalikeError as error:
        log.warning("%s", error)
