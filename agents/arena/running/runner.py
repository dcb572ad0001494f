"""Playing many of a tournament's games at once."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from agents.arena.plan import Plan
from agents.arena.running.block import Block, outcome_type
from agents.arena.running.referee import Fault, Referee, TimedReferee
from agents.players.compiled import CompiledAgents
from osprey_env.core.agent import Agent
from osprey_env.core.many_games.tables import FORFEIT, Tables
from osprey_env.core.one_game.game import Game
from osprey_env.core.seeds import derive_keys, key_of


class Runner:
    """Each move's seed depends on the plan's seed, the game's number and the turn alone."""

    def __init__(self, plan: Plan, agents: Sequence[Agent]) -> None:
        self.plan, seconds = plan, plan.move_timeout
        self.referees = [
            TimedReferee(agent, entrant.source, seconds) if seconds else Referee(agent)
            for agent, entrant in zip(agents, plan.entrants, strict=True)
        ]
        self._compiled = CompiledAgents([None] * len(agents) if seconds else agents, plan.rules)
        self._remembers = np.array([each.remembers for each in self.referees])
        self.is_compiled = self._compiled.can_play_all

    def close(self) -> None:
        for referee in self.referees:
            referee.close()

    def streams(self, games: np.ndarray) -> np.ndarray:
        """The key of each game. Its child t is the seed of turn t."""
        return derive_keys(key_of(self.plan.seed, "agents"), games)

    def play(self, games: range, keep_choices: bool) -> list[Block]:
        numbers = np.arange(games.start, games.stop)
        # A timed entrant that is killed loses the memory of all its games, so it has only one.
        is_serial = self.plan.move_timeout and self._remembers.any()
        faults: dict[int, tuple[int, Fault]] = {}  # By game, with the entrant.
        parts = [
            self._play(part, keep_choices, faults)
            for part in np.split(numbers, len(games) if is_serial else 1)
        ]
        outcomes = np.concatenate([part for part, _ in parts])
        turns = max(len(part) for _, part in parts)
        choices = np.hstack([np.pad(part, ((0, turns - len(part)), (0, 0))) for _, part in parts])
        return list(self._blocks(games, outcomes, choices if keep_choices else None, faults))

    def _play(
        self, numbers: np.ndarray, keep_choices: bool, faults: dict[int, tuple[int, Fault]]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The games' outcomes, and their choices by turn."""
        rules = self.plan.rules
        (decks, lineups), streams = self.plan.seatings(numbers), self.streams(numbers)
        tables = Tables(rules, len(numbers), self.plan.seed, autoreset=False)
        tables.restart(np.arange(len(numbers)), decks)
        is_compiled = self._compiled.can_play[lineups].all(axis=1)

        outcomes = np.zeros(len(numbers), outcome_type(rules))
        outcomes["dealer"] = tables.by_table("dealer")
        sources = np.zeros(outcomes["sources"].shape, np.int64)
        rounds = [np.empty((0, len(numbers)), "<u2")]
        for first_turn in itertools.count(0, rules.turns):
            is_playing = ~tables.is_over
            if not is_playing.any():
                break
            choices = np.zeros((rules.turns, len(numbers)), "<u2")
            if len(where := np.flatnonzero(is_playing & is_compiled)):
                self._compiled.play_round(tables, where, lineups, streams, choices)
            where = np.flatnonzero(is_playing & ~is_compiled)
            for turn in range(rules.turns):
                if not len(where):
                    break
                seeds = derive_keys(streams[where], first_turn + turn)
                codes = self._ask(tables, where, lineups, seeds, numbers, faults)
                if keep_choices:
                    choices[turn] += tables.move_numbers(where, codes)
                tables.play_codes(where, codes)
                where = where[codes != FORFEIT]
            tables.add_item_points(np.flatnonzero(is_playing), sources)
            rounds += [choices] * keep_choices

        outcomes["scores"], outcomes["points"] = tables.scores, tables.points
        outcomes["sources"], outcomes["forfeiter"] = sources, tables.by_table("forfeiter")
        outcomes["moves"] = tables.by_table("round") * rules.turns + tables.by_table("turn")
        for table in np.flatnonzero(self._remembers[lineups].any(axis=1)).tolist():
            self.end_game(int(numbers[table]), tables.game(table), lineups[table])
        return outcomes, np.vstack(rounds)

    def end_game(self, number: int, game: Game, lineup: np.ndarray) -> None:
        views = [game.view(seat) for seat in range(self.plan.rules.players)]
        for entrant in filter(self._remembers.__getitem__, set(lineup.tolist())):
            self.referees[entrant].end_game(number, views)

    def _ask(
        self,
        tables: Tables,
        where: np.ndarray,
        lineups: np.ndarray,
        seeds: np.ndarray,
        numbers: np.ndarray,
        faults: dict[int, tuple[int, Fault]],
    ) -> np.ndarray:
        movers = lineups[where, tables.seats[where] % self.plan.rules.sides]
        codes = np.empty(len(where), np.int64)
        for entrant in set(movers.tolist()):
            own = np.flatnonzero(movers == entrant)
            views, games = tables.views(where[own]), numbers[where[own]]
            codes[own], found = self.referees[entrant].ask(views, seeds[own], games)
            faults |= {games.item(row): (entrant, fault) for row, fault in found.items()}
        return codes

    def _blocks(
        self,
        games: range,
        outcomes: np.ndarray,
        choices: np.ndarray | None,
        faults: dict[int, tuple[int, Fault]],
    ) -> Iterator[Block]:
        for block in self.plan.blocks_in(games):
            part = slice(block.start - games.start, block.stop - games.start)
            own = outcomes[part]
            counted: dict[tuple[int, str], dict[str, Any]] = {}
            for index in np.flatnonzero(own["forfeiter"] >= 0).tolist():
                entrant, (kind, message) = faults[block[index]]
                fresh = {"entrant": entrant, "kind": kind, "count": 0, "example": message}
                counted.setdefault((entrant, kind), fresh)["count"] += 1
            moves = None if choices is None else choices[: own["moves"].max() + 1, part]
            yield Block(block.start, own, moves, list(counted.values()))
