"""Playing many of a tournament's games at once."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from agents.arena.plan import Entrant, Plan
from agents.arena.running.block import Block, outcome_type
from agents.arena.running.timed import Timed
from agents.players.compiled import CompiledDispatcher
from agents.players.wrappers.guards import Refereed
from osprey_env.core.many_games.tables import FORFEIT, Tables
from osprey_env.core.players.answers import Fault
from osprey_env.core.players.player import Player
from osprey_env.core.seeds import derive_keys, key_of


class Runner:
    """Each move's seed depends on the plan's seed, the game's number and the turn alone."""

    def __init__(self, plan: Plan, players: Sequence[Player]) -> None:
        self.plan, self.players = plan, players
        guarded = map(self._guarded, players, plan.entrants)
        self.dispatcher = CompiledDispatcher([*guarded], [plan.rules])

    @property
    def wants_large_batches(self) -> bool:
        """Kernels are as quick with few games as with many, and so is a player of single moves."""
        takes_batches = all(each.traits.takes_batches for each in self.dispatcher.players)
        return takes_batches and not self.dispatcher.are_all_compiled

    def close(self) -> None:
        self.dispatcher.close()

    def streams(self, games: np.ndarray) -> np.ndarray:
        """The key of each game, from which the seed of each of its turns is derived."""
        return derive_keys(key_of(self.plan.seed, "agents"), games)

    def play(self, games: range, keep_choices: bool) -> list[Block]:
        numbers = np.arange(games.start, games.stop)
        # A timed entrant that is killed loses the memory of all its games, so it has only one.
        is_serial = self.plan.move_timeout and any(each.traits.remembers for each in self.players)
        faults: dict[int, tuple[int, Fault]] = {}  # A lost game has its entrant and fault.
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
        is_compiled = self.dispatcher.is_compiled[lineups].all(axis=1)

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
                self.dispatcher.play_round(tables, where, lineups, streams, choices)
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
        self.dispatcher.finish(numbers, lambda game: tables.game(game - numbers[0]))
        return outcomes, np.vstack(rounds)

    def _guarded(self, player: Player, entrant: Entrant) -> Player:
        if self.plan.move_timeout:
            return Timed(player, entrant.source, self.plan.move_timeout)
        return Refereed(player) if player.traits.is_foreign else player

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
        games = numbers[where]
        codes, found = self.dispatcher.ask(tables.views(where), movers, seeds, games)
        faults |= {games.item(row): (movers.item(row), fault) for row, fault in found.items()}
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
                entrant, (kind, message, _) = faults[block[index]]
                fresh = {"entrant": entrant, "kind": kind, "count": 0, "example": message}
                counted.setdefault((entrant, kind), fresh)["count"] += 1
            moves = None if choices is None else choices[: own["moves"].max() + 1, part]
            yield Block(block.start, own, moves, list(counted.values()))
