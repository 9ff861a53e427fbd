"""Decides whether two engines gave the same answer."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bench.harness.engines import Inputs, Outputs, Run

#: As a share of each expected output's largest magnitude. For indices, it is the share of them that may differ.
TOLERANCE = 1e-3
F16_TOLERANCE = 1e-2

_NUDGES = 8
_SHARE_NUDGED = 0.01
_NOISE_MARGIN = 2


class DisagreementError(Exception):
    pass


@dataclass(frozen=True)
class Reference:
    """The right outputs, and how far from them an answer may be."""

    outputs: Outputs
    #: For all outputs or for each, as a share of its norm.
    tolerance: float | NDArray[np.float64] = TOLERANCE
    #: Of the norm: infinity for the largest magnitude, or 2 for the Euclidean length.
    order: float = math.inf

    def errors(self, actual: Outputs) -> NDArray[np.float64]:
        """Each output's, in the terms of the tolerance. Raises if the outputs cannot be compared."""
        if len(actual) != len(self.outputs):
            raise DisagreementError(f"{len(actual)} outputs, expected {len(self.outputs)}")
        errors = np.zeros(len(actual))
        for index, (got, want) in enumerate(zip(actual, self.outputs, strict=True)):
            if (got.dtype, got.shape) != (want.dtype, want.shape):
                raise DisagreementError(
                    f"output {index} is {got.dtype}{list(got.shape)}, expected {want.dtype}{list(want.shape)}"
                )
            exact = want.astype(np.float64).ravel()
            difference = got.ravel() - exact
            if not np.isfinite(difference).all():
                raise DisagreementError(f"output {index} has NaN or infinity")
            if want.dtype == np.int64:  # Indices, where a near tie may go either way.
                errors[index] = np.count_nonzero(difference) / max(difference.size, 1)
            elif difference.any():
                scale = np.linalg.norm(exact, self.order)
                errors[index] = np.linalg.norm(difference, self.order) / scale if scale else math.inf
        return errors

    def check(self, actual: Outputs) -> float:
        """Returns the largest error of any output, or raises if one is beyond the tolerance."""
        errors = self.errors(actual)
        for index, (error, allowed) in enumerate(np.broadcast(errors, self.tolerance)):
            if error > allowed:
                raise DisagreementError(f"output {index} has a relative error of {error:.3g}, above {allowed:.3g}")
        return float(errors.max(initial=0))


def check(actual: Outputs, expected: Outputs) -> float:
    """Returns the largest error of any output, in the terms of TOLERANCE, or raises if it is beyond."""
    return Reference(expected).check(actual)


def _nudge(array: NDArray[np.generic], random: np.random.Generator) -> NDArray[np.generic]:
    """Moves a few values by one 8-bit step. Integers wider than pixels may be indices, and are left alone."""
    steps = random.choice([-1, 1], array.shape) * (random.random(array.shape) < _SHARE_NUDGED)
    if array.dtype == np.uint8:
        return np.asarray(np.clip(array + steps, 0, 255), array.dtype)
    if array.dtype.kind == "f":
        return np.asarray(array + steps * np.ptp(array.astype(np.float64)) / 255, array.dtype)
    return array


def quantized_reference(run: Run, inputs: Inputs) -> Reference:
    """Allows for the model's own rounding noise, which `run`, an exact engine, shows on inputs that barely differ.

    No fixed tolerance would do. Two exact engines round some value near a tie differently, which changes a few codes
    in the next layer and more in the one after. In the end they differ by 1% on one model, and by 25% on another.
    """
    exact = Reference([output.copy() for output in run(inputs)], order=2)
    random = np.random.default_rng(0)
    nudged = ({name: _nudge(array, random) for name, array in inputs.items()} for _ in range(_NUDGES))
    noise = np.max([exact.errors(run(each)) for each in nudged], axis=0)
    return Reference(exact.outputs, TOLERANCE + _NOISE_MARGIN * noise, exact.order)
