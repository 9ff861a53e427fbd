"""Small arrays to feed to models."""

import numpy as np


def floats(*values):
    return np.array(values, np.float32)


def ints(*values):
    return np.array(values, np.int64)


def counting(shape, dtype="f4"):
    return (np.arange(np.prod(shape, dtype=int)) % 101).astype(dtype).reshape(shape)


def noise(*shape, dtype="u1", top=256):
    """Whole numbers below `top`, which are the same for the same shape."""
    return np.random.default_rng(sum(shape)).integers(0, top, shape).astype(dtype)
