"""What a torch module can get besides the features, by naming it as a parameter of `forward`."""

import inspect
from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import Views
from osprey_env.support.errors import OspreyError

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
        others = [*inspect.signature(module.forward).parameters.values()][1:]
        self.names = [each.name for each in others if each.name in _INPUTS]
        for each in others:
            is_needed = each.default is each.empty and not str(each).startswith("*")
            if is_needed and each.name not in _INPUTS:
                raise OspreyError(f"forward can get {', '.join(_INPUTS)}, but no {each.name}")

    def of(self, views: Views, moves: MoveBatch, device: torch.device) -> dict[str, torch.Tensor]:
        arrays = {name: _INPUTS[name](views, moves) for name in self.names}
        return {name: torch.from_numpy(array).to(device) for name, array in arrays.items()}
