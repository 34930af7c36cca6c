"""The band-ratioing paper's experiment: 5 nearest neighbours by L1, trained on 80% and tested on the rest."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from lookalike.evaluation.textures_cells import (
    FAMILIES,
    THREE_BANDS,
    TWO_RATIOS,
    Key,
    describe_tiles,
)
from lookalike_indexer.arrays import Ids, Matrix, Pixels
from lookalike_indexer.imaging import WORKING_SIDE, decode
from lookalike_indexer.paths import as_text, resolved
from lookalike_indexer.sync.labels import LABEL_RULES
from lookalike_indexer.sync.walk import Walk
from lookalike_types.errors import FolderUnavailable, InvalidRequest, LookalikeError
from lookalike_types.reports import OnProgress, Progress

NEIGHBORS = 5
TEST_SHARE = 0.2
CONFUSIONS = 5
THREADS = min(os.cpu_count() or 1, 8)

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Mask = NDArray[np.bool_]


class Finding(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Rate(Finding):
    mean: float
    """Tiles labelled correctly, in %, over the splits."""
    spread: float
    """The standard deviation between splits, in points."""


class Cell(Rate):
    family: str
    treatment: str
    features: int
    paper: float
    """The paper's figure, on its 30 VisTex textures."""


class BandsAgainstRatios(Finding):
    """The paper's claim that two ratios match or beat three bands."""

    family: str
    three_bands: Rate
    two_ratios: Rate
    verdict: Literal["beat", "match", "trail"]
    """What the ratios do. They match when the gap is within the spread of the gaps between splits."""


class FloatsAgainstBytes(Finding):
    """The paper's claim that ratios do better as floats than as bytes, tried on R/G & R/B."""

    family: str
    byte_range: str
    """What 0 to 255 spans: each tile's own range, or the full range of a ratio."""
    floats: Rate
    bytes: Rate
    verdict: Literal["beat", "match", "trail"]
    """What the floats do."""


class Confusion(Finding):
    actual: str
    predicted: str
    share: float
    """Of the actual class's tested tiles, in %."""


class Skipped(Finding):
    path: str
    reason: str


class TextureReport(Finding):
    classes: int
    photos: int
    tiles: int
    tile_side: int
    splits: int
    split_by: Literal["tile", "photo"]
    cells: list[Cell]
    bands_against_ratios: list[BandsAgainstRatios]
    floats_against_bytes: list[FloatsAgainstBytes]
    best: Cell
    confused: list[Confusion]
    """The best cell's commonest mistakes."""
    untested: list[str]
    """Classes with a single photo or tile, which can only be trained on."""
    skipped: list[Skipped]


@dataclass(frozen=True)
class Photo:
    root: bytes
    path: bytes
    label: str

    def tiles(self, tile_side: int, side: int, most: int) -> Pixels:
        """The photo's tiles, or a seeded sample of `most` of them."""
        data = Path(os.fsdecode(os.path.join(self.root, self.path))).read_bytes()
        tiles = cut_tiles(decode(data, side=side).pixels, tile_side)
        return tiles[np.sort(np.random.default_rng(0).permutation(len(tiles))[:most])]


def find_photos(folder: Path) -> tuple[list[Photo], list[Skipped]]:
    """List a folder's photos by class: its sub-folders if it has two or more, else one for each photo."""
    walk = Walk(resolved(folder))
    labels = {path: LABEL_RULES["folders"](path) for path, *_ in walk}
    unreadable = {path: error.strerror or str(error) for path, error in walk.unreadable.items()}
    if b"" in unreadable:
        raise FolderUnavailable(
            f"{as_text(walk.root)} cannot be read: {unreadable[b'']}. Give a folder of pictures."
        )
    if len(set(labels.values()) - {None}) < 2:
        labels = {path: as_text(path) for path in labels}
    passed_over = unreadable | {
        path: "It lies in no class's folder." for path, label in labels.items() if label is None
    }
    photos = [Photo(walk.root, path, label) for path, label in labels.items() if label is not None]
    return photos, [Skipped(path=as_text(path), reason=reason) for path, reason in passed_over.items()]


