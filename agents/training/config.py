"""The settings of a training run. Each is a flag of `osprey train` and a key of its TOML file."""

import dataclasses
from pathlib import Path

from agents import run_files
from agents.players.networks.forward_pass import MAX_WIDTH
from osprey_env.core.rules import SETTINGS, Rules, RuleSettings
from osprey_env.core.seeds import MAX_SEED
from osprey_env.support.checks import one_of, real_number, whole_number
from osprey_env.support.errors import OspreyError, brief
from osprey_env.support.files import reading
from osprey_env.support.settings import parse_options, validated

SELF = "self"
MAX_ROLLOUT = 2**20
MAX_OPPONENTS = 64


@dataclasses.dataclass(frozen=True)
class TrainConfig(RuleSettings):
    mix: tuple[str, ...] = ()
    """Train under several rules, such as 2 3 4,teams=2. Each changes the rules' flags."""
    steps: int | None = None
    """How many learner steps to train for. The same seed and steps give the same weights."""
    minutes: float | None = None
    """How long to train for. With neither this nor steps, one minute."""
    seed: int = 0
    """Settles the decks and all other chance."""
    opponents: tuple[str, ...] = (SELF, "expert", "greedy")
    """The league: any agents, and self for the learner's present and past selves."""
    init: str | None = None
    """Start from this network: ppo, a run folder or an agent file. It sets policy and layers."""
    policy: str = "scorer"
    """scorer, which scores moves, or mlp, the plain network."""
    layers: tuple[int, ...] = (64, 64)
    """The widths of the hidden layers."""
    device: str = "cpu"
    """Where the network trains: cpu, or cuda for a GPU."""
    tables: int = 256
    """Games played at once."""
    rollout_steps: int = 32
    """Steps at each table between updates."""
    batch_size: int = 1024
    """Steps in one gradient."""
    epochs: int = 1
    """Passes over each rollout."""
    learning_rate: float = 2e-3
    """At the start. It falls in a line to a twentieth of this."""
    gae_lambda: float = 0.3
    """From 0, which trusts the critic, to 1, which trusts the rewards."""
    entropy: float = 0.01
    """The weight of the entropy bonus."""
    value_weight: float = 30.0
    """The weight of the critic's loss."""

    def __post_init__(self) -> None:
        for name in ("mix", "opponents", "layers"):
            if not isinstance(getattr(self, name), list | tuple):
                raise OspreyError(f"{name} must be a list, not {brief(getattr(self, name))}")
            object.__setattr__(self, name, tuple(getattr(self, name)))
        if self.steps is not None and self.minutes is not None:
            raise OspreyError("give steps or minutes, not both")
        if self.steps is not None:
            whole_number("steps", self.steps, 1, 10**12 - MAX_ROLLOUT)
        if self.minutes is not None:
            real_number("minutes", self.minutes, 1e-4, 1e6)
        whole_number("seed", self.seed, 0, MAX_SEED)
        whole_number("the number of opponents", len(self.opponents), 1, MAX_OPPONENTS)
        one_of("policy", self.policy, ("scorer", "mlp"))
        whole_number("the number of layers", len(self.layers), 1, 8)
        for width in self.layers:
            whole_number("a layer's width", width, 1, MAX_WIDTH)
        whole_number("tables", self.tables, len(self.all_rules()), MAX_ROLLOUT)
        whole_number("rollout_steps", self.rollout_steps, 1, MAX_ROLLOUT // self.tables)
        whole_number("batch_size", self.batch_size, 2, MAX_ROLLOUT)
        if self.rollout % self.batch_size == 1:
            raise OspreyError("tables times rollout_steps leaves a last batch of one step")
        whole_number("epochs", self.epochs, 1, 1000)
        real_number("learning_rate", self.learning_rate, 0, 1e30)
        real_number("gae_lambda", self.gae_lambda, 0, 1)
        real_number("entropy", self.entropy, 0, 1000)
        real_number("value_weight", self.value_weight, 0, 1000)

    @property
    def rollout(self) -> int:
        return self.tables * self.rollout_steps

    def all_rules(self) -> list[Rules]:
        return [self._rules_with(entry) for entry in self.mix] or [self.rules()]

    def share_done(self, steps: int, seconds: float) -> float:
        return steps / self.steps if self.steps else seconds / (60 * (self.minutes or 1))

    def _rules_with(self, entry: str) -> Rules:
        text = f"players={entry}" if entry[:1].isdigit() else entry
        return self.rules(**parse_options("an entry of the mix", text, SETTINGS))


def read_config(folder: Path) -> TrainConfig:
    description = run_files.read_description(folder)
    with reading(folder / run_files.DESCRIPTION):
        return validated(TrainConfig, description.get("config"))
