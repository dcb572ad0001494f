"""Means, with their confidence intervals."""

import math
from typing import NamedTuple

from numpy.typing import ArrayLike
from scipy import special

from osprey_env.support.checks import finite_array

CONFIDENCE = 0.95

TAIL = (1 - CONFIDENCE) / 2


class Estimate(NamedTuple):
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float


def mean_interval(samples: ArrayLike, low: float = 0.0, high: float = 1.0) -> Estimate:
    """The mean of independent samples that lie from `low` to `high`, with Student's interval."""
    values = finite_array("samples", samples, dimensions=1)
    return interval_from_sums(len(values), values.sum(), values @ values, low, high)


def interval_from_sums(
    count: int, total: float, squares: float, low: float, high: float
) -> Estimate:
    mean = float(total / count)
    spread = squares / count - mean * mean
    if spread < 1e-12:
        # Samples that all agree only show that other outcomes are rare: this is how rare.
        rare = 1 - TAIL ** (1 / count)
        return Estimate(mean, mean - rare * (mean - low), mean + rare * (high - mean))
    reach = float(special.stdtrit(count - 1, 1 - TAIL)) * math.sqrt(spread / (count - 1))
    return Estimate(mean, max(mean - reach, low), min(mean + reach, high))
