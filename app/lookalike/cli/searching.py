"""`lookalike search`, `classify` and `compare`."""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lookalike.cli.options import AsJson, Collection, Data, opened, with_options
from lookalike.cli.output import complain, print_json, print_table, say, shown_path
from lookalike_indexer.paths import as_text
from lookalike_types.options import DEFAULT_COLLECTION, ClassifyOptions, SearchOptions

if TYPE_CHECKING:
    from lookalike_types.replies import Result, SearchFailure, SearchReply

NO_MATCH = "Nothing matches."
VERDICTS = {True: "yes", False: "no", None: "unknown"}


@with_options(SearchOptions)
def search(
    images: Annotated[
        list[Path] | None,
        typer.Argument(help="Picture files, each searched for in turn; - is standard input."),
    ] = None,
    data: Data = None,
    json_output: AsJson = False,
    **options: Any,
) -> None:
    """Find the images most like a picture, other images, colours or words."""
    with opened(data) as library:
        if images and len(images) > 1:
            _print_batch(images, library.search_many(list(map(_picture, images)), **options), json_output)
            return
        reply = library.search(_picture(images[0]) if images else None, **options)
        if not reply.results and not json_output:
            empty = not library.status(options.get("collection", DEFAULT_COLLECTION)).images
            complain("The collection is empty. Run `lookalike index FOLDER` first." if empty else NO_MATCH)
    for warning in _warnings(reply):
        complain(warning)
    if json_output:
        print_json(reply)
    elif reply.results:
        _print_results(reply.results)


@with_options(ClassifyOptions, only=("collection", "method", "crop", "filter", "limit", "min_score"))
def classify(
    image: Annotated[Path, typer.Argument(help="A picture file, or - for standard input.")],
    data: Data = None,
    json_output: AsJson = False,
    **options: Any,
) -> None:
    """Label a picture by the vote of the nearest labelled images."""
    with opened(data) as library:
        reply = library.classify(_picture(image), **options)
    for warning in reply.warnings:
        complain(warning)
    if json_output:
        print_json(reply)
        return
    say(
        "No label: nothing is near."
        if reply.label is None
        else f"{reply.label} (confidence {reply.confidence:.2f})"
    )
    say()
    _print_results(reply.results)


def compare(
    first: Annotated[str, typer.Argument(help="A picture file, or an image's id.")],
    second: Annotated[str, typer.Argument(help="A picture file, or an image's id.")],
    collection: Collection = "default",
    data: Data = None,
    json_output: AsJson = False,
) -> None:
    """Score two pictures, and say whether one is a copy of the other."""
    one, other = (
        int(name) if name.isdecimal() and not os.path.exists(name) else name for name in (first, second)
    )
    with opened(data) as library:
        reply = library.compare(one, other, collection)
    if json_output:
        print_json(reply)
        return
    say(f"Copy: {VERDICTS[reply.is_copy]}{', byte for byte' if reply.identical else ''}")
    if reply.match == "object":
        say("They show the same object.")
    print_table(("method", "similarity"), ((name, f"{score:.3f}") for name, score in reply.scores.items()))


def _print_batch(paths: list[Path], replies: "list[SearchReply | SearchFailure]", json_output: bool) -> None:
    """Print each file's reply. Exits with 1 if any of them was refused."""
    from lookalike_types.replies import SearchReply

    answered = [reply for reply in replies if isinstance(reply, SearchReply)]
    for warning in dict.fromkeys(warning for reply in answered for warning in _warnings(reply)):
        complain(warning)
    named = list(zip(map(as_text, map(os.fsencode, paths)), replies, strict=True))
    if json_output:
        print_json({"replies": [{"query": name, **reply.model_dump()} for name, reply in named]})
    for name, reply in named:
        if not isinstance(reply, SearchReply):
            complain(f"Error: {name}: {reply.detail}")
        elif not json_output:
            say(f"{name}: {'' if reply.results else NO_MATCH}".rstrip())
            if reply.results:
                _print_results(reply.results)
            say()
    if len(answered) < len(replies):
        raise typer.Exit(1)


def _warnings(reply: "SearchReply") -> list[str]:
    if reply.coverage is None:
        return reply.warnings
    partial = f"Only {reply.coverage:.0%} of the images were searched. Run `lookalike index` to finish."
    return [*reply.warnings, partial]


def _print_results(results: list["Result"]) -> None:
    columns: dict[str, list[object]] = {
        "similarity": [f"{result.similarity:.3f}" for result in results],
        "match": [None if result.match == "similar" else result.match for result in results],
        "id": [result.id for result in results],
        "label": [result.label for result in results],
        "copy": [None if result.is_copy is None else VERDICTS[result.is_copy] for result in results],
        "path": [shown_path(result) for result in results],
        "why": [result.explain and json.dumps(result.explain) for result in results],
    }
    shown = {name: cells for name, cells in columns.items() if any(cells)}
    print_table(list(shown), zip(*shown.values(), strict=True))


def _picture(path: Path) -> Path | bytes:
    return sys.stdin.buffer.read() if str(path) == "-" else path
