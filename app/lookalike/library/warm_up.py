"""Load the kernels and the default method's index before the first user has to wait for them."""

import logging

import numpy as np

from lookalike.library.searching import Searching
from lookalike.library.store import DEFAULT_COLLECTION, Store
from lookalike.search.query import Query
from lookalike_indexer import imaging
from lookalike_indexer.catalog import collections
from lookalike_indexer.errors import Busy, LookalikeError

log = logging.getLogger("lookalike")


def warm_up(store: Store, searching: Searching) -> None:
    noise = np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)
    picture = imaging.encode_jpeg(noise)
    with store.database.read() as db:
        names = [collection.name for collection in collections.every(db)] or [DEFAULT_COLLECTION]
    try:
        for name in names:
            searching.search(Query(collection=name), picture)
        # This runs every other method's kernels, and loads none of their indexes.
        searching.compare(picture, imaging.preview(picture, 64), names[0], optional=False)
    except Busy:
        pass  # closed again already
    except LookalikeError as error:
        log.warning("%s", error)
