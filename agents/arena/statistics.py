"""The statistics of a comparison, as pure functions. `docs/tournaments.md` gives the methods."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from osprey_env.support.errors import OspreyError

__all__ = [
    "Estimate",
    "Evidence",
    "bradley_terry",
    "head_to_head",
    "mean_interval",
    "nash_average",
    "verdict",
    "weigh",
]

CONFIDENCE = 0.95
ELO = 400 / math.log(10)  # Rating points for each unit of log-odds.
_TAIL = (1 - CONFIDENCE) / 2
_BETS = 1.6 * 0.6 ** np.arange(10)  # The stakes that the sequential test averages over.


class Estimate(NamedTuple):
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float


def mean_interval(samples: ArrayLike, low: float = 0.0, high: float = 1.0) -> Estimate:
    """The mean of independent samples that lie from `low` to `high`, with Student's interval."""
    values = _finite("samples", samples, dimensions=1)
    return interval_from_sums(len(values), values.sum(), values @ values, low, high)


def interval_from_sums(
    count: int, total: float, squares: float, low: float, high: float
) -> Estimate:
    mean = float(total / count)
    spread = squares / count - mean * mean
    if spread < 1e-12:
        # Samples that all agree only show that other outcomes are rare: this is how rare.
        rare = 1 - _TAIL ** (1 / count)
        return Estimate(mean, mean - rare * (mean - low), mean + rare * (high - mean))
    reach = float(special.stdtrit(count - 1, 1 - _TAIL)) * math.sqrt(spread / (count - 1))
    return Estimate(mean, max(mean - reach, low), min(mean + reach, high))


def head_to_head(wins: ArrayLike) -> np.ndarray:
    """How often each row's entrant beat each column's; NaN where they never met.

    `wins[i, j]` counts the times that i finished above j, and half of their ties.
    """
    wins = _square("wins", wins)
    met = wins + wins.T
    return np.divide(wins, met, out=np.full_like(wins, np.nan), where=met > 0)


def bradley_terry(wins: ArrayLike, covariance: ArrayLike | None = None) -> list[Estimate]:
    """Ratings on the Elo scale, with a mean of 0, from the `wins` of `head_to_head`.

    Each pair that met is given one more game, a tie, so that all ratings are finite. `covariance`
    is that of the entrants' total wins; without it, games count as independent.
    """
    wins = _square("wins", wins)
    ties = (wins + wins.T > 0) * 1.0
    if wins.min() < 0 or np.linalg.matrix_rank(_laplacian(ties)) < len(wins) - 1:
        raise OspreyError("ratings need wins that are not negative, and that link all the entrants")
    games, totals = wins + wins.T + ties, (wins + ties / 2).sum(axis=1)
    strengths = np.zeros(len(wins))
    for _ in range(200):  # Newton's method, in steps of at most 1.
        chances = special.expit(strengths[:, None] - strengths)
        information = _laplacian(games * chances * chances.T)
        # Adding a constant fixes the mean, which the likelihood leaves free.
        inverse = np.linalg.inv(information + 1 / len(wins)) - 1 / len(wins)
        step = inverse @ (totals - (games * chances).sum(axis=1))
        strengths += step / max(1, abs(step).max())
        if abs(step).max() < 1e-10:
            break
    if covariance is not None:
        information = _square("covariance", covariance) + _laplacian(ties / 4)
    errors = np.sqrt(np.diag(inverse @ information @ inverse).clip(0))
    ratings, reaches = ELO * strengths, ELO * special.ndtri(1 - _TAIL) * errors
    return list(map(Estimate._make, np.c_[ratings, ratings - reaches, ratings + reaches].tolist()))


