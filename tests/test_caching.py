"""A cached property has one value, such as `Library`'s finder of duplicates with its locks."""

import threading
from concurrent.futures import ThreadPoolExecutor

from lookalike_indexer.caching import cached_property


def test_threads_that_compute_a_property_at_once_share_one_value():
    both_began = threading.Barrier(2, timeout=30)

    class Owner:
        @cached_property
        def part(self):
            both_began.wait()
            return object()

    owner = Owner()
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: owner.part, range(2))
    assert first is second is owner.part
