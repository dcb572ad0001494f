"""The games of a dataset. They are played a few at a time, so that memory stays bounded."""

import contextlib
import dataclasses
import pickle
import tempfile
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from agents.arena.planning.entrants import Entry, RuleFlags, enter, rules_for
from agents.arena.planning.plan import MAX_DECKS, Plan
from agents.arena.running.block import Block
from agents.arena.running.executors import Pool
from agents.arena.running.jobs import blocks_of
from agents.arena.running.runner import Runner
from agents.arena.tournament import plan_for, without_forfeits
from agents.players.loading import Source
from osprey_env.core.many_games.replays import ROWS_BY_ACTION, Replay
from osprey_env.core.ruleset.rules import Rules, reward_number
from osprey_env.core.seeds import MAX_SEED, seed_for
from osprey_env.support.checks import whole_number
from osprey_env.support.files import header

_MOVES_AT_ONCE = 2**14  # Their observations take about 10 MB.

Arrays = dict[str, np.ndarray]


class _DistinctDecks(Plan):
    """A round robin's plan in which each game has a deck of its own."""

    @property
    def games(self) -> int:
        return self.decks

    def seatings(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return numbers, self.schedule.games(numbers)[1]


class Collection:
    """A dataset's agents and settings, and the playing of its games."""

    def __init__(
        self,
        sources: Sequence[Source],
        rules: Rules | RuleFlags,
        games: int,
        seed: int,
        reward: str,
    ) -> None:
        reward_number(reward)
        self.reward = reward
        self.games = whole_number("games", games, 1, MAX_DECKS)
        self.seed, entries = whole_number("seed", seed, 0, MAX_SEED), enter(sources, fewest=1)
        self.rules = rules = rules_for(((each.name, player) for each, player in entries), rules)
        self.entrants = [entry.entrant for entry in entries]
        if len(entries) == 1:
            entrant, player = entries[0]
            entries.append(Entry(dataclasses.replace(entrant, name=f"{entrant.name} (2)"), player))
        # No tournament deals these decks, so a learner is never tested on what it has seen.
        plan = plan_for(entries, rules, "round-robin", self.games, seed_for(self.seed, "dataset"))
        self._plan = _DistinctDecks(*(getattr(plan, name) for name in Plan.__match_args__))
        self._players = [entry.player for entry in entries]

    def description(self) -> dict[str, object]:
        agents = [{"name": each.name, "weights_hash": each.weights_hash} for each in self.entrants]
        settings = {"games": self.games, "seed": self.seed, "reward": self.reward}
        return header("dataset", 1) | {"rules": self.rules.stored(), "agents": agents, **settings}

    def rows_of(self, name: str) -> int:
        """Return the named array's total number of rows. It is known once `play` has yielded."""
        return self._actions if name in ROWS_BY_ACTION else self.games * self.rules.players

    def play(self, pool: Pool, progress: Callable[[int, int, str], None]) -> Iterator[Arrays]:
        """Yield a few games' episodes at a time. All are first played, and spooled to disk."""
        with tempfile.TemporaryFile() as spool:
            parts = self._actions = 0
            for part in self._parts(pool):
                pickle.dump(part, spool)
                parts, self._actions = parts + 1, self._actions + self._replay(part).actions
                progress(part.games.stop, self.games, "{:,} games played")
            spool.seek(0)
            for _ in range(parts):
                yield self._episodes_in(part := pickle.load(spool))
                progress(part.games.stop, self.games, "{:,} games written")

    def _parts(self, pool: Pool) -> Iterator[Block]:
        with contextlib.closing(Runner(self._plan, self._players)) as runner:
            for block in blocks_of(runner, pool, keeps_moves=True):
                first_game, outcomes, choices, *_ = without_forfeits(block, self._plan)
                assert choices is not None
                step = max(_MOVES_AT_ONCE // len(choices), 1)
                for start in range(0, len(outcomes), step):
                    own = slice(start, start + step)
                    yield Block(first_game + start, outcomes[own], choices[:, own], [])

    def _replay(self, part: Block) -> Replay:
        assert part.choices is not None
        return Replay.of_choices(self.rules, self._plan.seed, np.array(part.games), part.choices)

    def _episodes_in(self, part: Block) -> Arrays:
        games, lineups = self._plan.seatings(np.array(part.games))
        seats = np.arange(self.rules.players)
        sides = seats % self.rules.sides
        return self._replay(part).episodes(self.reward)._asdict() | {
            "games": games.repeat(len(seats)),
            "seats": np.tile(seats, len(games)),
            "agents": lineups[:, sides].ravel() % len(self.entrants),
            "scores": part.outcomes["scores"][:, sides].ravel(),
        }
