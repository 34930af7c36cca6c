"""`auto` and the ways of asking: `python -m benchmarks.auto precision|classify|colors|batch`."""

import base64
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import numpy as np
import psutil
import typer

from benchmarks.common import DATA, pictures, print_table
from benchmarks.processes import run, server
from lookalike import Library
from lookalike.evaluation.retrieval import evaluate, every_image
from lookalike_types.options import Color, SearchOptions

CUTOFFS = {"wang": 20, "flowers17": 20, "ukbench": 3}

Keep = Annotated[Path | None, typer.Option(help="Keep the index here, for the next run.")]

app = typer.Typer(add_completion=False)


@contextmanager
def opened(keep: Path | None) -> Iterator[Library]:
    with tempfile.TemporaryDirectory() as scratch, Library(keep or scratch, database_url=None) as library:
        yield library


def index_set(library: Library, name: str) -> None:
    library.index(DATA / name, labels="wang" if name == "wang" else "folders", collection=name)


@app.command()
def precision(keep: Keep = None) -> None:
    """`auto` beside `fusion` on the labelled sets."""
    rows = []
    with opened(keep) as library:
        for name, cutoff in CUTOFFS.items():
            index_set(library, name)
            found = [evaluate(library, collection=name, method=method) for method in ("fusion", "auto")]
            rows.append([f"{name} P@{cutoff}", *(f"{each.overall.precision[cutoff]:.3f}" for each in found)])
    print_table(["Set", "`fusion`", "`auto`"], rows)


@app.command()
def classify(keep: Keep = None, splits: int = 3) -> None:
    """Label some of seven classes in ten, and ask by their other pictures and by the unseen classes'."""
    rows = []
    with opened(keep) as library:
        for name, labelled in (("wang", 70), ("wang", 10), ("flowers17", 35), ("ukbench", 3)):
            shares = [_classify_split(library, name, labelled, seed) for seed in range(splits)]
            rows.append([name, labelled, *(f"{share:.2f}" for share in np.mean(shares, axis=0))])
    header = [
        "Right labels kept",
        "Strangers refused",
        "Confidence when right",
        "When a stranger gets a label",
    ]
    print_table(["Set", "Images a label", *header], rows)


def _classify_split(library: Library, name: str, labelled: int, seed: int) -> list[float]:
    random = np.random.default_rng(seed)
    by_class: dict[str, list[Path]] = {}
    for path in pictures(name):
        by_class.setdefault(str(int(path.stem) // 100) if name == "wang" else path.parent.name, []).append(
            path
        )
    known = set(random.permutation(sorted(by_class))[: round(0.7 * len(by_class))])
    collection = f"{name}-{labelled}-{seed}"
    asked: list[tuple[str, Path]] = []
    for label, paths in by_class.items():
        shuffled = [paths[place] for place in random.permutation(len(paths))]
        for path in shuffled[: labelled * (label in known)]:
            library.images.add(path, label=label, collection=collection)
        asked += [(label, path) for path in shuffled[labelled * (label in known) :]]
    right, strangers = [], []
    for place in random.permutation(len(asked))[:200]:
        label, path = asked[place]
        verdict = library.classify(path, collection=collection)
        if label not in known:
            strangers.append(verdict)
        elif (verdict.label or library.classify(path, collection=collection, min_score=0).label) == label:
            right.append(verdict)
    return [
        float(np.mean([verdict.label is not None for verdict in right])),
        float(np.mean([verdict.label is None for verdict in strangers])),
        *(
            float(np.mean([one.confidence for one in group if one.label] or [0]))
            for group in (right, strangers)
        ),
    ]


@app.command()
def colors(keep: Keep = None) -> None:
    """Ask by each WANG bus or flower with a colour: is the subject kept, and does the colour grow?"""
    rows = []
    with opened(keep) as library:
        index_set(library, "wang")
        for label, name, hex in (
            ("buses", "yellow", "f1c40f"),
            ("buses", "blue", "2455c0"),
            ("flowers", "yellow", "f1c40f"),
        ):
            wanted: list[Color] = [{"hex": hex}]
            everything = library.search(colors=wanted, collection="wang", limit=1000).results
            share = {result.id: result.similarity for result in everything}
            row = [f"{label}, {name}"]
            for palette in (None, wanted):
                found = [
                    result
                    for image in every_image(library, "wang")
                    if image.label == label
                    for result in library.search(
                        like=[image.id],
                        colors=palette,
                        method=None if palette else "fusion",
                        collection="wang",
                        limit=5,
                    ).results
                ]
                row.append(f"{np.mean([result.label == label for result in found]):.2f}")
                row.append(f"{np.mean([share[result.id] for result in found]):.3f}")
            rows.append(row)
    print_table(
        ["Query", "Same subject", "Colour's share", "With `colors`: same subject", "Colour's share"], rows
    )


@app.command()
def batch(keep: Keep = None) -> None:
    """100 pictures in one batch, and in 100 calls. Processor time counts the client and the server."""
    paths = pictures("flowers17")[:100]
    encoded = [base64.b64encode(path.read_bytes()).decode() for path in paths]
    rows = []

    def compare(
        name: str, singly: Callable[[], object], together: Callable[[], object], scale: int = 1
    ) -> None:
        together()
        (wall, processor), (batch_wall, batch_processor) = _timed(singly), _timed(together)
        times = scale * wall, batch_wall, scale * processor, batch_processor
        rows.append([name, *(f"{1000 * seconds:,.0f}" for seconds in times)])

    def by_method(method: str) -> None:
        options: SearchOptions = {"collection": "wang", "method": method}
        compare(
            f"Python, `{method}`",
            lambda: [library.search(path, **options) for path in paths],
            lambda: library.search_many(paths, **options),
        )
        with server(data) as client:

            def post(route: str, **body: object) -> object:
                return client.post(f"/api/v1{route}", json={**options, **body}).raise_for_status()

            compare(
                f"HTTP, `{method}`",
                lambda: [post("/search", image_base64=picture) for picture in encoded],
                lambda: post("/search/batch", queries=[{"image_base64": picture} for picture in encoded]),
            )

    with opened(keep) as library:
        index_set(library, "wang")
        data = library.settings.data
        by_method("auto")
        by_method("fusion")
        compare(
            "Command, `auto` (from 2 calls)",
            lambda: [run(data, "search", path, "--collection", "wang") for path in paths[:2]],
            lambda: run(data, "search", *paths, "--collection", "wang"),
            scale=50,
        )
    print_table(["Through", "100 calls, ms", "One batch", "100 calls, processor ms", "One batch"], rows)


def _timed(work: Callable[[], object]) -> tuple[float, float]:
    def processor() -> float:
        here = psutil.Process()
        return float(sum(sum(process.cpu_times()[:4]) for process in (here, *here.children())))

    began, used = time.perf_counter(), processor()
    work()
    return time.perf_counter() - began, processor() - used


if __name__ == "__main__":
    app()