def nash_average(matrix: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The mix of entrants that none beats, and each entrant's head-to-head against that mix.

    Among such mixes it is the one of greatest entropy, with exact copies counted once.
    """
    edges = np.array(matrix, float)
    if edges.ndim == 2:
        np.fill_diagonal(edges, 0.5)
    edges = _square("a full head-to-head matrix", edges)
    edges = (edges - edges.T) / 2
    _, originals, original_of, copies = np.unique(
        edges.round(12) + 0.0, axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    mix = (_widest_equilibrium(edges[np.ix_(originals, originals)]) / copies)[original_of.ravel()]
    return mix, 0.5 + edges @ mix


class Evidence(NamedTuple):
    """The state of a sequential test of whether scores from 0 to 1 have a mean of one half.

    A difference under `level` counts as none. `log_wealth` is what four gamblers have won at each
    stake, by betting on: above a half, below it, above the level band's foot, and below its top.
    """

    level: float = 0.01
    log_wealth: np.ndarray = np.zeros((4, len(_BETS)))


def weigh(evidence: Evidence, scores: ArrayLike) -> Evidence:
    """The evidence after more independent scores."""
    values, counts = np.unique(_finite("scores", scores, dimensions=1), return_counts=True)
    if values[0] < 0 or values[-1] > 1 or not 0 < evidence.level <= 0.1:
        raise OspreyError("scores must lie from 0 to 1, and level must be above 0 and at most 0.1")
    edge = values - 0.5
    gains = np.stack([edge, -edge, evidence.level + edge, evidence.level - edge])
    won = np.log1p(gains[:, None, :] * _BETS[:, None]) @ counts
    return evidence._replace(log_wealth=evidence.log_wealth + won)


def verdict(evidence: Evidence) -> str | None:
    """`"better"`, `"worse"`, `"level"`, or None to play on. It may be asked at any time.

    Equal players are told apart at most 5% of the time. Players `level` or more apart are called
    level at most 5% of the time. Both follow from Ville's inequality.
    """
    above, below, over_foot, under_top = special.logsumexp(evidence.log_wealth, 1, 1 / len(_BETS))
    if max(above, below) >= -math.log(_TAIL):
        return "better" if above > below else "worse"
    return "level" if min(over_foot, under_top) >= -math.log(2 * _TAIL) else None


def _widest_equilibrium(edges: np.ndarray) -> np.ndarray:
    from scipy import optimize  # noqa: PLC0415 (slow to import, and rarely needed)

    count, edges = len(edges), edges / max(abs(edges).max(), 1e-300)
    # Equilibria can be scaled and added, so one of them weights every entrant that any does.
    reach = optimize.linprog(
        np.r_[np.zeros(count), -np.ones(count)],
        np.block([[edges, np.zeros_like(edges)], [-np.eye(count), np.eye(count)]]),
        np.zeros(2 * count),
        bounds=[(0, None)] * count + [(0, 1)] * count,
    )
    used = reach.x[count:] > 0.5
    mix = np.where(used, reach.x[:count], 0)
    if np.linalg.matrix_rank(edges[np.ix_(used, used)], tol=1e-9) == used.sum() - 1:
        return mix / mix.sum()  # There is no other.

    def dual(prices: np.ndarray) -> tuple[float, np.ndarray]:
        logits = -prices @ edges[:, used]
        return special.logsumexp(logits), -edges[:, used] @ special.softmax(logits)

    bounds = [(None if is_used else 0, None) for is_used in used]
    options = {"ftol": 0, "gtol": 1e-12}
    prices = optimize.minimize(dual, np.zeros(count), jac=True, bounds=bounds, options=options).x
    mix[used] = special.softmax(-prices @ edges[:, used])
    return mix


def _laplacian(weights: np.ndarray) -> np.ndarray:
    return np.diag(weights.sum(axis=1)) - weights


def _finite(name: str, given: ArrayLike, dimensions: int) -> np.ndarray:
    values = np.asarray(given, float)
    if values.ndim != dimensions or not values.size or not np.isfinite(values).all():
        raise OspreyError(
            f"{name} must be finite numbers in {dimensions} dimensions, and not empty"
        )
    return values


def _square(name: str, given: ArrayLike) -> np.ndarray:
    values = _finite(name, given, dimensions=2)
    if values.shape[0] != values.shape[1]:
        raise OspreyError(f"{name} must be square, not {values.shape}")
    return values
