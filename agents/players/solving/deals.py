"""Every position of a game, found from the first deal on, and valued from the last deal back."""

import bisect
import itertools
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from agents.players.solving.cfr import new_plans
from agents.players.solving.positions import (
    MISSING,
    POSITION,
    WON,
    Positions,
    Setting,
    Table,
    add_all,
    add_openings,
    new_table,
)
from agents.players.solving.size import MAX_POSITIONS, DealSize
from agents.players.solving.subgame import Tree, add_subgame, new_tree
from osprey_env.core.ruleset.notation import set_of
from osprey_env.core.ruleset.rules import Rules
from osprey_env.jit.compiler import kernel
from osprey_env.jit.intrinsics import clear
from osprey_env.support.errors import OspreyError

_FIRST_CAPACITY = 2**14
_ROUND_SECONDS = 0.5  # The threads stop about this often, to report progress.
_TASKS_A_THREAD = 8
_VALUING_WORK = 3  # Valuing a subgame takes about this many times as long as walking it.
_Result = TypeVar("_Result")


class SolverBuffers(threading.local):
    """The solver's working arrays, which grow until a subgame fits. Each thread has its own."""

    def __init__(self, **options: bool) -> None:
        self._options, self._capacity = options, _FIRST_CAPACITY // 2
        self.grow()

    def grow(self) -> None:
        self._capacity *= 2
        self.tree = new_tree(self._capacity, **self._options)
        self.unknown, self.plans = new_table(self._capacity), new_plans(self.tree)

    def take_unknown(self) -> np.ndarray:
        """The positions that subgames have led to, but that were not known."""
        found = self.unknown.positions[: self.unknown.used[0]].copy()
        if len(found):
            self.unknown.slots[:], self.unknown.used[0] = MISSING, 0
        return found


# It writes the bounds of as many positions as fit in the buffers, and returns how many that was.
Valuer = Callable[[np.ndarray, Table, SolverBuffers], int]


