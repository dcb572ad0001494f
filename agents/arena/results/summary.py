"""What a tournament found."""

import dataclasses
import functools
import itertools
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from agents.arena.planning.cross_play import singles_in, team_numbers
from agents.arena.results import formatting
from agents.arena.results.standing import Standing
from agents.arena.results.totals import Totals
from agents.arena.running.block import is_forfeit
from agents.arena.statistics import Estimate, bradley_terry, head_to_head, nash_average
from agents.display.summaries import HasSummary, Summary, Table, scores_table
from osprey_env.core.seeds import TEST_SEED
from osprey_env.support.checks import one_of, whole_number
from osprey_env.support.errors import ForfeitWarning, OspreyError, brief, counted
from osprey_env.support.files import header

SUMMARY_VERSION = 2
_WIDEST_MATRIX = 8


class Results(HasSummary):
    """What a tournament found, over the whole cycles that it played.

    It comes from `tournament` or `open_results`. `results[name]` is that entrant's `Standing`.
    As with a dict, `in` and loops go by the names.
    """

    def __init__(self, totals: Totals) -> None:
        totals.flush()
        self._totals, self.plan, self.rules = totals, totals.plan, totals.plan.rules
        self.names: list[str] = list(self.plan.names)
        """The entrants, in the order in which they were given."""
        self.par: float = 1 / self.rules.sides
        """The score of equal players."""
        self.decks: int = totals.cycles * self.plan.schedule.decks_per_cycle
        """How many decks each group played."""
        self.games: int = totals.cycles * self.plan.schedule.games_per_cycle
        """How many games were played in all."""
        self.is_finished: bool = totals.is_finished
        """Whether all the games were played, or the sequential test has a verdict."""
        self.head_to_head: np.ndarray = head_to_head(totals.wins)
        """float64[names, names]: how often the row finished above the column; NaN if never met."""
        self._warn_of_forfeits()

    def __getitem__(self, name: str) -> Standing:
        return dict(zip(self.names, self._by_entrant, strict=True))[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def score_of(self, entrant: int) -> Estimate:
        """The score of the entrant at that place in `names`. It warns if it counts forfeits."""
        count = len(self.names)
        score = self._totals.scores.estimate(whole_number("entrant", entrant, -count, count - 1))
        self._warn_of_forfeits()
        return score

    def _warn_of_forfeits(self) -> None:
        for fault in self.faults:
            games = counted(fault["count"], "game")
            news = f"{fault['entrant']} forfeited {games}, which the scores count as lost"
            warnings.warn(f"{news}: {fault['example']}", ForfeitWarning, stacklevel=1)

    def difference(self, a: str, b: str) -> Estimate:
        """The score of the entrant `a` less that of `b`, paired over the decks that both played.

        Outside a round robin, the first entrant is the others' opponent. It is then refused here.
        """
        first, second = (self.names.index(one_of("the entrant", x, self.names)) for x in (a, b))
        if first == second:
            raise OspreyError(f"a difference needs two entrants, not {brief(a)} twice")
        if not {first, second} <= {*self._comparable}:
            raise OspreyError(
                f"{self.names[0]} met other opponents than {self.names[max(first, second)]} did, "
                "so their scores cannot be compared"
            )
        return self._totals.difference(first, second)

    def games_of(self, name: str) -> int:
        """How many games an entrant played."""
        schedule = self.plan.schedule
        groups = np.count_nonzero(schedule.groups == self.names.index(name))
        return self.games * int(groups) // len(schedule.groups)

    @property
    def leads(self) -> dict[tuple[str, str], Estimate]:
        """The `difference` between each entrant and the next one below it in score."""
        order = sorted(self._comparable, key=lambda entrant: -self.score_of(entrant).value)
        pairs = itertools.pairwise(self.names[entrant] for entrant in order)
        return {pair: self.difference(*pair) for pair in pairs}

    @property
    def _comparable(self) -> range:
        """The entrants whose scores are against the same field."""
        return range(0 if self._all_meet or len(self.names) == 2 else 1, len(self.names))

    @property
    def ranking(self) -> list[int]:
        """The entrants' places in `names`, best first.

        A round robin is ranked by score. In other schedules the entrants meet different opponents,
        so they are ranked by rating.
        """
        keys = [row.score if self._all_meet else row.rating for row in self._by_entrant]
        return sorted(range(len(self.names)), key=lambda entrant: -keys[entrant])

    @property
    def standings(self) -> list[Standing]:
        """A row for each entrant, best first: by score in a round robin, and else by rating."""
        return [self._by_entrant[entrant] for entrant in self.ranking]

    @functools.cached_property
    def gauntlet(self) -> dict[str, Estimate]:
        """The first entrant's score against each other one. Only gauntlet and solo fill it."""
        sums = self._totals.gauntlet
        return {
            name: sums.estimate(group) for group, name in enumerate(self.names[1:]) if sums.count
        }

    @functools.cached_property
    def cross_play(self) -> dict[str, dict[str, Estimate]]:
        """In cross-play: by agent and partner, their score against the first of `names`."""
        singles, teams = [each.name for each in singles_in(self.plan)], team_numbers(self.plan)
        return {a: {b: self.score_of(teams[a, b]) for b in singles} for a in singles}

    @property
    def _all_meet(self) -> bool:
        return self.plan.kind == "round-robin"

    @property
    def caption(self) -> str:
        so_far = "" if self.is_finished else " so far"
        decks = "the test decks" if self.plan.seed == TEST_SEED else f"seed {self.plan.seed}"
        return (
            f"{self.rules}; {self.plan.kind}, {decks}.\n"
            f"{counted(self.decks, 'deck')}, {self.games:,} games{so_far}. Par is {self.par:.3f}."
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
        """Whether the first entrant is `better`, `worse`, `level` or `undecided`.

        It is None unless the tournament was played with `until_decided`.
        """
        return None if self.plan.level is None else self._totals.verdict or "undecided"

    @property
    def point_sources(self) -> dict[str, dict[str, float | None]]:
        """By entrant and item, its mean points in the games without a forfeit, or None if none."""
        rows = zip(self.names, self._totals.sources, self._totals.unforfeited_games, strict=True)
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
        """Why games were forfeited: dicts of `entrant`, `kind`, `count` and `example`."""
        return self._counted(filter(is_forfeit, self._totals.faults))

    @property
    def bad_answers(self) -> list[dict[str, Any]]:
        """The answers of `from_text` agents that gave no legal move, in the form of `faults`."""
        return self._counted(itertools.filterfalse(is_forfeit, self._totals.faults))

    @property
    def programs(self) -> dict[str, dict[str, str | None]]:
        """For each `cmd:` entrant, the `name` and the `version` that its program gave."""
        own = (each for each in self.plan.entrants if each.program)
        return {each.name: {"name": each.program, "version": each.version} for each in own}

    @property
    def move_seconds(self) -> dict[str, float]:
        """Each entrant's mean seconds for a choice, if there is a program or a time limit.

        Starting a process does not count. An agent with `act_batch` has its time for each view.
        `random`, `greedy`, `expert` and move scorers are timed only under a limit below 0.1 s.
        """
        times = self._totals.times
        return {
            name: float(times[name][1] / times[name][0]) for name in self.names if name in times
        }

    def _counted(self, faults: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
        ordered = sorted(faults, key=lambda fault: (fault["entrant"], fault["kind"]))
        return [fault | {"entrant": self.names[fault["entrant"]]} for fault in ordered]

    def rows(self) -> list[dict[str, Any]]:
        """The `standings` as dicts, which `pandas.DataFrame` takes."""
        return [dataclasses.asdict(standing) for standing in self.standings]

    def summary(self) -> Summary:
        conclusion = [self.conclusion] if self.conclusion else []
        notes = formatting.notes(self.faults, self.bad_answers, self.programs)
        rows = [(name, f"{seconds:.3g}") for name, seconds in self.move_seconds.items()]
        times = [Table(["entrant", "seconds a move"], rows)] if rows else []
        return Summary(
            [self.caption.split("\n"), *self._score_tables(), *conclusion, *times, *notes]
        )

    def _score_tables(self) -> Iterator[Table | str]:
        if self.cross_play:
            yield f"Scores against {self.names[0]}, with 95% intervals."
            yield from formatting.cross_play_tables(self.cross_play)
        elif self.gauntlet:
            yield scores_table(f"{self.names[0]} against", self.gauntlet.items())
        else:
            yield formatting.standings_table(self.standings)
            if 2 < len(self.names) <= _WIDEST_MATRIX:
                yield formatting.matrix_table(self.names, self.ranking, self.head_to_head)

    def as_dict(self) -> dict[str, Any]:
        """All the results, as `--json` prints them."""
        matrix = np.where(np.isnan(self.head_to_head), None, self.head_to_head)  # type: ignore[call-overload]
        cross_play = {
            name: {partner: score._asdict() for partner, score in row.items()}
            for name, row in self.cross_play.items()
        }
        return {
            "standings": self.rows(),
            **header("summary", SUMMARY_VERSION),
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
            "differences": [
                {"first": a, "second": b, **lead._asdict()} for (a, b), lead in self.leads.items()
            ],
            "point_sources": self.point_sources,
            "seat_scores": [score._asdict() for score in self.seat_scores],
            "faults": self.faults,
            **({"bad_answers": self.bad_answers} if self.bad_answers else {}),
            **({"programs": self.programs} if self.programs else {}),
            **({"move_seconds": self.move_seconds} if self.move_seconds else {}),
        }

    @functools.cached_property
    def _by_entrant(self) -> list[Standing]:
        totals, most = self._totals, self.rules.most_points
        ratings = bradley_terry(totals.wins, totals.win_covariance)
        nash: list[tuple[float | None, float | None]] = [(None, None)] * len(self.names)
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
                forfeits=sum(f["count"] for f in self.faults if f["entrant"] == entrant.name),
                weights_hash=entrant.weights_hash,
                against=self.names[0] if number and not self._all_meet else "all the others",
            )
            for number, entrant in enumerate(self.plan.entrants)
        ]