def cut_tiles(pixels: Pixels, side: int) -> Pixels:
    """Cut a picture into (tiles, side, side, 3), row by row, dropping the right and bottom remainders."""
    height, width, _ = pixels.shape
    rows, columns = height // side, width // side
    if not rows or not columns:
        raise InvalidRequest(f"At {width} x {height} it holds no tile of {side} x {side}: lower --tile.")
    grid = pixels[: rows * side, : columns * side].reshape(rows, side, columns, side, 3)
    return grid.swapaxes(1, 2).reshape(-1, side, side, 3)


@dataclass(frozen=True)
class Trial:
    """One cell's tested tiles, split by split."""

    actual: Sequence[Ids]
    predicted: Sequence[Ids]

    @property
    def correct(self) -> NDArray[np.float64]:
        return np.array([100 * np.mean(a == p) for a, p in zip(self.actual, self.predicted, strict=True)])

    @property
    def rate(self) -> Rate:
        return Rate(mean=round(self.correct.mean(), 2), spread=round(self.correct.std(), 2))

    def against(self, other: "Trial") -> Literal["beat", "match", "trail"]:
        gaps = self.correct - other.correct
        if abs(gaps.mean()) <= gaps.std():
            return "match"
        return "beat" if gaps.mean() > 0 else "trail"


