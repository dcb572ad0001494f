"""Any agent as a policy: a chance for each legal move."""

from typing import Any

import numpy as np

from osprey_env.core.agent import Agent, KnownPolicy
from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import View
from osprey_env.core.players import fresh_codes, remembers
from osprey_env.core.seeds import derive_keys
from osprey_env.support.checks import finite_array
from osprey_env.support.errors import OspreyError, brief

_TOLERANCE = 1e-4  # For the sum of float32 probabilities.


def assumption_about(agent: Agent) -> str | None:
    """What `chances_of` must assume; None if the agent gives its own probabilities."""
    if hasattr(agent, "probabilities"):
        return None
    memory = ", by a new player who has only the view" * remembers(agent)
    return (
        f"The agent gives no probabilities, so it was asked once in each view{memory}, and taken "
        "always to make that move. If it plays at random, "
        "that tends to overstate its exploitability."
    )


def chances_of(agent: Any, views: Views) -> np.ndarray:
    """One for each row of `views.legal_moves()`. Equal views get equal chances."""
    moves = views.legal_moves()
    if isinstance(agent, KnownPolicy):
        return agent.chances(views, moves)
    if hasattr(agent, "probabilities"):
        counts = np.diff(moves.offsets).tolist()
        return np.concatenate([_told(agent, *pair) for pair in zip(views, counts, strict=True)])
    return moves.certain(fresh_codes(agent, views, _seeds_of(views)))


def _told(agent: Any, view: View, count: int) -> np.ndarray:
    given = agent.probabilities(view)
    chances = finite_array("probabilities", given, dimensions=1)
    if len(chances) != count or chances.min() < 0 or abs(chances.sum() - 1) > _TOLERANCE:
        raise OspreyError(
            f"{count} moves need as many probabilities, adding up to 1, not {brief(given)}"
        )
    return chances / chances.sum()


def _seeds_of(views: Views) -> np.ndarray:
    """A hash of each view."""
    words = views.states.view(np.int64).reshape(len(views), -1)
    return derive_keys(0, words @ (derive_keys(0, np.arange(words.shape[1])) | 1))
