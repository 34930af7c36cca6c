"""Counting bits inside kernels."""

from typing import Any

from numba import types
from numba.extending import intrinsic


@intrinsic  # type: ignore[untyped-decorator]
def bit_count(_: Any, value: Any) -> Any:
    """The number of ones in a `uint64`, by the processor's own instruction."""
    return types.int64(value), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])
