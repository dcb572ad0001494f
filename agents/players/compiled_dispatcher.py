"""The dispatcher's fast path, for the built-in players that do not search.

They make the same moves here as through `choose`, from the same seeds, and see only a view.
"""

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np

from agents.players.base.choices import TIE_BREAK, best_of
from agents.players.baseline_kernels import expert_values, greedy_values
from agents.players.networks.forward_pass import Packed, aligned_zeros, score_moves
from agents.players.wrappers.team import LARGEST_TEAM
from osprey_env.core import kernel_sets
from osprey_env.core.batches.views import Views
from osprey_env.core.many_games.learner_steps import Arrays, step_game, step_tables
from osprey_env.core.many_games.tables import Tables
from osprey_env.core.players.answers import Answers
from osprey_env.core.players.dispatcher import Dispatcher
from osprey_env.core.players.player import CompiledSteps, GameNumbers, Player
from osprey_env.core.ruleset.rules import Rules
from osprey_env.core.seeds import MAX_KEY
from osprey_env.engine.game_flow import play, play_in_round
from osprey_env.engine.moves import MAX_MOVES, list_moves
from osprey_env.engine.rng import derive, pick
from osprey_env.engine.state import STATE, State, States, conceal, side_of
from osprey_env.jit.compiler import atomic, inline, kernel
from osprey_env.jit.intrinsics import scratch
from osprey_env.jit.signatures import ArrayOf, Float32s, IntRows, Ints
from osprey_env.jit.simd_vector import LANES

_UNIFORM, _GREEDY, _EXPERT, _NETWORK, _OTHER = range(5)
_KINDS = {"uniform": _UNIFORM, "greedy": _GREEDY, "expert": _EXPERT, "network": _NETWORK}
_NO_NETWORK = Packed(np.empty(0, np.float32), np.empty(0, np.int64), 0)

_MoveNumbers = Annotated[np.ndarray, ArrayOf(np.uint16, 2)]


class Networks(NamedTuple):
    """The networks of several players, in arrays that a kernel can take.

    Player i's weights start at numbers[starts[i]], and its layers have widths[i, :depths[i]].
    """

    numbers: Float32s
    starts: Ints
    widths: IntRows
    depths: Ints
    inputs: Ints


