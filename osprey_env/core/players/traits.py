"""What a player declares about itself, so that no caller has to inspect it."""

import dataclasses
from collections.abc import Sequence
from typing import Literal

from osprey_env.core.ruleset.rules import Rules

EXPECTED_SCORE = "expected score"  # Values in this unit are shares of the win.


@dataclasses.dataclass(frozen=True)
class Traits:
    """How a player must be asked, and what it can answer.

    The defaults describe a slow player in Osprey's own code, which can only choose moves.
    """

    runs_user_code: bool = False
    """It may raise, or make an illegal move."""
    cost: Literal["quick", "slow", "paid"] = "slow"
    """A quick move takes microseconds. A paid one may cost money, so it is asked for only once."""
    takes_batches: bool = False
    """Many views at once cost it far less than the same views one by one."""
    memory: Literal["ends", "turns"] | None = None
    """With either, it needs the numbers of its games, and is told how each has ended. With `turns`,
    it must also be shown every turn of a seat in order."""
    makes_notes: bool = False
    """Its answers may come with notes."""
    reads: Literal["position", "deal", "history"] = "deal"
    """What its play can depend on. With `position`, it plays alike where the solver merges: piles
    that are worth the same, and cards that play and score alike. With `deal`, it tells those apart.
    With `history`, the moves of earlier deals count too, beyond the cards that they left."""
    reads_seat_number: bool = False
    """It may play otherwise when all the seats are renumbered."""
    has_policy: bool = False
    """`Player.policy` gives the true probability of each of its moves."""
    has_logits: bool = False
    """It is a network that was trained to draw its moves from the softmax of `Player.logits`."""
    unit: str | None = None
    """The unit of `Player.values`, or None if it gives no values."""


@dataclasses.dataclass(frozen=True)
class Identity:
    """Which player this is, as results, records and reviews store it."""

    name: str
    """The name of an entrant that is given none. Stored results hold it, so it must not change."""
    source: str | None = None
    """The name or path that it was loaded from."""
    weights_hash: str | None = None
    program: str | None = None
    """The name that an outside program has given, once it has been started."""
    version: str | None = None
    """That program's version, if it has given one."""
    effort: int | None = None
    """How hard it searches, if that changes its expected scores but not its hash."""
    rules: Sequence[Rules] = ()
    """The rules that a person trained or solved it under, if those are known."""
