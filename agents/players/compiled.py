"""Many built-in agents at once in compiled code, for those that do not search.

They make the same moves here as through `choose`, from the same keys, and see only a view.
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from agents.players.base.choices import TIE_BREAK, best_of
from agents.players.baselines import Expert, Greedy, expert_values, greedy_values
from agents.players.networks.forward_pass import Packed, score_moves
from agents.players.networks.network import ScorerAgent
from agents.players.networks.shipped import FirstPpo, Ppo
from agents.players.partners import LARGEST_TEAM, Partners
from osprey_env.core.agent import RandomAgent, introduce
from osprey_env.core.batches.views import Views
from osprey_env.core.many_games.tables import Tables
from osprey_env.core.ruleset.rules import Rules
from osprey_env.core.seeds import MAX_KEY
from osprey_env.engine.chance import derive, pick
from osprey_env.engine.course import play
from osprey_env.engine.moves import MAX_MOVES, list_moves
from osprey_env.engine.state import STATE, State, conceal
from osprey_env.jit.compiler import kernel
from osprey_env.jit.intrinsics import scratch

_UNIFORM, _GREEDY, _EXPERT, _NETWORK, _OTHER = range(5)
# By exact type, because a subclass may play otherwise.
_KINDS = {
    RandomAgent: _UNIFORM,
    Greedy: _GREEDY,
    Expert: _EXPERT,
    ScorerAgent: _NETWORK,
    Ppo: _NETWORK,
    FirstPpo: _NETWORK,
}


class _Networks(NamedTuple):
    """Agent i's `Packed` starts at numbers[starts[i]], and has widths[i, :depths[i]]."""

    numbers: np.ndarray
    starts: np.ndarray
    widths: np.ndarray
    depths: np.ndarray
    inputs: np.ndarray


class CompiledAgents:
    def __init__(self, agents: Sequence[Any], rules: Rules, *more_rules: Rules) -> None:
        for agent, each in itertools.product(agents, (rules, *more_rules)):
            introduce(agent, each)
        teams = [agent.members if type(agent) is Partners else [agent] for agent in agents]
        singles = {id(member): member for team in teams for member in team}
        numbers = {key: number for number, key in enumerate(singles)}
        # By agent and place in its team: the number of the single agent that plays there.
        self._members = np.array(
            [np.resize([numbers[id(member)] for member in team], LARGEST_TEAM) for team in teams]
        )
        self._has_teams = any(len(team) > 1 for team in teams)
        self._sides, self._seats = rules.sides, np.arange(rules.players)
        # A shipped agent's network goes by the rules.
        kinds = _KINDS | {Ppo: _OTHER, FirstPpo: _OTHER} if more_rules else _KINDS
        self._kinds = np.array([kinds.get(type(agent), _OTHER) for agent in singles.values()])
        self.can_play = (self._kinds[self._members] != _OTHER).all(axis=1)  # By agent.
        self.can_play_all = bool(self.can_play.all())
        self._networks = None  # Then the kernel is compiled without them, in far less time.
        if _NETWORK in self._kinds:
            none = Packed(np.empty(0, np.float32), np.empty(0, np.int64), 0)
            pairs = zip(singles.values(), self._kinds, strict=True)
            packs = [a.network_for(rules).packed if kind == _NETWORK else none for a, kind in pairs]
            depths = np.array([len(each.widths) for each in packs])
            self._networks = _Networks(
                np.concatenate([each.numbers for each in packs]),
                np.cumsum([0, *(len(each.numbers) for each in packs)]),
                np.array([np.resize(each.widths, depths.max()) for each in packs]),
                depths,
                np.array([each.inputs for each in packs]),
            )

    def choose(self, views: Views, agents: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """The code of a move for each view, by the agent of that number."""
        codes = np.empty(len(views), np.int64)
        singles = self._members[agents, views.places_in_team() if self._has_teams else 0]
        _choose_all(views.states, singles, keys, self._kinds, self._networks, codes)
        return codes

    def play_round(
        self,
        tables: Tables,
        where: np.ndarray,
        lineups: np.ndarray,
        keys: np.ndarray,
        numbers: np.ndarray,
    ) -> None:
        """Play a whole round at each of the tables `where`.

        By table, `lineups` has the agent of each side, and `keys` the parent of each move's key.
        `numbers` gets each move's place among the sorted legal moves, by turn and table.
        """
        places, sides = np.divmod(self._seats, self._sides)
        seated = np.ascontiguousarray(self._members[lineups[:, sides], places])
        tables.run_kernel(_play_round, where, seated, keys, numbers, self._kinds, self._networks)


@kernel
def _choose(view: State, moves: np.ndarray, key: int, kind: int, agent: int, networks: Any) -> int:
    if kind == _UNIFORM:
        return moves[pick(derive(key, 0), len(moves))]
    values = scratch(MAX_MOVES, np.float64)[: len(moves)]
    if kind == _GREEDY:
        greedy_values(view, moves, values)
    elif kind == _EXPERT:
        expert_values(view, moves, values)
    elif networks is not None:
        widths = networks.widths[agent, : networks.depths[agent]]
        network = Packed(networks.numbers[networks.starts[agent] :], widths, networks.inputs[agent])
        score_moves(network, view, moves, values, scratch(MAX_MOVES, np.float64))
    return moves[best_of(values, derive(key, TIE_BREAK))]


@kernel
def _choose_all(
    views: np.ndarray,
    agents: np.ndarray,
    keys: np.ndarray,
    kinds: np.ndarray,
    networks: Any,
    codes: np.ndarray,
) -> None:
    room = scratch(MAX_MOVES, np.int64)
    for row, agent in enumerate(agents):
        moves = room[: list_moves(views[row], room)]
        codes[row] = _choose(views[row], moves, keys[row], kinds[agent], agent, networks)


@kernel
def _play_round(
    states: np.ndarray,
    where: np.ndarray,
    seated: np.ndarray,
    keys: np.ndarray,
    numbers: np.ndarray,
    kinds: np.ndarray,
    networks: Any,
) -> None:
    view, room = scratch(1, STATE)[0], scratch(MAX_MOVES, np.int64)
    for table in where:
        state = states[table]
        for turn in range(len(numbers)):
            moves = room[: list_moves(state, room)]
            move = moves[0]
            if len(moves) > 1:
                agent = seated[table, state.seat]
                key = derive(keys[table], state.round * len(numbers) + turn) & MAX_KEY
                conceal(state, state.seat, view)
                move = _choose(view, moves, key, kinds[agent], agent, networks)
                for other in moves:
                    numbers[turn, table] += other < move
            play(state, move)
