"""What a run asks of a learner, and what it gives one. See `docs/own-training.md`."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Protocol

import torch
from torch import nn

from agents.training.config import TrainConfig
from agents.training.league import League
from agents.training.league_games import LeagueGames
from agents.training.team import Team


@dataclasses.dataclass(frozen=True)
class Setup:
    config: TrainConfig
    module: nn.Module  # To train: from move features to a preference and an estimate.
    seed: int  # Of this worker, in this start of the run.
    league: League
    team: Team
    start: int  # How often the run has been started before.
    init: Any  # The network that `module` was copied from, if any.

    def games(self) -> LeagueGames:
        return LeagueGames(self.config, self.league, self.seed, self.team.local_size)

    def average(self, tensor: torch.Tensor) -> None:
        """Replace the tensor by its mean over the workers. All must call this equally often."""
        self.team.average(tensor)


class Learner(Protocol):
    """It is made from a `Setup`, once by each worker."""

    def update(self, learning_rate: float) -> Mapping[str, float]:
        """Play and learn for a moment. Return figures to log, with this worker's `steps`."""

    def policy(self) -> Any:
        """The module to save and to play with, as it is now."""

    def state_dict(self) -> Mapping[str, Any]:
        """The tensors that it needs in order to go on, by name."""

    def load_state_dict(self, tensors: dict[str, torch.Tensor]) -> None: ...
