"""The agent file, which holds one trained network."""

import itertools
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from agents import run_files
from agents.players.networks.forward_pass import ESTIMATE_GAIN
from agents.players.networks.network import Layer, Network
from agents.players.networks.tensor_file import Tensors, read_tensors, write_tensors
from agents.user_code.loading import moved_code
from osprey_env.core.ruleset.rules import Rules, stored_rules
from osprey_env.support.checks import real_number
from osprey_env.support.errors import OspreyError, brief, printable
from osprey_env.support.files import header, reading

if TYPE_CHECKING:  # Importing torch takes seconds.
    from agents.players.networks.torch_module import ModuleNetwork

AnyNetwork: TypeAlias = "Network | ModuleNetwork"

AGENT_VERSION = 3
_SHIPPED = Path(__file__).resolve().parent / "weights"
_FEATURES_VERSIONS = 1, 2  # These stand for the classic features, and the extended ones.


def save_network(path: Path, network: AnyNetwork, steps: int, reward: str | None) -> None:
    """Write an agent file.

    `reward` is what the network's estimates are trained on, or None if they are not trained.
    """
    description = header("agent", AGENT_VERSION) | {
        "policy": network.kind,
        "features": _FEATURES_VERSIONS[network.has_extended_encoding],
        "rules": [rules.stored() for rules in network.trained_on],
        "steps": steps,
        "reward": reward,
    }
    if not isinstance(network, Network):
        description |= {"code": network.code, "estimate_gain": network.estimate_gain}
    write_tensors(path, description, network.tensors())


def read_network(path: Path, code: str | None = None) -> AnyNetwork:
    """Read an agent file. For a person's own module, the caller must give the `code`.

    The code that the file itself names is never run. It supplies only the module's arguments.
    """
    with reading(path):
        description, tensors = read_tensors(path, "agent", AGENT_VERSION)
        if description.get("features") not in _FEATURES_VERSIONS:
            version = brief(description.get("features"))
            raise OspreyError(f"it has features version {version}, from a newer Osprey")
        trained_on = _rules_in(description.get("rules"))
        if description.get("policy") != "module":
            if code is not None:
                raise OspreyError(f"it has Osprey's own layers, which take no {code}")
            return network_from(description.get("policy"), tensors, trained_on)
        if code is None:
            named = printable(str(description.get("code"))[:200])
            raise OspreyError(f"it needs the code of its network; if you trust that, add @{named}")

        from agents.players.networks import torch_module  # noqa: PLC0415 (imports torch)

        has_extended_encoding = description["features"] == _FEATURES_VERSIONS[True]
        code = moved_code(str(description.get("code")), code)
        blank = torch_module.make_module(code, has_extended_encoding)
        gain = real_number("its gain", description.get("estimate_gain", ESTIMATE_GAIN), 0, 1000)
        return torch_module.ModuleNetwork(
            code, blank, has_extended_encoding, trained_on, gain
        ).restored(tensors)


def check_estimates_the_win(path: Path) -> None:
    """Refuse an agent file whose estimates are not shares of the win."""
    with reading(path):
        description = read_tensors(path, "agent", AGENT_VERSION)[0]
    reward = description["reward"] if "reward" in description else _reward_of_run(path)
    if reward is None or not description.get("steps"):
        raise OspreyError(f"champion needs trained estimates of the win, and {path} has none")
    if reward != "win":
        raise OspreyError(
            f"champion needs a network trained on the reward 'win', and {path} was trained on "
            f"{brief(reward)}"
        )


def _reward_of_run(path: Path) -> object:
    """The reward of an agent file of Osprey 0.3.0 or earlier, which only its run's file holds."""
    folder = path.resolve().parent
    folder = folder.parent if folder.name == run_files.CHECKPOINTS else folder
    if (folder / run_files.DESCRIPTION).exists():
        config = run_files.read_description(folder).get("config")
        if isinstance(config, dict):
            return config.get("reward", "win") if config.get("value_weight") else None
    if folder != _SHIPPED:
        warnings.warn(
            f"{path} is too old to name its reward, so champion assumes the default, 'win'; name "
            "its run folder to have that checked",
            stacklevel=1,
        )
    return "win"


def _rules_in(stored: object) -> tuple[Rules, ...]:
    if not isinstance(stored, list) or not all(isinstance(each, dict) for each in stored):
        raise OspreyError("it is damaged: it does not list its rules")
    return tuple(map(stored_rules, stored))


def network_from(kind: Any, tensors: Tensors, trained_on: tuple[Rules, ...] = ()) -> Network:
    layers = []
    for number in itertools.count():
        names = [f"{number}.{name}" for name in Layer._fields]
        if not all(name in tensors for name in names):
            break
        layers.append(Layer(*(tensors[name] for name in names)))
    return Network(kind, tuple(layers), trained_on)
