"""Playing every table's game to its end, for `Tables.play_out`."""

import copy
import functools
from collections.abc import Callable

import numpy as np

from osprey_env.core.many_games.base_tables import BaseTables, Outcomes
from osprey_env.core.many_games.game_loop import GameLoop
from osprey_env.core.one_game.public_state import copy_states
from osprey_env.core.players.dispatcher import Dispatcher
from osprey_env.core.players.player import Player, compiled_lineup
from osprey_env.core.seeds import derive_keys
from osprey_env.engine import batch
from osprey_env.support.threads import share


def play_to_the_end(tables: BaseTables, lineup: list[Player], keys: np.ndarray) -> Outcomes:
    """Play in kernels if the lineup allows it, and else by asking. Each table has a key."""
    rewards, finished = np.zeros((len(tables), tables._players)), ~tables.is_over
    is_random = all(each.compiled.strategy == "uniform" for each in lineup)
    # A sampled world of one round must get the same moves whatever the other tables' rules are.
    if is_random and (tables._pasts is None or tables._world_keys is not None):
        play = functools.partial(batch.play_out_at_random, tables._shared)
        share(tables._threads, play, tables._states, tables._slots, keys, rewards)
    if compiled_playout := None if is_random else _compiled_playout_for(tables, lineup):
        # Ctrl-C can come between the two kernels, so they work on a copy.
        states, slots = copy_states(tables._states), tables._slots.copy()
        share(tables._threads, compiled_playout, states, keys)
        batch.settle(tables._shared, states, slots, rewards)
        tables._states, tables._slots = states, slots
    elif not is_random or tables._pasts is not None:
        _play_by_asking(tables, lineup, keys, rewards)
    return Outcomes(rewards, finished)


def _compiled_playout_for(tables: BaseTables, lineup: list[Player]) -> Callable[..., None] | None:
    """Kernels play games of one round. With `skip_forced`, they would seed moves otherwise."""
    if tables._pasts is not None or tables._shared["skips_forced"].item():
        return None
    if not all(player.compiled.strategy for player in lineup):
        return None
    compiled = compiled_lineup(lineup, tables._rules)
    return compiled.finish_rounds if compiled else None


def _play_by_asking(
    tables: BaseTables, lineup: list[Player], keys: np.ndarray, rewards: np.ndarray
) -> None:
    """Play on a copy, and adopt its games at the end, so an agent's fault changes nothing."""
    scratch, everywhere = copy.copy(tables), np.arange(len(tables))
    scratch._states, scratch._slots = copy_states(tables._states), tables._slots.copy()
    scratch._shared, scratch._pasts = tables._shared.copy(), copy.copy(tables._pasts)
    # Autoreset is off in the copy, so that players with memory can be shown each game's end.
    scratch._shared["deck_stride"] = 0
    loop = _PlayoutLoop(scratch, lineup, keys)
    try:
        for outcomes in loop.run():
            rewards += outcomes.rewards
    finally:
        loop.report_ends(everywhere)
    tables._states, tables._slots, tables._pasts = scratch._states, scratch._slots, scratch._pasts
    if stride := tables._shared["deck_stride"].item():
        tables.restart(everywhere, tables.deck_numbers + stride)


class _PlayoutLoop(GameLoop):
    """A loop that asks the lineup's players in turn, and seeds a move by its request's number.

    A request that no table needs is counted too, so a table's moves do not depend on the others.
    """

    def __init__(self, tables: BaseTables, lineup: list[Player], keys: np.ndarray) -> None:
        super().__init__(tables, Dispatcher(lineup))
        self._keys, self._request, self._lineup_size = keys, -1, len(lineup)
        self._sides = tables.by_table("sides") if len(lineup) > 1 else 1

    def _next_tables(self) -> np.ndarray | None:
        is_open, movers = ~self.tables.is_over, self.tables.seats % self._sides
        while is_open.any():
            self._request += 1
            where = np.flatnonzero(is_open & (movers == self._request % self._lineup_size))
            if len(where):
                return where
        return None

    def _movers(self, where: np.ndarray, seats: np.ndarray) -> np.ndarray:
        return np.full(len(where), self._request % self._lineup_size)

    def _seeds(self, where: np.ndarray) -> np.ndarray:
        return derive_keys(self._keys[where], self._request)
