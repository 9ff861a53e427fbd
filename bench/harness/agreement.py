"""Decides whether two engines gave the same answer."""

import numpy as np

from bench.harness.engines import Outputs

#: As a share of each expected output's largest magnitude.
TOLERANCE = 1e-3


class DisagreementError(Exception):
    pass


def check(actual: Outputs, expected: Outputs) -> float:
    """Returns the largest error of any output, in the terms of TOLERANCE, or raises if it is beyond."""
    if len(actual) != len(expected):
        raise DisagreementError(f"{len(actual)} outputs, expected {len(expected)}")
    worst = 0.0
    for index, (got, want) in enumerate(zip(actual, expected, strict=True)):
        if (got.dtype, got.shape) != (want.dtype, want.shape):
            raise DisagreementError(
                f"output {index} is {got.dtype}{list(got.shape)}, expected {want.dtype}{list(want.shape)}"
            )
        scale = np.abs(want, dtype=np.float64).max(initial=0)
        difference = np.abs(np.subtract(got, want, dtype=np.float64)).max(initial=0)
        if not difference <= TOLERANCE * scale < np.inf:  # Written so that NaN fails.
            raise DisagreementError(f"output {index} is off by {difference:.3g}, its largest magnitude is {scale:.3g}")
        if difference:
            worst = max(worst, float(difference / scale))
    return worst
