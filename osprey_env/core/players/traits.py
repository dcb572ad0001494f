"""What a player declares about itself, so that no caller has to inspect it."""

import dataclasses
from typing import Literal

EXPECTED_SCORE = "expected score"  # Values in this unit are shares of the win.


@dataclasses.dataclass(frozen=True)
class Traits:
    """The defaults describe a slow player in Osprey's own code, which can only choose moves."""

    is_foreign: bool = False
    """It runs a person's code, so it may raise or make an illegal move."""
    is_quick: bool = False
    """A move takes microseconds, so a tournament plays many games between two looks at them."""
    is_costly: bool = False
    """Each move may be paid for, so advice asks it only once."""
    takes_batches: bool = False
    """Many views at once cost it far less than the same views one by one."""
    remembers: bool = False
    """It must be shown every turn of a seat in order, and then the end of the game."""
    sees_ends: bool = False
    """It needs no memory, but is told how each game that it moved in has ended."""
    makes_notes: bool = False
    """Its answers may come with notes."""
    keeps_time: bool = False
    """It moves in processes of its own, so `Player.limited` can give it a time limit."""
    reads_history: bool = False
    """The moves of earlier deals can change its play, beyond the cards that they left."""
    reads_seat_number: bool = False
    """It may play otherwise when all the seats are renumbered."""
    is_positional: bool = False
    """It plays alike in the positions that the solver merges: those that differ only in piles that
    are worth the same, or in cards that play and score alike."""
    has_policy: bool = False
    """`Player.policy` gives the true probability of each of its moves."""
    has_logits: bool = False
    """It is a network that was trained to draw its moves from the softmax of `Player.logits`."""
    unit: str | None = None
    """The unit of `Player.values`, or None if it gives no values."""
    compiled_as: Literal["uniform", "greedy", "expert", "network"] | None = None
    """A kernel can make its moves by this strategy, without calling the player."""

    @property
    def follows_games(self) -> bool:
        """Whether it needs the numbers of its games, and `Player.finish_game`."""
        return self.remembers or self.sees_ends
