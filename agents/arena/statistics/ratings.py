"""Head-to-head shares, and ratings under the model of Bradley and Terry (1952)."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from agents.arena.statistics.intervals import TAIL, Estimate
from osprey_env.support.checks import square_matrix
from osprey_env.support.errors import OspreyError

ELO = 400 / math.log(10)  # One unit of log-odds is this many points on the Elo scale.


def head_to_head(wins: ArrayLike) -> np.ndarray:
    """How often each row's entrant beat each column's; NaN where they never met.

    `wins[i, j]` counts the times that i finished above j, and half of their ties.
    """
    wins = square_matrix("wins", wins)
    if wins.min() < 0:
        raise OspreyError("wins cannot be negative")
    met = wins + wins.T
    return np.divide(wins, met, out=np.full_like(wins, np.nan), where=met > 0)


def bradley_terry(wins: ArrayLike, covariance: ArrayLike | None = None) -> list[Estimate]:
    """Ratings on the Elo scale, with a mean of 0, from the `wins` of `head_to_head`.

    Each pair that met is given one more game, a tie, so that all ratings are finite. `covariance`
    is that of the entrants' total wins; without it, games count as independent.
    """
    wins = square_matrix("wins", wins)
    ties = (wins + wins.T > 0) * 1.0
    if wins.min() < 0 or np.linalg.matrix_rank(_laplacian(ties)) < len(wins) - 1:
        raise OspreyError("ratings need wins that are not negative, and that link all the entrants")
    games, totals = wins + wins.T + ties, (wins + ties / 2).sum(axis=1)
    strengths = np.zeros(len(wins))
    for _ in range(200):  # Newton's method maximises the likelihood, in steps of at most 1.
        probabilities = special.expit(strengths[:, None] - strengths)
        information = _laplacian(games * probabilities * probabilities.T)
        # Adding a constant fixes the mean, which the likelihood leaves free.
        inverse = np.linalg.inv(information + 1 / len(wins)) - 1 / len(wins)
        step = inverse @ (totals - (games * probabilities).sum(axis=1))
        strengths += step / max(1, abs(step).max())
        if abs(step).max() < 1e-10:
            break
    if covariance is not None:
        if (given := square_matrix("covariance", covariance)).shape != wins.shape:
            raise OspreyError(f"covariance must have the shape of wins, {wins.shape}")
        information = given + _laplacian(ties / 4)
    # With a given covariance, these are the standard errors of the sandwich estimator.
    errors = np.sqrt(np.diag(inverse @ information @ inverse).clip(0))
    ratings, half_widths = ELO * strengths, ELO * special.ndtri(1 - TAIL) * errors
    return list(
        map(Estimate._make, np.c_[ratings, ratings - half_widths, ratings + half_widths].tolist())
    )


def _laplacian(weights: np.ndarray) -> np.ndarray:
    return np.diag(weights.sum(axis=1)) - weights
