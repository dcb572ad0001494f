"""A torch module that gives each move a preference and an estimate, as an agent."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import nn

from agents.players.external.scorer_agent import FunctionScorer
from agents.players.networks.forward_pass import ESTIMATE_GAIN
from agents.players.networks.module_inputs import NamedInputs
from agents.players.networks.tensor_file import Tensors, checksum
from agents.user_code.loading import loading, takes
from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import Views
from osprey_env.core.many_games.tables import Tables
from osprey_env.core.players.answers import blaming
from osprey_env.core.players.player import CompiledForm
from osprey_env.core.players.trained_rules import TrainedRules
from osprey_env.core.players.traits import Identity, Traits
from osprey_env.core.ruleset.rules import CLASSIC, Rules
from osprey_env.features.move_features import FEATURE_COUNTS
from osprey_env.support.errors import OspreyError, brief, one_line


def _as_columns(module: nn.Module, inputs: tuple[torch.Tensor, ...], outputs: Any) -> torch.Tensor:
    """A forward hook that gives [rows, 2], whether the module returns that or its two columns."""
    if isinstance(outputs, tuple | list):
        outputs = torch.stack([column.flatten() for column in outputs], dim=1)
    wanted = (len(inputs[0]), 2)
    found = tuple(outputs.shape) if torch.is_tensor(outputs) else f"a {type(outputs).__name__}"
    if found != wanted:
        raise OspreyError(f"a policy's outputs must be of {wanted}, not {found}")
    return outputs.float()


def make_module(code: str, has_extended_encoding: bool) -> nn.Module:
    """Make the module that `py:file.py:Name` names, and check it.

    If its constructor has a parameter `features`, that is given the number of input features.
    """
    count = FEATURE_COUNTS[has_extended_encoding]
    with loading(code) as (make, arguments):
        module = make(**({"features": count} if takes(make, "features") else {}) | arguments)
        if not isinstance(module, nn.Module):
            raise OspreyError(f"a policy must be a torch module, not {brief(module)}")
        module.register_forward_hook(_as_columns)
        with torch.no_grad(), blaming(f"it fails on this game's {count} features"):
            _try_out(module.eval(), has_extended_encoding)
        if {part.dtype for part in module.parameters() if part.requires_grad} != {torch.float32}:
            raise OspreyError("a policy must have parameters that learn, and all must be float32")
    return module


def _two_games(has_extended_encoding: bool) -> Views:
    return Tables(Rules(variant="scopa") if has_extended_encoding else CLASSIC, 2, 0).views([0, 1])


def _try_out(module: nn.Module, has_extended_encoding: bool) -> None:
    named, rows, inputs = NamedInputs(module), 3, {}
    if named.names:
        views = _two_games(has_extended_encoding)
        rows = len(moves := views.legal_moves())
        inputs = named.of(views, moves, torch.device("cpu"))
    module(torch.zeros(rows, FEATURE_COUNTS[has_extended_encoding]), **inputs)


@torch.no_grad()
def check_games_apart(module: nn.Module, has_extended_encoding: bool) -> None:
    """Refuse a module whose outputs for one game change with the features of another."""
    moves = (views := _two_games(has_extended_encoding)).legal_moves()
    features, count, outputs = torch.from_numpy(moves.features()), moves.offsets[1], []
    for others in (features[count:], 1 - features[count:]):
        inputs = NamedInputs(module).of(views, moves, torch.device("cpu"))
        with torch.random.fork_rng(devices=[]):  # Both passes draw the same random numbers.
            batch = torch.cat([features[:count], others])
            outputs.append(copy.deepcopy(module)(batch, **inputs)[:count])
    if not outputs[0].allclose(outputs[1], rtol=1e-4, atol=1e-6, equal_nan=True):
        raise OspreyError(
            "a policy's outputs for one game must not depend on the other games in its batch; "
            "to combine the moves of one view, use the input owners"
        )


class ModuleScorer(FunctionScorer):
    """A player that makes the move of highest logit by a torch module, on that module's device."""

    def __init__(
        self, module: nn.Module, estimate_gain: float, trained_rules: TrainedRules | None
    ) -> None:
        self._scorer, self.trained_rules, self._gain = module.eval(), trained_rules, estimate_gain
        self._inputs, self._device = NamedInputs(module), next(module.parameters()).device
        self.traits = Traits(
            runs_user_code=True,
            takes_batches=True,
            reads="history" if "history" in self._inputs.names else "deal",
            has_policy=True,
            has_logits=True,
            unit="score",
        )
        self.identity = Identity("LogitScorer")

    @torch.no_grad()
    def _scores(self, views: Views, moves: MoveBatch, seeds: np.ndarray) -> np.ndarray:
        features = torch.from_numpy(moves.features()).to(self._device)
        outputs = self._scorer(features, **self._inputs.of(views, moves, self._device))
        preferences, estimates = outputs.T
        return moves.checked(preferences + self._gain * estimates)


@dataclasses.dataclass(frozen=True, eq=False)
class ModuleNetwork:
    """A person's own network. Its file holds the tensors, and only names the `code`."""

    code: str
    module: nn.Module
    has_extended_encoding: bool
    trained_on: tuple[Rules, ...] = ()
    estimate_gain: float = ESTIMATE_GAIN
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

    def player(self) -> "_ModulePlayer":
        return _ModulePlayer(self)


class _ModulePlayer(ModuleScorer):
    """The player of a `ModuleNetwork`, with its hash and the rules that it was trained under."""

    def __init__(self, network: ModuleNetwork) -> None:
        reads_observations = "observations" in NamedInputs(network.module).names
        trained_rules = TrainedRules.of(
            network.trained_on, network.has_extended_encoding, reads_observations
        )
        super().__init__(network.module, network.estimate_gain, trained_rules)
        self._network, digest = network, checksum(network.tensors())
        self.identity = Identity("LogitScorer", weights_hash=digest, rules=network.trained_on)
        self.compiled = CompiledForm(network_for=self._network_for)

    def _network_for(self, rules: Rules) -> ModuleNetwork:
        return self._network


def arrays_of(tensors: Mapping[str, torch.Tensor]) -> Tensors:
    return {
        name: np.array(torch.as_tensor(each).detach().cpu().numpy(), order="C")
        for name, each in tensors.items()
    }
