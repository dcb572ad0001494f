"""The settings of a training run. Each is a flag of `osprey train` and a key of its TOML file."""

import dataclasses
import functools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from agents import run_files
from agents.players.networks.forward_pass import MAX_WIDTH
from osprey_env.core.ruleset.notation import ids_in, names_of
from osprey_env.core.ruleset.packs import checked_pack
from osprey_env.core.ruleset.rules import CLASSIC, REWARDS, SETTINGS, Rules, RuleSettings, are_wide
from osprey_env.core.seeds import MAX_SEED
from osprey_env.support.checks import one_of, real_number, whole_number
from osprey_env.support.errors import OspreyError, brief
from osprey_env.support.files import reading
from osprey_env.support.settings import parse_options, validated

SELF = "self"
MAX_ROLLOUT = 2**20
MAX_OPPONENTS = 64
_COMMA_BEFORE_CARD = re.compile(r",(?=\s*(?:10|[2-9ajqkt])[cdhs]\b)", re.IGNORECASE)
_NUMPY = np.generic | np.ndarray


class _UsualNumber(int):
    pass


class _UsualWord(str):
    pass


# What these read as in a config for Osprey that does not give them. Their types tell them apart.
_USUAL = {"players": _UsualNumber(CLASSIC.players), "capture": _UsualWord(CLASSIC.capture)}


