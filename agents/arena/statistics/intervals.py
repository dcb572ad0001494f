"""Means, with their confidence intervals."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from osprey_env.support.checks import finite_array, real_number
from osprey_env.support.errors import OspreyError

CONFIDENCE = 0.95

TAIL = (1 - CONFIDENCE) / 2


class Estimate(NamedTuple):
    """An estimated value, with its 95% confidence interval."""

    value: float
    """The estimated value."""
    low: float
    """The interval's lower end."""
    high: float
    """The interval's upper end."""


def mean_interval(
    samples: ArrayLike, low: float | None = None, high: float | None = None
) -> Estimate:
    """The mean of independent samples, with Student's t interval, clipped to `low` and `high`.

    Those are the bounds of a single sample. A bound that is not given is 0 or 1 if all the samples
    lie between those, as scores do.
    """
    values = finite_array("samples", samples, dimensions=1)
    usual = (0.0, 1.0) if values.min() >= 0 and values.max() <= 1 else (-math.inf, math.inf)
    low = usual[0] if low is None else real_number("low", low, -math.inf, math.inf)
    high = usual[1] if high is None else real_number("high", high, -math.inf, math.inf)
    if not low <= values.min() <= values.max() <= high:
        raise OspreyError(f"the samples must lie from {low:g} to {high:g}")
    variance = values.var() if np.ptp(values) else 0.0
    return _interval(len(values), float(values.mean()), variance, low, high)


def interval_from_sums(
    count: int, total: float, squares: float, low: float, high: float
) -> Estimate:
    """The `mean_interval` of samples that are known by their count, sum and sum of squares."""
    mean = float(total / count)
    variance = squares / count - mean * mean
    return _interval(count, mean, variance if variance > 1e-12 * max(mean**2, 1) else 0, low, high)


def _interval(count: int, mean: float, variance: float, low: float, high: float) -> Estimate:
    if not variance:
        # Samples that all agree show only that other outcomes are rare. `rare` is the
        # Clopper-Pearson upper bound on the probability of an outcome that was never seen.
        rare = 1 - TAIL ** (1 / count)
        return Estimate(mean, mean - rare * (mean - low), mean + rare * (high - mean))
    half_width = float(special.stdtrit(count - 1, 1 - TAIL)) * math.sqrt(variance / (count - 1))
    return Estimate(mean, max(mean - half_width, low), min(mean + half_width, high))
