"""The one way that per-pixel loops are compiled."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise; division by zero gives inf or nan, as in NumPy.
OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk if any folder is writable, and run without the GIL."""
    compiled = numba.njit(nogil=True, **OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def subroutine(function: Function) -> Function:
    """Compile a function into the kernels that call it, which must be in its own folder."""
    return cast(Function, register_jitable(**OPTIONS)(function))


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba's cache on disk, with three changes that it has no public way to make; so its version is capped.

    - A file that is cut short, or a full disk, costs only time. With `cache=True` it fails every call.
    - Loading does not import the whole compiler, which would be a quarter of a search command's time.
    - A change to any file in a kernel's folder compiles it again, since its subroutines may be there.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._sources = _digest_of_sources(Path(function.__code__.co_filename).parent)  # as imported

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            rtsys.initialize(context)  # the memory allocator, which is all that compiled code needs
            return self._load_overload(signature, context)
        except Exception:  # unpickling raises errors of nearly every type
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return super()._index_key(signature, codegen), self._sources


@cache
def _digest_of_sources(folder: Path) -> str:
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(folder.glob("*.py"))))).hexdigest()
