"""Learning to predict any player's moves, so that the network can stand in for that player."""

import dataclasses

from agents.players.wrappers.wrapper import Wrapper
from agents.training.learners.distillation import Distillation
from agents.training.learners.protocol import Setup
from osprey_env.core.players.player import Player


class Imitation(Distillation):
    """A distillation that copies what its teacher plays, and not what the teacher rates highest.

    No question has a game's number, so a teacher with memory makes a new player for each.
    """

    def __init__(self, setup: Setup, teacher: Player) -> None:
        self._moves_only = Wrapper(teacher)
        self._moves_only.traits = dataclasses.replace(teacher.traits, has_logits=False, unit=None)
        super().__init__(setup)

    def _new_teacher(self) -> Player:
        return self._moves_only
