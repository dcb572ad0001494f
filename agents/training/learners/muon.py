"""Muon (Jordan and others, 2024) for the hidden layers' weights, with Adam for the rest.

It needs far fewer steps than Adam to learn from the cards, or to imitate a teacher from nothing.
`torch.optim.Muon` needs PyTorch 2.9, and works in bfloat16, which is slow on most processors.
"""

import torch
from torch import nn

from agents.training.learners.adam import FlatAdam

_RATE_FACTOR = 5  # An orthogonal step has far smaller entries than one of Adam's.
_ITERATIONS, _COEFFICIENTS = 5, (3.4445, -4.775, 2.0315)


class FlatMuon(FlatAdam):
    """`FlatAdam`, except that a hidden matrix steps along its momentum, made orthogonal."""

    def __init__(self, weights: torch.Tensor, indices: torch.Tensor, module: nn.Module) -> None:
        super().__init__(weights, indices)
        self._matrices = [each.data for each in module.parameters() if each.ndim == 2][:-1]
        starts = [
            (each.data_ptr() - weights.data_ptr()) // each.itemsize for each in self._matrices
        ]
        self._momenta = [
            self._moments[0].as_strided(each.shape, each.stride(), start)
            for each, start in zip(self._matrices, starts, strict=True)
        ]

    def step(self, learning_rate: float) -> None:
        before = [each.clone() for each in self._matrices]
        super().step(learning_rate)
        for matrix, old, momentum in zip(self._matrices, before, self._momenta, strict=True):
            matrix.copy_(old.sub_(orthogonalised(momentum), alpha=_RATE_FACTOR * learning_rate))


def orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """The matrix with its singular values brought near 1, by Newton-Schulz iterations."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    result, (first, third, fifth) = matrix / (matrix.norm() + 1e-12), _COEFFICIENTS
    for _ in range(_ITERATIONS):
        gram = result @ result.T
        result = result.addmm(gram.addmm(gram, gram, beta=third, alpha=fifth), result, beta=first)
    return result
