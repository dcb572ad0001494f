"""An agent from any function of moves' features."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from agents.players.policy_agent import takes_seeds
from agents.players.repertoire import Repertoire, repertoire_for
from osprey_env.core.agent import Agent, BatchAgent, KnownPolicy
from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import Views
from osprey_env.core.ruleset.rules import Rules
from osprey_env.support.errors import OspreyError


def from_scorer(
    scorer: Callable[..., Any], *, trained_on: Rules | Sequence[Rules] | None = None
) -> Agent:
    """An agent that plays the first move of highest score.

    Args:
        scorer: From float32[rows, features] to a score for each row, which is a legal move of one
            of many games. If it has a parameter `seeds`, that gets an integer for each row.
        trained_on: With these rules given, it always gets their features, and warns in other games.
    """
    return (FunctionScorer if takes_seeds("a scorer", scorer) else FixedScorer)(
        scorer, repertoire_for(trained_on)
    )


class FunctionScorer(BatchAgent):
    def __init__(self, scorer: Callable[..., Any], repertoire: Repertoire | None = None) -> None:
        self.repertoire = repertoire
        self._scorer, self._takes_seeds = scorer, takes_seeds("a scorer", scorer)

    def moves_of(self, views: Views) -> MoveBatch:
        return self.fitted(views).legal_moves()

    def scores(self, moves: MoveBatch, keys: np.ndarray) -> np.ndarray:
        options = {"seeds": moves.row_seeds(keys)} if self._takes_seeds else {}
        return moves.checked(self._scorer(moves.features(), **options))

    def choose(self, views: Views, keys: np.ndarray) -> np.ndarray:
        moves = self.moves_of(views)
        return moves.codes[moves.offsets[:-1] + moves.best(self.scores(moves, keys))]


class FixedScorer(FunctionScorer, KnownPolicy):
    """Its function takes no seeds, and so must draw no lots."""

    def chances(self, views: Views, moves: MoveBatch) -> np.ndarray:
        first, second = super().chances(views, moves), super().chances(views, moves)
        if not np.array_equal(first, second):
            raise OspreyError("the scorer draws lots; it must take them from a parameter seeds")
        return first


class LogitScorer(FixedScorer):
    def logits(self, views: Views, moves: MoveBatch) -> np.ndarray:
        return self.scores(self.moves_of(views), np.zeros(len(views), np.int64))
