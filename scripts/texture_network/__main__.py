"""Shoot every surface several times, learn the weights, and write them into the package.

Needs PyTorch (the `neural` extra), $BENCHMARK_DATA and about five minutes of one core.
Raise the descriptor's VERSION afterwards.
"""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from lookalike_indexer.arrays import Pixels
from lookalike_indexer.features.texture.surface.descriptor import SMALLEST_SIDE, statistics
from lookalike_indexer.features.texture.surface.network import WEIGHTS_FILE, Weights
from scripts.texture_network.chance import between
from scripts.texture_network.learning import Shots, learn
from scripts.texture_network.painted import painted_surface
from scripts.texture_network.photographed import photographed_surfaces
from scripts.texture_network.shots import shoot

PAINTED, PHOTOGRAPHED, SHOTS = 7000, 2600, 6
GREY_SHARE = 0.14


def surfaces(random: Generator) -> Iterator[tuple[list[Pixels], int]]:
    """Each surface under one or more lights, and the side of the largest shot that it has room for."""
    for _ in range(PAINTED):
        yield painted_surface(random, lights=3), 104
    for region in 2 * photographed_surfaces(PHOTOGRAPHED):  # they are scarce, so each is shot twice over
        yield [region], 80


def measure(random: Generator) -> Shots:
    rows = []
    for lit, largest in surfaces(random):
        draw = random.random()
        if draw < GREY_SHARE:  # a grey surface, which the light may still tint
            lit = [in_grey(pixels) for pixels in lit]
        sides = [round(between(random, SMALLEST_SIDE, largest)) for _ in range(SHOTS)]
        shots = [shoot(random, lit[index % len(lit)], side) for index, side in enumerate(sides)]
        if draw < GREY_SHARE / 2:  # a grey camera
            shots = [in_grey(shot) for shot in shots]
        rows.append([statistics(shot) for shot in shots])
    return np.array(rows)


def in_grey(pixels: Pixels) -> Pixels:
    return np.repeat(pixels[..., 1:2], 3, axis=2)


def save(weights: Weights) -> None:
    np.savez(
        str(WEIGHTS_FILE), **{name: array.astype(np.float16) for name, array in weights._asdict().items()}
    )


if __name__ == "__main__":
    save(learn(measure(np.random.default_rng(0))))
