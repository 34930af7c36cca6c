"""What each part of `fusion` adds and costs: `python -m benchmarks.fusion [TABLE...]`.

The tables are steps, blocks, held-out, copies, scores and explain.
`blocks` and `held-out` refit the constants in memory.
"""

import sys
import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from benchmarks.common import bare_decode, pictures, print_table, seconds_each
from lookalike.search.diffusion import RERANK_DEPTH, fit_adaptation, rerank
from lookalike.search.method import Fitted
from lookalike.search.methods import fusion as method
from lookalike_indexer.arrays import Matrix, Pixels
from lookalike_indexer.features.descriptor import DecodedImage
from lookalike_indexer.features.fusion import ASPECTS, FUSION, blocks, shipped
from lookalike_indexer.features.fusion.blocks import measure_cells
from lookalike_indexer.features.normalise import unit
from lookalike_indexer.imaging import decode
from lookalike_indexer.imaging.pictures import encode_jpeg
from scripts import fit_fusion
from scripts.fusion_photos import SOURCES, training_views

SETS = {"wang": 20, "grey wang": 20, "flowers17": 20, "ukbench": 3}  # each with the k of its P@k
COLUMNS = [f"{name} P@{k}" for name, k in SETS.items()]

Order = NDArray[np.intp]


@cache
def pixels_of(name: str) -> list[Pixels]:
    if name == "grey wang":
        return [np.dstack([cv2.cvtColor(each, cv2.COLOR_RGB2GRAY)] * 3) for each in pixels_of("wang")]
    return [decode(path.read_bytes()).pixels for path in pictures(name)]


