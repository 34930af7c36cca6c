"""Gabor energies: an isotropic Gaussian times a cosine, at 3 scales and 4 orientations."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from lookalike_indexer.features.texture.treatments import Features, Plane

FREQUENCIES = (1 / 12, 1 / 6, 1 / 3)  # cycles a pixel
ORIENTATIONS = (0, 45, 90, 135)  # of the wave, in degrees from rightwards towards downwards
BANDWIDTH = 40  # degrees between the orientations at which the response is half its peak

# The Gaussian's deviation, in wavelengths, that gives this bandwidth.
SPREAD = math.sqrt(2 * math.log(2)) / (2 * math.pi * math.tan(math.radians(BANDWIDTH / 2)))


@lru_cache(maxsize=8)
def gabor_bank(height: int, width: int) -> NDArray[np.float32]:
    """The 12 frequency responses, (12, height, width) laid out as `fft2` does: by scale, then orientation."""
    y = np.fft.fftfreq(height, 1 / height)[:, None]
    x = np.fft.fftfreq(width, 1 / width)
    kernels = []
    for frequency in FREQUENCIES:
        variance = (SPREAD / frequency) ** 2
        envelope = np.exp(-(x**2 + y**2) / (2 * variance)) / (2 * np.pi * variance)
        for angle in np.deg2rad(ORIENTATIONS):
            kernels.append(envelope * np.cos(2 * np.pi * frequency * (x * np.cos(angle) + y * np.sin(angle))))
    return np.fft.fft2(kernels).real.astype(np.float32)


def gabor_energies(plane: Plane) -> Features:
    """The root of each filter's summed squared response, (..., 12). The plane may be complex.

    Parseval's theorem gives the sums from the spectrum, with no inverse transform.
    """
    height, width = plane.shape[-2:]
    spectrum = np.fft.fft2(plane.astype(np.complex64), norm="ortho")
    power = (spectrum.real**2 + spectrum.imag**2).reshape(*plane.shape[:-2], -1)
    return np.asarray(np.sqrt(power @ np.square(gabor_bank(height, width)).reshape(-1, height * width).T))
