"""The threads on which the server calls the library."""

import asyncio
import contextvars
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

Reply = TypeVar("Reply")

STALLED_SECONDS = 0.1


class Pools:
    """Bounded pools of threads.

    Most calls queue for one thread a core, since more would lose a sixth of their time to passing the GIL.
    Spare threads take over while that queue stands still, as it does behind huge uploads or a lock. Calls
    that read files or a whole collection have a pool of their own, so that no search waits for them.
    """

    def __init__(self, threads: int) -> None:
        cores = min(threads, os.cpu_count() or 1)
        self._main = ThreadPoolExecutor(cores, "lookalike")
        self._spare = ThreadPoolExecutor(threads - cores, "lookalike-spare") if threads > cores else None
        self._slow = ThreadPoolExecutor(threads, "lookalike-slow")
        # Only the event loop touches these.
        self._finished = 0  # calls of the main pool
        self._idle_spares = threads - cores

    async def run(self, call: Callable[[], Reply], *, slow: bool) -> Reply:
        """Call on a thread, in the request's context, which holds its key's restrictions."""
        call = partial(contextvars.copy_context().run, call)
        if slow:
            return await asyncio.wrap_future(self._slow.submit(call))
        queued = self._main.submit(call)
        reply = asyncio.wrap_future(queued)
        while self._spare and not reply.done():
            finished = self._finished
            await asyncio.wait([reply], timeout=STALLED_SECONDS)
            # A call that queued for a spare thread would go on waiting once the main ones were free.
            if self._finished == finished and self._idle_spares and queued.cancel():
                self._idle_spares -= 1
                try:
                    return await asyncio.wrap_future(self._spare.submit(call))
                finally:
                    self._idle_spares += 1
        self._finished += 1
        return await reply

    def close(self) -> None:
        for pool in filter(None, (self._main, self._spare, self._slow)):
            pool.shutdown(wait=False, cancel_futures=True)
