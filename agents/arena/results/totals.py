"""Running sums of a tournament's games, in memory that does not grow with the decks."""

import itertools
from typing import Any

import numpy as np

from agents.arena.planning.plan import MAX_BLOCK, Plan
from agents.arena.running.block import Block, merged, offenders, with_forfeits_applied
from agents.arena.statistics import Estimate, Evidence, verdict, weigh
from agents.arena.statistics.intervals import interval_from_sums


class Sums:
    """The running sums and sums of squares of several metrics. Each cycle adds one sample."""

    def __init__(self, metrics: int) -> None:
        self.count, self.total, self.squares = 0, np.zeros(metrics), np.zeros(metrics)

    def add(self, cycles: np.ndarray) -> None:
        self.count += len(cycles)
        self.total += cycles.sum(axis=0)
        self.squares += (cycles * cycles).sum(axis=0)

    def estimate(self, metric: int, low: float = 0.0, high: float = 1.0) -> Estimate:
        return interval_from_sums(self.count, self.total[metric], self.squares[metric], low, high)


class Totals:
    """A tournament's totals so far. Games must be added in the schedule's order.

    Games on one deck are correlated, so every estimate takes a whole cycle as one sample.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan, self.games = plan, 0
        entrants, sides = len(plan.entrants), plan.rules.sides
        self.scores, self.margins, self.seats = Sums(entrants), Sums(entrants), Sums(sides)
        # This sums entrant 0's score in each group.
        self.gauntlet = Sums(len(plan.schedule.groups))
        # `sources` sums each entrant's points by item, over the games that nobody forfeited.
        self.sources = np.zeros((entrants, len(plan.rules.score_items)))
        self.unforfeited_games = np.zeros(entrants)  # This is the total weight of those games.
        self.wins = np.zeros((entrants, entrants))
        self.faults: list[dict[str, Any]] = []
        self.times: dict[str, np.ndarray] = {}  # Each entrant has its choices and its seconds.
        self._win_products = np.zeros((entrants, entrants))
        self._score_products = np.zeros((entrants, entrants))
        self._pending: list[np.ndarray] = []  # These outcomes are not counted yet.

        self._lineups = plan.schedule.games(np.arange(plan.schedule.games_per_cycle))[1]
        self._sides_held = (self._lineups[:, :, None] == self._lineups[:, None, :]).sum(axis=2)
        games_of = np.bincount(self._lineups.ravel(), 1 / self._sides_held.ravel())
        self._weights = 1 / (self._sides_held * games_of[self._lineups])

        # The sequential test needs scores from 0 to 1 with a par of one half. So the first
        # entrant's lead over par is scaled to fit, and `level` is scaled with it.
        best = (self._weights * (self._lineups == 0)).max(axis=1).sum()
        self._scale = min(1.0, 0.5 / (best - 1 / sides))
        self.evidence = None if plan.level is None else Evidence(plan.level * self._scale)

    @property
    def cycles(self) -> int:
        return self.scores.count

    @property
    def verdict(self) -> str | None:
        return None if self.evidence is None else verdict(self.evidence)

    @property
    def is_finished(self) -> bool:
        return self.games == self.plan.games or self.verdict is not None

    @property
    def win_covariance(self) -> np.ndarray | None:
        """The covariance of the entrants' total wins, estimated from their spread over cycles."""
        if self.cycles < 2:
            return None
        wins = self.wins.sum(axis=1)
        scatter = self._win_products - np.outer(wins, wins) / self.cycles
        return scatter * self.cycles / (self.cycles - 1)

    def difference(self, first: int, second: int) -> Estimate:
        """The first entrant's score less the second's, paired cycle by cycle."""
        products, totals = self._score_products, self.scores.total
        squares = products[first, first] + products[second, second] - 2 * products[first, second]
        return interval_from_sums(self.cycles, totals[first] - totals[second], squares, -1, 1)

    def add(self, block: Block) -> None:
        self.add_faults(block.faults)
        for name, own in block.times.items():
            self.times[name] = np.add(self.times.get(name, 0), own)
        self.add_outcomes(block.outcomes)

    def add_faults(self, faults: list[dict[str, Any]]) -> None:
        if faults:
            self.faults = merged([*self.faults, *faults])

    def add_outcomes(self, outcomes: np.ndarray) -> None:
        self.games += len(outcomes)
        self._pending.append(outcomes)
        # A block is short where an earlier, smaller plan ended. Counting waits for the end of the
        # full block, so that a tournament that grew gives the same results as one that did not.
        if self.games % self.plan.block_size and self.games < self.plan.games:
            return
        if self.evidence is not None or self.games - self.cycles * len(self._lineups) >= MAX_BLOCK:
            self.flush()

    def flush(self) -> None:
        """Count all the pending games that make whole cycles.

        `add_outcomes` lets small blocks gather first, because one large count is quicker.
        """
        per_cycle = len(self._lineups)
        if whole := (self.games // per_cycle - self.cycles) * per_cycle:
            outcomes = np.concatenate(self._pending)
            self._pending = [outcomes[whole:]]
            self._add_cycles(
                with_forfeits_applied(outcomes[:whole].reshape(-1, per_cycle), self._lineups)
            )

    def scores_by_cycle(self, outcomes: np.ndarray) -> np.ndarray:
        """Return float64[cycles, entrants]: the scores in whole cycles that have no forfeit.

        The games are not added to the totals.
        """
        return self._by_entrant(outcomes.reshape(-1, len(self._lineups))["scores"] * self._weights)

    def _add_cycles(self, games: np.ndarray) -> None:
        """Count outcomes that have a row for each cycle, and a column for each of its games."""
        sides, points = self.plan.rules.sides, games["points"].astype(float)
        scores = self._by_entrant(games["scores"] * self._weights)
        self.scores.add(scores)
        self._score_products += scores.T @ scores
        margins = (points * sides - points.sum(axis=2, keepdims=True)) / (sides - 1)
        self.margins.add(self._by_entrant(margins * self._weights))
        if self.plan.kind in ("gauntlet", "solo"):
            self.gauntlet.add(self._first_by_group(games["scores"]))
        is_unforfeited = games["forfeiter"] < 0
        sources = (games["sources"] * is_unforfeited[..., None, None]).sum(axis=0)
        np.add.at(self.sources, self._lineups, sources * self._weights[..., None])
        np.add.at(
            self.unforfeited_games,
            self._lineups,
            is_unforfeited.sum(axis=0)[:, None] * self._weights,
        )
        from_leader = (games["dealer"][..., None] + 1 + np.arange(sides)) % sides
        self.seats.add(np.take_along_axis(games["scores"], from_leader, axis=2).mean(axis=1))
        self._add_pairwise_wins(np.where(offenders(games, self._lineups), -1, points))
        if self.evidence is not None:
            edges = self._scale * (scores[:, 0] - 1 / sides)
            self.evidence = weigh(self.evidence, (0.5 + edges).clip(0, 1))

    def _first_by_group(self, values: np.ndarray) -> np.ndarray:
        """Reduce values by cycle, game and side to entrant 0's means by cycle and group."""
        groups, own = len(self.plan.schedule.groups), values * self._weights * (self._lineups == 0)
        return groups * own.reshape(len(own), groups, -1).sum(axis=2)

    def _add_pairwise_wins(self, points: np.ndarray) -> None:
        """In each game, share one win between each two entrants, by which side had more points."""
        wins_of_side = np.zeros_like(points)
        for side, other in itertools.permutations(range(points.shape[2]), 2):
            entrant, rival = self._lineups[:, side], self._lineups[:, other]
            weight = (entrant != rival) / (self._sides_held[:, side] * self._sides_held[:, other])
            won = weight * (1 + np.sign(points[..., side] - points[..., other])) / 2
            np.add.at(self.wins, (entrant, rival), won.sum(axis=0))
            wins_of_side[..., side] += won
        wins = self._by_entrant(wins_of_side)
        self._win_products += wins.T @ wins

    def _by_entrant(self, values: np.ndarray) -> np.ndarray:
        """Reduce values by cycle, game and side to their sums by cycle and entrant."""
        entrants = len(self.plan.entrants)
        cells = np.arange(len(values))[:, None, None] * entrants + self._lineups
        return np.bincount(cells.ravel(), values.ravel()).reshape(-1, entrants)
