"""What people write in order to play a seat."""

from typing import Protocol, runtime_checkable

import numpy as np

from osprey_env.core.one_game.game import View
from osprey_env.core.one_game.move import Move


@runtime_checkable
class Agent(Protocol):
    """What plays a seat: any object with `act`. See `docs/own-agents.md`.

    One object is asked about many games in turn, so it must keep no state. It may also have:

    - `new_game(rules, seat)`, which returns a player with `act` for that seat of one game. That
      player may remember, and is shown the game's end if it has `end_game(view)`.
    - `act_batch(views, seeds)`, which returns a move for each of `Views`. Move i must depend on
      `views[i]` and the integer `seeds[i]` alone.
    - `probabilities(view)`, which gives the probability of each of `view.legal_moves()`.
    - `weights_hash`, a string that changes with its weights. Results record it.

    A tournament gives `act_batch` up to 4,096 views a call, and never two seatings of one deck.
    With `out` it starts with 8. If it raises, the batch is halved until the views that fail stand
    alone, and only those forfeit.

    A game that is left unfinished, as by a `reset`, ends with a view whose `is_over` is false.
    Games that are open when an environment closes get no `end_game`. An adviser gets a new player
    for each question.

    Set `reads_history = False` if it reads no moves from before the current deal, so that its exact
    best response reaches larger packs. Its views then have one invented capture in place of those
    moves, which shows who captured last.
    """

    def act(self, view: View, rng: np.random.Generator) -> Move:
        """One of `view.legal_moves()`. All randomness must come from `rng`."""
