"""The server's key: the one in the settings, or one that is generated once and kept."""

import ipaddress
import os
import secrets
import tempfile
from contextlib import suppress

from lookalike.settings import Settings

KEY_FILE = "api-key"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def key_for(settings: Settings, host: str) -> str | None:
    """None only on loopback, and only when no key of either kind is set."""
    if is_loopback(host) and not (settings.api_key or settings.read_only_key):
        return None
    return api_key(settings)


def api_key(settings: Settings) -> str:
    if settings.api_key:
        return settings.api_key
    place = settings.data.expanduser() / KEY_FILE
    with suppress(FileNotFoundError):
        if kept := place.read_text().strip():
            return kept
    place.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=place.parent, delete=False) as file:  # for its owner alone
        file.write(secrets.token_urlsafe(32) + "\n")
    os.replace(file.name, place)
    return place.read_text().strip()
