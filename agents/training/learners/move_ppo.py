"""Proximal policy optimisation (PPO) on whole moves.

A return bootstraps from the same seat's next choice, because another seat's estimate is about a
different hand.
"""

import copy
import math

import numpy as np
import torch

from agents.training.learners.move_learner import MoveLearner
from agents.training.learners.passes import passes_for
from agents.training.learners.ppo_kernels import METRICS, Objective, loss_gradient
from agents.training.learners.protocol import Setup
from agents.training.learners.rollout import gathered, rows_of


class MovePpo(MoveLearner):
    """The default learner: PPO whose action is a whole move. Its loss is in `ppo_kernels.py`."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._objective = Objective(*(getattr(self._config, name) for name in Objective._fields))
        self._magnet = None
        if self._config.kl_weight:
            magnet = self._networks["magnet"] = copy.deepcopy(self._averaged.module).eval()
            self._magnet = passes_for(self._config, magnet)

    def _learn(self, choices: np.ndarray, learning_rate: float) -> dict[str, float]:
        config, metrics = self._config, np.zeros(len(METRICS))
        if self._magnet:  # The workers have just averaged their weights, so their magnets agree.
            self._magnet.weights.lerp_(self._passes.weights, config.magnet_rate)
        cuts = range(config.batch_size, len(choices), config.batch_size)
        for _ in range(config.epochs):
            for batch in np.split(gathered(choices, self._rng.permutation(len(choices))), cuts):
                self._find_gradient(batch, metrics)
                self._optimiser.step(learning_rate)
        metrics /= config.epochs * (len(cuts) + 1)
        return dict(zip(METRICS if self._magnet else METRICS[:-1], metrics.tolist(), strict=False))

    def _find_gradient(self, choices: np.ndarray, metrics: np.ndarray) -> None:
        advantages = choices["lambda_return"] - choices["value"]
        advantages -= advantages.sum() / len(choices)
        advantages /= math.sqrt(advantages @ advantages / len(choices)) + 1e-8
        inputs = self._rollout.features, rows_of(choices), self._rollout.views_of(choices)
        outputs = magnet_outputs = self._passes.forward(*inputs)
        if self._magnet:
            with torch.no_grad():
                magnet_outputs = self._magnet.forward(*inputs)

        gradient, buffer = np.empty_like(outputs), np.empty((4, len(outputs)))
        loss_gradient(
            self._objective, outputs, magnet_outputs, choices, advantages, buffer, gradient, metrics
        )
        self._passes.backward(gradient)
