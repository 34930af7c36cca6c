"""What every route works with: the library, and bounded pools that keep its work off the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Depends, Request

from lookalike.api.access import Access
from lookalike.api.observing import Metrics
from lookalike.library import Library

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Service:
    library: Library
    access: Access
    metrics: Metrics
    pool: ThreadPoolExecutor
    file_pool: ThreadPoolExecutor  # apart, so that previews from a slow share do not hold searches up

    async def run(self, work: Callable[[Library], Answer]) -> Answer:
        return await asyncio.get_running_loop().run_in_executor(self.pool, work, self.library)

    async def read_files(self, work: Callable[[Library], Answer]) -> Answer:
        return await asyncio.get_running_loop().run_in_executor(self.file_pool, work, self.library)


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Served = Annotated[Service, Depends(_service)]
