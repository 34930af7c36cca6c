"""Shoot every surface several times, learn the projection, and write it into the package.

Needs PyTorch (the `neural` extra) and about three minutes of one core. Raise the descriptor's VERSION after.
"""

from collections.abc import Iterator

import numpy as np
import scipy.linalg
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch.nn.functional import cross_entropy, normalize

from benchmarks.texture_projection.chance import between
from benchmarks.texture_projection.painted import painted_surface
from benchmarks.texture_projection.photographed import photographed_surfaces
from benchmarks.texture_projection.shots import shoot
from lookalike_indexer.arrays import Matrix, Pixels
from lookalike_indexer.features.texture.surface.descriptor import PATTERN_SIZE, PROJECTION_FILE, statistics

PAINTED, PHOTOGRAPHED, SHOTS = 3000, 2400, 6
GREY_SHARE = 0.1

DIRECTIONS = 200
RIDGE = 0.003
STEPS, BATCH, TEMPERATURE, JITTER, RATE = 600, 256, 0.1, 0.15, 3e-3

Shots = NDArray[np.float32]  # (surfaces, shots, values)


def surfaces(random: Generator) -> Iterator[tuple[list[Pixels], int]]:
    """Each surface under one or more lights, and the side of the largest shot that it has room for."""
    for _ in range(PAINTED):
        yield painted_surface(random, lights=3), 104
    for region in photographed_surfaces(PHOTOGRAPHED):
        yield [region], 80


def measure(random: Generator) -> Shots:
    rows = []
    for lit, largest in surfaces(random):
        shots = [shoot(random, lit[n % len(lit)], round(between(random, 44, largest))) for n in range(SHOTS)]
        if random.random() < GREY_SHARE:
            shots = [shot[..., [1, 1, 1]] for shot in shots]
        rows.append([statistics(shot) for shot in shots])
    return np.array(rows)


def discriminants(centred: Shots) -> Matrix:
    """Fisher's directions: those along which surfaces differ most, for what their own shots differ."""
    spread = centred.std(axis=(0, 1), dtype=np.float64)
    centres = centred.mean(axis=1) / spread
    strays = (centred / spread - centres[:, None]).reshape(-1, len(spread))
    within = np.cov(strays.T) + RIDGE * np.eye(len(spread))
    ratios, directions = scipy.linalg.eigh(np.cov(centres.T), within)
    reliability = np.maximum(ratios - 1 / SHOTS, 0) / (ratios + 1)
    best = (directions * np.sqrt(reliability) / spread[:, None])[:, ::-1][:, :DIRECTIONS]
    return np.asarray(best / (centred @ best.astype(np.float32)).std(), np.float32)


def refine(shots: Shots) -> Matrix:
    """Weights under which, by cosine, a shot picks out the other shot of its surface from a batch."""
    torch.manual_seed(0)
    values = torch.from_numpy(shots)
    weights = (torch.eye(shots.shape[2], PATTERN_SIZE) / 2).requires_grad_()
    optimiser = torch.optim.AdamW([weights], weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=STEPS)
    partners = torch.arange(BATCH)
    for _ in range(STEPS):
        pairs = values[torch.randperm(len(values))[:BATCH, None], torch.rand(BATCH, SHOTS).argsort()[:, :2]]
        patterns = normalize((pairs + JITTER * torch.randn_like(pairs)) @ weights, dim=-1)
        likeness = patterns[:, 0] @ patterns[:, 1].T / TEMPERATURE
        optimiser.zero_grad()
        (cross_entropy(likeness, partners) + cross_entropy(likeness.T, partners)).backward()
        optimiser.step()
        schedule.step()
    return np.asarray(weights.detach().numpy())


def learn(shots: Shots) -> Matrix:
    usual = shots.mean(axis=(0, 1))
    directions = discriminants(shots - usual)
    return np.column_stack([usual, directions @ refine((shots - usual) @ directions)])


if __name__ == "__main__":
    np.save(str(PROJECTION_FILE), learn(measure(np.random.default_rng(0))))
