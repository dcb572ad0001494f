"""A run of a tournament's games, as it is stored and added up."""

from typing import Any, NamedTuple

import numpy as np

from osprey_env.core.ruleset.rules import Rules


class Block(NamedTuple):
    first_game: int
    outcomes: np.ndarray  # Of `outcome_type`, one for each game.
    choices: np.ndarray | None  # By turn and game: the move's place among the sorted legal moves.
    faults: list[dict[str, Any]]  # Each with entrant, kind, count and example.

    @property
    def games(self) -> range:
        return range(self.first_game, self.first_game + len(self.outcomes))


def outcome_type(rules: Rules) -> np.dtype:
    sides, points = rules.sides, "<i2" if rules.most_points < 2**15 else "<i4"
    return np.dtype(
        [
            ("scores", "<f8", (sides,)),
            ("points", points, (sides,)),
            ("sources", points, (sides, len(rules.score_items))),
            ("moves", "<i4"),
            ("dealer", "i1"),  # Of the first round.
            ("forfeiter", "i1"),
        ]
    )


def offenders(outcomes: np.ndarray, lineups: np.ndarray) -> np.ndarray:
    """By game and side, whether its entrant forfeited that game, on this side or another."""
    forfeiter = outcomes["forfeiter"][..., None]
    is_forfeiter = forfeiter == np.arange(lineups.shape[-1])
    return lineups == np.where(is_forfeiter, lineups, -1).max(axis=-1, keepdims=True)


def settled(outcomes: np.ndarray, lineups: np.ndarray) -> np.ndarray:
    """The outcomes as they count: an entrant that forfeits loses on every side that it holds.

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