class CompiledDispatcher(Dispatcher):
    """A dispatcher whose kernels move for players with a compiled strategy, and their teams."""

    def __init__(self, players: Sequence[Player], all_rules: Sequence[Rules]) -> None:
        self._all_rules = list(dict.fromkeys(all_rules))
        super().__init__(players)

    def seat(self, players: Sequence[Player]) -> None:
        super().seat(players)
        for player, rules in itertools.product(self.players, self._all_rules):
            player.check_rules(rules)
        teams = [each.members for each in players]
        singles = {id(member): member for team in teams for member in team}
        numbers = {key: number for number, key in enumerate(singles)}
        # `_members[mover, place]` is the number of the single player at that place in the team.
        self._members = np.array(
            [np.resize([numbers[id(member)] for member in team], LARGEST_TEAM) for team in teams]
        )
        self._has_teams = any(len(team) > 1 for team in teams)
        self._kinds, networks = strategies_of(singles.values(), self._all_rules)
        self.is_compiled = (self._kinds[self._members] != _OTHER).all(axis=1)  # It is by mover.
        self.are_all_compiled = bool(self.is_compiled.all())
        # With None the kernels are compiled without the forward pass, in far less time.
        self._networks = networks if _NETWORK in self._kinds else None

    def ask(
        self, views: Views, movers: np.ndarray, seeds: np.ndarray, games: GameNumbers
    ) -> Answers:
        if self.are_all_compiled:
            return Answers(self._choose(views, movers, seeds), {})
        is_compiled = self.is_compiled[movers]
        if not is_compiled.any():
            return super().ask(views, movers, seeds, games)
        own, rest = np.flatnonzero(is_compiled), np.flatnonzero(~is_compiled)
        compiled = Answers(self._choose(views.take(own), movers[own], seeds[own]), {})
        games = None if games is None else games[rest]
        others = super().ask(views.take(rest), movers[rest], seeds[rest], games)
        return Answers.gathered(len(views), [(own, compiled), (rest, others)])

    def play_round(
        self,
        tables: Tables,
        where: np.ndarray,
        lineups: np.ndarray,
        keys: np.ndarray,
        numbers: np.ndarray,
    ) -> None:
        """Play a whole round at each of the tables `where`.

        `lineups[table, side]` is the mover, and each move's seed is derived from `keys[table]`.
        `numbers[turn, table]` gets the place of that move among the sorted legal moves.
        """
        (rules,) = self._all_rules
        places, sides = np.divmod(np.arange(rules.players), rules.sides)
        seated = np.ascontiguousarray(self._members[lineups[:, sides], places])
        tables.run_kernel(_play_round, where, seated, keys, numbers, self._kinds, self._networks)

    def finish_rounds(self, states: np.ndarray, keys: np.ndarray) -> None:
        """Play these games out. One mover has all the sides, or each has one. None is a team."""
        _finish_rounds(states, keys, self._members[:, 0].copy(), self._kinds, self._networks)

    @property
    def steps(self) -> CompiledSteps:
        others = self._members, self._kinds, self._networks
        return CompiledSteps(*(functools.partial(k, others) for k in (_step_tables, _step_game)))

    def _choose(self, views: Views, movers: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        codes = np.empty(len(views), np.int64)
        singles = self._members[movers, views.places_in_team() if self._has_teams else 0]
        _choose_all(views.states, singles, seeds, self._kinds, self._networks, codes)
        return codes


def lineup_for(lineup: Sequence[Player], rules: Sequence[Rules]) -> CompiledDispatcher | None:
    dispatcher = CompiledDispatcher(lineup, rules)
    return dispatcher if dispatcher.are_all_compiled else None


def strategies_of(
    players: Iterable[Player], all_rules: Sequence[Rules]
) -> tuple[np.ndarray, Networks]:
    """The kind of each single player's strategy, and their networks, as kernels take them."""
    kinds, networks = zip(*(_strategy_of(each, all_rules) for each in players), strict=True)
    return np.array(kinds), _joined(networks)


def _strategy_of(player: Player, all_rules: Sequence[Rules]) -> tuple[int, Packed]:
    kind = _KINDS.get(player.compiled.strategy or "", _OTHER)
    if kind != _NETWORK:
        return kind, _NO_NETWORK
    # A kernel has one network for each player, so it must be the same under all the rules.
    network_for: Any = player.compiled.network_for
    network, *others = set(map(network_for, all_rules))
    return (_OTHER, _NO_NETWORK) if others else (kind, network.packed)


def _joined(networks: Sequence[Packed]) -> Networks:
    depths = np.array([len(each.widths) for each in networks])
    # Each network starts on a cache line. Otherwise it can be a third slower.
    starts = np.cumsum([0, *(-(-len(each.weights) // LANES) * LANES for each in networks)])
    weights = aligned_zeros(starts[-1])
    for start, each in zip(starts, networks, strict=False):
        weights[start : start + len(each.weights)] = each.weights
    widths = np.array([np.resize(each.widths, depths.max()) for each in networks])
    return Networks(weights, starts, widths, depths, np.array([each.inputs for each in networks]))


@inline
def strategy_values(
    view: State,
    moves: Ints,
    kind: int,
    agent: int,
    networks: Networks | None,
    values: np.ndarray,
    estimates: np.ndarray,
) -> None:
    """Write the values of `moves` to a compiled strategy, which plays any of the best.

    A network also writes its `estimates`.
    """
    if kind == _UNIFORM:
        values[:] = 0
    elif kind == _GREEDY:
        greedy_values(view, moves, values)
    elif kind == _EXPERT:
        expert_values(view, moves, values)
    elif networks is not None:
        widths = networks.widths[agent, : networks.depths[agent]]
        network = Packed(networks.numbers[networks.starts[agent] :], widths, networks.inputs[agent])
        score_moves(network, view, moves, values, estimates)


@kernel
def _choose(
    view: State, moves: Ints, key: int, kind: int, agent: int, networks: Networks | None
) -> int:
    if kind == _UNIFORM:
        return moves[pick(derive(key, 0), len(moves))]
    values = scratch(MAX_MOVES, np.float64)[: len(moves)]
    strategy_values(view, moves, kind, agent, networks, values, scratch(MAX_MOVES, np.float64))
    return moves[best_of(values, derive(key, TIE_BREAK))]


@kernel
def _choose_all(
    views: States,
    agents: Ints,
    keys: Ints,
    kinds: Ints,
    networks: Networks | None,
    codes: Ints,
) -> None:
    buffer = scratch(MAX_MOVES, np.int64)
    for row, agent in enumerate(agents):
        moves = buffer[: list_moves(views[row], buffer)]
        codes[row] = _choose(views[row], moves, keys[row], kinds[agent], agent, networks)


@kernel
def _play_round(
    states: States,
    where: Ints,
    seated: IntRows,
    keys: Ints,
    numbers: _MoveNumbers,
    kinds: Ints,
    networks: Networks | None,
) -> None:
    view, buffer = scratch(1, STATE)[0], scratch(MAX_MOVES, np.int64)
    for table in where:
        state = states[table]
        for turn in range(len(numbers)):
            moves = buffer[: list_moves(state, buffer)]
            move = moves[0]
            if len(moves) > 1:
                agent = seated[table, state.seat]
                key = derive(keys[table], state.round * len(numbers) + turn) & MAX_KEY
                conceal(state, state.seat, view)
                move = _choose(view, moves, key, kinds[agent], agent, networks)
                for other in moves:
                    numbers[turn, table] += other < move
            play(state, move)


@kernel
def _finish_rounds(
    states: States, keys: Ints, members: Ints, kinds: Ints, networks: Networks | None
) -> None:
    """Play each game of one round to its end. With `expert`, this is twice as fast as Python.

    `Tables` asks the movers in turn, and seeds each move by the number of that request. Requests
    are counted here too, so that the moves are the same.
    """
    view, buffer = scratch(1, STATE)[0], scratch(MAX_MOVES, np.int64)
    for table, key in enumerate(keys):
        state, request, mover = states[table], 0, 0
        while not state.is_over:
            if len(members) == 1 or mover == side_of(state, state.seat):
                moves = buffer[: list_moves(state, buffer)]
                move = moves[0]
                if len(moves) > 1:
                    agent = members[mover]
                    conceal(state, state.seat, view)
                    seed = derive(key, request) & MAX_KEY
                    move = _choose(view, moves, seed, kinds[agent], agent, networks)
                play_in_round(state, move)
            request, mover = request + 1, mover + 1 if mover + 1 < len(members) else 0


@inline
def _choose_for(others: Arrays, view: State, key: int, mover: int) -> int:
    members, kinds, networks = others
    buffer, agent = scratch(MAX_MOVES, np.int64), members[mover, view.seat // view.sides]
    moves = buffer[: list_moves(view, buffer)]
    return moves[0] if len(moves) == 1 else _choose(view, moves, key, kinds[agent], agent, networks)


@kernel
def _step_tables(others: Arrays, tables: Arrays, arguments: Arrays) -> int:
    return step_tables(_choose_for, others, tables, arguments)


@atomic
def _step_game(others: Arrays, game: States, arguments: Arrays) -> tuple[int, int, int, float]:
    return step_game(_choose_for, others, game, arguments)


MOVE_KERNELS = (_choose_all,)
ROUND_KERNELS = (_play_round, *kernel_sets.TOURNAMENT_TOTALS)
