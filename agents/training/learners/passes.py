"""A module's forward and backward pass, on NumPy arrays.

`forward` gives a preference and an estimate for each row. `backward` takes the loss's gradient by
the last outputs, and writes that of each parameter into its `grad`.
"""

import numpy as np
import torch
from torch import nn

from osprey_env.jit.compiler import vectorised


class AutogradPasses:
    """For any module, on any device."""

    def __init__(self, module: nn.Module) -> None:
        self._module, self._device = module, next(module.parameters()).device

    def forward(self, features: np.ndarray) -> np.ndarray:
        self._outputs = self._module(torch.from_numpy(features).to(self._device))
        return self._outputs.detach().cpu().contiguous().numpy()

    def backward(self, slopes: np.ndarray) -> None:
        self._module.zero_grad(set_to_none=False)
        self._outputs.backward(torch.from_numpy(slopes).to(self._device))


class DensePasses:
    """For linear layers with ReLU between them, on the CPU, where autograd is slower."""

    def __init__(self, module: nn.Module) -> None:
        arrays = [(part.detach().numpy(), part.grad.numpy()) for part in module.parameters()]
        self._weights, self._weight_slopes = zip(*arrays[::2], strict=True)
        self._biases, self._bias_slopes = zip(*arrays[1::2], strict=True)

    def forward(self, features: np.ndarray) -> np.ndarray:
        self._inputs = [features]  # Of each layer.
        for weights, biases in zip(self._weights[:-1], self._biases, strict=False):
            self._inputs.append(self._inputs[-1] @ weights.T)
            _activate(self._inputs[-1], biases)
        return self._inputs[-1] @ self._weights[-1].T + self._biases[-1]

    def backward(self, slopes: np.ndarray) -> None:
        np.einsum("ij->j", slopes, out=self._bias_slopes[-1])
        for layer, inputs in reversed(list(enumerate(self._inputs))):
            np.matmul(slopes.T, inputs, out=self._weight_slopes[layer])
            if layer:
                slopes = slopes @ self._weights[layer]
                _pass_back(slopes, inputs, self._bias_slopes[layer - 1])


@vectorised
def _activate(sums: np.ndarray, biases: np.ndarray) -> None:
    for row in range(len(sums)):
        for unit in range(len(biases)):
            sums[row, unit] = max(sums[row, unit] + biases[unit], np.float32(0))


@vectorised
def _pass_back(slopes: np.ndarray, activations: np.ndarray, bias_slopes: np.ndarray) -> None:
    bias_slopes[:] = 0
    for row in range(len(slopes)):
        for unit in range(len(bias_slopes)):
            slopes[row, unit] *= np.float32(activations[row, unit] > 0)
            bias_slopes[unit] += slopes[row, unit]
