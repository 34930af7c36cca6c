"""How often `classify` names a texture that was photographed again, and how often it knows a stranger.

    python -m benchmarks.texture [--method M] [--grey] [--quick] [FOLDER]

FOLDER holds one 512 x 512 picture of each texture; by default it is VisTex.
"""

import argparse
import io
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from benchmarks.common import DATA, print_table
from lookalike import Library
from lookalike.search.methods import METHODS, named

TILE = 64
Picture = Image.Image
Labelled = tuple[str, Picture]

# Far enough from the half's edges for every edit.
CENTRES = [(x, y) for y in (66, 190) for x in range(66, 447, 76)]


@dataclass(frozen=True)
class Edit:
    zoom: float = 1
    angle: float = 0
    side: int = TILE
    then: Callable[[Picture], Picture] = lambda tile: tile

    def cut(self, half: Picture, x: int, y: int) -> Picture:
        """A tile around this centre."""
        reach = self.side / 2 / self.zoom
        turned = half.rotate(self.angle, Image.Resampling.BILINEAR, center=(x, y))
        box = x - reach, y - reach, x + reach, y + reach
        return self.then(turned.resize((self.side, self.side), Image.Resampling.BICUBIC, box))


def lit(picture: Picture, *gains: float, gamma: float = 1) -> Picture:
    values = 255 * (np.asarray(picture) / 255) ** gamma * gains
    return Image.fromarray(np.rint(values).clip(0, 255).astype(np.uint8))


def compressed(picture: Picture) -> Picture:
    return Image.open(io.BytesIO(encoded(picture, "JPEG")))


def encoded(picture: Picture, kind: str = "BMP") -> bytes:
    file = io.BytesIO()
    picture.save(file, kind)
    return file.getvalue()


EDITS: dict[str, Edit] = {
    "as it is": Edit(),
    "turned 30°": Edit(angle=30),
    "turned 90°": Edit(angle=90),
    "zoomed 0.7 times": Edit(zoom=0.7),
    "zoomed 1.5 times": Edit(zoom=1.5),
    "a fifth darker": Edit(then=lambda tile: lit(tile, 0.8)),
    "a fifth brighter": Edit(then=lambda tile: lit(tile, 1.2)),
    "zoomed 0.5 times": Edit(zoom=0.5),
    "zoomed 2 times": Edit(zoom=2),
    "half as bright": Edit(then=lambda tile: lit(tile, 0.5)),
    "warm light (R x 1.1, B x 0.8)": Edit(then=lambda tile: lit(tile, 1.1, 1, 0.8)),
    "gamma 1.3": Edit(then=lambda tile: lit(tile, 1, gamma=1.3)),
    "blurred by 1 pixel": Edit(then=lambda tile: tile.filter(ImageFilter.GaussianBlur(1))),
    "JPEG quality 75": Edit(then=compressed),
    "turned 30°, black corners": Edit(then=lambda tile: tile.rotate(30, Image.Resampling.BILINEAR)),
    "turned 50°, zoomed 1.25, darker, cooler": Edit(1.25, 50, then=lambda tile: lit(tile, 0.75, 0.8, 0.88)),
    "32 x 32": Edit(side=32),
    "128 x 128": Edit(side=128),
}


def tiles(picture: Picture) -> list[Picture]:
    corners = ((x, y) for y in range(0, picture.height, TILE) for x in range(0, picture.width, TILE))
    return [picture.crop((x, y, x + TILE, y + TILE)) for x, y in corners]


@contextmanager
def indexed(pictures: Iterable[Labelled], method: str) -> Iterator[Library]:
    with tempfile.TemporaryDirectory() as scratch, Library(Path(scratch, "data")) as library:
        for number, (label, picture) in enumerate(pictures):
            path = Path(scratch, "photos", label, f"{number}.bmp")
            path.parent.mkdir(parents=True, exist_ok=True)
            picture.save(path)
        library.index(Path(scratch, "photos"), with_methods=[method] if METHODS[method].optional else [])
        yield library


def outcome(library: Library, method: str, queries: Sequence[Labelled], strangers: bool = False) -> list[str]:
    """With `strangers`, each query is kept from its own texture, as if that had never been indexed."""
    labels = {label for label, _ in queries}
    right = null = 0
    for label, picture in queries:
        others = {"label": {"in": sorted(labels - {label})}} if strangers else None
        found = library.classify(
            encoded(picture), method=method, filter=others, min_score=named(method).near
        ).label
        right += found == label
        null += found is None
    return [
        str(len(queries)),
        "" if strangers else f"{right / len(queries):.1%}",
        f"{null / len(queries):.1%}",
    ]


def rows(
    textures: dict[str, Picture], method: str, centres: Sequence[tuple[int, int]]
) -> Iterator[list[str]]:
    random = np.random.default_rng(0)
    train: list[Labelled] = []
    test: list[Labelled] = []
    for label, picture in textures.items():
        for place, tile in zip(random.permutation(64), tiles(picture), strict=True):
            (test if place < 13 else train).append((label, tile))
    with indexed(train, method) as library:
        yield ["80% of the tiles", "the other tiles", *outcome(library, method, test)]
        yield ["", "a texture never indexed", *outcome(library, method, test, strangers=True)]

    tops = [(label, picture.crop((0, 0, 512, 256))) for label, picture in textures.items()]
    bottoms = [(label, picture.crop((0, 256, 512, 512))) for label, picture in textures.items()]

    def queries(edit: Edit) -> list[Labelled]:
        return [(label, edit.cut(half, x, y)) for label, half in bottoms for x, y in centres]

    with indexed(((label, tile) for label, top in tops for tile in tiles(top)), method) as library:
        yield ["the top half's tiles", "the bottom half, whole", *outcome(library, method, bottoms)]
        for name, edit in EDITS.items():
            yield ["", f"a tile of it, {name}", *outcome(library, method, queries(edit))]
        yield ["", "a texture never indexed", *outcome(library, method, queries(Edit()), strangers=True)]

    with indexed(tops, method) as library:
        yield ["the top half, whole", "the bottom half, whole", *outcome(library, method, bottoms)]
        smaller = [(label, half.reduce(3)) for label, half in bottoms]
        yield ["", "the same at a third of the size", *outcome(library, method, smaller)]
        yield ["", "a tile of it", *outcome(library, method, queries(Edit()))]
        yield ["", "a texture never indexed, whole", *outcome(library, method, bottoms, strangers=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=DATA / "vistex")
    parser.add_argument("--method", default="texture")
    parser.add_argument("--grey", action="store_true", help="take all colour out first")
    parser.add_argument("--quick", action="store_true", help="edit 2 tiles of each texture, not 12")
    given = parser.parse_args()
    textures = {
        path.stem: Image.open(path).convert("L" if given.grey else "RGB").convert("RGB")
        for path in sorted(given.folder.iterdir())
    }
    centres = CENTRES[1::8] if given.quick else CENTRES
    print_table(["Indexed", "Query", "Queries", "Right", "Null"], rows(textures, given.method, centres))


if __name__ == "__main__":
    main()
