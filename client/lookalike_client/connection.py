"""Send requests to one server, and turn its answers into replies and errors."""

import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, TypeVar

import httpx2
from pydantic import BaseModel

from lookalike_types.errors import LookalikeError, ServerUnreachable, error_of
from lookalike_types.pictures import PictureSource, picture_bytes, picture_name
from lookalike_types.replies import API_PREFIX
from lookalike_types.validation import checked

Reply = TypeVar("Reply", bound=BaseModel)

RETRIED_STATUSES = (429, 503)
HTTP_DEFAULTS: dict[str, Any] = {
    # A proxy named in the environment is never the way to this machine.
    "mounts": dict.fromkeys(["all://127.0.0.1", "all://localhost", "all://[::1]"]),
    # The server closes a connection that is idle for five seconds, and a request sent just then is lost.
    "limits": httpx2.Limits(keepalive_expiry=3),
}


class Connection:
    """An HTTP client for one server, which waits while it is busy and raises its errors."""

    def __init__(self, url: str, key: str | None, retry_seconds: float, **http_options: Any) -> None:
        self._retry_seconds = retry_seconds
        self.http = httpx2.Client(base_url=url, **HTTP_DEFAULTS | http_options)
        if key:
            self.http.headers.update({b"Authorization": b"Bearer " + key.encode()})

    def ask(self, reply: type[Reply], method: str, path: str, **request: Any) -> Reply:
        """Send a request, and parse its reply as this model."""
        return reply.model_validate_json(self.send(method, path, **request).content)

    def send(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, object] | None = None,
        form: Mapping[str, object] | None = None,
        prefix: str = API_PREFIX,
        stream: bool = False,
        **request: Any,
    ) -> httpx2.Response:
        """Send a request, again for as long as the server says to, and raise its error if it fails."""
        deadline = time.monotonic() + self._retry_seconds
        request |= {"params": _as_text(query), "data": _as_text(form)}
        while True:
            with self._translating_errors():
                built = self.http.build_request(method, prefix + path, **request)
                response = self.http.send(built, stream=stream)
                if response.is_success or response.status_code == httpx2.codes.NOT_MODIFIED:
                    return response
                response.read()
            wait = _retry_after(response)
            if wait is None or time.monotonic() + wait > deadline:
                raise _error(response)
            time.sleep(wait)

    def download(self, path: str, query: Mapping[str, object]) -> Iterator[bytes]:
        """Ask now, so that an error is raised now, and return the body as it arrives."""

        def chunks() -> Iterator[bytes]:
            with closing(response), self._translating_errors():
                yield from response.iter_bytes()

        response = self.send("GET", path, query=query, stream=True)
        return chunks()

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except httpx2.TransportError as error:
            raise ServerUnreachable(
                f"No answer from {self.http.base_url.copy_with(userinfo=b'')} ({error!r}). "
                "Check the address, and that the server is running."
            ) from error


def given(declaration: type, options: Mapping[str, object]) -> dict[str, Any]:
    """Check options as `Library` does, and return those that were given. The server fills in the rest."""
    values: Mapping[str, Any] = checked(declaration, options)
    return {name: value for name, value in values.items() if name in options}


def upload(picture: PictureSource, name: str | None = None) -> tuple[str, bytes]:
    """Return a picture's file name and bytes."""
    name = os.path.basename(name or picture_name(picture)).encode(errors="replace").decode()
    return name or "upload", picture_bytes(picture)


def _as_text(options: Mapping[str, object] | None) -> dict[str, str]:
    """Encode options for a form or a URL: text as it is, everything else as JSON, and None not at all."""
    present = {name: value for name, value in (options or {}).items() if value is not None}
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in present.items()}


def _retry_after(response: httpx2.Response) -> int | None:
    seconds = response.headers.get("Retry-After", "")
    return int(seconds) if response.status_code in RETRIED_STATUSES and seconds.isdecimal() else None


def _error(response: httpx2.Response) -> LookalikeError:
    try:
        problem = response.json()
        error = error_of(problem["code"], problem["detail"])
    except (ValueError, KeyError, TypeError):  # the answer of a proxy, or of some other server
        error = LookalikeError(
            f"The server answered {response.status_code} {response.reason_phrase}. "
            "Check the address, and any proxy in between."
        )
    error.status = response.status_code
    return error