@cache
def labels_of(name: str) -> NDArray[Any]:
    if name.endswith("wang"):
        return np.array([int(path.stem) // 100 for path in pictures("wang")])
    return np.array([path.parent.name for path in pictures(name)])


def describe(images: Sequence[Pixels]) -> Matrix:
    return FUSION.as_stored(np.stack([FUSION.describe(DecodedImage(image)) for image in images]))


@cache
def vectors_of(name: str) -> Matrix:
    return describe(pixels_of(name))


def ranked(vectors: Matrix, query: Matrix, adaptation: Fitted | None) -> Order:
    """Phase one alone where `adaptation` is None."""
    head = np.argsort(-(vectors @ query[0]), kind="stable")[:RERANK_DEPTH]
    return head if adaptation is None else head[rerank(vectors[head], query, query[:0], adaptation)]


def precision(name: str, vectors: Matrix, adapt: Callable[[Matrix], Fitted | None] = fit_adaptation) -> str:
    labels, adaptation = labels_of(name), adapt(vectors)
    orders = (ranked(vectors, query[None], adaptation) for query in vectors)
    hits = [
        labels[order[order != query][: SETS[name]]] == labels[query] for query, order in enumerate(orders)
    ]
    return f"{np.mean(hits):.3f}"


def seconds(work: Callable[[], object], repeats: int = 100) -> float:
    def once() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return float(np.median([once() for _ in range(repeats)]))


def steps() -> None:
    wang = vectors_of("wang")

    def row(step: str, adapt: Callable[[Matrix], Fitted | None]) -> list[str]:
        adaptation = adapt(wang)
        cost = seconds(lambda: ranked(wang, wang[:1], adaptation))
        return [step, *(precision(name, vectors_of(name), adapt) for name in SETS), f"{cost * 1000:.2f}"]

    rows = [
        row("Phase one", lambda _: None),
        row("+ diffusion", lambda _: {}),
        row("+ adaptation", fit_adaptation),
    ]
    print_table(["Ranking", *COLUMNS, "ms a query"], rows)
    print(f"Fitting the adaptation to WANG takes {seconds(lambda: fit_adaptation(wang), 5) * 1000:.0f} ms")


def block_costs() -> dict[str, float]:
    """In bare decodes, with a warm cache."""
    constants, sample = shipped(), DecodedImage(pixels_of("wang")[0])
    cells = measure_cells(sample.square)
    work: dict[str, Callable[[], object]] = {
        "all": lambda: FUSION.describe(sample),
        "edges": lambda: constants.vocabularies["edges"].encode(blocks.PATCHES["edges"](cells)),
        "surfaces": lambda: constants.vocabularies["surfaces"].encode(blocks.PATCHES["surfaces"](cells)),
        "layout": lambda: blocks.layout(cells),
        "band_ratios": lambda: blocks.band_ratio_texture(cells),
    }
    floor = seconds_each(bare_decode, pictures("wang")[::5])
    return {name: seconds(each) / floor for name, each in work.items()} | {"regions": 0.0}


def ablation() -> None:
    vocabularies, weights, costs = shipped().vocabularies, fit_fusion.WEIGHTS, block_costs()
    training = fit_fusion.describe_all(training_views(), vocabularies)
    described = {name: fit_fusion.describe_all(pixels_of(name), vocabularies) for name in SETS}

    def row(title: str, left_out: Sequence[str], cost: float) -> list[str]:
        projection = fit_fusion.fit_projection(training, weights | dict.fromkeys(left_out, 0.0))
        figures = [precision(name, fit_fusion.project_all(described[name], projection)) for name in SETS]
        return [title, *figures, f"{cost:.2f}"]

    rows = [
        row("All", [], costs["all"]),
        *(row(f"Without `{name}`", [name], -costs[name]) for name in weights),
    ]
    print_table(["Blocks", *COLUMNS, "Decodes"], rows)


def held_out() -> None:
    views = training_views([source for source in SOURCES if source not in SETS])
    constants = fit_fusion.fit(views)
    described = {name: fit_fusion.describe_all(pixels_of(name), constants.vocabularies) for name in SETS}
    figures = [
        precision(name, fit_fusion.project_all(described[name], constants.projection)) for name in SETS
    ]
    print_table(["Constants", *COLUMNS], [["Fitted without flowers17 and ukbench", *figures]])


def copies() -> None:
    """The share of copies whose original, or a picture with the same vector, comes first."""

    def found(name: str, scale: float, quality: int) -> str:
        vectors = vectors_of(name)
        adaptation = fit_adaptation(vectors)
        resized = (
            cv2.resize(p, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA) for p in pixels_of(name)
        )
        queries = describe([decode(encode_jpeg(np.asarray(each), quality)).pixels for each in resized])
        firsts = [ranked(vectors, query[None], adaptation)[0] for query in queries]
        return f"{np.all(vectors[firsts] == vectors, axis=1).mean():.3f}"

    names, edits = ("wang", "ukbench"), [(0.5, 85), (0.25, 85), (1, 20), (0.33, 40)]
    rows = [[scale, quality, *(found(name, scale, quality) for name in names)] for scale, quality in edits]
    print_table(["Scale", "JPEG quality", *names], rows)


def scores() -> None:
    wang, ukbench = vectors_of("wang"), vectors_of("ukbench")

    def pairs(name: str, same: bool) -> Matrix:
        labels, vectors = labels_of(name), vectors_of(name)
        chosen = ((labels[:, None] == labels) == same) & ~np.eye(len(labels), dtype=bool)
        return np.where(chosen, vectors @ vectors.T, -np.inf)

    halved = describe([np.asarray(cv2.resize(p, None, fx=0.5, fy=0.5)) for p in pixels_of("wang")])
    cosines = {
        "A copy at half size (WANG)": np.vecdot(halved, wang),
        "The same object from another side (ukbench)": pairs("ukbench", True),
        "The best match of the same category (WANG)": pairs("wang", True).max(axis=1),
        "The best match of the same species (flowers17)": pairs("flowers17", True).max(axis=1),
        "The best match where none belongs (ukbench in WANG)": (ukbench @ wang.T).max(axis=1),
        "Any picture of another category (WANG)": pairs("wang", False),
    }
    rows = []
    for title, values in cosines.items():
        scored = method.score(values[np.isfinite(values)])
        spread = [f"{value:.2f}" for value in np.percentile(scored, [5, 50, 95])]
        rows.append([title, *spread, f"{np.mean(scored >= method.FUSION.near):.0%}"])
    print_table(["Pair", "5%", "Median", "95%", f"At least {method.FUSION.near}"], rows)


def explain() -> None:
    """Over WANG's first twenty matches: how each estimate correlates with each direct measurement."""
    images, vectors = pixels_of("wang"), vectors_of("wang")
    matches = np.argsort(-vectors @ vectors.T)[:, 1:21]
    measured = fit_fusion.measure_aspects(images, fit_fusion.describe_all(images, shipped().vocabularies))

    def cosines(points: Matrix) -> Matrix:
        return np.take_along_axis(unit(points) @ unit(points).T, matches, axis=1).ravel()

    direct = [cosines(measured[name] - measured[name].mean(axis=0)) for name in ASPECTS]
    rows = [
        [name, *(f"{np.corrcoef(cosines(vectors @ readout.T), each)[0, 1]:.2f}" for each in direct)]
        for name, readout in zip(ASPECTS, shipped().readouts, strict=True)
    ]
    print_table(["Estimate", *(f"Measured {name}" for name in ASPECTS)], rows)


TABLES = {
    "steps": steps,
    "blocks": ablation,
    "held-out": held_out,
    "copies": copies,
    "scores": scores,
    "explain": explain,
}

if __name__ == "__main__":
    cv2.setNumThreads(0)
    with threadpool_limits(1):
        for table in sys.argv[1:] or TABLES:
            TABLES[table]()
            print()
