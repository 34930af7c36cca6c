"""Who may ask what. It is middleware, so a request is turned away before its body is read."""

import asyncio
import hmac
import re
import time
from typing import get_args

from starlette.datastructures import Headers
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from lookalike.api.problems import error_response
from lookalike.api.routing import Rule, RuleTable
from lookalike.library import Library
from lookalike.library.keys import KEY_PREFIX, hash_of, settings_key
from lookalike.main_key import is_loopback, main_key
from lookalike.restrictions import acting_as
from lookalike_indexer.catalog.access import Key
from lookalike_types.errors import Forbidden, LookalikeError, Unauthorized
from lookalike_types.options import Role

ROLES = get_args(Role)
SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
PROXY_HEADER = re.compile(r"forwarded|via|x-real-ip|x-forwarded-.*")
HOST = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:.]+)\]|(?P<name>[a-z0-9_.-]+))(?::(?P<port>[0-9]{1,5}))?")
COOKIE_PREFIX = "lookalike_session"
MAX_COOKIES = 20
# How often a server with no key looks whether a named key has been added.
KEY_CHECK_SECONDS = 0.25
LOCAL_USER = settings_key("", "write")


class Access:
    """Finds the key behind a request, and checks it against the route's rule."""

    def __init__(self, library: Library, key: str | None) -> None:
        self._library = library
        self._settings = library.settings
        self._next_key_check = 0.0
        self._settings_keys: list[Key] = []
        if key is not None:
            self._require_keys(key)

    @property
    def key_required(self) -> bool:
        return bool(self._settings_keys)

    async def admit(self, request: HTTPConnection, rule: Rule) -> Key | None:
        """Return the caller's key, or raise if the rule refuses it. None is a caller who needs no key."""
        key = await self._identify(request, rule)
        if rule.signed and "signature" in request.query_params:
            path, query = request.scope["path"], request.scope["query_string"].decode("latin-1")
            return await asyncio.to_thread(self._library.keys.signer_of, path, query)
        _authorize(key, rule)
        return key

    async def _identify(self, request: HTTPConnection, rule: Rule) -> Key | None:
        """Return the caller's key, or None if the request bears no valid one."""
        headers, keys = request.headers, self._library.keys
        bearer = bearer_of(headers)
        is_named = bearer.startswith(KEY_PREFIX.encode())
        if not self.key_required and (is_named or time.monotonic() >= self._next_key_check):
            if await asyncio.to_thread(keys.list):
                self._require_keys(main_key(self._settings))
            self._next_key_check = time.monotonic() + KEY_CHECK_SECONDS
        if not self.key_required:
            _refuse_proxies(request, rule)
        self._check_host(headers.get("host", ""))

        if key := self._settings_key(bearer) or (is_named and await asyncio.to_thread(keys.find, bearer)):
            return key
        # A browser sends cookies and plain requests for any page, but a key only for one that has it.
        if request.scope["method"] not in SAFE_METHODS:
            self._check_origin(headers)
        if not self.key_required:
            return None if is_named else LOCAL_USER
        if sessions := await self.sessions(request):
            return sessions.get(cookie_name(headers)) or next(iter(sessions.values()))
        return None

    async def sessions(self, request: HTTPConnection) -> dict[str, Key]:
        """The key behind each live session cookie, by the cookie's name.

        A browser sends the cookies of every server on the host, and those of another index match nothing.
        """
        names = [name for name in request.cookies if name.startswith(COOKIE_PREFIX)][:MAX_COOKIES]
        found = {
            name: await asyncio.to_thread(
                self._library.keys.find_session, request.cookies[name], self._settings_keys
            )
            for name in names
        }
        return {name: key for name, key in found.items() if key}

    def _require_keys(self, main: str) -> None:
        self._settings_keys = [settings_key(main, "write")]
        if self._settings.read_only_key:
            self._settings_keys.append(settings_key(self._settings.read_only_key, "read"))

    def _settings_key(self, bearer: bytes) -> Key | None:
        sent = hash_of(bearer)
        return next((key for key in self._settings_keys if hmac.compare_digest(key.hash, sent)), None)

    def _check_host(self, host: str) -> None:
        """Refuse an unknown Host. With no key, this stops a page that points its name at this machine."""
        allowed = {name.lower() for name in self._settings.allowed_hosts}
        if "*" in allowed or (self.key_required and not allowed):
            return
        parts = HOST.fullmatch(host.lower())
        name = parts and (parts["name"] or parts["ipv6"])
        if not (name and (is_loopback(name) or {name, host.lower()} & allowed)):
            raise Forbidden(
                "This server does not answer to that Host. Add the name to LOOKALIKE_ALLOWED_HOSTS."
            )

    def _check_origin(self, headers: Headers) -> None:
        origin, host = headers.get("origin"), headers.get("host", "")
        allowed = {f"http://{host}", f"https://{host}", *self._settings.cors_origins}
        if origin is not None and not {origin, "*"} & allowed:
            raise Forbidden(
                "Pages from that Origin may not send to this server. Add it to LOOKALIKE_CORS_ORIGINS."
            )


class AccessMiddleware:
    """Leaves the route's `rule` and the caller's key, as `user`, in the scope."""

    def __init__(self, app: ASGIApp, access: Access, rules: RuleTable) -> None:
        self._app = app
        self._access = access
        self._rules = rules

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        scope["rule"] = rule = self._rules.find(scope)
        try:
            scope["user"] = key = await self._access.admit(HTTPConnection(scope), rule)
        except LookalikeError as error:
            await error_response(error, scope)(scope, receive, send)
            return
        with acting_as(key):
            await self._app(scope, receive, send)


def bearer_of(headers: Headers) -> bytes:
    scheme, _, key = headers.get("authorization", "").encode("latin-1").partition(b" ")
    return key.strip() if scheme.lower() == b"bearer" else b""


def cookie_name(headers: Headers) -> str:
    """Name this server's session cookie. Browsers share cookies between ports, so it has the port in it."""
    parts = HOST.fullmatch(headers.get("host", "").lower())
    return f"{COOKIE_PREFIX}_{parts['port']}" if parts and parts["port"] else COOKIE_PREFIX


def _refuse_proxies(request: HTTPConnection, rule: Rule) -> None:
    """Refuse a request that came through a proxy, where anyone's would seem to be from this machine.

    nginx adds no header unless told to, but it speaks HTTP/1.0, as otherwise only health checks do.
    """
    is_nginx = request.scope["http_version"] == "1.0" and rule.role is not None
    if is_nginx or any(map(PROXY_HEADER.fullmatch, request.headers)):
        raise Forbidden(
            "This request came through a proxy, or in HTTP/1.0 as from one, and the server has no key. "
            "Set LOOKALIKE_API_KEY and start it again."
        )


def _authorize(key: Key | None, rule: Rule) -> None:
    if rule.role is None:
        return
    if key is None:
        raise Unauthorized(
            "This server needs a key, sent as `Authorization: Bearer KEY`. `lookalike key` shows it."
        )
    if ROLES.index(key.role) < ROLES.index(rule.role):
        raise Forbidden(f"This key's role is `{key.role}`. Use a key with the role `{rule.role}`.")
    if rule.whole_index and key.collection is not None:
        raise Forbidden("This key is for one collection. Use a key that is for all of them.")
