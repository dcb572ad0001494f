"""An agent from any function of moves' features."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from agents.players.base.trained_player import TrainedPlayer
from agents.user_code.loading import takes_seeds
from osprey_env.core.batches.layout import MOVE_INPUTS
from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import Views
from osprey_env.core.players.agent import Agent
from osprey_env.core.players.answers import Answers
from osprey_env.core.players.player import GameNumbers
from osprey_env.core.players.player_agent import PlayerAgent
from osprey_env.core.players.trained_rules import TrainedRules, trained_rules_for
from osprey_env.core.players.traits import Identity, Traits
from osprey_env.core.ruleset.rules import Rules
from osprey_env.support.checks import one_of
from osprey_env.support.errors import OspreyError


def from_scorer(
    scorer: Callable[..., Any],
    *,
    inputs: str = "features",
    trained_on: Rules | Sequence[Rules] | None = None,
) -> Agent:
    """An agent that plays the first move of highest score.

    A NaN or a wrong shape is an error, and forfeits in a tournament.

    Args:
        scorer: From float32[rows, features] to a score for each row, which is a legal move of one
            of many games. If it has a parameter `seeds`, that gets an integer for each row.
        inputs: With `"cards"`, it gets `MoveBatch.card_inputs` in place of the features.
        trained_on: With these rules given, it always gets their features, and warns in other games.
    """
    inputs = one_of("inputs", inputs, MOVE_INPUTS)
    return PlayerAgent(FunctionScorer(scorer, trained_rules_for(trained_on), inputs))


class FunctionScorer(TrainedPlayer):
    """A player that makes the move to which a person's function gives the highest score.

    A function that takes no seeds is taken to be deterministic, so its policy is known.
    """

    def __init__(
        self,
        scorer: Callable[..., Any],
        trained_rules: TrainedRules | None,
        inputs: str = "features",
    ) -> None:
        self._scorer, self.trained_rules, self.inputs = scorer, trained_rules, inputs
        self._takes_seeds = takes_seeds("a scorer", scorer)
        self.traits = Traits(
            runs_user_code=True, takes_batches=True, has_policy=not self._takes_seeds, unit="score"
        )
        name = "FunctionScorer" if self._takes_seeds else "FixedScorer"
        self.identity = Identity(name, rules=trained_rules.given if trained_rules else ())

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        moves = (views := self.fitted(views)).legal_moves()
        return Answers(moves.best_codes(self._scores(views, moves, seeds)), {})

    def policy(self, views: Views, moves: MoveBatch) -> np.ndarray:
        first, second = super().policy(views, moves), super().policy(views, moves)
        if not np.array_equal(first, second):
            raise OspreyError("the scorer draws lots; it must take them from a parameter seeds")
        return first

    def logits(self, views: Views, moves: MoveBatch) -> np.ndarray:
        return self.values(views, np.zeros(len(views), np.int64))

    def values(
        self, views: Views, seeds: np.ndarray, required: np.ndarray | None = None
    ) -> np.ndarray:
        return self._scores(views := self.fitted(views), views.legal_moves(), seeds)

    def _scores(self, views: Views, moves: MoveBatch, seeds: np.ndarray) -> np.ndarray:
        options = {"seeds": moves.row_seeds(seeds)} if self._takes_seeds else {}
        return moves.checked(self._scorer(moves.inputs(self.inputs), **options))
