"""Adam (Kingma and Ba, 2015) on one flat tensor, with the gradient clipped by its norm.

At this size, `torch.optim.Adam` spends longer on its own bookkeeping than on the arithmetic.
"""

import functools
from collections.abc import Mapping
from typing import cast

import torch
from torch.optim.adam import adam

from osprey_env.support.errors import OspreyError

MAX_GRADIENT_NORM = 0.5
_adam = functools.partial(
    adam, beta1=0.9, beta2=0.999, eps=1e-5, weight_decay=0, amsgrad=False, maximize=False
)
_STEP, _MOMENTS = "optimiser/0/step", ("optimiser/0/exp_avg", "optimiser/0/exp_avg_sq")


class FlatAdam:
    """An optimiser of one tensor, whose real parameters lie at `indices`, amid any padding.

    Only the moments at those indices are saved, so a run can resume under another layout.
    """

    def __init__(self, weights: torch.Tensor, indices: torch.Tensor) -> None:
        self._weights, self._indices = weights, indices
        self._moments = [torch.zeros_like(weights) for _ in _MOMENTS]
        self._step = weights.new_zeros(())

    def step(self, learning_rate: float) -> None:
        gradient, (mean, square) = cast(torch.Tensor, self._weights.grad), self._moments
        excess = gradient.dot(gradient).sqrt_().div_(MAX_GRADIENT_NORM).clamp_(min=1)
        lists = [self._weights], [gradient], [mean], [square]
        _adam(*lists, [], [self._step], fused=True, grad_scale=excess, lr=learning_rate)

    def state_dict(self) -> dict[str, torch.Tensor]:
        moments = (each[self._indices] for each in self._moments)
        return dict(zip(_MOMENTS, moments, strict=True)) | {_STEP: self._step}

    def load_state_dict(self, tensors: Mapping[str, torch.Tensor]) -> None:
        if any(
            name not in tensors or tensors[name].shape != self._indices.shape for name in _MOMENTS
        ):
            raise OspreyError("it is damaged: it lacks a part of the optimiser")
        self._step.copy_(tensors[_STEP])
        for name, moment in zip(_MOMENTS, self._moments, strict=True):
            moment[self._indices] = tensors[name].to(moment.device)