def run_experiment(
    folder: Path,
    *,
    tile_side: int = 64,
    side: int = WORKING_SIDE,
    max_tiles: int = 4000,
    splits: int = 10,
    seed: int = 0,
    on_progress: OnProgress = lambda _: None,
) -> TextureReport:
    """All 48 cells for a folder of textures, or for a folder with a sub-folder of photos for each class."""
    photos, skipped = find_photos(folder)
    # The time grows with the square of the tiles. Two a photo leave one to train on and one to test.
    each = max(2, max_tiles // max(len(photos), 1))
    described, failed = _describe(photos, lambda photo: photo.tiles(tile_side, side, each), on_progress)
    skipped += failed
    names = sorted({photo.label for photo in described})
    if len(names) < 2:
        cause = f" Skipped {len(skipped)}, first {skipped[0].path}: {skipped[0].reason}" if skipped else ""
        raise InvalidRequest(
            f"Two classes are needed, and the folder has {len(names)}. "
            f"Give it a picture of each texture, or a sub-folder of photos for each class.{cause}"
        )

    photo_of = np.repeat(
        np.arange(len(described)), [len(next(iter(own.values()))) for own in described.values()]
    )
    classes = np.array([names.index(photo.label) for photo in described])[photo_of]
    # Tiles of one photo share its light, so testing on the photos that trained would flatter.
    by_photo = len(described) > len(names)
    units = photo_of if by_photo else np.arange(len(classes))
    tests = [hold_out(classes, units, np.random.default_rng([seed, split])) for split in range(splits)]
    if not tests[0].any():
        raise InvalidRequest(
            "Each class has only one tile, so none can be tested. Lower --tile, or add photos."
        )

    def attempt(key: Key) -> Trial:
        return classify(np.concatenate([own[key] for own in described.values()]), classes, tests)

    sizes = {key: features.shape[1] for key, features in next(iter(described.values())).items()}
    trials = dict(zip(sizes, _in_parallel(attempt, list(sizes), "Classifying", on_progress), strict=True))
    cells = [
        Cell(family=name, treatment=treatment, features=sizes[key], paper=paper, **dict(trials[key].rate))
        for name, family in FAMILIES.items()
        for treatment, paper in zip(family.treatments, family.published, strict=True)
        for key in [Key(name, treatment)]
    ]
    best = max(cells, key=lambda cell: (cell.mean, -cell.features))
    return TextureReport(
        classes=len(names),
        photos=len(described),
        tiles=len(classes),
        tile_side=tile_side,
        splits=splits,
        split_by="photo" if by_photo else "tile",
        cells=cells,
        bands_against_ratios=_bands_against_ratios(trials),
        floats_against_bytes=_floats_against_bytes(trials),
        best=best,
        confused=_confusions(trials[Key(best.family, best.treatment)], names),
        untested=[names[index] for index in np.setdiff1d(classes, classes[tests[0]])],
        skipped=skipped,
    )


def hold_out(classes: Ids, units: Ids, random: np.random.Generator) -> Mask:
    """The tiles to test: a fifth of each class's units (photos or tiles), at least one, and never all."""
    chosen: list[int] = []
    for label in np.unique(classes):
        own = random.permutation(np.unique(units[classes == label]))
        chosen.extend(own[: min(len(own) - 1, max(1, round(TEST_SHARE * len(own))))])
    return np.isin(units, chosen)


def classify(features: Matrix, classes: Ids, tests: Sequence[Mask]) -> Trial:
    """Classify the tested tiles. Features are standardised on the training part alone."""
    predicted = []
    for test in tests:
        scaler = StandardScaler()
        train = scaler.fit_transform(features[~test])
        voters = KNeighborsClassifier(min(NEIGHBORS, len(train)), metric="manhattan", algorithm="brute")
        predicted.append(voters.fit(train, classes[~test]).predict(scaler.transform(features[test])))
    return Trial([classes[test] for test in tests], predicted)


def _describe(
    photos: Sequence[Photo], tiles_of: Callable[[Photo], Pixels], on_progress: OnProgress
) -> tuple[dict[Photo, dict[Key, Matrix]], list[Skipped]]:
    def attempt(photo: Photo) -> dict[Key, Matrix] | Skipped:
        try:
            return describe_tiles(tiles_of(photo))
        except (LookalikeError, OSError) as error:
            return Skipped(path=as_text(photo.path), reason=str(error))

    outcomes = dict(zip(photos, _in_parallel(attempt, photos, "Describing", on_progress), strict=True))
    described = {photo: outcome for photo, outcome in outcomes.items() if isinstance(outcome, dict)}
    return described, [outcome for outcome in outcomes.values() if isinstance(outcome, Skipped)]


def _in_parallel(
    work: Callable[[Item], Outcome], items: Sequence[Item], stage: str, on_progress: OnProgress
) -> list[Outcome]:
    outcomes = []
    with (
        threadpool_limits(1),
        ThreadPoolExecutor(THREADS, initializer=threadpool_limits, initargs=(1,)) as pool,
    ):
        for outcome in pool.map(work, items):
            outcomes.append(outcome)
            on_progress(Progress(stage, len(outcomes), len(items)))
    return outcomes


def _bands_against_ratios(trials: dict[Key, Trial]) -> list[BandsAgainstRatios]:
    findings = []
    for name in FAMILIES:
        bands, ratios = trials[Key(name, THREE_BANDS)], trials[Key(name, TWO_RATIOS)]
        findings.append(
            BandsAgainstRatios(
                family=name, three_bands=bands.rate, two_ratios=ratios.rate, verdict=ratios.against(bands)
            )
        )
    return findings


def _floats_against_bytes(trials: dict[Key, Trial]) -> list[FloatsAgainstBytes]:
    findings = []
    for key, rounded in trials.items():
        if key.byte_form:
            floats = trials[Key(key.family, key.treatment)]
            findings.append(
                FloatsAgainstBytes(
                    family=key.family,
                    byte_range=key.byte_form,
                    floats=floats.rate,
                    bytes=rounded.rate,
                    verdict=floats.against(rounded),
                )
            )
    return findings


def _confusions(trial: Trial, names: Sequence[str]) -> list[Confusion]:
    actual, predicted = np.concatenate(trial.actual), np.concatenate(trial.predicted)
    tested, wrong = np.bincount(actual), actual != predicted
    confusions = [
        Confusion(actual=names[truth], predicted=names[guess], share=round(100 * count / tested[truth], 2))
        for (truth, guess), count in Counter(zip(actual[wrong], predicted[wrong], strict=True)).items()
    ]
    return sorted(confusions, key=lambda confusion: -confusion.share)[:CONFUSIONS]
