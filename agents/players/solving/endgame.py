"""`endgame`: another player, with exact play in the last deal of a two-player game.

It keeps its base's move if that is among the best. Otherwise it makes the best move that a network
or a baseline ranks highest, or for another base the first. The base is still asked at every turn.
In a game of several rounds, only the last round's last deal is solved.
"""

import dataclasses

import numpy as np

from agents.players.solving.minimax import exact_values, score_last_moves
from agents.players.wrappers.wrapper import Wrapper
from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import Views
from osprey_env.core.players.answers import Answers
from osprey_env.core.players.player import GameNumbers, Player
from osprey_env.core.players.traits import Identity
from osprey_env.engine.batch import gather
from osprey_env.engine.listing import find_best

PREFIX = "endgame:base="  # All that follows it names the base, with the base's own options.
USUAL_BASE = "ppo"


def base_source(source: str) -> str:
    """The source of the base, if this names `endgame` with one, and otherwise the source itself."""
    while source.startswith(PREFIX):
        source = source.removeprefix(PREFIX)
    return source


class Endgame(Wrapper):
    """A player that makes its base's move, unless `exact_values` shows that another is better.

    Its `values` are the base's, in the base's unit.
    """

    def __init__(self, base: Player) -> None:
        super().__init__(base)
        self.traits = dataclasses.replace(
            base.traits,
            has_logits=False,
            reads="history" if base.traits.reads == "history" else "deal",
        )
        kernels = (*base.compiled.kernels, score_last_moves, gather, find_best)
        self.compiled = dataclasses.replace(self.compiled, kernels=kernels)

    @property
    def identity(self) -> Identity:
        """It is made anew each time, since a program gives its name only once it has started."""
        base = self.inner.identity
        source = "endgame" if base.source == USUAL_BASE else base.source and PREFIX + base.source
        digest = base.weights_hash and f"{base.weights_hash}@endgame"
        return dataclasses.replace(base, name="Endgame", source=source, weights_hash=digest)

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        answers = self.inner.choose(views, seeds, games)
        (rows,) = np.nonzero(views.states["pack"] == 0)
        if not len(rows):
            return answers
        moves = (late := views.take(rows)).legal_moves()
        is_mistake = _are_mistakes(late, moves)
        changed = rows[moves.owners[is_mistake & (moves.certain(answers.codes[rows]) > 0)]]
        if not len(changed):
            return answers
        codes = answers.codes.copy()
        codes[changed] = self._corrections(views.take(changed))
        notes = {row: note for row, note in answers.notes.items() if row not in changed}
        return Answers(codes, answers.faults, notes)

    def policy(self, views: Views, moves: MoveBatch) -> np.ndarray:
        shares = self.inner.policy(views, moves)
        mistaken = shares * _are_mistakes(views, moves)
        moved = np.bincount(moves.owners, mistaken, len(views))
        if not len(changed := np.flatnonzero(moved)):
            return shares
        codes = np.zeros(len(views), np.int64)
        codes[changed] = self._corrections(views.take(changed))
        return shares - mistaken + moves.certain(codes) * moved[moves.owners]

    def _corrections(self, views: Views) -> np.ndarray:
        """The code of each view's best move. Ties go by the base's ranking, if that is fixed."""
        moves, traits = views.legal_moves(), self.inner.traits
        ranking = np.zeros(len(moves))
        if traits.has_logits:
            ranking = self.inner.logits(views, moves)
        elif traits.has_policy and traits.unit:
            ranking = self.inner.values(views, np.zeros(len(views), np.int64))
        return moves.best_codes(np.where(_are_mistakes(views, moves), -np.inf, ranking))


def _are_mistakes(views: Views, moves: MoveBatch) -> np.ndarray:
    """Whether each move is known to be worse than another of its view."""
    return moves.below_best(np.nan_to_num(exact_values(views, moves))) < 0
