"""A module's forward and backward pass, on NumPy arrays.

`forward` gives a preference and an estimate for each of the given rows of features. If
`needs_views`, it also takes the views whose moves those are. `backward` takes the loss's gradient
with respect to those outputs, and writes `weights.grad`.

The module's parameters are views into the one tensor `weights`, so that averaging, clipping and
Adam take one call each. `indices` says where in that tensor each entry of the parameters lies.
"""

from collections.abc import Iterable

import numpy as np
import torch
from torch import nn

from agents.players.networks.forward_pass import pack, unpack
from agents.players.networks.module_inputs import NamedInputs
from agents.training.config import TrainConfig
from agents.training.learners import sparse_kernels
from osprey_env.core.batches.views import Views


class AutogradPasses:
    """The two passes by torch's autograd, which serve any module on any device."""

    network = None  # No kernel can read its weights.

    def __init__(self, module: nn.Module) -> None:
        parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
        self._module, sizes = module, [parameter.numel() for parameter in parameters]
        self.weights = nn.utils.parameters_to_vector(parameters).detach()
        self.weights.grad = self._gradient = torch.zeros_like(self.weights)
        _make_views_of(parameters, self.weights.split(sizes), self._gradient.split(sizes))
        self._places = [(parameter, parameter.data) for parameter in parameters]
        self.indices, self._inputs = torch.arange(sum(sizes)), NamedInputs(module)
        self.needs_views = bool(self._inputs.names)

    def forward(
        self, features: np.ndarray, rows: np.ndarray, views: Views | None = None
    ) -> np.ndarray:
        device, named = self.weights.device, {}
        if views is not None and self.needs_views:
            named = self._inputs.of(views, views.legal_moves(), device)
        taken = torch.from_numpy(features.take(rows, axis=0))
        self._outputs = self._module(taken.to(device), **named)
        # A module may move its weights to new memory, as `flatten_parameters` does on CUDA. The
        # optimiser would no longer reach them there, so they are moved back.
        for parameter, place in self._places:
            if parameter.data_ptr() != place.data_ptr():
                parameter.data = place.copy_(parameter.data)
        return self._outputs.detach().cpu().contiguous().numpy()

    def backward(self, gradient: np.ndarray) -> None:
        self._gradient.zero_()
        self._outputs.backward(torch.from_numpy(gradient).to(self.weights.device))


class SparsePasses:
    """The two passes of a scorer's layers on the CPU, by kernels that skip the inputs of 0."""

    needs_views = False

    def __init__(self, module: nn.Module) -> None:
        arrays = [parameter.detach().numpy() for parameter in module.parameters()]
        layers = list(zip(arrays[::2], arrays[1::2], strict=True))
        self.network, self._gradient = both = pack(layers), pack(layers)
        self.weights = torch.from_numpy(self.network.weights)
        self.weights.grad = torch.from_numpy(self._gradient.weights)
        shapes = [weight.shape for weight, _ in layers]
        _make_views_of(
            module.parameters(), *(map(torch.from_numpy, unpack(it, shapes)) for it in both)
        )
        numbered = self.network._replace(weights=np.arange(len(self.weights)))
        self.indices = torch.from_numpy(np.concatenate([*unpack(numbered, shapes)], None))
        self._hidden = self._activation_buffer(0)

    def forward(
        self, features: np.ndarray, rows: np.ndarray, views: Views | None = None
    ) -> np.ndarray:
        if len(rows) > self._hidden.shape[1]:
            self._hidden = self._activation_buffer(2 * len(rows))
        self._saved = (features, rows, self._hidden)
        outputs = np.empty((len(rows), 2), np.float32)
        sparse_kernels.forward(self.network, *self._saved, outputs)
        return outputs

    def backward(self, gradient: np.ndarray) -> None:
        self._gradient.weights.fill(0)
        sparse_kernels.backward(self.network, *self._saved, gradient, self._gradient.weights)

    def _activation_buffer(self, rows: int) -> np.ndarray:
        widths = self.network.widths
        return torch.empty(len(widths), rows, widths.max()).numpy()  # Torch aligns it for SIMD.


def passes_for(config: TrainConfig, module: nn.Module) -> AutogradPasses | SparsePasses:
    return (SparsePasses if sparse_kernels.can_train(config) else AutogradPasses)(module)


def _make_views_of(
    parameters: Iterable[nn.Parameter],
    weights: Iterable[torch.Tensor],
    gradients: Iterable[torch.Tensor],
) -> None:
    """Make each parameter and its gradient share the memory of the given tensors."""
    for parameter, weight, gradient in zip(parameters, weights, gradients, strict=True):
        parameter.data, parameter.grad = weight.view_as(parameter), gradient.view_as(parameter)
