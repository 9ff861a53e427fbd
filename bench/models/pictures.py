"""Inputs for the models under test."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image


def synthetic(shape: Sequence[int], seed: int = 0) -> NDArray[np.float32]:
    """Seeded N x C x H x W noise of about unit variance, with detail at every scale.

    White noise would not do: pooling averages it away, so that all inputs give one answer.
    """
    random = np.random.default_rng(seed)
    batch, channels, height, width = shape
    cells = [2**octave for octave in range(max(height, width).bit_length())]
    total = np.zeros(shape, np.float32)
    for cell in cells:
        rows, columns = np.arange(height) // cell, np.arange(width) // cell
        grid = (batch, channels, rows[-1] + 1, columns[-1] + 1)
        total += random.standard_normal(grid, np.float32)[:, :, rows][:, :, :, columns]
    return total / np.float32(len(cells) ** 0.5)


def photograph(path: Path, shape: Sequence[int], *, channels_last: bool) -> NDArray[np.float32]:
    """The picture stretched to a batch of one of `shape`, with values from 0 to 1."""
    height, width, channels = shape[1:] if channels_last else (*shape[2:], shape[1])
    picture = Image.open(path).convert("RGB" if channels == 3 else "L").resize((width, height))
    pixels = np.asarray(picture, np.float32).reshape(1, height, width, channels) / np.float32(255)
    return pixels if channels_last else np.ascontiguousarray(pixels.transpose(0, 3, 1, 2))
