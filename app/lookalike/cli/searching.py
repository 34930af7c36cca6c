"""`lookalike search`, `classify`, `compare` and `duplicates`."""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lookalike.cli.options import AsJson, Collection, Data, Method, opened, set_only
from lookalike.cli.output import complain, counted, print_json, print_table, say

if TYPE_CHECKING:
    from lookalike.library.replies import ImageInfo, Result

Crop = Annotated[
    str | None, typer.Option(metavar="X,Y,WIDTH,HEIGHT", help="A region, in fractions of the picture.")
]
Filter = Annotated[str | None, typer.Option(metavar="JSON", help='Conditions, such as {"label": "buses"}.')]
MinScore = Annotated[float | None, typer.Option(help="Leave out what scores less, from 0 to 1.")]
VERDICTS = {True: "yes", False: "no", None: "unknown"}


def search(
    image: Annotated[Path | None, typer.Argument(help="A picture file, or - for standard input.")] = None,
    method: Method = None,
    limit: Annotated[int, typer.Option(help="How many results, at most 1,000.")] = 20,
    offset: Annotated[int, typer.Option(help="How many to skip first.")] = 0,
    like: Annotated[list[int] | None, typer.Option(help="An image's id: more like it.")] = None,
    unlike: Annotated[list[int] | None, typer.Option(help="An image's id: less like it.")] = None,
    color: Annotated[
        list[str] | None, typer.Option(metavar="HEX[:WEIGHT]", help="A colour to look for.")
    ] = None,
    text: Annotated[str | None, typer.Option(help="Words, for a collection indexed with siglip.")] = None,
    crop: Crop = None,
    filter: Filter = None,
    group_by: Annotated[
        str | None, typer.Option(help="label or metadata.KEY: the best of each group.")
    ] = None,
    min_score: MinScore = None,
    explain: Annotated[bool, typer.Option("--explain", help="Say why each result matched.")] = False,
    exact: Annotated[bool, typer.Option("--exact", help="Scan every vector.")] = False,
    threshold: Annotated[
        float | None, typer.Option(help="two-phase: the largest histogram distance.")
    ] = None,
    candidates: Annotated[int | None, typer.Option(help="two-phase: how many phase one keeps.")] = None,
    metric: Annotated[str | None, typer.Option(help="two-phase: euclidean or cityblock.")] = None,
    collection: Collection = "default",
    data: Data = None,
    json_output: AsJson = False,
) -> None:
    """Find the images most like a picture, other images, colours or words."""
    options = set_only(
        method=method,
        like=like,
        unlike=unlike,
        colors=color and [dict(zip(("hex", "weight"), part.split(":", 1), strict=False)) for part in color],
        text=text,
        crop=_crop(crop),
        filter=_json("--filter", filter),
        group_by=group_by,
        min_score=min_score,
        threshold=threshold,
        candidates=candidates,
        metric=metric,
    )
    with opened(data) as library:
        reply = library.search(
            image and _picture(image),
            collection=collection,
            limit=limit,
            offset=offset,
            explain=explain,
            exact=exact,
            **options,
        )
        if not reply.results and not json_output:
            empty = not library.status(collection).images
            complain(
                "The collection is empty. Run `lookalike index FOLDER` first."
                if empty
                else "Nothing matches."
            )
    if reply.coverage is not None:
        complain(f"Only {reply.coverage:.0%} of the images were searched. Run `lookalike index` to finish.")
    if json_output:
        print_json(reply)
    elif reply.results:
        _print_results(reply.results)


def classify(
    image: Annotated[Path, typer.Argument(help="A picture file, or - for standard input.")],
    method: Method = None,
    crop: Crop = None,
    filter: Filter = None,
    min_score: MinScore = None,
    collection: Collection = "default",
    data: Data = None,
    json_output: AsJson = False,
) -> None:
    """Label a picture by the vote of the nearest labelled images."""
    options = set_only(method=method, crop=_crop(crop), filter=_json("--filter", filter), min_score=min_score)
    with opened(data) as library:
        reply = library.classify(_picture(image), collection=collection, **options)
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
    print_table(("method", "score"), ((name, f"{score:.3f}") for name, score in reply.scores.items()))


def duplicates(
    limit: Annotated[int | None, typer.Option(help="How many groups. Default: all.")] = None,
    offset: Annotated[int, typer.Option(help="How many groups to skip first.")] = 0,
    collection: Collection = "default",
    data: Data = None,
    json_output: AsJson = False,
) -> None:
    """List groups of exact and near copies, the best copy first. No file is touched."""
    with opened(data) as library:
        reply = library.duplicates(
            collection=collection, offset=offset, limit=1000 if limit is None else limit
        )
        while limit is None and reply.next_offset is not None:
            more = library.duplicates(collection=collection, offset=reply.next_offset, limit=1000)
            reply = more.model_copy(update={"groups": reply.groups + more.groups})
    if json_output:
        print_json(reply)
        return
    for group in reply.groups:
        rows = (
            (image.id, f"{image.width}x{image.height}", f"{image.size:,}", _place(image))
            for image in group.images
        )
        print_table(("id", "pixels", "bytes", "identical files" if group.identical else "near copies"), rows)
        say()
    megabytes = reply.reclaimable_bytes / 1e6
    say(f"{counted(reply.total, 'group')}. Keeping only the first of each would save {megabytes:,.1f} MB.")


def _print_results(results: list["Result"]) -> None:
    columns: dict[str, list[object]] = {
        "score": [f"{result.score:.3f}" for result in results],
        "id": [result.id for result in results],
        "label": [result.label for result in results],
        "copy": [None if result.is_copy is None else VERDICTS[result.is_copy] for result in results],
        "path": [_place(result) for result in results],
        "why": [result.explain and json.dumps(result.explain) for result in results],
    }
    shown = {name: cells for name, cells in columns.items() if any(cells)}
    print_table(list(shown), zip(*shown.values(), strict=True))


def _place(image: "ImageInfo") -> str:
    return os.path.join(image.folder, image.path) if image.folder else f"{image.path} (uploaded)"


def _picture(path: Path) -> Path | bytes:
    return sys.stdin.buffer.read() if str(path) == "-" else path


def _crop(text: str | None) -> Any:
    if text is None or text.startswith("{"):
        return _json("--crop", text)
    if text.count(",") != 3:
        raise typer.BadParameter("give four fractions, such as 0.1,0.2,0.5,0.5", param_hint="--crop")
    return dict(zip(("x", "y", "width", "height"), text.split(","), strict=True))


def _json(option: str, text: str | None) -> Any:
    try:
        return None if text is None else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise typer.BadParameter(f"it must be JSON ({error})", param_hint=option) from None
