"""A torch module from move features to a preference and an estimate, as an agent."""

import copy
import dataclasses
from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import nn

from agents.players.external.python_code import loading, takes
from agents.players.external.scorer_agent import FunctionScorer
from agents.players.networks.forward_pass import ESTIMATE_GAIN
from agents.players.networks.tensor_file import Tensors, checksum
from osprey_env.core.players.answers import blaming
from osprey_env.core.players.player import Player
from osprey_env.core.players.repertoire import Repertoire
from osprey_env.core.ruleset.rules import Rules
from osprey_env.features.move_features import FEATURE_COUNTS
from osprey_env.support.checks import Unchecked
from osprey_env.support.errors import OspreyError, brief, one_line


def _as_columns(
    module: nn.Module, inputs: tuple[torch.Tensor, ...], outputs: Unchecked
) -> torch.Tensor:
    """A forward hook that gives [rows, 2], whether the module returns that or its two columns."""
    if isinstance(outputs, tuple | list):
        outputs = torch.stack([column.flatten() for column in outputs], dim=1)
    wanted = (len(inputs[0]), 2)
    found = tuple(outputs.shape) if torch.is_tensor(outputs) else f"a {type(outputs).__name__}"
    if found != wanted:
        raise OspreyError(f"a policy's outputs must be of {wanted}, not {found}")
    return outputs.float()


def make_module(code: str, is_wide: bool) -> nn.Module:
    """Make the module that `py:file.py:Name` names, and check it.

    If its constructor has a parameter `features`, that is given the number of input features.
    """
    count = FEATURE_COUNTS[is_wide]
    with loading(code.removeprefix("py:")) as (make, arguments):
        module = make(**({"features": count} if takes(make, "features") else {}) | arguments)
        if not isinstance(module, nn.Module):
            raise OspreyError(f"a policy must be a torch module, not {brief(module)}")
        module.register_forward_hook(_as_columns)
        with torch.no_grad(), blaming(f"it fails on this game's {count} features"):
            module.eval()(torch.zeros(3, count))
        if {part.dtype for part in module.parameters() if part.requires_grad} != {torch.float32}:
            raise OspreyError("a policy must have parameters that learn, and all must be float32")
    return module


def logits_of(module: nn.Module) -> Callable[[np.ndarray], torch.Tensor]:
    """Return a function from moves' features to their logits, run on the module's device."""
    device = next(module.eval().parameters()).device

    @torch.no_grad()
    def logits(features: np.ndarray) -> torch.Tensor:
        preferences, estimates = module(torch.from_numpy(features).to(device)).T
        return preferences + ESTIMATE_GAIN * estimates

    return logits


@dataclasses.dataclass(frozen=True, eq=False)
class ModuleNetwork:
    """A person's own network. Its file holds the tensors, and only names the `code`."""

    code: str
    module: nn.Module
    is_wide: bool
    trained_on: tuple[Rules, ...] = ()
    kind = "module"

    def restored(self, tensors: Tensors) -> "ModuleNetwork":
        """Return a copy of the network with these weights."""
        module = copy.deepcopy(self.module)
        try:
            module.load_state_dict({name: torch.tensor(array) for name, array in tensors.items()})
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            raise OspreyError(f"its weights do not fit {self.code}: {one_line(error)}") from None
        return dataclasses.replace(self, module=module)

    def tensors(self) -> Tensors:
        return arrays_of(self.module.state_dict())

    def agent(self) -> Player:
        return _ModulePlayer(self)


class _ModulePlayer(FunctionScorer):
    def __init__(self, network: ModuleNetwork) -> None:
        repertoire = Repertoire(network.trained_on, network.is_wide)
        super().__init__(logits_of(network.module), repertoire, has_logits=True)
        self._network, self.weights_hash = network, checksum(network.tensors())
        self.traits = dataclasses.replace(self.traits, has_computed_hash=True)

    def network_for(self, rules: Rules) -> ModuleNetwork:
        return self._network


def arrays_of(tensors: Mapping[str, torch.Tensor]) -> Tensors:
    return {
        name: np.array(torch.as_tensor(each).detach().cpu().numpy(), order="C")
        for name, each in tensors.items()
    }
