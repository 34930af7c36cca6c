"""How well things are found from photos of them, beside a SIFT baseline in the same run.

python -m benchmarks.objects [PART ...] [--pictures 10000] [--with siglip] [--alone] [--keep FOLDER]
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple, Protocol

import cv2
import numpy as np
from PIL import Image, ImageOps
from threadpoolctl import threadpool_limits

from benchmarks import crops
from benchmarks.common import DATA, bare_decode, pictures, print_table, seconds_each
from benchmarks.edits import encoded
from benchmarks.objects import baseline, scenes
from lookalike import Library
from lookalike_indexer.caching import cached_property
from lookalike_indexer.features.descriptor import DecodedImage
from lookalike_indexer.features.local import LOCAL
from lookalike_indexer.imaging import decode

KINDS = ("covers", "paintings", "buildings", "packages", "produce")


class Finder(Protocol):
    name: str

    def search(self, data: bytes, left_out: Collection[Path], large: bool) -> list[tuple[Path, bool]]: ...


class Default:
    """Lookalike's default method on some folders."""

    name = "Lookalike"

    def __init__(self, library: Library, collection: str, folders: Sequence[Path], model: str | None) -> None:
        self._library, self._collection = library, collection
        library.index(folders, collection=collection, with_methods=[model] if model else [], workers=1)
        known = {path.resolve(): path for path in _files(folders)}
        self._paths = {
            image.id: known[Path(image.folder or "", image.path).resolve()]
            for offset in range(0, len(known), 1000)
            for image in library.images.list(collection=collection, limit=1000, offset=offset).images
        }
        self._ids = {path: image_id for image_id, path in self._paths.items()}

    def search(self, data: bytes, left_out: Collection[Path], large: bool) -> list[tuple[Path, bool]]:
        barred = {"id": {"not_in": [self._ids[path] for path in left_out]}} if left_out else None
        reply = self._library.search(data, collection=self._collection, filter=barred, limit=10)
        return [(self._paths[result.id], result.match != "similar") for result in reply.results]


class Trial(NamedTuple):
    data: bytes
    right: Collection[Path] = ()
    left_out: Collection[Path] = ()
    large: bool = False  # the baseline then takes 1,500 points at 900 pixels


class Outcome(NamedTuple):
    first: float  # the share of the right pictures among as many first results
    verified: float  # likewise, counting only those that are verified
    false: bool  # whether a wrong picture is verified
    milliseconds: float


class Run:
    def __init__(self, library: Library, scratch: Path, arguments: argparse.Namespace) -> None:
        self.library, self.scratch, self.arguments = library, scratch, arguments
        self.queries: int = arguments.queries
        self.references = [DATA / "objects" / kind / "reference" for kind in KINDS]
        self.others = [DATA / "wang"]
        self.crops = max(0, arguments.pictures - len(_files([*self.references, *self.others])))
        if self.crops:
            self.others.append(crops.write_crops(scratch / "crops", self.crops))

    @cached_property
    def catalogue(self) -> list[Finder]:
        return self.finders("catalogue", [*self.references, *self.others])

    def finders(self, name: str, folders: Sequence[Path]) -> list[Finder]:
        ours = Default(self.library, name, folders, self.arguments.model)
        return [ours] if self.arguments.alone else [ours, baseline.Baseline(_files(folders))]

    def crops_of(self, photos: Iterable[Path]) -> list[Path]:
        """The distractors that were cut from these photos, and so are no distractors for them."""
        numbers = [self._sources[photo] for photo in photos if photo in self._sources]
        cut = (range(number, self.crops, len(self._sources)) for number in numbers)
        return [crops.crop_path(self.scratch / "crops", number) for each in cut for number in each]

    @cached_property
    def _sources(self) -> dict[Path, int]:
        return {photo: number for number, photo in enumerate(crops.photos())}


def _files(folders: Iterable[Path]) -> list[Path]:
    return [path for folder in folders for path in sorted(folder.rglob("*.jpg"))]


def _photos(kind: str) -> list[tuple[Path, Path]]:
    """Each phone photo with its reference."""
    folder = DATA / "objects" / kind
    return [
        (path, folder / "reference" / f"{path.stem.split('@')[0]}.jpg")
        for path in pictures(f"objects/{kind}/query")
    ]


def _open(path: Path) -> Image.Image:
    with Image.open(path) as image:
        return ImageOps.exif_transpose(image).convert("RGB")


def _outcome(finder: Finder, trial: Trial) -> Outcome:
    start = time.process_time()
    results = finder.search(trial.data, trial.left_out, trial.large)
    took = 1000 * (time.process_time() - start)
    count = max(1, len(trial.right))
    right = [verified for path, verified in results[:count] if path in trial.right]
    false = any(verified for path, verified in results if path not in trial.right)
    return Outcome(len(right) / count, sum(right) / count, false, took)


def _report(title: str, rows: Iterable[tuple[str, Sequence[Finder], Sequence[Trial]]]) -> None:
    lines = []
    for name, finders, trials in rows:
        # In turn, so that a change in the machine's load falls on both alike.
        outcomes = [[_outcome(finder, trial) for finder in finders] for trial in trials]
        for finder, own in zip(finders, zip(*outcomes, strict=True), strict=True):
            first, verified, false, took = zip(*own, strict=True)
            found = [f"{fmean(first):.3f}", f"{fmean(verified):.3f}"] if trials[0].right else ["", ""]
            lines.append([name, finder.name, *found, f"{sum(false)} of {len(own)}", f"{median(took):.1f}"])
    print_table([title, "By", "Right one first", "and verified", "A wrong one verified", "Median ms"], lines)
    print()


