"""A game step by step, and what agents make of each of its moves."""

import copy
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from agents.interactive.advice import Advice, advice_on, exact_advice
from agents.players.search.champion import Champion
from osprey_env.core.one_game.game import Game
from osprey_env.core.one_game.move import Move
from osprey_env.core.players.player import Player
from osprey_env.core.players.traits import EXPECTED_SCORE
from osprey_env.data.records import Record, SeatAgent
from osprey_env.rendering.commentary import seat_names, tell_record

FORECASTER = Champion(worlds=200)  # It gives the chance of the win if the adviser cannot.


class Step(NamedTuple):
    """A position, and what led to it."""

    game: Game
    move: Move | None  # It is None at the start, and after a forfeit.
    lines: int  # The commentary has this many lines so far.
    rng: np.random.Generator | None  # This is a copy of what the agent that moved was given.


class Verdict(NamedTuple):
    """An adviser's judgement of one move that was played."""

    loss: float  # This is the best value less the played move's.
    chance: float  # The mover's side could expect this share of the win before the move.
    is_exact: bool  # The loss is an exact share of the win, whatever the adviser's unit.


class Mover(NamedTuple):
    """The agent that played a seat."""

    name: str
    player: Player


_Match: TypeAlias = tuple[Mover | None, str | None]  # This is a seat's mover, and any doubt.
_BY_NAME = (
    "The file has no hash of this agent, so the one on offer may have changed since it played."
)


class Walkthrough:
    """A game's positions in order, with its commentary and notes.

    Step 0 is the start. `movers` has the agent of each seat, where that is known.
    """

    def __init__(self, names: Sequence[str], movers: Sequence[Mover | None]) -> None:
        self.names, self.movers = names, movers
        # By seat, this says why its mover is missing, or may not be the agent that played.
        self.doubts: Sequence[str | None] = [None] * len(names)
        self.reviewers: dict[str, Player] = {}  # These advisers know this game alone.
        self.steps: list[Step] = []
        self.commentary: list[str] = []
        # Each note is keyed by the step before its move. It may name the mover's hidden cards.
        self.notes: dict[int, str] = {}
        self.cause_of_forfeit: str | None = None  # A record does not keep it.

    @classmethod
    def of(cls, record: Record, players: Mapping[str, Player]) -> "Walkthrough":
        """A record's game. Each seat's agent is looked for among these `players`."""
        names = seat_names(record)
        found = [
            _stored_as(agent, players) if agent else _named(name.removesuffix(f" {seat}"), players)
            for seat, (name, agent) in enumerate(itertools.zip_longest(names, record.agents))
        ]
        movers, doubts = zip(*found, strict=True)
        walkthrough = cls(names, movers)
        walkthrough.doubts = doubts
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

    def advice(
        self, step: int, adviser: Player, check_wanted: Callable[[], None] = lambda: None
    ) -> Advice:
        """Advice on the move after this step. The agent that made it reuses its random numbers."""
        view, following = self.steps[step].game.view(), self.steps[step + 1 : step + 2]
        mover = self.movers[view.seat]
        rng = following[0].rng if following and mover and adviser is mover.player else None
        rng = copy.deepcopy(rng) if rng else np.random.default_rng(step)
        return advice_on(adviser, view, rng, following[0].move if following else None, check_wanted)

    def verdict(self, step: int, move: Move, advice: Advice) -> Verdict:
        """Judge the move after this step by the advice on it. Exact scores replace estimates."""
        exact = exact_advice(self.steps[step].game.view())
        if advice.unit == EXPECTED_SCORE:
            forecast = advice = exact or advice
        else:
            forecast = exact or self.advice(step, FORECASTER)
        loss = advice.ranking[0][1] - dict(advice.ranking)[move]
        return Verdict(loss, forecast.ranking[0][1], advice.is_exact)


def _stored_as(agent: SeatAgent, players: Mapping[str, Player]) -> _Match:
    """The player with the stored weights, or for an agent without any, the one of its source."""
    singles = dict(players)
    for name, team in players.items():
        singles = {each.identity.source or name: each for each in team.members} | singles
    alike = [
        name for name, each in singles.items() if each.identity.weights_hash == agent.weights_hash
    ]
    if agent.weights_hash:
        if not alike:
            return None, "No agent on offer has the weights that played, so it has no own ranking."
        name = agent.source if agent.source in alike else alike[0]
        return Mover(name, singles[name]), None
    if agent.source not in alike:
        return None, "The agent that played is not on offer, so it has no own ranking."
    player = singles[agent.source]
    return Mover(agent.source, player), _BY_NAME if player.traits.runs_user_code else None


def _named(name: str, players: Mapping[str, Player]) -> _Match:
    return (Mover(name, players[name]), _BY_NAME) if name in players else (None, None)
