"""Download pictures from http(s) addresses, within limits on hosts, size, time and redirects."""

import asyncio
import threading
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from functools import cache
from importlib.metadata import version
from typing import Any

import httpx2

from lookalike.settings import Settings
from lookalike_types.errors import FetchFailed, Forbidden, InvalidRequest

AT_ONCE = 8
MAX_REDIRECTS = 5
MAX_ADDRESS = 8192
RETRY_SECONDS = (0.5, 2.0)  # the waits before further tries, unless the host names its own
RETRIED_STATUSES = (429, 502, 503, 504)
# A host that has not answered this many times in a row is given up, so that a long list ends.
GIVE_UP_AFTER = 24


class Fetcher:
    """Downloads several pictures at a time, on a thread of its own.

    `hosts` are the only ones that it contacts, redirects included; None allows any.
    """

    def __init__(self, settings: Settings, hosts: Sequence[str] | None) -> None:
        self._settings = settings
        self._hosts = hosts
        self._failures_in_a_row: Counter[bytes] = Counter()
        self._slots = asyncio.Semaphore(AT_ONCE)
        self._client = httpx2.AsyncClient(timeout=None, **_client_options())  # one deadline covers everything
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="lookalike-fetch", daemon=True)
        self._thread.start()

    def submit(self, address: str) -> Future[bytes]:
        """Start a download. The future raises `InvalidRequest`, `Forbidden` or `FetchFailed`."""
        return asyncio.run_coroutine_threadsafe(self._fetch(address), self._loop)

    def close(self) -> None:
        """Cancel the downloads under way."""
        asyncio.run_coroutine_threadsafe(self._shut_down(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _shut_down(self) -> None:
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._client.aclose()
        await self._loop.shutdown_asyncgens()

    async def _fetch(self, address: str) -> bytes:
        url = checked_address(address, self._hosts)
        async with self._slots:
            if self._failures_in_a_row[url.netloc] >= GIVE_UP_AFTER:
                raise FetchFailed(f"{url.host} has stopped answering. Import the list again later.")
            seconds = self._settings.fetch_seconds
            try:
                async with asyncio.timeout(seconds):
                    return await self._download(url)
            except TimeoutError:
                reason = f"it took over {seconds:g} s, the limit of LOOKALIKE_FETCH_SECONDS"
            except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
                reason = str(error) or type(error).__name__
            self._failures_in_a_row[url.netloc] += 1
            raise FetchFailed(f"The picture could not be fetched from {url.host} ({reason}).")

    async def _download(self, first: httpx2.URL) -> bytes:
        url, redirects, waits = first, 0, list(RETRY_SECONDS)
        while True:
            async with self._client.stream("GET", url) as response:
                self._failures_in_a_row.pop(first.netloc, None)
                if response.status_code == 200:
                    return await self._body(response)
            if response.next_request is not None:
                redirects += 1
                if redirects > MAX_REDIRECTS:
                    raise FetchFailed(f"The address redirects more than {MAX_REDIRECTS} times.")
                url = checked_address(str(response.next_request.url), self._hosts)
            elif response.status_code in RETRIED_STATUSES and waits:
                asked, wait = response.headers.get("Retry-After", ""), waits.pop(0)
                await asyncio.sleep(float(asked) if asked.isdecimal() else wait)
            else:
                raise FetchFailed(f"{url.host} answered {response.status_code}. Check the address.")

    async def _body(self, response: httpx2.Response) -> bytes:
        limit = self._settings.max_upload_bytes
        declared = response.headers.get("Content-Length", "")
        data = bytearray()
        if not declared.isdecimal() or float(declared) <= limit:
            async for part in response.aiter_raw():  # raw, so that nothing unpacks past the limit
                data += part
                if len(data) > limit:
                    break
            else:
                return bytes(data)
        raise FetchFailed(
            f"The picture is over {self._settings.max_upload_mb:g} MB, the limit of LOOKALIKE_MAX_UPLOAD_MB."
        )


@cache
def _client_options() -> dict[str, Any]:
    """The HTTP client's options. They are cached, since loading certificates takes longer than a search."""
    headers = {"User-Agent": f"Lookalike/{version('lookalike')}", "Accept-Encoding": "identity"}
    return {"headers": headers, "verify": httpx2.create_ssl_context()}


def checked_address(address: str, hosts: Sequence[str] | None) -> httpx2.URL:
    """Parse an address, and refuse it unless its host is allowed. The request is made from the result."""
    try:
        url = httpx2.URL(address)
        is_valid = url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16
    except (httpx2.InvalidURL, UnicodeError):
        is_valid = False
    if not is_valid or len(address) > MAX_ADDRESS:
        raise InvalidRequest("That is not a valid http or https address.")
    if hosts is not None and not any(_is_host(url, listed) for listed in hosts):
        raise Forbidden(
            f"Pictures are not fetched from {url.netloc.decode()}. "
            "Whoever runs Lookalike can list that host in LOOKALIKE_FETCH_HOSTS."
        )
    return url


def _is_host(url: httpx2.URL, listed: str) -> bool:
    """Whether an address is on a listed host: `host`, `host:port` or `*.domain`, perhaps after a scheme."""
    scheme, _, place = listed.lower().rstrip("/").rpartition("://")
    default_port = 443 if url.scheme == "https" else 80
    for host in url.host, url.raw_host.decode():  # as written, and as IDNA
        host = f"[{host}]" if ":" in host else host
        for name in host, f"{host}:{url.port or default_port}":
            if name == place or (place.startswith("*.") and name.endswith(place[1:])):
                return scheme in ("", url.scheme)
    return False


def fetch_one(settings: Settings, address: str) -> bytes:
    """Download one picture, from a host that the operator has listed."""
    checked_address(address, settings.fetch_hosts)
    fetcher = Fetcher(settings, settings.fetch_hosts)
    try:
        return fetcher.submit(address).result()
    finally:
        fetcher.close()
