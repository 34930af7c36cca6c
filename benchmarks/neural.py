"""The neural methods: `python -m benchmarks.neural quality`, `speed` or `precision`. See `--help`."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from numpy.typing import NDArray

from benchmarks import processes
from benchmarks.common import DATA, pictures, print_table
from lookalike import Library
from lookalike.evaluation.retrieval import evaluate, every_image
from lookalike.settings import load_settings
from lookalike_indexer.arrays import Matrix
from lookalike_indexer.features import neural
from lookalike_indexer.pretrained import model_folder
from lookalike_indexer.sync.describe import Described, Recipe
from lookalike_indexer.sync.workers import LocalWorkers

DESCRIPTORS = {"dino": neural.DINO, "siglip": neural.SIGLIP}
SETS = {"wang": 20, "flowers17": 20, "ukbench": 3}  # and the k of their P@k
TIMED = {"dino": 1000, "siglip": 200}
# In the order of WANG's classes.
PHRASES = (
    "people in Africa",
    "a beach",
    "buildings",
    "a bus",
    "a dinosaur",
    "an elephant",
    "a flower",
    "horses",
    "mountains",
    "food",
)

Methods = Annotated[list[str] | None, typer.Option("--method", help="dino or siglip; by default both.")]
Count = Annotated[int | None, typer.Option(help="Use only this many of WANG's pictures, evenly spread.")]

app = typer.Typer(add_completion=False, no_args_is_help=True)


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="lookalike-") as folder:
        yield Path(folder)


def some_of_wang(count: int | None, within: Path) -> Path:
    paths = sorted(pictures("wang"), key=lambda path: int(path.stem))
    if count is None or count >= len(paths):
        return DATA / "wang"
    folder = within / f"wang-{count}"
    folder.mkdir(exist_ok=True)
    for step in range(count):
        path = paths[step * len(paths) // count]
        (folder / path.name).write_bytes(path.read_bytes())
    return folder


@app.command()
def quality(
    methods: Methods = None,
    sets: Annotated[list[str] | None, typer.Option("--set", help="By default all three.")] = None,
    count: Count = None,
    keep: Annotated[Path | None, typer.Option(help="Keep the indexes here, for the next run.")] = None,
) -> None:
    """Precision by picture and by words, and what `classify` takes for near."""
    methods = methods or list(DESCRIPTORS)
    rows, words = [], []
    with scratch() as temporary:
        for name in sets or SETS:
            folder = some_of_wang(count, keep or temporary) if name == "wang" else DATA / name
            with Library((keep or temporary) / f"{folder.name}-index", database_url=None) as library:
                library.index(folder, labels="wang" if name == "wang" else "folders", with_methods=methods)
                for method in methods:
                    precision = evaluate(library, method=method).overall.precision[SETS[name]]
                    rows.append([f"`{method}`", f"{name} P@{SETS[name]}", precision, *near(library, method)])
                if name == "wang" and "siglip" in methods:
                    words = by_words(library)
    print_table(["Method", "Measure", "Precision", "Labelled rightly", "Strangers refused"], sorted(rows))
    if words:
        print()
        print_table(["Phrase", "P@20", "Best score", "Median score"], words)


def near(library: Library, method: str) -> list[str]:
    """The share classified rightly, and the share given no label when their own label is filtered out."""
    images = every_image(library)[::3]
    ask = partial(library.classify, method=method)
    right = [ask(like=[image.id]).label == image.label for image in images]
    refused = [ask(like=[image.id], filter={"label": {"ne": image.label}}).label is None for image in images]
    return [f"{np.mean(right):.3f}", f"{np.mean(refused):.3f}"]


def by_words(library: Library) -> list[list[object]]:
    rows: list[list[object]] = []
    hits = []
    for number, phrase in enumerate(PHRASES):
        results = library.search(text=phrase, limit=1000).results
        hits.append(sum(int(Path(result.path).stem) // 100 == number for result in results[:20]) / 20)
        scores = results[0].score, results[len(results) // 2].score
        rows.append([phrase, f"{hits[-1]:.2f}", *(f"{score:.2f}" for score in scores)])
    return [*rows, ["mean", f"{np.mean(hits):.3f}", "", ""]]


@app.command()
def speed(methods: Methods = None, count: Count = None) -> None:
    """Whole processes, from start to exit, with every core: `index --with` against a plain loop."""
    rows = []
    with scratch() as temporary:
        for method in methods or DESCRIPTORS:
            model = model_folder(DESCRIPTORS[method].weights)
            folder = some_of_wang(count or TIMED[method], temporary)
            files = len(list(folder.glob("*.jpg")))
            index = "index", some_of_wang(4, temporary), "--with", method
            processes.run(temporary / f"warm-{method}", *index)  # compiles the kernels, reads the weights
            loop = [sys.executable, "-m", "benchmarks.neural_loop", method, model, folder]
            runs: dict[str, Callable[[], object]] = {
                "plain loop, float32, 224 px": partial(subprocess.run, loop, check=True, capture_output=True)
            }
            for title, forced in (("`index --with`", None), ("`index --with`, float32", "float32")):
                runs[title] = partial(index_afresh, folder, method, files, forced)
            times = {title: timed(run) for title, run in runs.items()}
            loop_wall, loop_busy = next(iter(times.values()))
            for title, (wall, busy) in times.items():
                figures = wall, files / wall, loop_wall / wall, busy, loop_busy / busy
                rows.append([f"`{method}`, {files:,} pictures", title, *(f"{n:.1f}" for n in figures)])
    print_table(["Model", "Run", "Seconds", "Pictures/s", "Speed-up", "Processor s", "Speed-up"], rows)


def index_afresh(folder: Path, method: str, files: int, forced: str | None) -> None:
    with scratch() as data:
        report = processes.run_json(data, "index", folder, "--with", method, neural_precision=forced)
    assert report["added"] == files and not report["notes"], report


def timed(run: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the clock, and of processor time in the child processes and their workers."""
    start, before = time.perf_counter(), os.times()
    run()
    after = os.times()
    busy = after.children_user + after.children_system - before.children_user - before.children_system
    return time.perf_counter() - start, busy


