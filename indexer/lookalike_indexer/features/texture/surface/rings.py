"""The power spectrum in rings: a Gabor bank that has every orientation, read by Parseval's theorem.

Turning a picture turns each ring. That shifts the phases of the ring's harmonics but not their sizes.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.arrays import Vector
from lookalike_indexer.features.texture.surface.tones import NOISE, PAIRS, Floats, unbounded

WINDOW = 64  # pixels; a larger picture's windows are averaged
FADE = 10  # pixels over which a window's edges fade, so that they add no frequencies of their own
FREQUENCIES = 0.42 * 2 ** (-np.arange(8) / 2)  # cycles a pixel
RING_WIDTH = 0.28  # octaves
HARMONICS = np.array([2, 4, 6, 8, 12])  # 2 is a grain, 4 a square weave, 6 a honeycomb


class Bank(NamedTuple):
    rings: Floats  # (rings, bins)
    harmonics: NDArray[np.complex64]  # (bins, harmonics)


def ring_statistics(planes: Floats) -> Vector:
    """154 values. For each ring: the planes' energies and likeness, how peaked it is, and its symmetries."""
    rings, harmonics = _bank()
    spectra = _spectra(planes)
    power = np.square(spectra.real) + np.square(spectra.imag)
    energy = power.mean(axis=1) @ rings.T + (NOISE / 4) ** 2
    shared = (spectra[PAIRS[0]] * spectra[PAIRS[1]].conj()).real.mean(axis=1) @ rings.T

    averages = (rings / rings.sum(axis=1, keepdims=True)).T
    amplitude = np.sqrt(power[0] + 1e-12)
    log_mean = np.log(amplitude @ averages)
    symmetry = (rings * power[0].mean(axis=0)) @ harmonics / energy[0, :, None]
    # Products in which the phases cancel: do two rings, or two harmonics, point the same way?
    alignments = [
        symmetry[1:, :2] * symmetry[:-1, :2].conj(),
        symmetry[2:, :2] * symmetry[:-2, :2].conj(),
        symmetry[:, 0] ** 2 * symmetry[:, 1].conj(),
    ]
    alignment = np.concatenate(alignments, axis=None).real

    parts = [
        np.log(energy),
        unbounded(shared / np.sqrt(energy[PAIRS[0]] * energy[PAIRS[1]])),
        np.arcsinh(5 * shared[:2] / energy[0]),
        (log_mean - np.log(np.square(amplitude) @ averages) / 2).mean(axis=0),
        (log_mean - np.log(amplitude) @ averages).mean(axis=0),
        unbounded(np.abs(symmetry)),
        alignment / np.sqrt(np.abs(alignment) + 0.01),
    ]
    return np.concatenate(parts, axis=None, dtype=np.float32)


def _spectra(planes: Floats) -> NDArray[np.complex64]:
    """(3, windows, bins), scaled so that a window's power sums to half its variance."""
    _, height, width = planes.shape
    windows = np.stack(
        [planes[:, y : y + WINDOW, x : x + WINDOW] for y in _starts(height) for x in _starts(width)], axis=1
    )
    fade = np.outer(_fade(windows.shape[2]), _fade(windows.shape[3]))
    windows -= windows.mean(axis=(2, 3), keepdims=True)
    windows *= fade / np.linalg.norm(fade)
    spectra = np.fft.rfft2(windows, (WINDOW, WINDOW), norm="ortho")
    return np.asarray(spectra, np.complex64).reshape(*windows.shape[:2], -1)


def _starts(length: int) -> list[int]:
    count = -(-length // WINDOW)
    return [index * (length - WINDOW) // max(count - 1, 1) for index in range(count)]


@cache
def _fade(length: int) -> Floats:
    centres = np.arange(length, dtype=np.float32) + 0.5
    inside = np.minimum(np.minimum(centres, length - centres) / FADE, 1)
    return np.asarray(np.sin(np.pi / 2 * inside) ** 2)


@cache
def _bank() -> Bank:
    bins = np.fft.rfftfreq(WINDOW) + 1j * np.fft.fftfreq(WINDOW)[:, None]
    radius = np.abs(bins).ravel()
    rings = np.exp(-0.5 * (np.log2((radius + 1e-9) / FREQUENCIES[:, None]) / RING_WIDTH) ** 2)
    rings *= radius < 0.5  # the corners have no counterpart once the picture is turned
    rings[:, bins.real.ravel() == 0] /= 2  # this column alone holds both halves of the spectrum
    harmonics = np.exp(1j * np.angle(bins).reshape(-1, 1) * HARMONICS)
    return Bank(rings.astype(np.float32), harmonics.astype(np.complex64))
