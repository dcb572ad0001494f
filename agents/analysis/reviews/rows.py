"""The rows of a review: one for each move, and one for each entrant."""

import dataclasses
from typing import Any, NamedTuple

from agents.arena.statistics.intervals import Estimate
from osprey_env.core.one_game.move import Move
from osprey_env.core.ruleset.notation import names_of


class ReviewedMove(NamedTuple):
    """One move of a review."""

    entrant: str
    """Who made it."""
    game: int
    """The game's number in the file, counted from 0. Several files are counted as one."""
    number: int
    """The move's number in the game, counted from 1."""
    seat: int
    """The seat that made it."""
    stage: str
    """The third of the round that it was in: `early`, `middle` or `late`."""
    hand: tuple[int, ...]
    """The ids of the mover's cards before it."""
    table: tuple[int, ...]
    """The ids of the cards on the table before it."""
    pack: int
    """How many cards were not dealt yet."""
    played: Move
    """The move itself."""
    better: Move | None
    """The adviser's move, or None if it found none that is better."""
    kind: str | None
    """`missed capture`, `needless capture`, `wrong capture` or `wrong card laid`; or None."""
    loss: float
    """The expected score of the better move, less that of the move played."""
    error: float | None
    """The standard error of `loss` over the searches: 0 if they agreed, and None for one."""
    searches: int
    """How many independent searches `loss` is the mean of."""
    first_loss: float
    """The loss by the first search. An entrant's figures add these up."""

    def as_dict(self) -> dict[str, Any]:
        """The fields as JSON values, with cards and moves by name."""
        cards = {"hand": names_of(self.hand), "table": names_of(self.table)}
        moves = {"played": str(self.played), "better": self.better and str(self.better)}
        return self._asdict() | cards | moves


@dataclasses.dataclass(frozen=True)
class Assessment:
    """One entrant's part of a review. `loss_low` and `loss_high` bound a 95% interval."""

    name: str
    """The entrant."""
    games: int
    """How many of its games were judged. One in which it had two sides counts twice."""
    loss: float
    """Its mean loss per game."""
    loss_low: float
    loss_high: float
    by_stage: dict[str, Estimate]
    """The part of that loss that came in each third of a round."""
    by_kind: dict[str, Estimate]
    """The part that came from each kind of mistake."""
    worst: list[ReviewedMove]
    """Its ten worst moves, worst first. Each has an `error`."""

    def as_dict(self) -> dict[str, Any]:
        parts = {
            name: {key: estimate._asdict() for key, estimate in getattr(self, name).items()}
            for name in ("by_stage", "by_kind")
        }
        return vars(self) | parts | {"worst": [move.as_dict() for move in self.worst]}
