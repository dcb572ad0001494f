"""Confidence intervals for training methods, where each seed of a method is one sample.

Scores come as [seeds, cycles], and every seed has played the same cycles of decks.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from agents.arena.statistics.intervals import TAIL, Estimate

_RESAMPLES = 2000


def exact_scores(by_seed: Sequence[float]) -> np.ndarray:
    """Results that have no luck of the decks, as scores that are the same in every cycle."""
    return np.array([by_seed, by_seed], float).T


def method_interval(scores: np.ndarray, tail: float = TAIL) -> Estimate:
    """Student's t interval over the seeds, widened by the luck of the decks that they share."""
    mean, seeds = float(scores.mean()), len(scores)
    if seeds < 2:
        return Estimate(mean, 0.0, 1.0)
    half_width = _half_width(tail, _seed_variance(scores), _deck_variance(scores))
    return Estimate(mean, max(mean - half_width, 0.0), min(mean + half_width, 1.0))


def difference_interval(first: np.ndarray, second: np.ndarray, tail: float = TAIL) -> Estimate:
    """Welch's interval for the difference of two methods' means, widened by the decks' luck."""
    difference, fewest = float(first.mean() - second.mean()), min(len(first), len(second))
    if fewest < 2:
        return Estimate(difference, -1.0, 1.0)
    seeds = _combined(_seed_variance(first), _seed_variance(second))
    # With more degrees of freedom than this, Welch's test errs too often if one group is small.
    seeds = seeds._replace(freedom=min(seeds.freedom, 2 * (fewest - 1)))
    half_width = _half_width(tail, seeds, _deck_variance(first, -second))
    return Estimate(
        difference, max(difference - half_width, -1.0), min(difference + half_width, 1.0)
    )


def improvement_probability(first: np.ndarray, second: np.ndarray) -> float:
    """How often a seed of the first method scores more than one of the second; a tie counts half.

    This is the Mann-Whitney U statistic, divided by the number of pairs.
    """
    signs = np.sign(first.mean(axis=1)[:, None] - second.mean(axis=1))
    return float((1 + signs.mean()) / 2)


class _Variance(NamedTuple):
    """An estimate of the variance of a mean, with the estimate's degrees of freedom."""

    variance: float
    freedom: float


def _seed_variance(scores: np.ndarray) -> _Variance:
    """The variance of a method's mean that is due to its seeds, and to each seed's own luck."""
    return _Variance(float(scores.mean(axis=1).var(ddof=1) / len(scores)), len(scores) - 1)


def _deck_variance(*groups: np.ndarray) -> _Variance:
    """The variance of the sum of the groups' means that is due to the decks that all seeds share.

    This is the decks' component in a two-way analysis of variance.
    """
    cycles = groups[0].shape[1]
    if cycles < 2:
        return _Variance(1.0, 1)
    by_cycle = np.sum([scores.mean(axis=0) for scores in groups], axis=0)
    residual = sum(
        (scores - scores.mean(axis=0)).var(axis=1, ddof=1).mean() / (len(scores) - 1)
        for scores in groups
    )
    return _Variance(max(float(by_cycle.var(ddof=1) - residual), 0.0) / cycles, cycles - 1)


def _combined(*components: _Variance) -> _Variance:
    """The sum of independent variances, with Welch-Satterthwaite degrees of freedom."""
    variance = sum(each.variance for each in components)
    denominator = sum(each.variance**2 / each.freedom for each in components)
    return _Variance(variance, variance**2 / denominator if denominator else 1)


def _half_width(tail: float, *components: _Variance) -> float:
    """Half an interval's width, combined in quadrature so that no component can narrow it.

    Scores that never vary say nothing of their variance, so they give an infinite width.
    """
    half_widths = (
        special.stdtrit(each.freedom, 1 - tail) * math.sqrt(each.variance) for each in components
    )
    return math.hypot(*half_widths) or math.inf


def deck_error(scores: np.ndarray) -> float:
    """The standard error of a method's mean that is due to the decks that its seeds share."""
    if len(scores) == 1:
        return float(scores.std(ddof=1) / math.sqrt(scores.size))
    return math.sqrt(_deck_variance(scores).variance)


def aggregate_interval(by_task: Sequence[ArrayLike], deck_errors: Sequence[float]) -> Estimate:
    """The interquartile mean of all the seeds' scores, in which every task weighs the same.

    The interval is Student's, on standard errors from a stratified parametric bootstrap. Each
    task's seeds are drawn again in turn, so that its part has its own degrees of freedom. With five
    seeds, the percentiles of a plain bootstrap cover only 80 to 93% of the time.
    """
    tasks, rng = [np.asarray(each, float) for each in by_task], np.random.default_rng(0)
    scores = np.concatenate(tasks)
    owners = np.repeat(np.arange(len(tasks)), [len(each) for each in tasks])
    weights = 1 / (len(tasks) * np.bincount(owners))[owners]
    seeds, decks = [], 0.0
    for number, (own, error) in enumerate(zip(tasks, deck_errors, strict=True)):
        draws, count = np.tile(scores, (_RESAMPLES, 1)), len(own)
        if count > 1:
            draws[:, owners == number] = rng.normal(
                own.mean(), own.std(ddof=1), (_RESAMPLES, count)
            )
            seeds.append(_Variance(float(_interquartile_means(draws, weights).var()), count - 1))
        if error:
            draws[:, owners == number] = own + rng.normal(0, error, (_RESAMPLES, 1))
            decks += float(_interquartile_means(draws, weights).var())
    mean = float(_interquartile_means(scores[None], weights)[0])
    variance, freedom = _combined(*seeds)
    freedom = min([freedom, *(2 * each.freedom for each in seeds)])  # As in `difference_interval`.
    half_width = _half_width(TAIL, _Variance(variance, freedom), _Variance(decks, _RESAMPLES))
    half_width = 0 if math.isinf(half_width) else half_width  # Exact scores have no luck.
    return Estimate(mean, mean - half_width, mean + half_width)


def _interquartile_means(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row's mean over the middle half of its weight."""
    order = rows.argsort(axis=1)
    bounds = weights[order].cumsum(axis=1).clip(0.25, 0.75)
    shares = 2 * np.diff(bounds, axis=1, prepend=0.25)
    return (np.take_along_axis(rows, order, axis=1) * shares).sum(axis=1)
