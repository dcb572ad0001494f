"""What an agent thinks of each legal move."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from agents.players.base.choices import choices_in_chunks
from agents.players.external.scorer_agent import FunctionScorer
from agents.players.value_agent import ValueAgent
from osprey_env.core.agent import Agent, checked_agent, introduce, views_to_move
from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import View
from osprey_env.core.one_game.move import Move, move_from
from osprey_env.core.players import fresh_codes
from osprey_env.core.seeds import derive_keys, draw_key

_ASKINGS = 32  # Of an agent that only plays.
MEANINGS = {  # Of each unit.
    "expected score": "The share of the win that the move leads to, from 0 to 1.",
    "probability": "How strongly the network prefers the move. The figures add up to 1.",
    "playout value": "The share of the win when the move was played out, plus some for points.",
    "share of visits": "The share of the search's time that went to the move. It favours the best.",
    "worth": "The worth of the cards won, or minus that of the card laid. A point is worth 5.",
    "net worth": "The worth won, minus the likely reply, plus a follow-up. A point is worth 5.",
    "score": "The agent's own figure for the move. Higher is better.",
    "share of picks": f"How often the agent chose the move when it was asked {_ASKINGS} times.",
}


class Advice(NamedTuple):
    """What `advise` returns."""

    ranking: list[tuple[Move, float]]
    """Each legal move and its figure, best first. A move that was not searched has NaN."""
    unit: str
    """What the figures are, such as `expected score` or `probability`."""


def advise(agent: Agent, view: View, rng: np.random.Generator) -> Advice:
    """Rank the legal moves. An agent that gives no estimates is asked many times instead."""
    agent, views = checked_agent("the adviser", agent), views_to_move(view)
    introduce(agent, view.rules)
    if isinstance(agent, ValueAgent):
        ((_, choices),) = choices_in_chunks(views, np.array([draw_key(rng)]))
        agent.evaluate(choices._replace(asked=np.zeros(1, np.int64)))
        order = np.lexsort([choices.moves, -choices.values])
        moves = choices.moves[order].tolist()
        figures = agent.figures(choices.values)[order].tolist()
        return Advice(list(zip(map(move_from, moves), figures, strict=True)), agent.unit)
    seeds = derive_keys(draw_key(rng), np.arange(_ASKINGS))
    if isinstance(agent, FunctionScorer):
        batch = agent.moves_of(views)
        return _ranked(
            {batch[row]: x for row, x in enumerate(agent.scores(batch, seeds).tolist())}, "score"
        )
    codes = fresh_codes(agent, Views.of([view] * _ASKINGS), seeds)
    chosen = [move_from(code) for code in codes.tolist()]
    return _ranked(
        {move: chosen.count(move) / _ASKINGS for move in view.legal_moves()}, "share of picks"
    )


def mean_advice(opinions: Sequence[Advice]) -> Advice:
    """The mean of several opinions on the same moves, over those that searched each."""
    if len(opinions) == 1:
        return opinions[0]
    figures: dict[Move, list[float]] = {move: [] for move, _ in opinions[0].ranking}
    for move, figure in (pair for opinion in opinions for pair in opinion.ranking):
        figures[move] += [] if math.isnan(figure) else [figure]
    means = {move: statistics.fmean(found or [math.nan]) for move, found in figures.items()}
    return _ranked(means, opinions[0].unit)


def _ranked(figures: dict[Move, float], unit: str) -> Advice:
    order = sorted(figures, key=lambda move: (np.nan_to_num(-figures[move], nan=np.inf), move))
    return Advice([(move, figures[move]) for move in order], unit)


def or_none(figure: float) -> float | None:
    """A figure as JSON can hold it."""
    return None if math.isnan(figure) else figure
