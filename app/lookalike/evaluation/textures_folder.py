"""A folder of textures, read as tiles with classes."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lookalike.evaluation.textures_report import Skipped
from lookalike_indexer.arrays import Pixels
from lookalike_indexer.imaging import decode
from lookalike_indexer.paths import as_text, resolved
from lookalike_indexer.sync.roots import LABEL_RULES
from lookalike_indexer.sync.walk import Walk
from lookalike_types.errors import FolderUnavailable, InvalidRequest


@dataclass(frozen=True)
class Photo:
    root: bytes
    path: bytes
    label: str

    def tiles(self, tile_side: int, side: int, most: int) -> Pixels:
        """Where there are more than `most`, a seeded sample of them."""
        data = Path(os.fsdecode(os.path.join(self.root, self.path))).read_bytes()
        tiles = cut_tiles(decode(data, side=side).pixels, tile_side)
        return tiles[np.sort(np.random.default_rng(0).permutation(len(tiles))[:most])]


def find_photos(folder: Path) -> tuple[list[Photo], list[Skipped]]:
    """Sub-folders are the classes where there are two or more. Otherwise each picture is a class."""
    walk = Walk(resolved(folder))
    labels = {path: LABEL_RULES["folders"](path) for path, _, _ in walk}
    if b"" in walk.unreadable:
        raise FolderUnavailable(
            f"{as_text(walk.root)} cannot be read: {walk.unreadable[b'']}. Give a folder of pictures."
        )
    if len(set(labels.values()) - {None}) < 2:
        labels = {path: as_text(path) for path in labels}
    passed_over = walk.unreadable | {
        path: "It lies in no class's folder." for path, label in labels.items() if label is None
    }
    photos = [Photo(walk.root, path, label) for path, label in labels.items() if label is not None]
    return photos, [Skipped(path=as_text(path), reason=reason) for path, reason in passed_over.items()]


def cut_tiles(pixels: Pixels, side: int) -> Pixels:
    """(tiles, side, side, 3), row by row. What is left at the right and the bottom is dropped."""
    height, width, _ = pixels.shape
    rows, columns = height // side, width // side
    if not rows or not columns:
        raise InvalidRequest(f"At {width} x {height} it holds no tile of {side} x {side}: lower --tile.")
    grid = pixels[: rows * side, : columns * side].reshape(rows, side, columns, side, 3)
    return grid.swapaxes(1, 2).reshape(-1, side, side, 3)