@dataclasses.dataclass(frozen=True)
class TrainConfig(RuleSettings):
    """The settings of a training run. It takes the arguments of `Rules` too."""

    mix: tuple[str, ...] = ()
    """Train under several rules, such as 2 4,teams=2 scopa,3. Each changes the rules' flags."""
    steps: int | None = None
    """How many choices to learn from, or actions for sb3. The same number and seed repeat a run."""
    minutes: float | None = None
    """How long to train for. With neither this nor steps, one minute."""
    seed: int = 0
    """Seeds the decks and all other randomness."""
    opponents: tuple[str, ...] = (SELF, "expert", "greedy")
    """The league: any agents, and self for the learner's present and past selves."""
    init: str | None = None
    """Start from this network: ppo, a run folder or an agent file. It sets policy and layers."""
    policy: str = "scorer"
    """scorer, which scores moves; py:net.py:Net, your own torch module; or mlp, on cards."""
    layers: tuple[int, ...] = (64, 64)
    """The widths of the hidden layers."""
    device: str = "cpu"
    """Where the network trains: cpu, or cuda for a GPU."""
    tables: int = 256
    """Games played at once, by each worker."""
    rollout_steps: int = 32
    """Steps between updates, for each table."""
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
    algorithm: str | None = None
    """move-ppo, which is the default; sb3, the default for mlp; or py:learner.py:Learner."""
    reward: str = "win"
    """What the learner is paid: win, margin or points."""
    checkpoint_steps: int | None = None
    """Steps between checkpoints. By default they start close together and spread out."""

    def __post_init__(self) -> None:
        """Check each setting, and keep it as a plain Python value, which a run's files can hold."""

        def settle(name: str, check: Callable[..., Any], *limits: Any) -> None:
            if getattr(self, name) is not None or getattr(TrainConfig, name) is not None:
                object.__setattr__(self, name, check(name, getattr(self, name), *limits))

        settle("mix", _each, 0, MAX_ROLLOUT, _text)
        for name in SETTINGS:
            settle(name, lambda _, value: value.tolist() if isinstance(value, _NUMPY) else value)
        settle("cards", lambda _, cards: names_of(ids_in(checked_pack(CLASSIC.preset, cards))))
        # A copy by `dataclasses.replace` may be of another game.
        for name, usual in _USUAL.items():
            if type(getattr(self, name)) is type(usual):
                object.__setattr__(self, name, None)
        if all(rules.variant == CLASSIC.variant for rules in self.all_rules()):
            for name in (name for name in _USUAL if getattr(self, name) is None):
                object.__setattr__(self, name, _USUAL[name])
        if self.steps is not None and self.minutes is not None:
            raise OspreyError("give steps or minutes, not both")
        settle("steps", whole_number, 1, 10**12 - MAX_ROLLOUT)
        settle("minutes", real_number, 1e-4, 1e6)
        settle("seed", whole_number, 0, MAX_SEED)
        settle("opponents", _each, 1, MAX_OPPONENTS, _text)
        settle("init", _text)
        settle("policy", _own_or_one_of, ("scorer", "mlp"))
        settle("layers", _each, 1, 8, functools.partial(whole_number, low=1, high=MAX_WIDTH))
        settle("device", lambda _, device: str(device))
        settle("tables", whole_number, len(self.all_rules()), MAX_ROLLOUT)
        settle("rollout_steps", whole_number, 1, MAX_ROLLOUT // self.tables)
        settle("batch_size", whole_number, 2, MAX_ROLLOUT)
        if self.rollout % self.batch_size == 1:
            raise OspreyError("tables times rollout_steps leaves a last batch of one step")
        settle("epochs", whole_number, 1, 1000)
        settle("learning_rate", real_number, 0, 1e30)
        settle("gae_lambda", real_number, 0, 1)
        settle("entropy", real_number, 0, 1000)
        settle("value_weight", real_number, 0, 1000)
        settle("algorithm", _own_or_one_of, ("move-ppo", "sb3"))
        settle("reward", one_of, REWARDS)
        settle("checkpoint_steps", whole_number, 1, 10**12)
        if self.policy == "mlp" and self.algorithm not in (None, "sb3"):
            raise OspreyError(f"the policy mlp names cards, so it needs sb3, not {self.algorithm}")
        if is_code(self.policy) and self.algorithm == "sb3":
            raise OspreyError(
                "a policy of your own needs the algorithm move-ppo, or one of your own"
            )
        if is_code(self.policy) and self.layers != TrainConfig.layers:
            raise OspreyError("a policy of your own takes no layers; pass py:net.py:Net:width=128")

    @property
    def rollout(self) -> int:
        return self.tables * self.rollout_steps

    @property
    def is_wide(self) -> bool:
        return are_wide(self.all_rules())

    def all_rules(self) -> list[Rules]:
        return [self._rules_with(entry) for entry in self.mix] or [self.rules()]

    def share_done(self, steps: int, seconds: float) -> float:
        return steps / self.steps if self.steps else seconds / (60 * (self.minutes or 1))

    def _rules_with(self, entry: str) -> Rules:
        """A bare number is that of the players, and a bare word is the variant."""
        parts = (part.strip() for part in _COMMA_BEFORE_CARD.sub(" ", entry).split(","))
        keyed = (
            part if "=" in part else f"{'players' if part[0].isdigit() else 'variant'}={part}"
            for part in parts
            if part
        )
        return self.rules(**parse_options("an entry of the mix", ",".join(keyed), SETTINGS))


def is_code(name: str | None) -> bool:
    return isinstance(name, str) and name.startswith("py:")


def _own_or_one_of(name: str, value: Any, choices: tuple[str, ...]) -> str:
    return value if is_code(value) else one_of(name, value, (*choices, "py:FILE:NAME"))


def _each(
    name: str, values: Any, fewest: int, most: int, check: Callable[..., Any]
) -> tuple[Any, ...]:
    if not isinstance(values, list | tuple):
        raise OspreyError(f"{name} must be a list, not {brief(values)}")
    whole_number(f"the number of {name}", len(values), fewest, most)
    return tuple(check(f"each of {name}", value) for value in values)


def _text(name: str, value: Any) -> str:
    """A name or a path. In a mix, a bare number is that of the players."""
    if isinstance(value, str | os.PathLike | int | np.integer):
        return str(value)
    raise OspreyError(f"{name} must be a name or a path, not {brief(value)}")


def read_config(folder: Path) -> TrainConfig:
    description = run_files.read_description(folder)
    with reading(folder / run_files.DESCRIPTION):
        config = validated(TrainConfig, description.get("config"))
    return dataclasses.replace(config, algorithm="sb3") if description["version"] == 1 else config
