"""From the statistics of several shots of each surface to the network's weights."""

import numpy as np
import scipy.linalg
import torch
from numpy.typing import NDArray
from torch.nn.functional import cross_entropy, dropout, normalize

from lookalike_indexer.arrays import Matrix
from lookalike_indexer.features.texture.surface.descriptor import statistics
from lookalike_indexer.features.texture.surface.network import PATTERN_SIZE, Weights

DIRECTIONS, RIDGE = 200, 0.003
HIDDEN, DROPOUT = 384, 0.1
STEPS, BATCH, RATE = 2000, 256, 3e-3
TEMPERATURE, JITTER = 0.06, 0.1
# Left alone, the network takes "has no colour" for a strong likeness. So some batches are all grey, which
# spreads grey surfaces apart, and elsewhere some single shots are, which ties them to their tinted selves.
GREY_BATCHES, GREY_SHOTS = 0.25, 0.08

Shots = NDArray[np.float32]  # (surfaces, shots, values)


def learn(shots: Shots) -> Weights:
    usual = as_shipped(shots.mean(axis=(0, 1)))
    directions = as_shipped(discriminants(shots - usual))
    colored, grey = ((values - usual) @ directions for values in (shots, without_color(shots)))
    return Weights(usual, directions, *contrast(colored, grey))


def without_color(shots: Shots) -> Shots:
    """The statistics of the band ratios are those that any two grey pictures share."""
    planes = np.random.default_rng(0).integers(0, 256, (2, 64, 64, 1), np.uint8)
    one, other = (statistics(np.repeat(plane, 3, axis=2)) for plane in planes)
    return np.where(one == other, one, shots)


def as_shipped(weights: Matrix) -> Matrix:
    """Rounded before the next layer learns, which then makes up for the rounding."""
    return weights.astype(np.float16).astype(np.float32)


def discriminants(centred: Shots) -> Matrix:
    """Fisher's directions: those along which surfaces differ most, for what their own shots differ."""
    spread = centred.std(axis=(0, 1), dtype=np.float64)
    centres = centred.mean(axis=1) / spread
    strays = (centred / spread - centres[:, None]).reshape(-1, len(spread))
    within = np.cov(strays.T) + RIDGE * np.eye(len(spread))
    ratios, directions = scipy.linalg.eigh(np.cov(centres.T), within)
    reliability = np.maximum(ratios - 1 / centred.shape[1], 0) / (ratios + 1)
    best = (directions * np.sqrt(reliability) / spread[:, None])[:, ::-1][:, :DIRECTIONS]
    return np.asarray(best / (centred @ best.astype(np.float32)).std(), np.float32)


def contrast(colored: Shots, grey: Shots) -> list[Matrix]:
    """Layers under which, by cosine, a shot picks out the other shot of its surface from a batch."""
    torch.manual_seed(0)
    values = torch.from_numpy(np.stack([colored, grey]))
    layers = [
        torch.eye(DIRECTIONS, PATTERN_SIZE) / 2,
        torch.randn(DIRECTIONS, HIDDEN) / (3 * DIRECTIONS) ** 0.5,
        torch.zeros(HIDDEN),
        torch.randn(HIDDEN, PATTERN_SIZE) / (3 * HIDDEN) ** 0.5,
    ]
    direct, hidden, bias, output = (layer.requires_grad_() for layer in layers)
    optimiser = torch.optim.AdamW(layers, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=STEPS)
    partners = torch.arange(BATCH)
    for _ in range(STEPS):
        surfaces = torch.randperm(len(colored))[:BATCH, None]
        is_grey = (torch.rand(BATCH, 2) < GREY_SHOTS) | (torch.rand(1) < GREY_BATCHES)
        pairs = values[is_grey.long(), surfaces, torch.rand(BATCH, colored.shape[1]).argsort()[:, :2]]
        pairs += JITTER * torch.randn_like(pairs)
        patterns = normalize(
            pairs @ direct + dropout((pairs @ hidden + bias).relu(), DROPOUT) @ output, dim=-1
        )
        likeness = patterns[:, 0] @ patterns[:, 1].T / TEMPERATURE
        optimiser.zero_grad()
        (cross_entropy(likeness, partners) + cross_entropy(likeness.T, partners)).backward()
        optimiser.step()
        schedule.step()
    return [layer.detach().numpy() for layer in layers]
