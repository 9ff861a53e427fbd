"""Turns measurements into the figures that are printed."""

import statistics
from collections.abc import Iterable, Sequence

import numpy as np

#: A time or a size for each engine.
Costs = dict[str, float]


def spread(samples: Sequence[float]) -> float:
    """Half of the interquartile range, as a share of the median."""
    lower, median, upper = np.percentile(samples, [25, 50, 75])
    return float((upper - lower) / 2 / median)


def advantage(costs: Costs, peers: Iterable[str]) -> float | None:
    """The least cost among `peers` over Tercel's, if both are known. Above 1, Tercel wins."""
    known = [costs[peer] for peer in peers if peer in costs]
    return min(known) / costs["tercel"] if known and "tercel" in costs else None


def format_ratio(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}x"


def format_mean(ratios: Sequence[float | None]) -> str:
    """The geometric mean, which says so if it does not cover every model."""
    known = [ratio for ratio in ratios if ratio is not None]
    if not known:
        return ""
    coverage = f" ({len(known)} of {len(ratios)})" if len(known) < len(ratios) else ""
    return format_ratio(statistics.geometric_mean(known)) + coverage