@app.command()
def precision(methods: Methods = None, count: Count = None) -> None:
    """Whether float32 and bfloat16 vectors can share an index, by plain cosine ranking on WANG."""
    rows = []
    with scratch() as temporary:
        for method in methods or DESCRIPTORS:
            folder = some_of_wang(count or TIMED[method], temporary)
            paths = sorted(folder.glob("*.jpg"))
            labels = np.array([int(path.stem) // 100 for path in paths])
            single, half = (vectors_at(kind, method, paths) for kind in ("float32", "bfloat16"))
            mixed = np.where(np.arange(len(paths))[:, None] % 2, single, half)
            depth = min(20, len(paths) // 20)
            found = [neighbours(vectors, depth) for vectors in (single, half, mixed)]
            kept = np.mean([np.isin(one, other) for one, other in zip(found[0], found[2], strict=True)])
            rows.append(
                [
                    f"`{method}`, {len(paths):,} pictures, k = {depth}",
                    f"{np.vecdot(single, half).min():.4f}",
                    *(f"{np.mean(labels[ranks] == labels[:, None]):.4f}" for ranks in found),
                    f"{kept:.3f}",
                ]
            )
    header = ["Model", "Least cosine", "P@k, float32", "bfloat16", "Half of each", "Same first k"]
    print_table(header, rows)


def vectors_at(kind: str, method: str, paths: Sequence[Path]) -> Matrix:
    """In new workers, since a process keeps the precision that it first loaded a model with."""
    descriptor = DESCRIPTORS[method]
    os.environ["LOOKALIKE_NEURAL_PRECISION"] = kind
    workers = LocalWorkers(heavy=True)
    recipe = Recipe((descriptor,), load_settings().max_pixels)
    try:
        chunks = [workers.submit(paths[start : start + 32], recipe) for start in range(0, len(paths), 32)]
        outcomes = [outcome for chunk in chunks for outcome in chunk.result()]
    finally:
        workers.reset()
    return descriptor.decode([outcome.vectors[0] for outcome in outcomes if isinstance(outcome, Described)])


def neighbours(vectors: Matrix, depth: int) -> NDArray[np.intp]:
    cosines = vectors @ vectors.T
    np.fill_diagonal(cosines, -1)
    return np.argsort(-cosines, axis=1)[:, :depth]


if __name__ == "__main__":
    app()
