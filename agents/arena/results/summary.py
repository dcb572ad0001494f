"""What a tournament found."""

import dataclasses
import functools
from typing import Any

import numpy as np

from agents.arena.cross_play import singles_in, team_numbers
from agents.arena.results.totals import Totals
from agents.arena.statistics import Estimate, bradley_terry, head_to_head, nash_average
from osprey_env.core.rules import version_for
from osprey_env.support.checks import whole_number
from osprey_env.support.files import header


@dataclasses.dataclass(frozen=True)
class Standing:
    """One entrant's figures. `_low` and `_high` bound a 95% interval."""

    name: str
    score: float
    score_low: float
    score_high: float
    margin: float
    margin_low: float
    margin_high: float
    rating: float
    rating_low: float
    rating_high: float
    nash_weight: float | None  # None unless all the entrants met.
    nash_average: float | None
    forfeits: int
    weights_hash: str | None
    against: str  # Whom the score and the margin are against.


class Results:
    """The figures of all whole cycles played. Matrices are in the order of `names`."""

    def __init__(self, totals: Totals) -> None:
        totals.flush()
        self._totals = totals
        self.plan = totals.plan
        self.names = list(self.plan.names)
        self.rules = self.plan.rules
        self.par = 1 / self.rules.sides
        self.decks = totals.cycles * self.plan.schedule.decks_per_cycle
        self.games = totals.cycles * self.plan.schedule.games_per_cycle
        self.is_finished = totals.is_finished
        self.head_to_head = head_to_head(totals.wins)

    def __getitem__(self, name: str) -> Standing:
        return dict(zip(self.names, self._by_entrant, strict=True))[name]

    def score_of(self, entrant: int) -> Estimate:
        count = len(self.names)
        return self._totals.scores.estimate(whole_number("entrant", entrant, -count, count - 1))

    @property
    def ranking(self) -> list[int]:
        """Places in `names`, best first.

        That is by score in a round robin. Elsewhere the opponents differ, so it is by rating.
        """
        figures = [row.score if self._all_meet else row.rating for row in self._by_entrant]
        return sorted(range(len(self.names)), key=lambda entrant: -figures[entrant])

    @property
    def standings(self) -> list[Standing]:
        """In the order of `ranking`."""
        return [self._by_entrant[entrant] for entrant in self.ranking]

    @functools.cached_property
    def gauntlet(self) -> dict[str, Estimate]:
        """The first entrant's score against each other one; empty unless gauntlet or solo."""
        sums = self._totals.gauntlet
        return {
            name: sums.estimate(group) for group, name in enumerate(self.names[1:]) if sums.count
        }

    @functools.cached_property
    def cross_play(self) -> dict[str, dict[str, Estimate]]:
        """By agent and partner, their score against the first of `names`; or empty."""
        singles, teams = [each.name for each in singles_in(self.plan)], team_numbers(self.plan)
        return {a: {b: self.score_of(teams[a, b]) for b in singles} for a in singles}

    @property
    def _all_meet(self) -> bool:
        return self.plan.kind == "round-robin"

    @property
    def caption(self) -> str:
        so_far = "" if self.is_finished else " so far"
        return (
            f"{self.rules}; {self.plan.kind}, seed {self.plan.seed}.\n"
            f"{self.decks:,} decks, {self.games:,} games{so_far}. Par is {self.par:.3f}."
        )

    @property
    def conclusion(self) -> str | None:
        """The verdict in words."""
        first, second = self.names[:2]
        return {
            "better": f"Decided: {first} is better than {second}.",
            "worse": f"Decided: {second} is better than {first}.",
            "level": f"Decided: {first} and {second} are level, to within {self.plan.level}.",
            "undecided": "Undecided: the decks ran out first.",
        }.get(self.verdict or "")

    @property
    def verdict(self) -> str | None:
        """What the sequential test showed of the first entrant, if there was a test."""
        return None if self.plan.level is None else self._totals.verdict or "undecided"

    @property
    def point_sources(self) -> dict[str, dict[str, float | None]]:
        """Each entrant's mean points by item, in games without a forfeit; None if it had none."""
        rows = zip(self.names, self._totals.sources, self._totals.played_out, strict=True)
        return {
            name: {
                item: float(total / games) if games else None
                for item, total in zip(self.rules.score_items, sums, strict=True)
            }
            for name, sums, games in rows
        }

    @property
    def seat_scores(self) -> list[Estimate]:
        """The score of each side, counted from the one that leads the first round."""
        return [self._totals.seats.estimate(place) for place in range(self.rules.sides)]

    @property
    def faults(self) -> list[dict[str, Any]]:
        """Why games were forfeited: entrant, kind, count and one example."""
        faults = sorted(self._totals.faults.items())
        return [{**fault, "entrant": self.names[entrant]} for (entrant, _), fault in faults]

    def as_dict(self) -> dict[str, Any]:
        """Everything, ready for JSON."""
        matrix = np.where(np.isnan(self.head_to_head), None, self.head_to_head)  # type: ignore[call-overload]
        cross_play = {
            name: {partner: score._asdict() for partner, score in row.items()}
            for name, row in self.cross_play.items()
        }
        return {
            "standings": [dataclasses.asdict(standing) for standing in self.standings],
            **header("summary", version_for(self.rules)),
            "rules": self.rules.stored(),
            "schedule": self.plan.kind,
            "seed": self.plan.seed,
            "decks": self.decks,
            "games": self.games,
            "is_finished": self.is_finished,
            "par": self.par,
            "verdict": self.verdict,
            "names": self.names,
            "head_to_head": matrix.tolist(),
            "gauntlet": {name: score._asdict() for name, score in self.gauntlet.items()},
            **({"cross_play": cross_play} if cross_play else {}),
            "point_sources": self.point_sources,
            "seat_scores": [score._asdict() for score in self.seat_scores],
            "faults": self.faults,
        }

    @functools.cached_property
    def _by_entrant(self) -> list[Standing]:
        totals, most = self._totals, self.rules.most_points
        ratings = bradley_terry(totals.wins, totals.win_covariance)
        nash: list[Any] = [(None, None)] * len(self.names)
        if np.isnan(self.head_to_head).sum() == len(self.names):
            nash = np.transpose(nash_average(self.head_to_head)).tolist()
        return [
            Standing(
                entrant.name,
                *self.score_of(number),
                *totals.margins.estimate(number, -most, most),
                *ratings[number],
                nash_weight=nash[number][0],
                nash_average=nash[number][1],
                forfeits=sum(f["count"] for f in totals.faults.values() if f["entrant"] == number),
                weights_hash=entrant.weights_hash,
                against=self.names[0] if number and not self._all_meet else "all the others",
            )
            for number, entrant in enumerate(self.plan.entrants)
        ]
