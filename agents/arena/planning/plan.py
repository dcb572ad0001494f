"""A tournament's plan: all the settings that determine its results."""

import dataclasses
import functools
from collections.abc import Iterator

import numpy as np

from agents.arena.planning.numbering import Numbering, Stage
from agents.arena.planning.schedule import SCHEDULES, Schedule
from agents.players.loading import partners_in
from agents.players.wrappers.team import JOINT
from osprey_env.core.ruleset.rules import Rules
from osprey_env.core.seeds import MAX_SEED
from osprey_env.data.records import SeatAgent
from osprey_env.support.checks import one_of, real_number, whole_number
from osprey_env.support.errors import OspreyError

MAX_ENTRANTS = 256
MAX_DECKS = 1_000_000_000
MAX_BLOCK = 4096


def checked_timeout(seconds: float) -> float:
    return real_number("the move timeout", seconds, 1e-6, 86_400)


@dataclasses.dataclass(frozen=True)
class Entrant:
    """What a results file records about one agent or team in a tournament."""

    name: str
    source: str | None = None  # This is the name or the path that `agents.load` was given.
    weights_hash: str | None = None
    steps: int | None = None  # A checkpoint of a run records its steps of training.
    partners: tuple["Entrant", ...] = ()  # A team in cross-play lists its members, by seat.
    program: str | None = None  # An outside program gives this name and this version.
    version: str | None = None
    # Stored games are tied to this. It is None in memory alone, and in files before version 4.
    fingerprint: dict[str, str] | None = dataclasses.field(default=None, hash=False)


def members_of(entrant: Entrant, team_size: int) -> list[SeatAgent]:
    """The single agent at each seat of the entrant's team."""
    if entrant.partners:
        return [SeatAgent(each.name, each.source, each.weights_hash) for each in entrant.partners]
    # Any other team is known only by its members' sources and hashes, which are joined alike.
    source, digest = entrant.source, entrant.weights_hash
    hashes = digest.split(JOINT) if digest else [""] * team_size
    sources = (source or "").split(JOINT) if digest else partners_in(source or "", lambda _: False)
    if team_size == 1 or len(hashes if digest else sources) != team_size:
        return [SeatAgent(entrant.name, source, digest)] * team_size
    sources = sources if len(sources) == team_size else [""] * team_size
    pairs = zip(sources, hashes, strict=True)
    return [SeatAgent(text or entrant.name, text or None, own or None) for text, own in pairs]


@dataclasses.dataclass(frozen=True)
class EarlierStage:
    """What a stored tournament was, before it was given more entrants."""

    names: tuple[str, ...]
    decks: int


@dataclasses.dataclass(frozen=True)
class Plan:
    """All the settings that determine a tournament's results."""

    entrants: tuple[Entrant, ...]
    rules: Rules
    kind: str  # It is one of SCHEDULES.
    # This many decks were asked for. A few more may be played, so that all seatings come equally.
    decks: int
    seed: int
    # A sequential test counts a score within this of par as level. It is None without a test.
    level: float | None
    move_timeout: float | None
    # Games are stored in blocks of this many, and a sequential test looks after each block.
    block_size: int
    earlier: tuple[EarlierStage, ...] = ()

    def __post_init__(self) -> None:
        whole_number("the number of entrants", len(self.entrants), 2, MAX_ENTRANTS)
        set_field = functools.partial(object.__setattr__, self)
        set_field("decks", whole_number("decks", self.decks, 1, MAX_DECKS))
        set_field("seed", whole_number("seed", self.seed, 0, MAX_SEED))
        whole_number("the block size", self.block_size, 1, MAX_BLOCK)
        if self.move_timeout is not None:
            set_field("move_timeout", checked_timeout(self.move_timeout))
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
    def is_competition(self) -> bool:
        """Whether it has a program or a time limit, in which case the moves are timed."""
        return self.move_timeout is not None or any(each.program for each in self.entrants)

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
        """Split games into blocks that end at multiples of `block_size`, wherever they start."""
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
