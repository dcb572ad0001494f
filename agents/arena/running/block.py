"""Playing a run of a tournament's games, all at once."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from agents.arena.plan import Plan
from agents.arena.running.referee import Referee
from osprey_env.core.agent import Agent
from osprey_env.core.rules import Rules
from osprey_env.core.seeds import derive_keys, key_of
from osprey_env.core.tables import FORFEIT, Tables


class Block(NamedTuple):
    first_game: int
    outcomes: np.ndarray  # Of `outcome_type`, one for each game.
    choices: np.ndarray | None  # By turn and game: the move's place among the sorted legal moves.
    faults: list[dict[str, Any]]  # Each with entrant, kind, count and example.


def outcome_type(rules: Rules) -> np.dtype:
    sides = rules.sides
    return np.dtype(
        [
            ("scores", "<f8", (sides,)),
            ("points", "<i2", (sides,)),
            ("sources", "<i2", (sides, len(rules.score_items))),
            ("moves", "<i4"),
            ("dealer", "i1"),  # Of the first round.
            ("forfeiter", "i1"),
        ]
    )


def play_block(plan: Plan, agents: Sequence[Agent], games: range, keep_choices: bool) -> Block:
    """Each move's seed depends on the plan's seed, the game's number and the turn alone."""
    numbers, sides = np.arange(games.start, games.stop), plan.rules.sides
    decks, lineups = plan.schedule.games(numbers)
    tables = Tables(plan.rules, len(games), plan.seed, autoreset=False)
    tables.restart(np.arange(len(games)), decks)
    streams = derive_keys(key_of(plan.seed, "agents"), numbers)
    referees = {
        each: Referee(agents[each], plan.move_timeout) for each in np.unique(lineups).tolist()
    }

    outcomes = np.zeros(len(games), outcome_type(plan.rules))
    outcomes["dealer"] = tables.by_table("dealer")
    sources = np.zeros(outcomes["sources"].shape, np.int64)
    choices = []
    for turn in itertools.count():
        playing = np.flatnonzero(~tables.is_over)
        if not len(playing):
            break
        movers = lineups[playing, tables.seats[playing] % sides]
        seeds, codes = derive_keys(streams[playing], turn), np.empty(len(playing), np.int64)
        for entrant, referee in referees.items():
            (own,) = (movers == entrant).nonzero()
            if len(own):
                codes[own] = referee.ask(tables.views(playing[own]), seeds[own])
        if keep_choices:
            choices.append(tables.move_numbers(playing, codes).astype("<u2"))
        tables.play_codes(playing, codes)
        outcomes["moves"][playing] += codes != FORFEIT
        if (turn + 1) % plan.rules.turns == 0:
            tables.add_item_points(playing, sources)

    outcomes["scores"], outcomes["points"] = tables.scores, tables.points
    outcomes["sources"], outcomes["forfeiter"] = sources, tables.by_table("forfeiter")
    faults = []
    for entrant, referee in referees.items():
        referee.close()
        for kind, example in referee.examples.items():
            count = referee.faults[kind]
            faults.append({"entrant": entrant, "kind": kind, "count": count, "example": example})
    return Block(games.start, outcomes, np.stack(choices) if keep_choices else None, faults)