def photos(run: Run) -> None:
    rows = []
    for kind in KINDS:
        trials = [Trial(photo.read_bytes(), [reference]) for photo, reference in _photos(kind)]
        rows.append((kind.title(), run.catalogue, trials))
    _report("Photos", rows)


def absent(run: Run) -> None:
    def trials(kind: str, all_gone: bool) -> list[Trial]:
        family = pictures(f"objects/{kind}/reference")
        return [Trial(photo.read_bytes(), (), family if all_gone else [own]) for photo, own in _photos(kind)]

    rows = [(kind.title(), trials(kind, kind in ("packages", "produce"))) for kind in KINDS]
    rows.append(("Packages, siblings present", trials("packages", False)))
    _report("The thing is absent", ((name, run.catalogue, each) for name, each in rows))


def placed(run: Run) -> None:
    random, wang, unindexed = np.random.default_rng(14), pictures("wang"), pictures("objects/produce/query")

    def some(paths: Sequence[Path], count: int) -> list[Path]:
        return [paths[index] for index in random.permutation(len(paths))[:count]]

    def trial(image: Image.Image, *right: Path) -> Trial:
        return Trial(encoded(image), right, run.crops_of(right), large=True)

    def tile(path: Path) -> Trial:
        return trial(scenes.collage([_open(one) for one in some([path, *some(unindexed, 8)], 9)]), path)

    nines = [some(wang, 9) for _ in range(max(1, run.queries // 5))]
    rows = {
        "Inside a chat screenshot": [
            trial(scenes.chat(_open(one), random), one) for one in some(wang, run.queries)
        ],
        "One tile of nine": [tile(one) for one in some(wang, run.queries)],
        "All nine tiles": [trial(scenes.collage([_open(one) for one in nine]), *nine) for nine in nines],
        "A crop of 40% a side": [
            trial(scenes.cut(_open(one), 0.4, random), one) for one in some(wang, run.queries)
        ],
    }
    _report("A WANG picture", ((name, run.catalogue, trials) for name, trials in rows.items()))


def reverse(run: Run) -> None:
    """Photos are indexed. A reference is right if any of its photos comes first."""
    folders = [DATA / "objects" / kind / "query" for kind in KINDS[:4]]
    finders = run.finders("photos", [*folders, DATA / "camera", DATA / "wang"])
    rows = []
    for kind in KINDS[:4]:
        pairs = _photos(kind)
        trials = [
            Trial(
                reference.read_bytes(),
                [photo],
                [one for one, own in pairs if own == reference and one != photo],
            )
            for photo, reference in pairs
        ]
        rows.append((kind.title(), finders, trials))
    random = np.random.default_rng(14)
    for share in (0.25, 0.15):
        trials = []
        for path in pictures("camera"):
            photo = _open(path)
            trials += [
                Trial(encoded(scenes.cut(photo, share, random)), [path]) for _ in range(run.queries // 4)
            ]
        rows.append((f"A camera photo's crop of {share:.0%} a side", finders, trials))
    _report("Photos indexed", rows)


def dressed(run: Run) -> None:
    """Different pictures, all dressed alike. Each is sought among the others."""
    random, wang, rows = np.random.default_rng(14), pictures("wang"), []
    for number, (name, dress) in enumerate(scenes.DRESSINGS.items()):
        (folder := run.scratch / "dressed" / str(number)).mkdir(parents=True, exist_ok=True)
        for index in random.permutation(len(wang))[: run.queries // 4]:
            (folder / wang[index].name).write_bytes(encoded(dress(_open(wang[index]), random)))
        trials = [Trial(path.read_bytes(), (), [path], large=True) for path in _files([folder])]
        rows.append((name, run.finders(f"dressed-{number}", [folder]), trials))
    _report("All that they share", rows)


def costs(run: Run) -> None:
    rows = []
    for name, paths in (("WANG", pictures("wang")[::20]), ("Covers", pictures("objects/covers/reference"))):
        images = {path: decode(path.read_bytes()).pixels for path in paths}

        def ours(path: Path, images: dict[Path, np.ndarray] = images) -> bytes:
            return LOCAL.describe(DecodedImage(images[path]))

        floor, took = seconds_each(bare_decode, paths), seconds_each(ours, paths)
        theirs = seconds_each(lambda path: baseline.describe(path.read_bytes()), paths, 1) - floor
        sizes = [len(ours(path)) for path in paths]
        figures = f"{1000 * took:.2f}", f"{1000 * theirs:.1f}", f"{took / theirs:.2f}", f"{took / floor:.1f}"
        rows.append([name, *figures, f"{fmean(sizes):.0f}", max(sizes)])
    print_table(["Describing", "ms", "SIFT's ms", "Ratio", "Decodes", "Mean bytes", "Most bytes"], rows)
    print()


PARTS: dict[str, Callable[[Run], None]] = {
    part.__name__: part for part in (photos, absent, placed, reverse, dressed, costs)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--pictures", type=int, default=0, help="fill the collection to this many with crops")
    parser.add_argument("--queries", type=int, default=100, help="for each row of made-up queries")
    parser.add_argument("--with", dest="model", help="also index for this model")
    parser.add_argument("--alone", action="store_true", help="leave out the baseline")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the index for another run")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as temporary, threadpool_limits(1):
        scratch = arguments.keep or Path(temporary)
        with Library(scratch / "data") as library:
            run = Run(library, scratch, arguments)
            for part in arguments.parts or PARTS:
                PARTS[part](run)


if __name__ == "__main__":
    main()
