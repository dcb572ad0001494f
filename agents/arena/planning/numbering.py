"""The numbers of a tournament's games.

Games are numbered in the order of play, so adding decks or entrants renumbers none of them.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from agents.arena.planning.schedule import Schedule
from osprey_env.support.errors import OspreyError


class Stage(NamedTuple):
    """The tournament as it stood before it was given more entrants, or as it stands now."""

    entrants: Sequence[int]  # These are their numbers in the latest stage.
    decks: int


class _Segment(NamedTuple):
    """A run of consecutively numbered games: those at `places` in each of the `cycles`."""

    first_game: int
    cycles: range
    places: np.ndarray


class Numbering:
    """The conversion between a game's number and its position.

    The number follows the order of play: each stage plays its new groups on the earlier decks, and
    then all its groups on its new decks. The position is the number that the game would have in
    `schedule` if all the entrants had been there from the start.
    """

    def __init__(self, schedule: Schedule, stages: Sequence[Stage]) -> None:
        self._cycle = schedule.games_per_cycle
        self._segments: list[_Segment] = []
        first_game, cycles_played, places_played = 0, 0, np.empty(0, np.int64)
        for stage in stages:
            places, cycles = _places_of(stage, schedule), schedule.cycles_for(stage.decks)
            new = places[~np.isin(places, places_played)]
            if cycles < cycles_played or len(new) + len(places_played) != len(places):
                raise OspreyError("its earlier stages do not fit together")
            for span, own in (range(cycles_played), new), (range(cycles_played, cycles), places):
                if len(span) and len(own):
                    self._segments.append(_Segment(first_game, span, own))
                    first_game += len(span) * len(own)
            cycles_played, places_played = cycles, places

    def positions(self, numbers: np.ndarray) -> np.ndarray:
        positions = np.empty_like(numbers)
        for segment in self._segments:
            own = numbers >= segment.first_game
            cycle, index = np.divmod(numbers[own] - segment.first_game, len(segment.places))
            positions[own] = (segment.cycles.start + cycle) * self._cycle + segment.places[index]
        return positions

    def numbers(self, positions: np.ndarray) -> np.ndarray:
        numbers, (cycles, places) = np.empty_like(positions), np.divmod(positions, self._cycle)
        for segment in self._segments:
            indices = np.full(self._cycle, -1)
            indices[segment.places] = np.arange(len(segment.places))
            own = (
                (indices[places] >= 0)
                & (cycles >= segment.cycles.start)
                & (cycles < segment.cycles.stop)
            )
            rows = cycles[own] - segment.cycles.start
            numbers[own] = segment.first_game + rows * len(segment.places) + indices[places[own]]
        return numbers


def _places_of(stage: Stage, schedule: Schedule) -> np.ndarray:
    """Where a stage's games stand in a cycle of the whole schedule."""
    lineups = schedule.games_per_cycle // len(schedule.groups)
    groups = np.fromiter(_group_numbers(stage, schedule), np.int64)
    return (groups[:, None] * lineups + np.arange(lineups)).ravel()


def _group_numbers(stage: Stage, schedule: Schedule) -> Iterator[int]:
    own = Schedule(schedule.kind, len(stage.entrants), schedule.sides)
    known = {tuple(group): number for number, group in enumerate(schedule.groups.tolist())}
    for group in np.array(stage.entrants)[own.groups].tolist():
        if tuple(group) not in known:
            raise OspreyError(
                f"its games would be seated otherwise: {_why_reseated(own, schedule)}"
            )
        yield known[tuple(group)]


def _why_reseated(old: Schedule, new: Schedule) -> str:
    sizes = old.groups.shape[1], new.groups.shape[1]
    if sizes[0] != sizes[1]:
        meetings = f"meet in groups of {sizes[0]}, but {new.entrants} in groups of {sizes[1]}"
        return f"{old.entrants} entrants {meetings}. Store the new tournament in another file"
    if old.kind == "round-robin":
        return "its entrants must stay in their order"
    return "its first entrant must stay first"
