"""A network of dense layers, and the agents that play by one."""

import dataclasses
import functools
import hashlib
from typing import NamedTuple

import numpy as np
from scipy import special

from agents.players.base.action_player import ActionPlayer
from agents.players.base.choices import Choices
from agents.players.base.trained_player import TrainedPlayer
from agents.players.base.value_player import ValuePlayer
from agents.players.compiled_dispatcher import lineup_for
from agents.players.networks.forward_pass import MAX_WIDTH, Packed, evaluate_by_network, pack
from agents.players.networks.open_moves import next_actions
from osprey_env.core.batches.layout import Seen
from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import NO_MOVE, Views
from osprey_env.core.one_game.observation import ACTION_COUNT, OBSERVATION_SIZES
from osprey_env.core.players.player import CompiledForm
from osprey_env.core.players.trained_rules import TrainedRules
from osprey_env.core.players.traits import Identity, Traits
from osprey_env.core.ruleset.rules import Rules
from osprey_env.features.card_inputs import CARD_INPUT_COUNT
from osprey_env.features.move_features import FEATURE_COUNTS
from osprey_env.support.checks import one_of
from osprey_env.support.errors import OspreyError

# Each kind of network has these numbers of inputs, classic and extended, and this many outputs.
_INPUTS_AND_OUTPUTS = {
    "scorer": (FEATURE_COUNTS, 2),
    "cards": ((CARD_INPUT_COUNT, CARD_INPUT_COUNT), 2),  # It counts as extended, as any game fits.
    "mlp": ([ACTION_COUNT + size for size in OBSERVATION_SIZES], ACTION_COUNT),
}


class Layer(NamedTuple):
    """The weights and biases of one dense layer."""

    weight: np.ndarray  # It has a row for each output.
    bias: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Network:
    """Dense float32 layers with ReLU between them."""

    kind: str
    layers: tuple[Layer, ...]
    trained_on: tuple[Rules, ...] = ()

    def __post_init__(self) -> None:
        kind = one_of("the kind of network", self.kind, _INPUTS_AND_OUTPUTS)
        widths, outputs = _INPUTS_AND_OUTPUTS[kind]
        inputs = widths[self.has_extended_encoding]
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
    def has_extended_encoding(self) -> bool:
        return any(
            weight.shape[1:] == (_INPUTS_AND_OUTPUTS[self.kind][0][True],)
            for weight, _ in self.layers[:1]
        )

    def extended(self) -> "Network":
        """Return a network that takes the extended inputs. It ignores those that are new."""
        (weight, bias), *later = self.layers
        first = np.pad(
            weight, ((0, 0), (0, _INPUTS_AND_OUTPUTS[self.kind][0][True] - weight.shape[1]))
        )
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

    def player(self) -> TrainedPlayer:
        return MlpAgent(self) if self.kind == "mlp" else ScorerAgent(self)


class _NetworkPlayer(TrainedPlayer):
    """The base of players that play by one `Network`."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self.trained_rules = TrainedRules.of(
            network.trained_on, network.has_extended_encoding, network.kind == "mlp"
        )
        name = type(self).__name__
        self.identity = Identity(name, weights_hash=network.digest, rules=network.trained_on)

    def _network_for(self, rules: Rules) -> Network:
        return self._network


class ScorerAgent(_NetworkPlayer, ValuePlayer):
    """A player that makes the move that its move scorer prefers."""

    traits = Traits(
        cost="quick", takes_batches=True, has_policy=True, has_logits=True, unit="probability"
    )

    @functools.cached_property
    def compiled(self) -> CompiledForm:
        return CompiledForm((evaluate_by_network,), "network", self._network_for, lineup_for)

    def evaluate(self, choices: Choices) -> None:
        evaluate_by_network(choices, self._network.packed)


class MlpAgent(_NetworkPlayer, ActionPlayer):
    """A player that names the legal card to which its MLP gives the highest logit."""

    traits = Traits(cost="quick", takes_batches=True, has_policy=True, has_logits=True)

    @functools.cached_property
    def compiled(self) -> CompiledForm:
        return CompiledForm(network_for=self._network_for)

    def actions(self, seen: Seen, seeds: np.ndarray) -> np.ndarray:
        return self._action_logits(seen).argmax(axis=1)

    def logits(self, views: Views, moves: MoveBatch) -> np.ndarray:
        """Return each move's log-probability, which is the sum of those of its actions."""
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
        activations = np.hstack([masks, seen["observation"]]).astype(np.float32)
        for weight, bias in self._network.layers:
            logits = activations @ weight.T + bias
            activations = np.maximum(logits, 0)
        return np.where(masks == 1, np.nan_to_num(logits), -np.inf)
