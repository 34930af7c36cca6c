"""How often `classify` names a texture that was photographed again, and how often it knows a stranger.

    python -m benchmarks.texture [--method M] [--grey] [FOLDER]

FOLDER holds one 512 x 512 picture of each texture; by default it is VisTex.
"""

import argparse
import io
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter

from benchmarks.common import DATA, print_table
from lookalike import Library
from lookalike.search.methods import METHODS

TILE = 64
Picture = Image.Image
Labelled = tuple[str, Picture]
Cut = Callable[[Picture, int, int], Picture]  # from the unindexed half, around a centre

# Far enough from the half's edges for every edit.
CENTRES = [(x, y) for y in (66, 190) for x in range(66, 447, 76)]


def cut(half: Picture, x: int, y: int, zoom: float = 1, angle: float = 0, side: int = TILE) -> Picture:
    reach = side / 2 / zoom
    turned = half.rotate(angle, Image.Resampling.BILINEAR, center=(x, y))
    return turned.resize((side, side), Image.Resampling.BICUBIC, (x - reach, y - reach, x + reach, y + reach))


def lit(picture: Picture, *gains: float, gamma: float = 1) -> Picture:
    values = 255 * (np.asarray(picture) / 255) ** gamma * gains
    return Image.fromarray(np.rint(values).clip(0, 255).astype(np.uint8))


def compressed(picture: Picture) -> Picture:
    return Image.open(io.BytesIO(encoded(picture, "JPEG")))


def encoded(picture: Picture, kind: str = "BMP") -> bytes:
    file = io.BytesIO()
    picture.save(file, kind)
    return file.getvalue()


EDITS: dict[str, Cut] = {
    "as it is": cut,
    "turned 30°": lambda *at: cut(*at, angle=30),
    "turned 90°": lambda *at: cut(*at, angle=90),
    "zoomed 0.7 times": lambda *at: cut(*at, zoom=0.7),
    "zoomed 1.5 times": lambda *at: cut(*at, zoom=1.5),
    "a fifth darker": lambda *at: lit(cut(*at), 0.8),
    "a fifth brighter": lambda *at: lit(cut(*at), 1.2),
    "zoomed 0.5 times": lambda *at: cut(*at, zoom=0.5),
    "zoomed 2 times": lambda *at: cut(*at, zoom=2),
    "half as bright": lambda *at: lit(cut(*at), 0.5),
    "warm light (R x 1.1, B x 0.8)": lambda *at: lit(cut(*at), 1.1, 1, 0.8),
    "gamma 1.3": lambda *at: lit(cut(*at), 1, gamma=1.3),
    "blurred by 1 pixel": lambda *at: cut(*at).filter(ImageFilter.GaussianBlur(1)),
    "JPEG quality 75": lambda *at: compressed(cut(*at)),
    "turned 30°, black corners": lambda *at: cut(*at).rotate(30, Image.Resampling.BILINEAR),
    "turned 50°, zoomed 1.25, darker, cooler": lambda *at: lit(cut(*at, 1.25, 50), 0.75, 0.8, 0.88),
    "32 x 32": lambda *at: cut(*at, side=32),
    "128 x 128": lambda *at: cut(*at, side=128),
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
        found = library.classify(encoded(picture), method=method, filter=others).label
        right += found == label
        null += found is None
    return [
        str(len(queries)),
        "" if strangers else f"{right / len(queries):.1%}",
        f"{null / len(queries):.1%}",
    ]


def rows(textures: dict[str, Picture], method: str) -> Iterator[list[str]]:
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

    def queries(edit: Cut) -> list[Labelled]:
        return [(label, edit(half, x, y)) for label, half in bottoms for x, y in CENTRES]

    with indexed(((label, tile) for label, top in tops for tile in tiles(top)), method) as library:
        yield ["the top half's tiles", "the bottom half, whole", *outcome(library, method, bottoms)]
        for name, edit in EDITS.items():
            yield ["", f"a tile of it, {name}", *outcome(library, method, queries(edit))]
        yield ["", "a texture never indexed", *outcome(library, method, queries(cut), strangers=True)]

    with indexed(tops, method) as library:
        yield ["the top half, whole", "the bottom half, whole", *outcome(library, method, bottoms)]
        smaller = [(label, half.reduce(3)) for label, half in bottoms]
        yield ["", "the same at a third of the size", *outcome(library, method, smaller)]
        yield ["", "a tile of it", *outcome(library, method, queries(cut))]
        yield ["", "a texture never indexed, whole", *outcome(library, method, bottoms, strangers=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=DATA / "vistex")
    parser.add_argument("--method", default="texture")
    parser.add_argument("--grey", action="store_true", help="take all colour out first")
    given = parser.parse_args()
    textures = {
        path.stem: Image.open(path).convert("L" if given.grey else "RGB").convert("RGB")
        for path in sorted(given.folder.iterdir())
    }
    print_table(["Indexed", "Query", "Queries", "Right", "Null"], rows(textures, given.method))


if __name__ == "__main__":
    main()
