"""A network of dense layers, and the agents that play by one."""

import dataclasses
import functools
import hashlib
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from agents.players.base.choices import Choices
from agents.players.networks.forward_pass import MAX_WIDTH, Packed, evaluate_by_network, pack
from agents.players.networks.open_moves import next_actions
from agents.players.policy_agent import PolicyAgent
from agents.players.repertoire import Repertoire
from agents.players.value_agent import FixedValueAgent
from osprey_env.core.agent import KnownPolicy
from osprey_env.core.batches.layout import Seen
from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import NO_MOVE, Views
from osprey_env.core.one_game.observation import ACTION_COUNT, OBSERVATION_SIZES
from osprey_env.core.ruleset.rules import Rules
from osprey_env.features.move_features import FEATURE_COUNTS
from osprey_env.support.checks import one_of
from osprey_env.support.errors import OspreyError

# For each kind of network: its inputs, by whether they are wide, and its outputs.
_ENDS = {
    "scorer": (FEATURE_COUNTS, 2),
    "mlp": ([ACTION_COUNT + size for size in OBSERVATION_SIZES], ACTION_COUNT),
}


class Layer(NamedTuple):
    weight: np.ndarray  # By output and input.
    bias: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Network:
    """Dense float32 layers with ReLU between them."""

    kind: str
    layers: tuple[Layer, ...]
    trained_on: tuple[Rules, ...] = ()

    def __post_init__(self) -> None:
        widths, outputs = _ENDS[one_of("the kind of network", self.kind, _ENDS)]
        inputs = widths[self.is_wide]
        for number, (weight, bias) in enumerate(self.layers):
            fits = bias.ndim == 1 and weight.shape == (len(bias), inputs)
            if not fits or not 0 < len(bias) <= MAX_WIDTH:
                raise OspreyError(f"layer {number} has a shape that does not fit: {weight.shape}")
            if not all(a.dtype == np.float32 and np.isfinite(a).all() for a in (weight, bias)):
                raise OspreyError(f"layer {number} holds numbers that are not finite float32")
            inputs = len(bias)
        if len(self.layers) < 2 or inputs != outputs:
            raise OspreyError(f"a {self.kind} needs a hidden layer and {outputs} outputs")

    @property
    def is_wide(self) -> bool:
        return any(
            weight.shape[1:] == (_ENDS[self.kind][0][True],) for weight, _ in self.layers[:1]
        )

    def widened(self) -> "Network":
        """A network that takes the wide inputs, and plays as this one does."""
        (weight, bias), *later = self.layers
        first = np.pad(weight, ((0, 0), (0, _ENDS[self.kind][0][True] - weight.shape[1])))
        return dataclasses.replace(self, layers=(Layer(first, bias), *later))

    @property
    def hidden_widths(self) -> tuple[int, ...]:
        return tuple(len(layer.bias) for layer in self.layers[:-1])

    @functools.cached_property
    def digest(self) -> str:
        """The SHA-256 of the weights."""
        numbers = (array.tobytes() for layer in self.layers for array in layer)
        return hashlib.sha256(b"".join(numbers)).hexdigest()

    @functools.cached_property
    def packed(self) -> Packed:
        return pack(self.layers)

    def tensors(self) -> dict[str, np.ndarray]:
        return {
            f"{number}.{name}": array
            for number, layer in enumerate(self.layers)
            for name, array in layer._asdict().items()
        }

    def agent(self) -> "ScorerAgent | MlpAgent":
        return ScorerAgent(self) if self.kind == "scorer" else MlpAgent(self)


class _Trained:
    def __init__(self, network: Network) -> None:
        self._network = network
        self.weights_hash = network.digest
        self.repertoire: Any = Repertoire.of(
            network.trained_on, network.is_wide, network.kind == "mlp"
        )

    def network_for(self, rules: Rules) -> Network:
        return self._network


class ScorerAgent(_Trained, FixedValueAgent):
    """Plays the move that the move scorer prefers."""

    unit = "probability"
    logits = FixedValueAgent.values

    def evaluate(self, choices: Choices) -> None:
        evaluate_by_network(choices, self._network.packed)


class MlpAgent(_Trained, PolicyAgent, KnownPolicy):
    """Names the legal card that the plain network prefers."""

    def actions(self, seen: Seen, seeds: np.ndarray) -> np.ndarray:
        return self._action_logits(seen).argmax(axis=1)

    def logits(self, views: Views, moves: MoveBatch) -> np.ndarray:
        """The logarithm of each move's chance, which is the product of its actions' chances."""
        totals, rows = np.zeros(len(moves)), np.arange(len(moves))
        spelling = self.fitted(views).take(moves.owners.copy())
        while len(rows):
            logits = self._action_logits(spelling.observe()._asdict())
            actions = next_actions(spelling.states, moves.codes[rows])
            totals[rows] += special.log_softmax(logits, axis=1)[np.arange(len(rows)), actions]
            codes, spelling = spelling.name_cards(actions)
            rows = rows[codes == NO_MOVE]
        return totals

    def _action_logits(self, seen: Seen) -> np.ndarray:
        masks = seen["action_mask"]
        signal = np.hstack([masks, seen["observation"]]).astype(np.float32)
        for weight, bias in self._network.layers:
            logits = signal @ weight.T + bias
            signal = np.maximum(logits, 0)
        return np.where(masks == 1, np.nan_to_num(logits), -np.inf)
