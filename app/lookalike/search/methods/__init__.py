"""The table of methods. To add one, write its module and name it here."""

from collections.abc import Iterable, Sequence
from typing import Any

from lookalike.search.method import Method
from lookalike.search.methods.auto import AUTO
from lookalike.search.methods.colors import COLORS
from lookalike.search.methods.copy import COPY
from lookalike.search.methods.fusion import FUSION
from lookalike.search.methods.neural import DINO, SIGLIP
from lookalike.search.methods.object import OBJECT
from lookalike.search.methods.texture import TEXTURE
from lookalike.search.methods.two_phase import TWO_PHASE
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.features.descriptor import BaseDescriptor
from lookalike_types.errors import InvalidRequest, MethodUnavailable
from lookalike_types.options import SearchOptions

METHODS = {
    method.name: method for method in (AUTO, FUSION, TWO_PHASE, OBJECT, COPY, COLORS, TEXTURE, DINO, SIGLIP)
}
DEFAULT_METHOD = AUTO.name

_METHOD_OPTIONS = {name for method in METHODS.values() for name in method.accepts}


def named(name: str) -> Method:
    if name not in METHODS:
        raise InvalidRequest(f"There is no method {name!r}. The methods are {', '.join(METHODS)}.")
    return METHODS[name]


def switched_on(switches: Sequence[str]) -> list[Method]:
    """The methods of a collection. Its `switches` are names, with a minus before those switched off."""
    return [
        method
        for method in METHODS.values()
        if not method.optional
        or method.name in switches
        or (method.on_at_first and f"-{method.name}" not in switches)
    ]


def switch(collection: Collection, on: Sequence[str] = (), off: Sequence[str] = ()) -> dict[str, Any]:
    """The changes to a collection that switch optional methods on and off."""
    for name in off:
        if not named(name).optional:
            raise InvalidRequest(f"`{name}` is part of every index, and cannot be switched off.")
        if name in on:
            raise InvalidRequest(f"`{name}` cannot be switched both on and off. Leave one out.")
    kept = [name for name in collection.methods if name.removeprefix("-") not in (*on, *off)]
    added = [name for name in on if named(name).optional and not named(name).on_at_first]
    removed = [f"-{name}" for name in off if named(name).on_at_first]
    default = None if collection.default_method in off else collection.default_method
    return {"methods": sorted({*kept, *added, *removed}), "default_method": default}


def usable(collection: Collection, name: str) -> Method:
    method = named(name)
    if method not in switched_on(collection.methods):
        raise MethodUnavailable(
            f"The collection {collection.name!r} is not indexed for `{name}`. "
            f"Run `lookalike index --with {name}` on it first."
        )
    return method


def default_of(collection: Collection) -> str:
    return collection.default_method or DEFAULT_METHOD


def descriptors_of(methods: Iterable[Method]) -> tuple[BaseDescriptor, ...]:
    return tuple(
        {descriptor.name: descriptor for method in methods for descriptor in method.descriptors}.values()
    )


def choose(collection: Collection, options: SearchOptions) -> Method:
    """Pick a search's method: the one named, else the default, else one that takes the options given."""
    asked = {field for field in _METHOD_OPTIONS if options.get(field) is not None}
    able = [name for name, method in METHODS.items() if asked <= method.accepts]
    given = options.get("method")
    wanted = default_of(collection) if given is None else named(given).name
    if given is None and options["verified"] and not named(wanted).verifies:
        wanted = AUTO.name
    if wanted in able:
        return usable(collection, wanted)
    fields = " and ".join(f"`{field}`" for field in sorted(asked))
    if not able:
        raise InvalidRequest(f"No method takes {fields} together. Leave one of them out.")
    if given not in (None, AUTO.name):
        raise InvalidRequest(
            f"The method `{wanted}` does not take {fields}. Use `{able[0]}`, or leave that out."
        )
    return usable(collection, able[0])
