"""Who sits where in each game of a tournament."""

import dataclasses
import functools
import itertools
import math

import numpy as np

CROSS_PLAY = "cross-play"
SCHEDULES = ("round-robin", "gauntlet", "solo", CROSS_PLAY)
MAX_GROUPS = 200  # If groups of three or more would outnumber this, entrants meet in pairs.

Lineup = tuple[int, ...]  # A lineup names the entrant on each side.


@dataclasses.dataclass(frozen=True)
class Schedule:
    """The deck and the lineup of every game, numbered by cycle, then group, then lineup.

    A cycle plays every lineup of every group once. Lineups that differ by a rotation, or by two
    lone entrants swapping places, share a deck. All groups play the same decks.
    """

    kind: str
    entrants: int
    sides: int

    @functools.cached_property
    def groups(self) -> np.ndarray:
        """The entrants that meet, one row for each group."""
        if self.kind != "round-robin":
            return np.array([(0, other) for other in range(1, self.entrants)])
        size = min(self.entrants, self.sides)
        if math.comb(self.entrants, size) > MAX_GROUPS:
            size = 2
        return np.array(list(itertools.combinations(range(self.entrants), size)))

    @property
    def decks_per_cycle(self) -> int:
        return int(self._seatings[1].max()) + 1

    @property
    def games_per_cycle(self) -> int:
        return len(self.groups) * len(self._seatings[0])

    def games(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The deck number and the lineup of each of these games."""
        lineups, decks = self._seatings
        cycle, within = np.divmod(numbers, self.games_per_cycle)
        group, seating = np.divmod(within, len(lineups))
        entrants = self.groups[group[:, None], lineups[seating]]
        return cycle * self.decks_per_cycle + decks[seating], entrants

    def cycles_for(self, decks: int) -> int:
        return -(-decks // self.decks_per_cycle)

    def games_on(self, deck: int) -> np.ndarray:
        """The numbers of the games that are played on a deck."""
        first = deck // self.decks_per_cycle * self.games_per_cycle
        numbers = np.arange(first, first + self.games_per_cycle)
        return numbers[self.games(numbers)[0] == deck]

    @functools.cached_property
    def _seatings(self) -> tuple[np.ndarray, np.ndarray]:
        """Every lineup of a group, and the number within the cycle of each lineup's deck.

        The lineups hold places in the group, not the numbers of entrants.
        """
        if self.kind == "solo":
            decks = [_rotations((0,) + (1,) * (self.sides - 1))]
        elif self.kind == CROSS_PLAY:  # The first entrant is the opponent, and the rest are teams.
            decks = [_rotations((1,) + (0,) * (self.sides - 1))]
        else:
            lineups = _even_lineups(self.groups.shape[1], self.sides)
            decks = sorted({_on_same_deck(lineup) for lineup in lineups})
        deck_of = [number for number, lineups in enumerate(decks) for _ in lineups]
        return np.array(list(itertools.chain(*decks))), np.array(deck_of)


def _even_lineups(entrants: int, sides: int) -> set[Lineup]:
    """All the ways to share out the sides so that no entrant has two more than another."""
    each, spare = divmod(sides, entrants)
    return {
        lineup
        for extras in itertools.combinations(range(entrants), spare)
        for lineup in itertools.permutations(tuple(range(entrants)) * each + extras)
    }


def _rotations(lineup: Lineup) -> tuple[Lineup, ...]:
    return tuple(sorted({lineup[turn:] + lineup[:turn] for turn in range(len(lineup))}))


def _on_same_deck(lineup: Lineup) -> tuple[Lineup, ...]:
    """The lineups that share this one's deck: its rotations, and with two entrants their swaps."""
    swapped = tuple(1 - entrant for entrant in lineup) if max(lineup) == 1 else lineup
    return tuple(sorted({*_rotations(lineup), *_rotations(swapped)}))
