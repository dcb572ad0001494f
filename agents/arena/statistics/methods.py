"""Intervals for training methods, whose unit is the seed.

Scores come as [seeds, cycles], and every seed has played the same cycles of decks.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from agents.arena.statistics.intervals import TAIL, Estimate


def method_interval(scores: np.ndarray, tail: float = TAIL) -> Estimate:
    """Student's interval over the seeds, widened by the luck of the decks that they share."""
    mean, seeds = float(scores.mean()), len(scores)
    if seeds < 2:
        return Estimate(mean, 0.0, 1.0)
    reach = _reach(tail, _seed_spread(scores), _deck_spread(scores))
    return Estimate(mean, max(mean - reach, 0.0), min(mean + reach, 1.0))


def difference_interval(first: np.ndarray, second: np.ndarray, tail: float = TAIL) -> Estimate:
    """Welch's interval for the difference of two methods' means, widened likewise."""
    difference, fewest = float(first.mean() - second.mean()), min(len(first), len(second))
    if fewest < 2:
        return Estimate(difference, -1.0, 1.0)
    seeds = _combined(_seed_spread(first), _seed_spread(second))
    # With more degrees of freedom than this, Welch's test errs too often if one group is small.
    seeds = seeds._replace(freedom=min(seeds.freedom, 2 * (fewest - 1)))
    reach = _reach(tail, seeds, _deck_spread(first, -second))
    return Estimate(difference, max(difference - reach, -1.0), min(difference + reach, 1.0))


def improvement_probability(first: np.ndarray, second: np.ndarray) -> float:
    """How often a seed of the first scores more than one of the second, with a tie as half."""
    signs = np.sign(first.mean(axis=1)[:, None] - second.mean(axis=1))
    return float((1 + signs.mean()) / 2)


class _Spread(NamedTuple):
    variance: float  # Of a mean.
    freedom: float  # The degrees of freedom of that estimate.


def _seed_spread(scores: np.ndarray) -> _Spread:
    """It takes in the luck that each seed had for itself."""
    return _Spread(float(scores.mean(axis=1).var(ddof=1) / len(scores)), len(scores) - 1)


def _deck_spread(*groups: np.ndarray) -> _Spread:
    """Of the sum of the groups' means, from the luck that all of a group's seeds have together.

    This is the decks' component in a two-way analysis of variance.
    """
    cycles = groups[0].shape[1]
    if cycles < 2:
        return _Spread(1.0, 1)
    by_cycle = np.sum([scores.mean(axis=0) for scores in groups], axis=0)
    own_luck = sum(
        (scores - scores.mean(axis=0)).var(axis=1, ddof=1).mean() / (len(scores) - 1)
        for scores in groups
    )
    return _Spread(max(float(by_cycle.var(ddof=1) - own_luck), 0.0) / cycles, cycles - 1)


def _combined(*spreads: _Spread) -> _Spread:
    """The Welch-Satterthwaite equation."""
    variance = sum(each.variance for each in spreads)
    doubt = sum(each.variance**2 / each.freedom for each in spreads)
    return _Spread(variance, variance**2 / doubt if doubt else 1)


def _reach(tail: float, *spreads: _Spread) -> float:
    """Half an interval's width, which no spread can narrow. Scores that never vary say nothing."""
    reaches = (
        special.stdtrit(each.freedom, 1 - tail) * math.sqrt(each.variance) for each in spreads
    )
    return math.hypot(*reaches) or math.inf
