"""python -m benchmarks.duplicates [photos] [screenshots] [--photos FOLDER] [--unusual] [--files FOLDER]

Times are processor seconds on one core.
"""

import argparse
import importlib.util
import random
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageOps

from benchmarks.common import DATA, bare_decode, print_table
from benchmarks.duplicates import planted
from lookalike import Library
from lookalike.duplicates.grouping import connected

Groups = list[list[str]]  # files' names, the best first


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def groups_in(library: Library, collection: str) -> Groups:
    reply = library.duplicates(collection=collection, limit=None)
    return [[Path(image.path).name for image in group.images] for group in reply.groups]


def picture_of(name: str) -> str:
    return name.partition("~")[0]


def scores(groups: Groups, names: Sequence[str], *, ordered: bool) -> list[str]:
    """False groups, copies that are grouped with their original, and originals that come first."""
    copies = [name for name in names if "~" in name and "~original" not in name]
    grouped = {
        name
        for group in groups
        for original in group
        if "~original" in original
        for name in group
        if name != original and picture_of(name) == picture_of(original)
    }
    false = [group for group in groups if len(set(map(picture_of, group))) > 1]
    pairs = sum(
        picture_of(one) != picture_of(other) for group in false for one, other in combinations(group, 2)
    )
    first = sum("~original" in group[0] for group in groups)
    if ordered:
        print("False:", false, "\nMissed:", sorted(set(copies) - grouped))
        print(
            "First, and not the original:",
            [group[0] for group in groups if "~original" not in group[0]],
            "\n",
        )
    return [
        f"{len(false)} ({pairs})",
        f"{len(grouped)} of {len(copies)}",
        f"{first} of {len(groups)}" * ordered,
    ]


def phash(image: Image.Image) -> np.ndarray:
    import imagehash

    return np.array([imagehash.phash(image).hash.ravel()])


def pdq(image: Image.Image) -> np.ndarray:
    """The hashes of the picture and of its three turns. Meta's own tools first reduce it to 512 pixels."""
    import pdqhash

    image.thumbnail((512, 512))
    return np.array(pdqhash.compute_dihedral(np.asarray(image))[0][:4], bool)


def hash_groups(paths: Sequence[Path], hashed: Callable[[Image.Image], np.ndarray], most: int) -> Groups:
    hashes = []
    for path in paths:
        with Image.open(path) as image:
            hashes.append(hashed(ImageOps.exif_transpose(image).convert("RGB")))
    table = np.array(hashes)
    pairs = [
        (row, other)
        for row in range(len(paths))
        for other in np.flatnonzero((table[:row] != table[row, 0]).sum(axis=2).min(axis=1) <= most).tolist()
    ]
    return [[paths[row].name for row in part] for part in connected(pairs)]


def photos(library: Library, files: Path, arguments: argparse.Namespace) -> None:
    folder, chance = files / "photos", random.Random(arguments.seed)
    if not folder.exists():
        originals = sorted(path for source in arguments.photos for path in source.glob("*.jpg"))
        for photo in originals:
            kinds = planted.USUAL | (planted.UNUSUAL if arguments.unusual else {})
            planted.write(folder / "copies", planted.copies(photo, kinds, chance))
        planted.write(folder / "look-alikes", planted.look_alikes(originals, chance))
    folders = [folder, DATA / "ukbench"]  # four shots of each thing
    paths = sorted(path for top in folders for path in top.rglob("*") if path.is_file())
    names = [path.name for path in paths]
    library.index(folders, collection="photos", workers=1)

    # The planted copies are searched first, alone. The search of everything reuses their verdicts.
    _, on_copies = timed(lambda: library.duplicates(collection="photos", filter={"label": "copies"}))
    _, floor = timed(lambda: list(map(bare_decode, (folder / "copies").iterdir())))
    groups, on_the_rest = timed(lambda: groups_in(library, "photos"))
    _, second = timed(lambda: groups_in(library, "photos"))
    first = on_copies + on_the_rest
    rows = [["Lookalike", *scores(groups, names, ordered=True), f"{first:.1f}"]]
    for name, module, hashed, most in (
        ("PHash, distance 10", "imagehash", phash, 10),
        ("PDQ, distance 31, with turns", "pdqhash", pdq, 31),
    ):
        if not arguments.alone and importlib.util.find_spec(module):
            found, seconds = timed(lambda: hash_groups(paths, hashed, most))  # noqa: B023
            rows.append([name, *scores(found, names, ordered=False), f"{seconds:.1f}"])
    print_table(
        [f"{len(paths)} files", "False groups (pairs)", "Copies grouped", "Original first", "Seconds"], rows
    )
    print(
        f"\nThe photos and their copies took {on_copies:.1f} s: {on_copies / floor:.2f} bare decodes of them."
    )
    print(f"A second search of everything took {second:.3f} s.\n")


