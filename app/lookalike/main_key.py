"""The server's main key: the one in the settings, or one that is generated once and kept."""

import ipaddress
import os
import secrets
from pathlib import Path

from lookalike.settings import Settings
from lookalike_types.errors import NotFound

KEY_FILE = "api-key"
# It exists while the last server started on the data folder took its key from the settings.
OVERRIDDEN_FILE = "api-key-overridden"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def key_for_server(settings: Settings, host: str, *, has_named_keys: bool = False) -> str | None:
    """Choose the main key of a server that is starting. None only on loopback, with no key of any kind."""
    if settings.api_key:
        _in_data_folder(settings, OVERRIDDEN_FILE).touch()
    else:
        _in_data_folder(settings, OVERRIDDEN_FILE).unlink(missing_ok=True)
    if is_loopback(host) and not (settings.api_key or settings.read_only_key or has_named_keys):
        return None
    return main_key(settings)


def key_to_show(settings: Settings) -> str:
    """Return the main key, unless the server has one that is not known here."""
    if not settings.api_key and _in_data_folder(settings, OVERRIDDEN_FILE).exists():
        raise NotFound(
            "The server was last started with LOOKALIKE_API_KEY, so its key is that variable's value, "
            "which is not stored. Start it without the variable to use a generated key."
        )
    return main_key(settings)


def main_key(settings: Settings) -> str:
    if settings.api_key:
        return settings.api_key
    place = _in_data_folder(settings, KEY_FILE)
    if not (place.exists() and place.read_text().strip()):
        # Appended, so that processes which get here together agree on the first line.
        with open(place, "a", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(secrets.token_urlsafe(32) + "\n")
    return place.read_text().strip().splitlines()[0]


def _in_data_folder(settings: Settings, name: str) -> Path:
    folder = settings.data.expanduser()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder / name
