"""The games of one job, and all that is recorded about them as they are played."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from agents.arena.planning.plan import Plan
from agents.arena.running.block import Block, FinishedGames, merged, outcome_type
from agents.players.compiled_dispatcher import CompiledDispatcher
from osprey_env.core.many_games.tables import FORFEIT, Outcomes, Tables
from osprey_env.core.players.answers import Answers
from osprey_env.core.seeds import derive_keys, keys_of_games
from osprey_env.data.records import kept_notes


class JobGames:
    """A job's games, with their moves, faults and outcomes. They may be played in any order.

    Those that `early` holds have been played already. A row is a game's place among those of the
    job, which is also its table.
    """

    def __init__(
        self, plan: Plan, games: range, keeps_moves: bool, early: Mapping[int, Block]
    ) -> None:
        self._plan, self._games, self._keeps_moves = plan, games, keeps_moves
        self.first_game = games.start
        numbers, count = np.arange(games.start, games.stop), len(games)
        (decks, self._lineups), self._streams = (
            plan.seatings(numbers),
            keys_of_games(plan.seed, numbers),
        )
        self.tables = Tables(plan.rules, count, plan.seed, autoreset=False)
        self.tables.restart(np.arange(count), decks)
        self._outcomes = np.zeros(count, outcome_type(plan.rules))
        self._outcomes["dealer"] = self.tables.by_table("dealer")
        self._sources = np.zeros(self._outcomes["sources"].shape, np.int64)
        self._choices = np.zeros((plan.rules.turns, count), "<u2")
        self._turns = np.zeros(count, np.int64)  # Each game is at this turn, over all its rounds.
        self._is_over = np.zeros(count, bool)
        self._faults: dict[int, list[dict[str, Any]]] = {}  # The keys are the numbers of games.
        self._notes: dict[int, list[tuple[int, str]]] = {}
        self._early = {number: block for number, block in early.items() if number in games}
        self._is_over[np.fromiter(self._early, np.int64) - games.start] = True
        self._next_report, self._newly_ended = games.start, list[np.ndarray]()

    def unfinished(self) -> np.ndarray:
        return np.flatnonzero(~self._is_over)

    def play_in_kernels(self, dispatcher: CompiledDispatcher) -> None:
        """Play the games in which every entrant is compiled, a whole round at a time."""
        is_compiled = dispatcher.is_compiled[self._lineups].all(axis=1)
        rows, first, turns = np.flatnonzero(is_compiled & ~self._is_over), 0, self._plan.rules.turns
        self._is_over[rows] = True
        while len(rows):
            self._make_room_for(first)
            choices = self._choices[first : first + turns]
            dispatcher.play_round(self.tables, rows, self._lineups, self._streams, choices)
            self.tables.add_item_points(rows, self._sources)
            rows, first = rows[~self.tables.is_over[rows]], first + turns

    def movers(self, rows: np.ndarray, seats: np.ndarray) -> np.ndarray:
        """The entrant in the given seat of each game."""
        return self._lineups[rows, seats % self._plan.rules.sides]

    def seeds(self, rows: np.ndarray) -> np.ndarray:
        """The seed of each game's next move."""
        return derive_keys(self._streams[rows], self._turns[rows])

    def play(self, rows: np.ndarray, answers: Answers) -> Outcomes:
        """Make the moves, and record them. A fault forfeits its game."""
        games, tables = rows + self._games.start, self.tables
        turns = self._turns[rows]
        if answers.faults or answers.notes:
            self._record_faults_and_notes(games, answers)
        if self._keeps_moves:
            self._make_room_for(turns.max(initial=0))
            self._choices[turns, rows] = tables.move_numbers(rows, answers.codes)[rows]
        outcomes = tables.play_codes(rows, answers.codes)
        has_ended = outcomes.finished[rows]
        self._turns[rows] = turns + 1
        is_scored = (answers.codes == FORFEIT) | ((turns + 1) % self._plan.rules.turns == 0)
        if is_scored.any():
            tables.add_item_points(rows[is_scored], self._sources)
            self._is_over[rows[has_ended]] = True
            self._newly_ended.append(games[has_ended])
        return outcomes

    def report(self, *, with_early: bool) -> FinishedGames:
        """The games that have ended since the last call."""
        games, size, stop = self._games, self._plan.block_size, self._games.stop
        if not self._is_over.all():
            stop = max(
                (games.start + int(self._is_over.argmin())) // size * size, self._next_report
            )
        ended, self._newly_ended = np.concatenate([[], *self._newly_ended]).astype(int), []
        early = [range(each, each + 1) for each in ended[ended >= stop].tolist() if with_early]
        whole = [*self._plan.blocks_in(range(self._next_report, stop))] * (stop > self._next_report)
        if whole or early:
            self._fill_in_outcomes()
        played = FinishedGames([*map(self._block, whole)], [*map(self._block, early)])
        self._notes = {number: each for number, each in self._notes.items() if number >= stop}
        self._next_report = stop
        return played

    def _record_faults_and_notes(self, games: np.ndarray, answers: Answers) -> None:
        rows = games - self._games.start
        movers = self.movers(rows, self.tables.seats[rows])
        faults: list[tuple[int, str, str]] = []
        faults += [(at, *bad) for at, note in answers.notes.items() for bad in note.bad_answers]
        faults += [(at, fault.kind, fault.message) for at, fault in answers.faults.items()]
        for at, kind, example in faults:
            fault = {"entrant": movers.item(at), "kind": kind, "count": 1, "example": example}
            self._faults.setdefault(games.item(at), []).append(fault)
        for at, note in answers.notes.items():
            if note.text and self._keeps_moves:
                turn = self._turns.item(rows[at])
                self._notes.setdefault(games.item(at), []).append((turn, note.text))

    def _make_room_for(self, turn: int) -> None:
        while turn >= len(self._choices):
            self._choices = np.vstack([self._choices, np.zeros_like(self._choices)])

    def _fill_in_outcomes(self) -> None:
        outcomes, tables, turns = self._outcomes, self.tables, self._plan.rules.turns
        outcomes["scores"], outcomes["points"] = tables.scores, tables.points
        outcomes["sources"], outcomes["forfeiter"] = self._sources, tables.by_table("forfeiter")
        outcomes["moves"] = tables.by_table("round") * turns + tables.by_table("turn")
        for number, (_, (outcome,), choices, faults, *_) in self._early.items():
            assert choices is not None
            row, self._faults[number] = number - self._games.start, faults
            self._make_room_for(len(choices) - 1)
            outcomes[row], self._choices[: len(choices), row] = outcome, choices[:, 0]

    def _block(self, games: range) -> Block:
        rows = slice(games.start - self._games.start, games.stop - self._games.start)
        outcomes, choices = self._outcomes[rows].copy(), None
        if self._keeps_moves:
            # A forfeit takes a turn, though it is no move.
            turns = (outcomes["moves"] + (outcomes["forfeiter"] >= 0)).max()
            choices = self._choices[:turns, rows].copy()
        known = games if self._faults or self._notes else ()
        faults = merged(fault for number in known for fault in self._faults.get(number, ()))
        notes = {each: kept_notes(self._notes[each]) for each in known if each in self._notes}
        return Block(games.start, outcomes, choices, faults, notes)
