"""Who may ask what. It is middleware, so a request is turned away before its body is read."""

import hmac
from dataclasses import dataclass

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from lookalike.api.problems import refusal
from lookalike.api.routing import Rule, RuleTable
from lookalike.keys import is_loopback
from lookalike.settings import Settings
from lookalike_indexer.catalog.access import Role
from lookalike_types.errors import Forbidden, LookalikeError, Unauthorized

COOKIE = "lookalike_session"
SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
ROLES = ("search", "read", "write")  # each may do all that those before it may


@dataclass(frozen=True)
class Access:
    settings: Settings
    key: str | None

    def session(self, role: Role) -> str:
        """What the cookie holds. It stands for a key without being it, and ends when the key changes."""
        return hmac.new((self._keys()[role] or "").encode(), b"session", "sha256").hexdigest()

    def admit(self, request: HTTPConnection, rule: Rule) -> Role | None:
        """The caller's role; None for one who asks, with no key, for something that is open."""
        method, headers = request.scope["method"], request.headers
        self._check_host(headers.get("host", ""))
        bearer = self._role_by_bearer(headers.get("authorization", ""))
        # A browser sends cookies and plain requests for any page, but a key only for one that has it.
        if method not in SAFE_METHODS and bearer is None:
            self._check_origin(headers.get("origin"), headers.get("host", ""))
        if self.key is None:
            return "write"
        role = bearer or self._role_by_cookie(request.cookies.get(COOKIE, ""))
        if role is None and rule.role:
            raise Unauthorized(
                "This server needs its key, sent as `Authorization: Bearer KEY`. `lookalike key` shows it."
            )
        if role and rule.role and ROLES.index(role) < ROLES.index(rule.role):
            raise Forbidden("This key can only search. Use the server's main key to change anything.")
        return role

    def _check_host(self, host: str) -> None:
        """With no key, this is what stops a foreign page that has pointed its own name at this machine."""
        allowed = [name.lower() for name in self.settings.allowed_hosts]
        name = (
            (host if host.endswith("]") or ":" not in host else host.rpartition(":")[0]).strip("[]").lower()
        )
        if (self.key is None or allowed) and not (
            is_loopback(name) or {name, host.lower(), "*"} & set(allowed)
        ):
            raise Forbidden(
                "This server does not answer to that Host. Add the name to LOOKALIKE_ALLOWED_HOSTS."
            )

    def _check_origin(self, origin: str | None, host: str) -> None:
        if origin is not None and not {origin, "*"} & {
            f"http://{host}",
            f"https://{host}",
            *self.settings.cors_origins,
        }:
            raise Forbidden(
                "Pages from that Origin may not send to this server. Add it to LOOKALIKE_CORS_ORIGINS."
            )

    def _role_by_bearer(self, header: str) -> Role | None:
        scheme, _, given = header.partition(" ")
        if scheme.lower() != "bearer":
            return None
        sent = given.strip().encode("latin-1")
        return next(
            (role for role, key in self._keys().items() if key and hmac.compare_digest(sent, key.encode())),
            None,
        )

    def _role_by_cookie(self, cookie: str) -> Role | None:
        roles = [role for role, key in self._keys().items() if key]
        return next(
            (role for role in roles if hmac.compare_digest(cookie.encode(), self.session(role).encode())),
            None,
        )

    def _keys(self) -> dict[Role, str | None]:
        return {"write": self.key, "read": self.settings.read_only_key}


class AccessMiddleware:
    def __init__(self, app: ASGIApp, access: Access, rules: RuleTable) -> None:
        self._app = app
        self._access = access
        self._rules = rules

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["rule"] = self._rules.find(scope)
            try:
                scope["role"] = self._access.admit(HTTPConnection(scope), scope["rule"])
            except LookalikeError as error:
                await refusal(error)(scope, receive, send)
                return
        await self._app(scope, receive, send)
