"""Nash averaging (Balduzzi and others, 2018): ratings that copies of an entrant cannot sway."""

import contextlib

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from osprey_env.support.checks import square_matrix


def nash_average(matrix: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The unbeaten mix of a head-to-head matrix's entrants, and each entrant's result against it.

    Both are float64[entrants]. The mix is the one of greatest entropy, with copies counted once.
    """
    # `square_matrix` refuses a matrix that raises here.
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        matrix = np.array(matrix, float)
        np.fill_diagonal(matrix, 0.5)
    payoffs = square_matrix("a full head-to-head matrix", matrix)
    payoffs = (payoffs - payoffs.T) / 2
    _, originals, original_of, copies = np.unique(
        payoffs.round(12) + 0.0, axis=0, return_index=True, return_inverse=True, return_counts=True
    )
    mix = (_max_entropy_equilibrium(payoffs[np.ix_(originals, originals)]) / copies)[
        original_of.ravel()
    ]
    return mix, 0.5 + payoffs @ mix


def _max_entropy_equilibrium(payoffs: np.ndarray) -> np.ndarray:
    """The Nash equilibrium of greatest entropy, in the symmetric zero-sum game of these payoffs."""
    from scipy import optimize  # noqa: PLC0415 (It is slow to import, and rarely needed.)

    count, payoffs = len(payoffs), payoffs / max(abs(payoffs).max(), 1e-300)
    # Equilibria can be scaled and added, so one of them uses every entrant that any of them uses.
    # This linear program finds such a one.
    support_search = optimize.linprog(
        np.r_[np.zeros(count), -np.ones(count)],
        np.block([[payoffs, np.zeros_like(payoffs)], [-np.eye(count), np.eye(count)]]),
        np.zeros(2 * count),
        bounds=[(0, None)] * count + [(0, 1)] * count,
    )
    used = support_search.x[count:] > 0.5
    mix = np.where(used, support_search.x[:count], 0)
    if np.linalg.matrix_rank(payoffs[np.ix_(used, used)], tol=1e-9) == used.sum() - 1:
        return mix / mix.sum()  # The equilibrium is unique.

    # Entropy is maximised by minimising its Lagrange dual, which has a multiplier for each entrant.
    def dual(multipliers: np.ndarray) -> tuple[float, np.ndarray]:
        logits = -multipliers @ payoffs[:, used]
        return special.logsumexp(logits), -payoffs[:, used] @ special.softmax(logits)

    bounds = [(None if is_used else 0, None) for is_used in used]
    options = {"ftol": 0, "gtol": 1e-12}
    multipliers = optimize.minimize(
        dual, np.zeros(count), jac=True, bounds=bounds, options=options
    ).x
    mix[used] = special.softmax(-multipliers @ payoffs[:, used])
    return mix
