"""Any player as a policy, which gives each legal move a probability."""

import numpy as np

from osprey_env.core.batches.views import Views
from osprey_env.core.players.player import Player


class PlayerPolicy:
    """A player's probabilities. Equal views get equal ones."""

    def __init__(self, player: Player) -> None:
        self.player = player
        self.assumption: str | None = None  # This says what has had to be assumed so far.

    def __call__(self, views: Views, draw: int = 0) -> np.ndarray:
        """A probability for each row of `views.legal_moves()`. Each `draw` has its own seeds."""
        moves = views.legal_moves()
        if self.player.traits.has_policy:
            return self.player.policy(views, moves)
        answers = self.player.choose(views, views.hashes() ^ draw)
        probabilities, is_assumed = moves.certain(answers.checked()), np.diff(moves.offsets) > 1
        for row, note in answers.notes.items():
            if note.probabilities is not None:
                probabilities[moves.offsets[row] : moves.offsets[row + 1]] = note.probabilities
                is_assumed[row] = False
        if is_assumed.any():
            remembers = self.player.traits.memory == "turns"
            memory = ", by a new player who has only the view" if remembers else ""
            self.assumption = (
                f"The agent gives no probabilities, so it was asked once in each view{memory}, and "
                "taken always to make that move. If it plays at random, "
                "that tends to overstate its exploitability."
            )
        return probabilities
