"""A game step by step, and what agents make of each of its moves."""

import copy
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from agents.interactive.advice import Advice, advice_on
from agents.players.search.champion import Champion
from osprey_env.core.one_game.game import Game
from osprey_env.core.one_game.move import Move
from osprey_env.core.players.player import Player
from osprey_env.data.records import Record
from osprey_env.rendering.commentary import names_in, tell_record

FORECASTER = Champion(worlds=200)  # It gives the chance of the win if the adviser cannot.


class Step(NamedTuple):
    """A position, and what led to it."""

    game: Game
    move: Move | None  # It is None at the start, and after a forfeit.
    lines: int  # The commentary has this many lines so far.
    rng: np.random.Generator | None  # This is a copy of what the agent that moved was given.


class Verdict(NamedTuple):
    loss: float  # This is the best value less the played move's.
    chance: float  # The mover's side could expect this share of the win before the move.


class Walkthrough:
    """Step 0 is the start. `movers` has the agent of each seat, where that is known."""

    def __init__(self, names: Sequence[str], movers: Sequence[Player | None]) -> None:
        self.names, self.movers = names, movers
        self.steps: list[Step] = []
        self.commentary: list[str] = []
        # Each note is keyed by the step before its move. It may name the mover's hidden cards.
        self.notes: dict[int, str] = {}
        self.cause_of_forfeit: str | None = None  # A record does not keep it.

    @classmethod
    def of(cls, record: Record, players: Mapping[str, Player]) -> "Walkthrough":
        """A seat is taken to be the agent of its name, with or without the seat's number."""
        names = names_in(record)
        plain = (name.removesuffix(f" {seat}") for seat, name in enumerate(names))
        walkthrough = cls(names, [*map(players.get, plain)])
        walkthrough.notes = dict(record.notes)
        for move, (game, lines) in zip([None, *record.moves], tell_record(record), strict=True):
            walkthrough.add(game, move, lines)
        return walkthrough

    def add(
        self,
        game: Game,
        move: Move | None,
        lines: list[str],
        rng: np.random.Generator | None = None,
    ) -> None:
        self.commentary += lines
        self.steps.append(Step(game.clone(), move, len(self.commentary), rng))

    def advice(self, step: int, adviser: Player) -> Advice:
        """Advice on the move after this step. The agent that made it reuses its random numbers."""
        view, following = self.steps[step].game.view(), self.steps[step + 1 : step + 2]
        rng = following[0].rng if following and adviser is self.movers[view.seat] else None
        rng = copy.deepcopy(rng) if rng else np.random.default_rng(step)
        return advice_on(adviser, view, rng, following[0].move if following else None)

    def verdict(self, step: int, move: Move, advice: Advice) -> Verdict:
        """Judge the move after this step by the advice on it."""
        forecast = (
            advice if advice.unit == FORECASTER.traits.unit else self.advice(step, FORECASTER)
        )
        return Verdict(advice.ranking[0][1] - dict(advice.ranking)[move], forecast.ranking[0][1])
