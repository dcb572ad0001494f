"""All that settles a tournament's results."""

import dataclasses
import functools
import math
from collections.abc import Iterator

from agents.arena.schedule import SCHEDULES, Schedule
from osprey_env.core.rules import Rules
from osprey_env.core.seeds import MAX_SEED
from osprey_env.support.checks import one_of, real_number, whole_number
from osprey_env.support.errors import OspreyError

MAX_ENTRANTS = 256
MAX_DECKS = 1_000_000_000
MAX_BLOCK = 4096


@dataclasses.dataclass(frozen=True)
class Entrant:
    name: str
    source: str | None = None  # What `agents.load` was given.
    weights_hash: str | None = None
    steps: int | None = None  # Of training, if it is a checkpoint of a run.


@dataclasses.dataclass(frozen=True)
class Plan:
    entrants: tuple[Entrant, ...]
    rules: Rules
    kind: str  # Of schedule.
    decks: int  # As asked for; whole cycles are played.
    seed: int
    level: float | None  # Of the sequential test, if there is one.
    move_timeout: float | None
    block_size: int  # Games are stored, and a sequential test looks, in blocks of this many.

    def __post_init__(self) -> None:
        check_entrant_count(len(self.entrants))
        settle = functools.partial(object.__setattr__, self)
        settle("decks", whole_number("decks", self.decks, 1, MAX_DECKS))
        settle("seed", whole_number("seed", self.seed, 0, MAX_SEED))
        whole_number("the block size", self.block_size, 1, MAX_BLOCK)
        if self.move_timeout is not None:
            settle("move_timeout", real_number("the move timeout", self.move_timeout, 1e-6, 86_400))
        if self.level is not None:
            real_number("level", self.level, 1e-4, 0.1)
            if len(self.entrants) != 2:
                raise OspreyError(
                    f"playing until decided needs 2 entrants, not {len(self.entrants)}"
                )
        one_of("the schedule", self.kind, SCHEDULES)

    @functools.cached_property
    def schedule(self) -> Schedule:
        return Schedule(self.kind, len(self.entrants), self.rules.sides)

    @property
    def games(self) -> int:
        return math.ceil(self.decks / self.schedule.decks_per_cycle) * self.schedule.games_per_cycle

    def block_at(self, first_game: int) -> range:
        return range(first_game, min(first_game + self.block_size, self.games))

    def blocks(self) -> Iterator[range]:
        return map(self.block_at, range(0, self.games, self.block_size))


def check_entrant_count(count: int) -> None:
    whole_number("the number of entrants", count, 2, MAX_ENTRANTS)
