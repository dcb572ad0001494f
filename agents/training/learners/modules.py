"""Converting between a learner's torch module and the frozen network that a run stores."""

import contextlib
import copy
import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence

import threadpoolctl
import torch
from torch import nn

from agents.players.networks.agent_file import AnyNetwork
from agents.players.networks.forward_pass import ESTIMATE, ESTIMATE_GAIN, PREFERENCE
from agents.players.networks.network import Layer, Network
from agents.players.networks.torch_module import (
    ModuleNetwork,
    ModuleScorer,
    arrays_of,
    check_games_apart,
    make_module,
)
from agents.training.config import TrainConfig, is_code
from osprey_env.core.players.player import Player
from osprey_env.core.seeds import seed_for
from osprey_env.features.move_features import input_count
from osprey_env.support.errors import OspreyError, brief, one_line

_FIRST_GAIN = 0.1  # A new first layer is scaled by this, since large weights take long to unlearn.


def scorer_layers(
    widths: Sequence[int],
    has_extended_encoding: bool,
    *,
    orthogonal: bool = True,
    inputs: str = "features",
) -> nn.Sequential:
    pairs = itertools.pairwise([input_count(inputs, has_extended_encoding), *widths, 2])
    *hidden, last = layers = [nn.Linear(*pair) for pair in pairs]
    if orthogonal:
        for layer in layers:
            nn.init.orthogonal_(layer.weight, gain=0.01 if layer is last else 1.0)
            nn.init.zeros_(layer.bias)
    return nn.Sequential(
        *(part for layer in hidden for part in (layer, nn.ReLU(inplace=True))), last
    )


def network_of(
    kind: str, parts: Iterable[nn.Module], estimate_gain: float = ESTIMATE_GAIN
) -> Network:
    """Copy the linear layers into a `Network`.

    In training, a scorer's logit is its preference plus `estimate_gain` times its estimate. A
    stored scorer's preference is the whole logit, so that term is folded into the last layer.
    """
    linears = (part for part in parts if isinstance(part, nn.Linear))
    layers = tuple(Layer(**arrays_of(linear.state_dict())) for linear in linears)
    if kind != "mlp":
        for numbers in layers[-1]:
            numbers[PREFERENCE] += estimate_gain * numbers[ESTIMATE]
    return Network(kind, layers)


@torch.no_grad()
def load_weights(
    network: Network, parts: Iterable[nn.Module], estimate_gain: float = ESTIMATE_GAIN
) -> None:
    """Copy the network's weights into layers of the same widths. This inverts `network_of`."""
    linears = [part for part in parts if isinstance(part, nn.Linear)]
    for linear, (weight, bias) in zip(linears, network.layers, strict=True):
        linear.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
    if network.kind != "mlp":
        for numbers in linears[-1].parameters():
            numbers[PREFERENCE] -= estimate_gain * numbers[ESTIMATE]


def new_module(config: TrainConfig, init: "AnyNetwork | None") -> nn.Module:
    """Make the module to train. Its initial weights are the same on every worker."""
    torch.manual_seed(seed_for(config.seed, "weights") % 2**31)
    if is_code(config.policy):
        module = make_module(config.policy, config.has_extended_encoding)
        check_games_apart(module, config.has_extended_encoding)
    else:
        module = scorer_layers(config.layers, config.has_extended_encoding, inputs=config.inputs)
        module.get_parameter("0.weight").data *= _FIRST_GAIN
    if isinstance(init, ModuleNetwork):
        module.load_state_dict(init.module.state_dict())
    elif init and init.kind != "mlp":
        load_weights(init, module.children(), config.estimate_gain)
    return module.to(checked_device(config.device)).train()


def frozen(config: TrainConfig, policy: nn.Module | Network) -> AnyNetwork:
    """Copy what a learner's `policy` returned, so that further training does not change it."""
    trained_on = tuple(dict.fromkeys(config.all_rules()))
    if not isinstance(policy, Network):
        if not all(weights.isfinite().all() for weights in policy.parameters()):
            raise FloatingPointError
        if is_code(config.policy):
            module, gain = copy.deepcopy(policy), config.estimate_gain
            return ModuleNetwork(
                config.policy, module, config.has_extended_encoding, trained_on, gain
            )
        policy = network_of(config.policy, policy.children(), config.estimate_gain)
    return dataclasses.replace(policy, trained_on=trained_on)


def agent_on(device: str, network: AnyNetwork) -> Player:
    """Make a player of the network. A large scorer plays far faster on a GPU than in its kernel."""
    if device == "cpu" or isinstance(network, ModuleNetwork) or network.kind != "scorer":
        return network.player()
    with torch.random.fork_rng(devices=[]):
        module = scorer_layers(
            network.hidden_widths, network.has_extended_encoding, orthogonal=False
        )
    load_weights(network, module)
    return ModuleScorer(module.to(device), ESTIMATE_GAIN, network.player().trained_rules)


def checked_device(name: str) -> torch.device:
    if name.startswith("cuda") and not torch.cuda.is_available():
        raise OspreyError(f"device {name} needs both a GPU and a CUDA build of torch")
    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise OspreyError(f"device {brief(name)} cannot be used: {one_line(error)}") from None
    return torch.device(name)


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Limit torch and BLAS to one thread. More would slow a small network, and change rounding."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpoolctl.threadpool_limits(1, "blas"):
            yield
    finally:
        torch.set_num_threads(threads)
