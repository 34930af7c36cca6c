"""Reverse image search for your own pictures."""

from typing import TYPE_CHECKING, Any

from lookalike_types.errors import LookalikeError

if TYPE_CHECKING:
    from lookalike.library import Library

__all__ = ["Library", "LookalikeError"]


def __getattr__(name: str) -> Any:
    """`Library` loads on first use, so that `lookalike --help` does not wait for the kernels."""
    if name != "Library":
        raise AttributeError(name)
    from lookalike.library import Library

    return Library
