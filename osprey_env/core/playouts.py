"""Playing many games to their ends by asking agents, for `Tables.play_out`."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from osprey_env.core.agent import Agent, checked_agent, introduce
from osprey_env.core.players import Players
from osprey_env.core.ruleset.rules import Rules
from osprey_env.core.seeds import derive_keys
from osprey_env.support.errors import OspreyError

if TYPE_CHECKING:
    from osprey_env.core.many_games.tables import Tables


def checked_lineup(agents: Any, all_rules: Sequence[Rules]) -> list[Agent]:
    """One agent for all the sides, or one for each."""
    is_list, sides = isinstance(agents, list | tuple), max(rules.sides for rules in all_rules)
    if is_list and len(agents) != sides:
        raise OspreyError(f"{sides} sides need as many agents, not {len(agents)}")
    lineup = [checked_agent("agents", each) for each in (agents if is_list else [agents])]
    for agent, rules in itertools.product(lineup, dict.fromkeys(all_rules)):
        introduce(agent, rules)
    return lineup


def ask_to_the_end(tables: "Tables", lineup: list[Agent], key: int, rewards: np.ndarray) -> None:
    """Add all that the moves pay to `rewards`. The tables must not restart by themselves."""
    players, sides, everywhere = Players(), tables.by_table("sides"), np.arange(len(tables))
    keys, askings = derive_keys(key, everywhere), enumerate(itertools.cycle(enumerate(lineup)))
    try:
        while not tables.is_over.all():
            asking, (side, agent) = next(askings)
            movers = tables.seats % sides if len(lineup) > 1 else 0
            if len(where := np.flatnonzero(~tables.is_over & (movers == side))):
                seeds = derive_keys(keys[where], asking)
                codes = players.codes(agent, where.tolist(), tables.views(where), seeds)
                rewards += tables.play_codes(where, codes).rewards
    finally:
        players.end_at(tables.game, everywhere)
