"""Proximal policy optimisation (PPO) on whole moves.

The learner trains on every seat that it holds, but only on turns that offer a choice.
"""

import math

import numpy as np
import torch
from torch.optim.swa_utils import AveragedModel

from agents.training.learners.adam import FlatAdam
from agents.training.learners.passes import AutogradPasses, SparsePasses
from agents.training.learners.ppo_kernels import METRICS, draw_moves, loss_gradient
from agents.training.learners.protocol import Setup
from agents.training.learners.rollout import Rollout, gathered, rows_of
from agents.training.learners.sparse_kernels import WIDEST_SPARSE
from osprey_env.features.move_features import FEATURE_COUNTS


class MovePpo:
    def __init__(self, setup: Setup) -> None:
        self._config, self._module, self._setup = setup.config, setup.module, setup
        self._games, self._rng = setup.games(), np.random.default_rng(setup.seed)
        self._rollout = Rollout(*self._games.shape, FEATURE_COUNTS[self._config.is_wide])
        self._averaged = AveragedModel(self._module, avg_fn=_moving_average)
        is_scorer = self._config.policy == "scorer" and self._config.device == "cpu"
        is_sparse = is_scorer and max(self._config.layers) <= WIDEST_SPARSE
        self._passes = (SparsePasses if is_sparse else AutogradPasses)(self._module)
        self._weights = self._passes.weights
        self._optimiser = FlatAdam(self._weights, self._passes.indices)

    @np.errstate(all="ignore")  # The update checks for NaN once, at its end.
    def update(self, learning_rate: float) -> dict[str, float]:
        config, metrics = self._config, np.zeros(len(METRICS))

        self._module.eval()
        while self._rollout.closed < config.rollout:
            self._play_a_turn()
        choices = self._rollout.take(config.rollout, config.gae_lambda)

        self._module.train()
        cuts = range(config.batch_size, len(choices), config.batch_size)
        for _ in range(config.epochs):
            for batch in np.split(gathered(choices, self._rng.permutation(len(choices))), cuts):
                self._find_gradient(batch, metrics)
                self._optimiser.step(learning_rate)
        self._rollout.drop_taken()
        # Workers average their weights once an update, as in local SGD. To average every gradient
        # would cost far more.
        self._setup.average(self._weights)

        metrics /= config.epochs * (len(cuts) + 1)
        if not (np.isfinite(metrics).all() and self._weights.isfinite().all()):
            raise FloatingPointError
        self._averaged.update_parameters(self._module)
        return dict(zip(METRICS, metrics.tolist(), strict=True), steps=len(choices))

    @torch.no_grad()
    def _play_a_turn(self) -> None:
        choices, rows = self._rollout.open(self._games.turns())
        if len(choices):
            outputs = self._passes.forward(self._rollout.features, rows)
            draw_moves(
                outputs, self._rng.random(len(choices)), np.empty((2, len(outputs))), choices
            )
        self._rollout.pay(*self._games.step(choices["taken"]))

    def _find_gradient(self, choices: np.ndarray, metrics: np.ndarray) -> None:
        advantages = choices["lambda_return"] - choices["value"]
        advantages -= advantages.sum() / len(choices)
        advantages /= math.sqrt(advantages @ advantages / len(choices)) + 1e-8
        outputs = self._passes.forward(self._rollout.features, rows_of(choices))

        weights = self._config.entropy, self._config.value_weight
        gradient, buffer = np.empty_like(outputs), np.empty((2, len(outputs)))
        loss_gradient(outputs, choices, advantages, *weights, buffer, gradient, metrics)
        self._passes.backward(gradient)

    def policy(self) -> torch.nn.Module:
        return self._averaged.module

    def state_dict(self) -> dict[str, torch.Tensor]:
        return self._networks().state_dict() | self._optimiser.state_dict()

    def load_state_dict(self, tensors: dict[str, torch.Tensor]) -> None:
        networks = self._networks()
        networks.load_state_dict({name: tensors[name] for name in networks.state_dict()})
        self._optimiser.load_state_dict(tensors)

    def _networks(self) -> torch.nn.Module:
        return torch.nn.ModuleDict({"policy": self._module, "averaged": self._averaged})


def _moving_average(
    mean: torch.Tensor, weights: torch.Tensor, updates: torch.Tensor | int
) -> torch.Tensor:
    """One step of an exponential moving average of the weights, over about ten updates.

    The average spans fewer updates at first. It plays better than the latest weights do.
    """
    return mean.lerp(weights, max(0.1, 4 / (int(updates) + 4)))
