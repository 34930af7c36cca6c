"""A file's bytes to what the catalog stores of it. This is the code that workers run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from lookalike_indexer.content import Content, content_hash, read_file
from lookalike_indexer.features.descriptor import BaseDescriptor, DecodedImage
from lookalike_indexer.imaging import Facts, decode, decodes_differently, read_facts
from lookalike_types.errors import LimitExceeded, UnreadableImage


@dataclass(frozen=True)
class Recipe:
    """What to compute for each picture."""

    descriptors: tuple[BaseDescriptor, ...]
    max_pixels: int
    since: int | None = None  # a decoding version: describe only the files whose pixels differ from its


class Described(NamedTuple):
    content: Content
    vectors: tuple[bytes, ...]  # in the recipe's order


class SamePixels(NamedTuple):
    """A file that was not described, since it decodes as it did at the recipe's `since`."""

    hash: bytes
    facts: Facts


class Failed(NamedTuple):
    reason: str
    lasting: bool = True  # not worth another try until the file changes


Source = Path | bytes
Outcome = Described | SamePixels | Failed


def unreadable(error: OSError) -> Failed:
    return Failed(f"The file cannot be read: {error.strerror}.", lasting=False)


def describe(data: bytes, recipe: Recipe) -> Described:
    """Describe one picture. Raises `UnreadableImage` or `LimitExceeded`."""
    return _described([_decoded(data, recipe)], recipe)[0]


def describe_each(sources: Sequence[Source], recipe: Recipe) -> list[Outcome]:
    """Describe several pictures. One that cannot be read gives a `Failed` in its place."""
    together = any(descriptor.heavy for descriptor in recipe.descriptors)
    opened = (_opened(source, recipe) for source in sources)
    if not together:  # one at a time, while its pixels are still in the processor's cache
        return [
            item if isinstance(item, SamePixels | Failed) else _described([item], recipe)[0]
            for item in opened
        ]
    items = list(opened)
    described = iter(
        _described([item for item in items if not isinstance(item, SamePixels | Failed)], recipe)
    )
    return [item if isinstance(item, SamePixels | Failed) else next(described) for item in items]


def _opened(source: Source, recipe: Recipe) -> tuple[Content, DecodedImage] | SamePixels | Failed:
    try:
        data = source if isinstance(source, bytes) else read_file(source)
        if recipe.since is not None and not decodes_differently(data, recipe.since):
            return SamePixels(content_hash(data), read_facts(data))
        return _decoded(data, recipe)
    except UnreadableImage as error:
        return Failed(str(error))
    except LimitExceeded as error:
        return Failed(str(error), lasting=False)  # the limit may be raised
    except OSError as error:
        return unreadable(error)
    except MemoryError:
        return Failed("There was not enough memory to decode it.", lasting=False)


def _decoded(data: bytes, recipe: Recipe) -> tuple[Content, DecodedImage]:
    picture = decode(data, max_pixels=recipe.max_pixels)
    content = Content(
        content_hash(data), len(data), picture.width, picture.height, picture.media_type, picture.facts
    )
    return content, DecodedImage(picture.pixels)


def _described(decoded: Sequence[tuple[Content, DecodedImage]], recipe: Recipe) -> list[Described]:
    if not decoded:
        return []
    images = [image for _, image in decoded]
    columns = [descriptor.records(images) for descriptor in recipe.descriptors]
    return [
        Described(content, tuple(vectors)) for (content, _), *vectors in zip(decoded, *columns, strict=True)
    ]
