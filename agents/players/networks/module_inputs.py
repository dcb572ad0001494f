"""What a torch module can get besides the features, by naming it as a parameter of `forward`."""

import inspect
from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import Views

_INPUTS: dict[str, Callable[[Views, MoveBatch], np.ndarray]] = {
    "observations": lambda views, _: views.observe()[0],
    "history": lambda views, _: views.history(),
    "cards": lambda _, moves: moves.cards,
    "captured": lambda _, moves: moves.captured,
    "owners": lambda _, moves: moves.owners.copy(),
}


class NamedInputs:
    """The further inputs of one module. Its first parameter is the features, whatever its name."""

    def __init__(self, module: nn.Module) -> None:
        _, *others = inspect.signature(module.forward).parameters or [None]
        self.names = [name for name in others if name in _INPUTS]

    def of(self, views: Views, moves: MoveBatch, device: torch.device) -> dict[str, torch.Tensor]:
        arrays = {name: _INPUTS[name](views, moves) for name in self.names}
        return {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}