def screenshots(library: Library, files: Path, arguments: argparse.Namespace) -> None:
    """One window, in which one row of figures differs. A tenth have a JPEG copy."""
    rows, chance = [], random.Random(arguments.seed)
    window = planted.screenshot(chance, (1280, 800), rows=24)
    for count in (300, 3000):
        folder, collection = files / f"screenshots-{count}", f"screenshots-{count}"

        def shot(number: int, folder: Path = folder) -> None:
            image = window.copy()
            image.paste(planted.screenshot(chance, (1280, 185), rows=1).crop((0, 161, 1280, 184)), (0, 401))
            kinds = {"original": "png", "copy": "jpg"} if number % 10 == 0 else {"original": "png"}
            planted.write(
                folder,
                (
                    (f"{number}~{kind}", planted.saved(image, suffix, quality=85))
                    for kind, suffix in kinds.items()
                ),
            )

        for number in range(0 if folder.exists() else count):
            shot(number)
        (folder / f"{count + 1}~original.png").unlink(missing_ok=True)
        library.index(folder, collection=collection, workers=1)
        search = partial(groups_in, library, collection)
        (groups, first), (_, second) = timed(search), timed(search)
        shot(count + 1)
        library.index(folder, collection=collection, workers=1)
        _, one_more = timed(search)
        names = [path.name for path in folder.iterdir()]
        times = f"{first:.1f}", f"{1000 * first / count:.1f}", f"{second:.3f}", f"{one_more:.2f}"
        rows.append([count, *scores(groups, names, ordered=True), *times])
    header = [
        "False groups (pairs)",
        "Copies grouped",
        "Original first",
        "First s",
        "ms each",
        "Second s",
        "One more s",
    ]
    print_table(["Screenshots", *header], rows)


def warm_up(library: Library, folder: Path) -> None:
    """Imports and compiled kernels are loaded once in a process, and are no part of a search's cost."""
    page = planted.invoice(0, (300, 400), 10)
    planted.write(folder, ((f"{quality}", planted.saved(page, quality=quality)) for quality in range(60, 80)))
    planted.write(folder, ((suffix, planted.saved(page, suffix)) for suffix in ("png", "webp")))
    library.index(folder, collection="warm-up", workers=1)
    groups_in(library, "warm-up")


def main() -> None:
    parts = {"photos": photos, "screenshots": screenshots}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--photos", type=Path, action="append", help="a folder of large JPEG photos")
    parser.add_argument(
        "--unusual", action="store_true", help="also plant enlargements, PNGs, re-saves and more"
    )
    parser.add_argument("--alone", action="store_true", help="leave out PHash and PDQ")
    parser.add_argument("--files", type=Path, help="keep the generated files here, for the next run")
    parser.add_argument("--seed", type=int, default=7)
    arguments = parser.parse_args()
    arguments.photos = arguments.photos or [DATA / "wallpapers" / "held-out", DATA / "camera"]
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as scratch, Library(Path(scratch) / "data") as library:
        warm_up(library, Path(scratch) / "warm-up")
        for part in arguments.parts or parts:
            parts[part](library, arguments.files or Path(scratch), arguments)


if __name__ == "__main__":
    main()
