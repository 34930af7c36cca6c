"""Train the network so that a point's two views are nearer to each other than to any other patch."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from torch.nn import functional

from lookalike_indexer.features.local.network import BITS, CENTROIDS, HALF, Network
from lookalike_indexer.features.local.patches import HISTOGRAM_SIZE, mirrored_order
from lookalike_indexer.features.normalise import unit

HIDDEN = 320
BATCH = 1024
RATE = 6e-3


def learn(pairs: NDArray[np.float16], steps: int) -> Network:
    torch.manual_seed(0)
    sample = pairs[:: max(1, len(pairs) // 50_000), 0].astype(np.float32)
    mean = sample.mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(sample.T))
    whitening = (axes / np.sqrt(variances + variances.mean())).astype(np.float32)  # in part; it learns faster

    hidden = torch.nn.Linear(HISTOGRAM_SIZE, HIDDEN)
    output = torch.nn.Linear(HIDDEN, 2 * HALF + BITS)
    balance = torch.nn.BatchNorm1d(2 * HALF + BITS, affine=False, momentum=0.02)  # so each bit is half ones
    optimizer = torch.optim.AdamW([*hidden.parameters(), *output.parameters()], RATE, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, RATE, total_steps=steps, pct_start=0.05)
    data, mirror = torch.from_numpy(pairs), torch.from_numpy(mirrored_order())
    for step in range(steps):
        batch = data[torch.randint(len(data), (BATCH,))].float()
        batch[::2] = batch[::2, :, mirror]
        with torch.autocast("cpu", torch.bfloat16):
            inputs = (batch.flatten(0, 1) - torch.from_numpy(mean)) @ torch.from_numpy(whitening)
            outputs = output(hidden(inputs).relu())
        loss = _loss(balance(outputs.float()), sharpness=1 + 3 * step / steps)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        if step % 500 == 0:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)

    first = whitening @ _array(hidden.weight).T
    gains = 1 / np.sqrt(_array(balance.running_var))
    network = Network(
        first,
        _array(hidden.bias) - mean @ first,
        (_array(output.weight).T * gains).astype(np.float32),
        (_array(output.bias) - _array(balance.running_mean)) * gains,
        np.zeros(0, np.float32),
    )
    return network._replace(centroids=np.stack([_centroids(half) for half in network.embed(sample)[0]]))


def _loss(outputs: Any, sharpness: float) -> Any:
    """For the word, for the word with the code's first 64 bits, and for the whole code."""
    halves = functional.normalize(outputs[:, : 2 * HALF].unflatten(1, (2, HALF)), dim=2).flatten(1) / 2**0.5
    bits = torch.tanh(sharpness * outputs[:, 2 * HALF :])
    short = functional.normalize(bits[:, :64], dim=1)
    indexed = torch.cat([0.5 * halves, 0.75**0.5 * short], dim=1)
    return _contrast(halves, 12) + _contrast(indexed, 12) + _contrast(functional.normalize(bits, dim=1), 18)


def _contrast(vectors: Any, steepness: float) -> Any:
    with torch.autocast("cpu", torch.bfloat16):
        alike = (steepness * vectors[::2]) @ vectors[1::2].T
    return functional.cross_entropy(alike, torch.arange(len(alike))).float()


def _centroids(half: NDArray[np.float32]) -> NDArray[np.float32]:
    return unit(KMeans(CENTROIDS, max_iter=30, random_state=0).fit(half).cluster_centers_).T


def _array(tensor: Any) -> NDArray[np.float32]:
    return np.asarray(tensor.detach().numpy())
