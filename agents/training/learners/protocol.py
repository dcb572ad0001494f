"""The interface between a run and its training algorithm. See `docs/own-training.md`."""

import dataclasses
from collections.abc import Mapping
from typing import Protocol

import torch
from torch import nn

from agents.players.networks.agent_file import AnyNetwork
from agents.players.networks.network import Network
from agents.training.config import TrainConfig
from agents.training.league.league_games import LeagueGames
from agents.training.league.members import League
from agents.training.loop.worker_group import WorkerGroup


@dataclasses.dataclass(frozen=True)
class Setup:
    """The argument that a learner is made from: the config, the network and the league."""

    config: TrainConfig
    module: nn.Module  # The learner trains this. It maps features to a preference and an estimate.
    seed: int  # It differs for each worker, and each time that the run is started.
    league: League
    group: WorkerGroup
    start: int  # The run has been started this many times before.
    init: "AnyNetwork | None"  # `module` was copied from this network.

    def games(self) -> LeagueGames:
        return LeagueGames(self.config, self.league, self.seed, self.group.local_size)

    def average(self, tensor: torch.Tensor) -> None:
        """Replace the tensor by its mean over the workers. All must call this equally often."""
        self.group.average(tensor)


class Learner(Protocol):
    """A training algorithm. Each worker makes one from its `Setup`."""

    def update(self, learning_rate: float) -> Mapping[str, float]:
        """Play and learn for a moment. Return metrics to log, including this worker's `steps`."""

    def policy(self) -> nn.Module | Network:
        """Return the module to save and to play with, as it is now."""

    def state_dict(self) -> Mapping[str, torch.Tensor]:
        """Return, by name, the tensors that the learner needs in order to resume."""

    def load_state_dict(self, tensors: dict[str, torch.Tensor]) -> None: ...
