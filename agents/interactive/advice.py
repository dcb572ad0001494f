"""What an agent thinks of each legal move."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from agents.players.choices import choices_in_chunks
from agents.players.value_agent import ValueAgent
from osprey_env.core.agent import Agent, checked_agent, views_to_move
from osprey_env.core.game import View
from osprey_env.core.move import Move, move_from
from osprey_env.core.seeds import draw_key

_ASKINGS = 32  # Of an agent that only plays.


class Advice(NamedTuple):
    ranking: list[tuple[Move, float]]  # Best first.
    unit: str  # What the figures are.


def advise(agent: Agent, view: View, rng: np.random.Generator) -> Advice:
    """Rank the legal moves. An agent that gives no estimates is asked many times instead."""
    agent, views = checked_agent("the adviser", agent), views_to_move(view)
    if isinstance(agent, ValueAgent):
        ((_, choices),) = choices_in_chunks(views, np.array([draw_key(rng)]))
        estimates = agent.estimates(choices._replace(asked=np.zeros(1, np.int64)))
        moves = map(move_from, choices.moves.tolist())
        return _ranked(dict(zip(moves, estimates.tolist(), strict=True)), agent.unit)
    chosen = [agent.act(view, rng) for _ in range(_ASKINGS)]
    return _ranked(
        {move: chosen.count(move) / _ASKINGS for move in view.legal_moves()}, "share of picks"
    )


def mean_advice(opinions: Sequence[Advice]) -> Advice:
    """The mean of several opinions on the same moves."""
    totals: dict[Move, float] = {}
    for opinion in opinions:
        for move, estimate in opinion.ranking:
            totals[move] = totals.get(move, 0) + estimate / len(opinions)
    return _ranked(totals, opinions[0].unit)


def _ranked(estimates: dict[Move, float], unit: str) -> Advice:
    return Advice(sorted(estimates.items(), key=lambda pair: (-pair[1], pair[0])), unit)
