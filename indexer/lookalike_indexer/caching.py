"""A `cached_property` that takes no lock."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class cached_property(Generic[Value]):
    """A property that is kept on its instance. Threads that compute it at once all get the first value.

    Python 3.11's own has one lock for all instances, so searches on different threads would take turns.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute

    def __get__(self, instance: object, owner: type) -> Value:
        computed = self._compute(instance)
        value: Value = vars(instance).setdefault(self._compute.__name__, computed)
        return value
