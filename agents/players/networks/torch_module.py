"""A torch module from move features to a preference and an estimate, as an agent."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

from agents.players.external.python_code import loading
from agents.players.external.scorer_agent import LogitScorer
from agents.players.networks.agent_file import Tensors, checksum
from agents.players.policy_agent import takes
from agents.players.repertoire import Repertoire
from osprey_env.core.agent import Agent, blaming
from osprey_env.core.ruleset.rules import Rules
from osprey_env.features.move_features import FEATURE_COUNTS
from osprey_env.support.errors import OspreyError, brief, one_line

# A move's logit is its preference plus this times its estimate, so the critic steers play at once.
ESTIMATE_GAIN = 50.0


def _as_columns(module: nn.Module, inputs: Any, outputs: Any) -> torch.Tensor:
    """A forward hook that gives [rows, 2], whether the module returns that or its two columns."""
    if isinstance(outputs, tuple | list):
        outputs = torch.stack([column.flatten() for column in outputs], dim=1)
    wanted = (len(inputs[0]), 2)
    found = tuple(outputs.shape) if torch.is_tensor(outputs) else f"a {type(outputs).__name__}"
    if found != wanted:
        raise OspreyError(f"a policy's outputs must be of {wanted}, not {found}")
    return outputs.float()


def make_module(code: str, is_wide: bool) -> nn.Module:
    """Run the code that `py:file.py:Name` names. A parameter `features` gets their number."""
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


def scoring_agent(module: nn.Module, repertoire: Repertoire) -> Agent:
    """It plays its favourite move, on the module's device."""
    device = next(module.eval().parameters()).device

    @torch.no_grad()
    def logits(features: np.ndarray) -> torch.Tensor:
        preferences, estimates = module(torch.from_numpy(features).to(device)).T
        return preferences + ESTIMATE_GAIN * estimates

    return LogitScorer(logits, repertoire)


@dataclasses.dataclass(frozen=True, eq=False)
class ModuleNetwork:
    """What `Network` is for Osprey's own layers. A file holds its tensors and names its `code`."""

    code: str
    module: nn.Module
    is_wide: bool
    trained_on: tuple[Rules, ...] = ()
    kind = "module"

    def restored(self, tensors: Tensors) -> "ModuleNetwork":
        """A copy with these weights."""
        module = copy.deepcopy(self.module)
        try:
            module.load_state_dict({name: torch.tensor(array) for name, array in tensors.items()})
        except RuntimeError as error:
            raise OspreyError(f"its weights do not fit {self.code}: {one_line(error)}") from None
        return dataclasses.replace(self, module=module)

    def tensors(self) -> Tensors:
        return arrays_of(self.module.state_dict())

    def agent(self) -> Any:
        agent: Any = scoring_agent(self.module, Repertoire(self.trained_on, self.is_wide))
        agent.weights_hash, agent.network_for = checksum(self.tensors()), lambda _: self
        return agent


def arrays_of(tensors: Mapping[str, Any]) -> Tensors:
    return {
        name: np.array(torch.as_tensor(each).detach().cpu().numpy(), order="C")
        for name, each in tensors.items()
    }