class Deals:
    """All of a game's positions between deals, and how far their solving has come.

    They are in the order of their deals, and in the same order for any `threads`. Those before
    `expanded` have had their subgames walked, and the last `valued` have their bounds.
    """

    def __init__(self, rules: Rules, setting: Setting, positions: np.ndarray | None = None) -> None:
        self.rules, self.setting = rules, setting
        self.expanded = self.valued = self.information_sets = 0
        tables = np.array([*map(set_of, itertools.combinations(rules.cards, rules.table_size))])
        self.known = new_table(
            len(tables) + (0 if positions is None else len(positions)), positions
        )
        self._openings = np.empty(len(tables), np.int64)
        add_openings(setting, tables, self.known, self._openings)

    @classmethod
    def after(cls, root: np.ndarray, rules: Rules, setting: Setting) -> "Deals":
        """Only the positions that follow from this one, which need not be reachable in play."""
        deals = cls(rules, setting)
        deals.known = new_table(1, root)
        return deals

    @property
    def positions(self) -> np.ndarray:
        return self.known.positions[: self.known.used[0]]

    @property
    def is_finished(self) -> bool:
        return self.valued == len(self.positions)

    def bounds(self) -> tuple[float, float]:
        """The lower and the upper value of the whole game."""
        places = self._openings[self._openings != MISSING]
        opened, won = self.positions[places[places >= 0]], np.count_nonzero(places == WON)
        lower, upper = (
            float(opened[name].sum() + won) / len(places) for name in ("lower", "upper")
        )
        return lower, upper

    def work(self, sizes: list[DealSize]) -> tuple[int, int]:
        """The work that is done and that there is in all, in leaves. Part of it is an estimate."""
        done = total = 0.0
        for pack, estimate, leaves in sizes:
            start, stop = self._end_of(pack + 1), self._end_of(pack)
            count = stop - start if self.expanded >= start else max(estimate, stop - start)
            walking = leaves * (pack > 2 * self.rules.hand_size)
            done += walking * np.clip(self.expanded - start, 0, count)
            first_valued = len(self.positions) - self.valued
            done += _VALUING_WORK * leaves * np.clip(stop - first_valued, 0, count)
            total += (walking + _VALUING_WORK * leaves) * count
        return int(done), int(total)

    def run(self, valuer: Valuer, threads: int, **options: bool) -> Generator[None, None, None]:
        """Find and value the positions, and yield at moments when the work can be stopped."""
        with _ThreadPool(threads) as thread_pool:
            while self.expanded < (last_deal := self._end_of(2 * self.rules.hand_size + 1)):
                pack = self.positions["pack"].item(self.expanded).bit_count()
                stop = min(
                    self._end_of(pack), self.expanded + thread_pool.round_size(pack), last_deal
                )
                walked = thread_pool.share(self._walk, self.positions[self.expanded : stop])
                for found, _ in walked:
                    self._add(found)
                sets = self.information_sets + sum(count for _, count in walked)
                self.expanded, self.information_sets = stop, sets
                yield

        def value(positions: np.ndarray, buffers: SolverBuffers) -> None:
            while len(positions := positions[(done := valuer(positions, self.known, buffers)) :]):
                if not done:
                    buffers.grow()

        with _ThreadPool(threads, **options) as thread_pool:
            while stop := len(self.positions) - self.valued:
                pack = self.positions["pack"].item(stop - 1).bit_count()
                start = max(self._end_of(pack + 1), stop - thread_pool.round_size(pack))
                thread_pool.share(value, self.positions[start:stop])
                self.valued += stop - start
                yield

    def _end_of(self, pack: int) -> int:
        """How many positions have at least this many cards in the pack."""
        packs = self.positions["pack"]
        return bisect.bisect_right(packs, -pack, key=lambda cards: -int(cards).bit_count())

    def _walk(self, positions: np.ndarray, buffers: SolverBuffers) -> tuple[np.ndarray, int]:
        """The new positions that these lead to, and the number of their information sets."""
        parts, total = [], 0
        while len(positions):
            done, sets = _walk_all(
                self.setting, positions, self.known, buffers.unknown, buffers.tree
            )
            parts.append(buffers.take_unknown())
            positions, total = positions[done:], total + sets
            if not done:
                buffers.grow()
        return np.concatenate(parts).view(POSITION), total

    def _add(self, found: np.ndarray) -> None:
        if len(self.positions) > MAX_POSITIONS:
            raise OspreyError(f"this game has more than the limit of {MAX_POSITIONS:,} positions")
        if (needed := len(self.positions) + len(found)) > len(self.known.positions):
            self.known = new_table(needed + needed // 2, self.positions)
        add_all(self.known, found)


class _ThreadPool(ThreadPoolExecutor):
    """Threads that share rounds of work, which are sized to take about `_ROUND_SECONDS`."""

    def __init__(self, threads: int, **options: bool) -> None:
        super().__init__(threads)
        self._thread_count, self._buffers = threads, SolverBuffers(**options)
        self._pack = self._size = 0

    def round_size(self, pack: int) -> int:
        """How many positions to take next. Each deal has its own pace, so it starts with few."""
        if pack != self._pack:
            self._pack, self._size = pack, self._thread_count
        return self._size

    def share(
        self, work: Callable[[np.ndarray, SolverBuffers], _Result], positions: np.ndarray
    ) -> list[_Result]:
        start = time.perf_counter()
        if self._thread_count == 1:  # A person's agent is then called from the caller's own thread.
            results = [work(positions, self._buffers)]
        else:
            parts = np.array_split(
                positions, min(_TASKS_A_THREAD * self._thread_count, len(positions))
            )
            results = list(self.map(work, parts, itertools.repeat(self._buffers)))
        growth = min(_ROUND_SECONDS / (time.perf_counter() - start), 8)
        self._size = max(int(self._size * growth), self._thread_count)
        return results


@kernel
def _walk_all(
    setting: Setting, positions: Positions, known: Table, unknown: Table, tree: Tree
) -> tuple[int, int]:
    """Return how many subgames fitted, and the number of their information sets."""
    counts, sets = tree.counts[0], 0
    for done, position in enumerate(positions):
        clear(counts)
        if not add_subgame(setting, position, known, unknown, tree):
            return done, sets
        sets += counts.infosets[0] + counts.infosets[1]
    return len(positions), sets


KERNELS = add_openings, _walk_all, add_all
