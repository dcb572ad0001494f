"""The form in which played games are reported, with their outcomes and faults."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, get_args

import numpy as np

from osprey_env.core.players.answers import BadAnswer
from osprey_env.core.ruleset.rules import Rules
from osprey_env.data.records import Notes
from osprey_env.support.errors import OspreyError, counted


class Block(NamedTuple):
    """Some consecutive games of a tournament, which are stored and added up together."""

    first_game: int
    outcomes: np.ndarray  # Each game has one record of `outcome_type`.
    # `choices[turn, game]` is the place of that move among the sorted legal moves.
    choices: np.ndarray | None
    # Each has the keys entrant, kind, count and example. Bad answers are counted here too.
    faults: list[dict[str, Any]]
    notes: Mapping[int, Notes] = {}  # The keys are the numbers of the games.
    # By entrant, this has the choices and the seconds that were timed since the block before.
    times: Mapping[str, Sequence[float]] = {}

    @property
    def games(self) -> range:
        return range(self.first_game, self.first_game + len(self.outcomes))


class FinishedGames(NamedTuple):
    """The games that have ended since the last report."""

    blocks: list[Block]  # They follow on from the blocks before them.
    early: list[Block]  # Each holds one game, which has ended before the rest of its block.


def outcome_type(rules: Rules) -> np.dtype:
    sides, points = rules.sides, "<i2" if rules.most_points < 2**15 else "<i4"
    return np.dtype(
        [
            ("scores", "<f8", (sides,)),
            ("points", points, (sides,)),
            ("sources", points, (sides, len(rules.score_items))),
            ("moves", "<i4"),
            ("dealer", "i1"),  # This seat dealt the first round.
            ("forfeiter", "i1"),
        ]
    )


def offenders(outcomes: np.ndarray, lineups: np.ndarray) -> np.ndarray:
    """Return, as [game, side], whether the side's entrant forfeited that game on any side."""
    forfeiter = outcomes["forfeiter"][..., None]
    is_forfeiter = forfeiter == np.arange(lineups.shape[-1])
    return lineups == np.where(is_forfeiter, lineups, -1).max(axis=-1, keepdims=True)


def with_forfeits_applied(outcomes: np.ndarray, lineups: np.ndarray) -> np.ndarray:
    """Correct the outcomes, so that an entrant that forfeits loses on every side that it holds.

    The engine knows only sides, so it awards the forfeit to the entrant's other sides as well.
    """
    if (outcomes["forfeiter"] < 0).all():
        return outcomes
    outcomes, has_lost = outcomes.copy(), offenders(outcomes, lineups)
    outcomes["points"] = np.where(has_lost, outcomes["sources"].sum(axis=-1), outcomes["points"])
    points = np.where(has_lost, -1, outcomes["points"])
    has_won = points == points.max(axis=-1, keepdims=True)
    outcomes["scores"] = has_won / has_won.sum(axis=-1, keepdims=True)
    return outcomes


def merged(faults: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """Add up the faults of each entrant and kind, and keep the first example of each."""
    totals: dict[tuple[int, str], dict[str, Any]] = {}
    for fault in faults:
        total = totals.setdefault((fault["entrant"], fault["kind"]), fault | {"count": 0})
        total["count"] += fault["count"]
    return list(totals.values())


def is_forfeit(fault: Mapping[str, Any]) -> bool:
    return fault["kind"] not in get_args(BadAnswer)


def refuse_forfeits(faults: Iterable[Mapping[str, Any]]) -> None:
    """Refuse a score that forfeits have helped. `faults` are as in `Results.faults`."""
    for fault in filter(is_forfeit, faults):
        games = counted(fault["count"], "game")
        raise OspreyError(f"{fault['entrant']} forfeited {games}: {fault['example']}")
