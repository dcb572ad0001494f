"""Running sums of a tournament's games, in memory that does not grow with the decks."""

import itertools
from typing import Any

import numpy as np

from agents.arena.plan import Plan
from agents.arena.running.block import Block
from agents.arena.statistics import Estimate, Evidence, verdict, weigh
from agents.arena.statistics.intervals import interval_from_sums


class Sums:
    """The sums and sums of squares of several figures, over cycles."""

    def __init__(self, figures: int) -> None:
        self.count, self.total, self.squares = 0, np.zeros(figures), np.zeros(figures)

    def add(self, cycles: np.ndarray) -> None:
        self.count += len(cycles)
        self.total += cycles.sum(axis=0)
        self.squares += (cycles * cycles).sum(axis=0)

    def estimate(self, figure: int, low: float = 0.0, high: float = 1.0) -> Estimate:
        return interval_from_sums(self.count, self.total[figure], self.squares[figure], low, high)


class Totals:
    """Takes blocks in order. A cycle is the unit of every figure, and counts once it is whole."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.games = plan, 0
        entrants, sides = len(plan.entrants), plan.rules.sides
        self.scores, self.margins, self.seats = Sums(entrants), Sums(entrants), Sums(sides)
        self.gauntlet = Sums(len(plan.schedule.groups))  # Of entrant 0, in each group.
        self.sources = np.zeros((entrants, len(plan.rules.score_items)))  # Summed over cycles.
        self.wins = np.zeros((entrants, entrants))
        self.faults: dict[tuple[int, str], dict[str, Any]] = {}
        self.evidence = None if plan.level is None else Evidence(plan.level)
        self._win_products = np.zeros((entrants, entrants))
        self._waiting: list[np.ndarray] = []  # The games of a cycle that is not whole yet.

        self._lineups = plan.schedule.games(np.arange(plan.schedule.games_per_cycle))[1]
        self._sides_held = (self._lineups[:, :, None] == self._lineups[:, None, :]).sum(axis=2)
        games_of = np.bincount(self._lineups.ravel(), 1 / self._sides_held.ravel())
        self._weights = 1 / (self._sides_held * games_of[self._lineups])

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
        """Of the entrants' total wins, as the cycles show it."""
        if self.cycles < 2:
            return None
        wins = self.wins.sum(axis=1)
        scatter = self._win_products - np.outer(wins, wins) / self.cycles
        return scatter * self.cycles / (self.cycles - 1)

    def add(self, block: Block) -> None:
        self.games += len(block.outcomes)
        for fault in block.faults:
            known = self.faults.setdefault((fault["entrant"], fault["kind"]), {**fault, "count": 0})
            known["count"] += fault["count"]
        self._waiting.append(block.outcomes)
        per_cycle = len(self._lineups)
        if whole := (self.games // per_cycle - self.cycles) * per_cycle:
            outcomes = np.concatenate(self._waiting)
            self._waiting = [outcomes[whole:]]
            self._add_cycles(outcomes[:whole].reshape(-1, per_cycle))

    def _add_cycles(self, games: np.ndarray) -> None:
        """`games` is by cycle and game."""
        sides, points = self.plan.rules.sides, games["points"].astype(float)
        scores = self._by_entrant(games["scores"] * self._weights)
        self.scores.add(scores)
        if self.plan.kind != "round-robin":
            self._add_gauntlet(games["scores"] * self._weights * (self._lineups == 0))
        margins = (points * sides - points.sum(axis=2, keepdims=True)) / (sides - 1)
        self.margins.add(self._by_entrant(margins * self._weights))
        sources = games["sources"].sum(axis=0) * self._weights[..., None]
        np.add.at(self.sources, self._lineups, sources)
        from_leader = (games["dealer"][..., None] + 1 + np.arange(sides)) % sides
        self.seats.add(np.take_along_axis(games["scores"], from_leader, axis=2).mean(axis=1))
        self._add_duels(np.where(games["forfeiter"][..., None] == np.arange(sides), -1, points))
        if self.evidence is not None:
            self.evidence = weigh(self.evidence, ((1 + scores[:, 0] - scores[:, 1]) / 2).clip(0, 1))

    def _add_gauntlet(self, own_scores: np.ndarray) -> None:
        groups = len(self.plan.schedule.groups)
        self.gauntlet.add(groups * own_scores.reshape(len(own_scores), groups, -1).sum(axis=2))

    def _add_duels(self, points: np.ndarray) -> None:
        """In each game, two entrants share one win, by how their sides finished."""
        wins_of_side = np.zeros_like(points)
        for side, other in itertools.permutations(range(points.shape[2]), 2):
            entrant, rival = self._lineups[:, side], self._lineups[:, other]
            weight = (entrant != rival) / (self._sides_held[:, side] * self._sides_held[:, other])
            won = weight * (1 + np.sign(points[..., side] - points[..., other])) / 2
            np.add.at(self.wins, (entrant, rival), won.sum(axis=0))
            wins_of_side[..., side] += won
        wins = self._by_entrant(wins_of_side)
        self._win_products += wins.T @ wins

    def _by_entrant(self, figures: np.ndarray) -> np.ndarray:
        """From figures by cycle, game and side, to their sums by cycle and entrant."""
        entrants = len(self.plan.entrants)
        cells = np.arange(len(figures))[:, None, None] * entrants + self._lineups
        return np.bincount(cells.ravel(), figures.ravel()).reshape(-1, entrants)
