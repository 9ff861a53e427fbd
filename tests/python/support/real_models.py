"""What the tests of trained models share: preparing a picture, and how near a recorded answer must be."""

import numpy as np

# What a different resize or picture decoder may change.
SCORE = 0.02
PIXELS = 3


def resize(image, width, height):
    """Bilinear, with half-pixel centres and no antialiasing."""
    for axis, size in enumerate([height, width]):
        last = image.shape[axis] - 1
        places = ((np.arange(size) + 0.5) * (last + 1) / size - 0.5).clip(0, last)
        low = places.astype(int)
        weights = (places - low).reshape([-1] + [1] * (2 - axis))
        image = image.take(low, axis) * (1 - weights) + image.take(np.minimum(low + 1, last), axis) * weights
    return image


def bgr(image):
    return image[..., ::-1]


def nchw(image):
    return image.transpose(2, 0, 1)[None]
