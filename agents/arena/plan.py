"""All that settles a tournament's results."""

import dataclasses
import functools
from collections.abc import Iterator

import numpy as np

from agents.arena.numbering import Numbering, Stage
from agents.arena.schedule import SCHEDULES, Schedule
from osprey_env.core.ruleset.rules import Rules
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
    partners: tuple["Entrant", ...] = ()  # Of a team in cross-play, by seat.


@dataclasses.dataclass(frozen=True)
class EarlierStage:
    """What a stored tournament was, before it was given more entrants."""

    names: tuple[str, ...]
    decks: int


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
    earlier: tuple[EarlierStage, ...] = ()

    def __post_init__(self) -> None:
        whole_number("the number of entrants", len(self.entrants), 2, MAX_ENTRANTS)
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
        for stage in self.earlier:
            if not 2 <= len(stage.names) == len(set(stage.names) & set(self.names)):
                raise OspreyError("an earlier stage has entrants that it does not list")

    @functools.cached_property
    def schedule(self) -> Schedule:
        return Schedule(self.kind, len(self.entrants), self.rules.sides)

    @functools.cached_property
    def numbering(self) -> Numbering:
        numbers = {name: number for number, name in enumerate(self.names)}
        stages = [
            Stage([numbers[name] for name in each.names], each.decks) for each in self.earlier
        ]
        return Numbering(self.schedule, [*stages, Stage(range(len(numbers)), self.decks)])

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(entrant.name for entrant in self.entrants)

    @property
    def cycles(self) -> int:
        return self.schedule.cycles_for(self.decks)

    @property
    def games(self) -> int:
        return self.cycles * self.schedule.games_per_cycle

    def seatings(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The deck number and the lineup of each of these games."""
        return self.schedule.games(self.numbering.positions(numbers) if self.earlier else numbers)

    def blocks_in(self, games: range) -> Iterator[range]:
        """Blocks end at multiples of their size, wherever the games start."""
        for start in range(
            games.start - games.start % self.block_size, games.stop, self.block_size
        ):
            yield range(max(start, games.start), min(start + self.block_size, games.stop))

    def before(self, stage: int) -> "Plan":
        """The plan as it stood at one of its `earlier` stages."""
        names, decks = dataclasses.astuple(self.earlier[stage])
        entrants = tuple(self.entrants[self.names.index(name)] for name in names)
        earlier = self.earlier[:stage]
        return dataclasses.replace(self, entrants=entrants, decks=decks, earlier=earlier)
