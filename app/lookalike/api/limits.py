"""Bounds on the size of a request, and on how many are taken in at once."""

import asyncio
import re

from starlette.datastructures import Headers
from starlette.formparsers import MultiPartParser
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lookalike.api.problems import error_response
from lookalike.settings import MEGABYTE, Settings
from lookalike_types.errors import Busy, LimitExceeded, LookalikeError, RequestTimeout
from lookalike_types.replies import API_PREFIX

# Large bodies end up in memory, so only this many uploads' worth are taken in together.
BODIES_AT_ONCE = 3
# A client that stops sending must not keep its place for ever.
SILENCE_SECONDS = 30
# Starlette would write any upload over 1 MB to a temporary file, by a thread for each chunk.
MultiPartParser.spool_max_size = 32 * MEGABYTE
BASE64_START = re.compile(rb'"image_base64"\s{0,16}:\s{0,16}"')
BASE64_START_BYTES = 48  # the most that it matches


class Base64Counter:
    """Counts the bytes of the pictures in a JSON body as it arrives, without parsing it.

    Parsing costs far more for each byte of the rest, so only pictures may make a JSON body large.
    """

    def __init__(self) -> None:
        self.total = 0
        self._in_picture = False
        self._tail = b""

    def feed(self, chunk: bytes) -> None:
        data, self._tail, at = self._tail + chunk, b"", 0
        if b"\0" in data:  # UTF-16 or UTF-32, in which these bytes would mean something else
            return
        while True:
            if self._in_picture:
                end = data.find(b'"', at)
                self.total += (len(data) if end < 0 else end) - at
                if end < 0:
                    return
                at = end
            start = BASE64_START.search(data, at)
            self._in_picture = start is not None
            if not start:
                self._tail = data[max(at, len(data) - BASE64_START_BYTES) :]
                return
            at = start.end()


class LimitsMiddleware:
    """Refuses a body that is too large for its route, and requests past the queue's length.

    Its counts are only touched on the event loop, so they need no lock.
    """

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings
        self._options_bytes = options_bytes(settings)
        self._requests = 0
        self._bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith(API_PREFIX):
            await self._app(scope, receive, send)
            return
        headers = Headers(scope=scope)
        is_form = headers.get("content-type", "").lower().startswith("multipart/")
        pictures = scope["rule"].uploads * (1 if is_form else 4 / 3)  # base64 takes four bytes for three
        base64, received, reserved, is_complete = Base64Counter(), 0, 0, False

        def admit(size: int) -> None:
            """Check a body of this size, and reserve its part of the memory for large bodies."""
            nonlocal reserved
            self._check_size(size, pictures)
            if (large := size - self._options_bytes - reserved) > 0:
                if self._bytes + large > BODIES_AT_ONCE * self._settings.max_upload_bytes:
                    raise Busy("The server is taking in too many large uploads at once. Try again shortly.")
                self._bytes += large
                reserved += large

        async def receive_checked() -> Message:
            nonlocal received, is_complete
            if is_complete:  # a reply that streams waits here, however long, to hear of a disconnect
                return await receive()
            try:
                async with asyncio.timeout(SILENCE_SECONDS):
                    message = await receive()
            except TimeoutError:
                raise RequestTimeout(
                    f"Nothing arrived for {SILENCE_SECONDS} seconds. Send the request again."
                ) from None
            chunk, is_complete = message.get("body", b""), not message.get("more_body")
            received += len(chunk)
            admit(received)
            if not is_form:
                base64.feed(chunk)
                self._check_size(received - base64.total, pictures=0)
            return message

        try:
            if self._requests >= self._settings.threads + self._settings.max_waiting:
                raise Busy("The server has all the requests that it can queue. Try again shortly.")
            admit(int(headers.get("content-length", 0)))
        except LookalikeError as error:
            await error_response(error, scope)(scope, receive, send)
            return
        self._requests += 1
        try:
            await self._app(scope, receive_checked, send)
        finally:
            self._requests -= 1
            self._bytes -= reserved

    def _check_size(self, size: int, pictures: float) -> None:
        if pictures:
            self._settings.check_upload_size((size - self._options_bytes) / pictures)
        elif size > self._options_bytes:
            raise LimitExceeded(
                f"Apart from any picture, the request is over {self._options_bytes // 1024} KB. "
                f"Metadata can be {self._settings.max_metadata_kb:g} KB at most (LOOKALIKE_MAX_METADATA_KB)."
            )


def options_bytes(settings: Settings) -> int:
    """The size limit for everything in a request but its pictures. JSON can escape text sixfold."""
    return max(MEGABYTE // 2, int(6 * 1024 * settings.max_metadata_kb))
