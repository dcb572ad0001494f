"""A game step by step, and what agents make of each of its moves."""

import copy
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from agents.interactive.advice import Advice, advise
from agents.players.search.champion import Champion
from osprey_env.core.agent import Agent
from osprey_env.core.one_game.game import Game
from osprey_env.core.one_game.move import Move
from osprey_env.data.records import Record
from osprey_env.rendering.commentary import names_in, tell_record

_FORECASTER = Champion(worlds=200)  # For the winning chance, where the adviser gives none.


class Step(NamedTuple):
    """A position, and what led to it."""

    game: Game
    move: Move | None  # None at the start, and for a forfeit.
    lines: int  # Of the commentary so far.
    rng: np.random.Generator | None  # As the agent that moved was given it.


class Verdict(NamedTuple):
    loss: float  # The best move's figure less the played one's; NaN if that was not searched.
    chance: float  # The share of the win that the mover's side could expect before the move.


class Review:
    """Step 0 is the start. `movers` has the agent of each seat, where that is known."""

    def __init__(self, names: Sequence[str], movers: Sequence[Agent | None]) -> None:
        self.names, self.movers = names, movers
        self.steps: list[Step] = []
        self.commentary: list[str] = []

    @classmethod
    def of(cls, record: Record, agents: Mapping[str, Agent]) -> "Review":
        """A seat is taken to be the agent of its name, with or without the seat's number."""
        names = names_in(record)
        plain = (name.removesuffix(f" {seat}") for seat, name in enumerate(names))
        review = cls(names, [*map(agents.get, plain)])
        for move, (game, lines) in zip([None, *record.moves], tell_record(record), strict=True):
            review.add(game, move, lines)
        return review

    def add(
        self,
        game: Game,
        move: Move | None,
        lines: list[str],
        rng: np.random.Generator | None = None,
    ) -> None:
        self.commentary += lines
        self.steps.append(Step(game.clone(), move, len(self.commentary), rng))

    def advice(self, step: int, adviser: Agent) -> Advice:
        """On the move after this step. The agent that made it draws the lots that it drew then."""
        view, following = self.steps[step].game.view(), self.steps[step + 1 : step + 2]
        rng = following[0].rng if following and adviser is self.movers[view.seat] else None
        return advise(adviser, view, copy.deepcopy(rng) if rng else np.random.default_rng(step))

    def verdict(self, step: int, move: Move, advice: Advice) -> Verdict:
        """On the move after this step, from an adviser's advice on it."""
        forecast = advice if advice.unit == _FORECASTER.unit else self.advice(step, _FORECASTER)
        return Verdict(advice.ranking[0][1] - dict(advice.ranking)[move], forecast.ranking[0][1])
