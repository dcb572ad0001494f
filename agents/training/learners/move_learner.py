"""What the built-in learners on whole moves share: playing, the optimiser and the saved weights.

A learner trains on every seat that it holds, but only on turns that offer a choice.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch.optim.swa_utils import AveragedModel

from agents.training.learners.adam import FlatAdam
from agents.training.learners.muon import FlatMuon
from agents.training.learners.passes import passes_for
from agents.training.learners.ppo_kernels import draw_moves
from agents.training.learners.protocol import Setup
from agents.training.learners.rollout import Rollout
from agents.training.learners.turn_kernel import FusedTurns


class MoveLearner:
    """The base class of the learners on whole moves. A subclass implements `_learn`."""

    def __init__(self, setup: Setup, *, keeps_views: bool = False) -> None:
        config = self._config = setup.config
        self._module, self._setup = setup.module, setup
        self._games, self._rng = setup.games(), np.random.default_rng(setup.seed)
        self._averaged = AveragedModel(self._module, avg_fn=_moving_average)
        self._networks = torch.nn.ModuleDict({"policy": self._module, "averaged": self._averaged})
        self._passes = passes_for(config, self._module)
        flat = self._passes.weights, self._passes.indices
        is_new_student = config.algorithm == "distil" and config.init is None
        is_muon = config.policy == "cards" or (config.policy == "scorer" and is_new_student)
        self._optimiser = FlatMuon(*flat, self._module) if is_muon else FlatAdam(*flat)
        keeps_views |= self._passes.needs_views
        self._rollout = Rollout(
            *self._games.shape,
            config.has_extended_encoding,
            keeps_views=keeps_views,
            inputs=config.inputs,
        )
        self._fused = None
        if network := self._passes.network:
            self._fused = FusedTurns(network, config.estimate_gain, self._rollout, config.tables)

    def _learn(self, choices: np.ndarray, learning_rate: float) -> Mapping[str, float]:
        """Step the optimiser on a rollout's choices, and return the metrics."""
        raise NotImplementedError

    @np.errstate(all="ignore")  # The update checks for NaN once, at its end.
    def update(self, learning_rate: float) -> dict[str, float]:
        config, weights = self._config, self._passes.weights

        self._module.eval()
        while self._rollout.closed < config.rollout:
            self._play_a_turn()
        choices = self._rollout.take(config.rollout, config.gae_lambda)

        self._module.train()
        metrics = self._learn(choices, learning_rate)
        self._rollout.drop_taken()
        # Workers average their weights once an update, as in local SGD. To average every gradient
        # would cost far more.
        self._setup.average(weights)

        if not (np.isfinite([*metrics.values()]).all() and weights.isfinite().all()):
            raise FloatingPointError
        self._averaged.update_parameters(self._module)
        return {**metrics, "steps": len(choices)}

    def _play_a_turn(self) -> None:
        if not self._fused:
            return self._play_a_turn_in_steps()
        tables, seats, views = self._games.waiting()
        codes = self._fused.take(tables, seats, views, self._rng.random(len(tables)))
        self._rollout.add_rewards(*self._games.play_trusted(codes))

    @torch.no_grad()
    def _play_a_turn_in_steps(self) -> None:
        choices, rows = self._rollout.open(turns := self._games.turns())
        if len(choices):
            outputs = self._passes.forward(self._rollout.features, rows, turns.views)
            uniforms, buffer = self._rng.random(len(choices)), np.empty((2, len(outputs)))
            draw_moves(outputs, self._config.estimate_gain, uniforms, buffer, choices)
        self._rollout.add_rewards(*self._games.step(choices["taken"]))

    def policy(self) -> torch.nn.Module:
        return self._module if self._config.last_weights else self._averaged.module

    def state_dict(self) -> dict[str, torch.Tensor]:
        return self._networks.state_dict() | self._optimiser.state_dict()

    def load_state_dict(self, tensors: dict[str, torch.Tensor]) -> None:
        networks = self._networks
        networks.load_state_dict({name: tensors[name] for name in networks.state_dict()})
        self._optimiser.load_state_dict(tensors)


def _moving_average(
    mean: torch.Tensor, weights: torch.Tensor, updates: torch.Tensor | int
) -> torch.Tensor:
    """One step of an exponential moving average of the weights, over about ten updates.

    The average spans fewer updates at first. It plays better than the latest weights do.
    """
    return mean.lerp(weights, max(0.1, 4 / (int(updates) + 4)))
