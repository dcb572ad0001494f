"""Any player as a policy, which gives each legal move a probability."""

import numpy as np

from osprey_env.core.batches.views import Views
from osprey_env.core.players.player import Player
from osprey_env.core.seeds import derive_keys


def assumption_about(player: Player) -> str | None:
    """What `policy_of` has to assume, or None if the player gives its own probabilities."""
    if player.traits.has_policy:
        return None
    memory = ", by a new player who has only the view" * player.traits.remembers
    return (
        f"The agent gives no probabilities, so it was asked once in each view{memory}, and taken "
        "always to make that move. If it plays at random, "
        "that tends to overstate its exploitability."
    )


def policy_of(player: Player, views: Views) -> np.ndarray:
    """A probability for each row of `views.legal_moves()`. Equal views get equal probabilities."""
    moves = views.legal_moves()
    if player.traits.has_policy:
        return player.policy(views, moves)
    return moves.certain(player.choose(views, _seeds_of(views)).checked())


def _seeds_of(views: Views) -> np.ndarray:
    """Each view's seed is a hash of that view."""
    words = views.states.view(np.int64).reshape(len(views), -1)
    return derive_keys(0, words @ (derive_keys(0, np.arange(words.shape[1])) | 1))
