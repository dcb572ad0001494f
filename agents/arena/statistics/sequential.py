"""A sequential test that stays valid however often it is consulted.

This is testing by betting, as in Waudby-Smith and Ramdas, *Estimating means of bounded random
variables by betting*. A gambler who bets against a true hypothesis is unlikely ever to grow rich,
so great wealth is evidence against it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from agents.arena.statistics.intervals import TAIL
from osprey_env.support.checks import finite_array, real_number
from osprey_env.support.errors import OspreyError, brief

_BETS = 1.6 * 0.6 ** np.arange(10)  # The test averages its martingales over these bets.


class Evidence(NamedTuple):
    """The state of a sequential test of whether scores from 0 to 1 have a mean of one half.

    `Evidence(level)` starts one.
    """

    level: float = 0.01
    """A mean that is nearer to one half than this counts as no difference."""
    log_wealth: np.ndarray = np.zeros((4, len(_BETS)))
    """Logarithms of test martingales, each the product of 1 + bet * (score - m), by size of bet.

    The rows test for a mean above m = 1/2, below it, above 1/2 - level, and below 1/2 + level.
    """


def weigh(evidence: Evidence, scores: ArrayLike) -> Evidence:
    """The evidence, updated with more independent scores from 0 to 1."""
    values, counts = np.unique(finite_array("scores", scores, dimensions=1), return_counts=True)
    if values[0] < 0 or values[-1] > 1:
        raise OspreyError("scores must lie from 0 to 1")
    _check(evidence)
    edge = values - 0.5
    gains = np.stack([edge, -edge, evidence.level + edge, evidence.level - edge])
    won = np.log1p(gains[:, None, :] * _BETS[:, None]) @ counts
    return evidence._replace(log_wealth=evidence.log_wealth + won)


def verdict(evidence: Evidence) -> str | None:
    """`"better"`, `"worse"`, `"level"`, or None to play on. It may be asked at any time.

    Equal players are told apart at most 5% of the time. Players `level` or more apart are called
    level at most 5% of the time. Both follow from Ville's inequality.
    """
    _check(evidence)
    above, below, above_low, below_high = special.logsumexp(evidence.log_wealth, 1, 1 / len(_BETS))
    if max(above, below) >= -math.log(TAIL):
        return "better" if above > below else "worse"
    return "level" if min(above_low, below_high) >= -math.log(2 * TAIL) else None


def _check(evidence: Evidence) -> None:
    if not isinstance(evidence, Evidence):
        raise OspreyError(f"expected Evidence, not {brief(evidence)}")
    real_number("level", evidence.level, 1e-12, 0.1)
