"""How long work tells of its progress."""

from collections.abc import Callable

# (what is being done, how many are done, of how many if that is known)
Advance = Callable[[str, int, int | None], None]
