"""Players that give every legal move a value, and play the best."""

from collections.abc import Iterable

import numpy as np

from agents.players.base.choices import KERNELS, UNVALUED, Choices, choices_in_chunks, pick_best
from agents.players.base.trained_player import TrainedPlayer
from osprey_env.core import kernel_sets
from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import Views
from osprey_env.core.players.answers import Answers
from osprey_env.core.players.player import GameNumbers, Player
from osprey_env.jit.building import Kernels


class ValuePlayer(TrainedPlayer):
    """A player that gives each legal move a value, and plays the best.

    Ties are settled at random, and a lone legal move is played without being evaluated. A subclass
    may declare `has_policy` only if its values do not depend on the seeds.
    """

    def evaluate(self, choices: Choices) -> None:
        """Write the values of the moves of each view that is asked."""
        raise NotImplementedError

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        codes = np.empty(len(views), np.int64)
        for part, choices in choices_in_chunks(self.fitted(views), seeds):
            self.evaluate(choices)
            pick_best(choices, codes[part])
        return Answers(codes, {})

    def policy(self, views: Views, moves: MoveBatch) -> np.ndarray:
        return moves.normalised(moves.below_best(self.logits(views, moves)) == 0)

    def logits(self, views: Views, moves: MoveBatch) -> np.ndarray:
        """What `evaluate` gives each row when every seed is 0. For a network, that is its logit."""
        seeds, values = np.zeros(len(views), np.int64), np.zeros(len(moves))
        (asked,) = (np.diff(moves.offsets) > 1).nonzero()
        states = self.fitted(views).states
        self.evaluate(
            Choices(states, seeds, moves.codes.copy(), moves.offsets.copy(), asked, values)
        )
        return values

    def values(
        self, views: Views, seeds: np.ndarray, required: np.ndarray | None = None
    ) -> np.ndarray:
        # A search breaks ties by the order of `Choices`, so the moves are sorted only afterwards.
        parts = [np.empty(0)]
        for part, choices in choices_in_chunks(self.fitted(views), seeds):
            every_view = np.arange(len(choices.views))
            kept = choices.required if required is None else required[part]
            self.evaluate(choices._replace(asked=every_view, required=kept))
            owners = every_view.repeat(np.diff(choices.starts))
            parts.append(choices.values[np.lexsort((choices.moves, owners))])
        values = np.concatenate(parts)
        if self.traits.has_logits:
            return views.legal_moves().softmax(values)
        return np.where(values == UNVALUED, np.nan, values)


def kernels_to_play(players: Iterable[Player]) -> Kernels:
    """The kernels of a `Game` in which these players move or advise."""
    own = (kernel for player in players for kernel in player.compiled.kernels)
    return (*kernel_sets.GAME_BY_MOVES, *KERNELS, *own)
