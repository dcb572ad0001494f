"""The settings of a training run. Each is a flag of `osprey train` and a key of its TOML file."""

import dataclasses
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pydantic

from agents import run_files
from agents.players.networks.forward_pass import ESTIMATE_GAIN, MAX_WIDTH
from agents.user_code.loading import GivenClass
from osprey_env.core.ruleset.notation import ids_in, names_of
from osprey_env.core.ruleset.packs import checked_pack
from osprey_env.core.ruleset.rules import (
    CLASSIC,
    REWARDS,
    SETTINGS,
    Rules,
    RuleSettings,
    need_extended_encoding,
)
from osprey_env.core.ruleset.variant import is_json, names_file, read_variant, refuse_stored_path
from osprey_env.core.seeds import MAX_SEED
from osprey_env.support.checks import one_of, whole_number
from osprey_env.support.errors import OspreyError
from osprey_env.support.files import reading
from osprey_env.support.settings import parse_options, validated

SELF = "self"
MAX_ROLLOUT = 2**20
MAX_OPPONENTS = 64
MAX_PAST_SELVES = 5
MAX_MIX_CHARACTERS = 800_000  # The run's description must hold the mix, and has a limit.
_COMMA_BEFORE_CARD = re.compile(r",(?=\s*(?:10|[1-9ajqkt])[cdhs]\b)", re.IGNORECASE)
_NUMBER = re.compile(r"\d[\d. ]*")
_ALGORITHMS = ("move-ppo", "sb3", "distil")
_ONLY_PPO = ("entropy", "kl_weight", "clip_range")
_Default = TypeVar("_Default")


def _setting(default: _Default, **limits: float) -> _Default:
    """Declare a setting. Its `limits` are arguments of `pydantic.Field`."""
    return dataclasses.field(default=default, metadata=limits)


@dataclasses.dataclass(frozen=True)
class TrainConfig(RuleSettings):
    """The settings of a training run.

    It takes the arguments of `Rules` too. Those that are not given stay None, and `rules()` returns
    the `Rules` that they come to.
    """

    mix: tuple[str, ...] = _setting((), max_length=MAX_ROLLOUT)
    """Train under several rules, such as 2 4,teams=2 scopa,3 own.toml. Each changes the flags."""
    steps: int | None = _setting(None, ge=1, le=10**12 - MAX_ROLLOUT)
    """How many choices to learn from, or actions for sb3. The same number and seed repeat a run."""
    minutes: float | None = _setting(None, ge=1e-4, le=1e6)
    """How long to train for. With neither this nor steps, one minute."""
    seed: int = _setting(0, ge=0, le=MAX_SEED)
    """Seeds the decks and all other randomness."""
    opponents: tuple[str, ...] = _setting(
        (SELF, "expert", "greedy"), min_length=1, max_length=MAX_OPPONENTS
    )
    """The league: any agents, and self for the learner's present and past selves."""
    init: str | None = None
    """Start from this network: ppo, a run folder or an agent file. It sets policy and layers."""
    policy: str = "scorer"
    """scorer, on move features; cards, on cards alone; mlp, on observations; or py:net.py:Net."""
    layers: tuple[int, ...] = _setting((64, 64), min_length=1, max_length=8)
    """The widths of the hidden layers."""
    device: str = "cpu"
    """Where the network trains: cpu, or cuda for a GPU."""
    tables: int = 256
    """How many games each worker plays at once."""
    rollout_steps: int = 32
    """How many steps each table takes between updates."""
    batch_size: int = _setting(1024, ge=2, le=MAX_ROLLOUT)
    """How many steps are in one minibatch."""
    epochs: int = _setting(1, ge=1, le=1000)
    """How many passes are made over each rollout."""
    learning_rate: float = _setting(2e-3, ge=0, le=1e30)
    """The learning rate at the start. It falls linearly to a twentieth of this."""
    gae_lambda: float = _setting(0.3, ge=0, le=1)
    """The lambda of GAE: from 0, which trusts the critic, to 1, which trusts the rewards."""
    entropy: float = _setting(0.01, ge=0, le=1000)
    """The weight of the entropy bonus."""
    value_weight: float = _setting(30.0, ge=0, le=1000)
    """The weight of the critic's loss."""
    algorithm: str | None = None
    """move-ppo, which is the default; sb3, the default for mlp; distil; or py:file.py:Learner."""
    reward: str = "win"
    """What the learner is paid: win, margin or points."""
    checkpoint_steps: int | None = _setting(None, ge=1, le=10**12)
    """Steps between checkpoints. By default they start close together and spread out."""
    league_steps: int | None = _setting(None, ge=1, le=10**12)
    """Steps between the past selves that join the league. By default they spread out likewise."""
    past_selves: int = _setting(MAX_PAST_SELVES, ge=0, le=MAX_PAST_SELVES)
    """How many past selves the league keeps. With 0 and only self in it, it is pure self-play."""
    kl_weight: float = _setting(0.0, ge=0, le=1000)
    """The weight of the KL divergence from the magnet, a slowly moving copy of the network."""
    magnet_rate: float = _setting(0.01, ge=0, le=1)
    """The share of the way to the network that the magnet moves after each update."""
    clip_range: float = _setting(0.2, ge=1e-6, le=1000)
    """How far PPO lets the ratio of a move's new and old probabilities go from 1."""
    estimate_gain: float = _setting(ESTIMATE_GAIN, ge=0, le=1000)
    """A move's logit is its preference plus this times its estimate."""
    last_weights: bool = False
    """Save the last weights, in place of their average over about ten updates."""
    teacher: str | None = None
    """The agent that distil imitates. With champion:network=self, it is expert iteration."""

    def __post_init__(self) -> None:
        """Check each setting, and keep it as a plain Python value, which a run's files can hold."""
        settings = vars(self)  # The class is frozen, so the checked values are written here.
        settings |= {name: _plain(settings[name]) for name in (*SETTINGS, *_Checked.model_fields)}
        if not isinstance(self.variant, str) or names_file(self.variant) or is_json(self.variant):
            settings["variant"] = read_variant(self.variant)
        if isinstance(self.mix, tuple):
            settings["mix"] = mix_as_text(self.mix)
        settings["policy"] = _code_or_one_of("policy", self.policy, ("scorer", "cards", "mlp"))
        if self.algorithm is not None:
            settings["algorithm"] = _code_or_one_of("algorithm", self.algorithm, _ALGORITHMS)
        if self.cards is not None:
            settings["cards"] = names_of(ids_in(checked_pack(CLASSIC.definition, self.cards)))
        settings.update(validated(_Checked, settings))
        one_of("reward", self.reward, REWARDS)
        for width in self.layers:
            whole_number("each of layers", width, 1, MAX_WIDTH)
        whole_number("tables", self.tables, len(self.all_rules()), MAX_ROLLOUT)
        whole_number("rollout_steps", self.rollout_steps, 1, MAX_ROLLOUT // self.tables)
        if self.rollout % self.batch_size == 1:
            raise OspreyError("tables times rollout_steps leaves a last batch of one step")
        if self.steps is not None and self.minutes is not None:
            raise OspreyError("give steps or minutes, not both")
        self._refuse_what_cannot_be_obeyed()

    def _refuse_what_cannot_be_obeyed(self) -> None:
        is_sb3 = self.algorithm == "sb3" or self.policy == "mlp"
        if (imitates := self.algorithm == "distil") and self.teacher is None:
            raise OspreyError("the algorithm distil needs a teacher")
        for name, is_idle, reason in (
            ("past_selves", SELF not in self.opponents, "self is not among the opponents"),
            ("teacher", not (imitates or is_code(self.algorithm)), "the algorithm is not distil"),
            *((name, imitates, "distil is not PPO") for name in _ONLY_PPO),
            ("kl_weight", is_sb3, "the algorithm sb3 has no such penalty"),
            ("magnet_rate", not self.kl_weight, "kl_weight is 0"),
            ("estimate_gain", self.policy == "mlp", "the policy mlp estimates no moves"),
        ):
            if is_idle and getattr(self, name) != getattr(TrainConfig, name):
                raise OspreyError(f"{name} would have no effect, because {reason}")
        if self.searches_over_self and self.reward != "win":
            raise OspreyError("champion:network=self needs the reward win")
        if self.policy == "mlp" and self.algorithm not in (None, "sb3"):
            raise OspreyError(f"the policy mlp names cards, so it needs sb3, not {self.algorithm}")
        if self.policy == "cards" and self.algorithm == "sb3":
            raise OspreyError("the policy cards scores whole moves, which the algorithm sb3 cannot")
        if is_code(self.policy) and self.algorithm == "sb3":
            raise OspreyError(
                "a policy of your own needs the algorithm move-ppo, or one of your own"
            )
        if is_code(self.policy) and self.layers != TrainConfig.layers:
            raise OspreyError("a policy of your own takes no layers; pass py:net.py:Net:width=128")

    @property
    def rollout(self) -> int:
        """How many steps a worker collects between two updates."""
        return self.tables * self.rollout_steps

    @property
    def searches_over_self(self) -> bool:
        name, _, options = str(self.teacher).partition(":")
        return name == "champion" and parse_options(name, options).get("network") == SELF

    @property
    def has_extended_encoding(self) -> bool:
        return need_extended_encoding(self.all_rules())

    @property
    def inputs(self) -> str:
        """What describes a move to the network."""
        return "cards" if self.policy == "cards" else "features"

    def all_rules(self) -> list[Rules]:
        """The rules of each entry of the mix, or the run's one set of rules if there is no mix."""
        return rules_of_mix(self, self.mix)

    def share_done(self, steps: int, seconds: float) -> float:
        """The share of the run's budget of steps or minutes that has been spent."""
        return steps / self.steps if self.steps else seconds / (60 * (self.minutes or 1))


# `Rules` checks the rules. Pydantic would turn a `GivenClass` into a plain string.
_CHECKED_FIELDS: dict[str, Any] = {
    field.name: (field.type, pydantic.Field(**field.metadata))
    for field in dataclasses.fields(TrainConfig)
    if field.name not in (*SETTINGS, "policy", "algorithm")
}
_Checked = pydantic.create_model("_Checked", __config__={"strict": True}, **_CHECKED_FIELDS)


def rules_of_mix(settings: RuleSettings, mix: Iterable[str]) -> list[Rules]:
    return [settings.rules(**_settings_in(entry)) for entry in mix] or [settings.rules()]


def mix_as_text(entries: Iterable[Any]) -> tuple[Any, ...]:
    """The entries of a mix as texts that name no file, since each definition is written out."""
    texts = tuple(map(_entry_as_text, entries))
    if len(json.dumps(texts, default=repr)) > MAX_MIX_CHARACTERS:
        raise OspreyError(f"the mix is longer than the limit of {MAX_MIX_CHARACTERS:,} characters")
    return texts


def _entry_as_text(entry: object) -> object:
    if isinstance(entry, Mapping):
        return json.dumps(read_variant(entry))
    if isinstance(entry, str) and names_file((settings := _settings_in(entry)).get("variant")):
        definition = json.dumps(read_variant(settings.pop("variant")))
        return ",".join([definition, *(f"{name}={value}" for name, value in settings.items())])
    return str(entry) if type(entry) is int else entry


def _settings_in(entry: str) -> dict[str, Any]:
    """An entry of the mix. A bare number sets `players`, and a word or leading JSON `variant`."""
    definition, brace, rest = entry.rpartition("}") if is_json(entry) else ("", "", entry)
    parts = (part.strip() for part in _COMMA_BEFORE_CARD.sub(" ", rest).split(","))
    keyed = (
        part if "=" in part else f"{'players' if _NUMBER.fullmatch(part) else 'variant'}={part}"
        for part in parts
        if part
    )
    settings = parse_options("an entry of the mix", ",".join(keyed), SETTINGS)
    if brace and "variant" in settings:
        raise OspreyError("an entry of the mix has a definition and another variant")
    return settings | ({"variant": definition + brace} if brace else {})


def refuse_stored_paths(config: object) -> None:
    """Refuse a stored config that names a definition's file, before anything opens that."""
    if isinstance(config, dict):
        refuse_stored_path(config.get("variant"))
        for entry in config["mix"] if isinstance(config.get("mix"), list) else ():
            refuse_stored_path(_settings_in(str(entry)).get("variant"))


def is_code(name: str | None) -> bool:
    """Whether a setting names a person's own code, as `py:net.py:Net` does."""
    return isinstance(name, str) and name.startswith("py:")


def runs_code(text: str) -> bool:
    """Whether loading what a text names could run code, as a partner or a network's class too."""
    return "py:" in text or "sb3:" in text or names_command(text)


def names_command(text: str) -> bool:
    """Whether a text could start a program, which it must never do if a stored file holds it."""
    return "cmd:" in text


def _code_or_one_of(name: str, value: Any, choices: tuple[str, ...]) -> str:
    if isinstance(value, type):
        return GivenClass.of(value)
    return value if is_code(value) else one_of(name, value, (*choices, "py:FILE:NAME"))


def _plain(value: object) -> object:
    """Turn a list into a tuple, a path or torch device into text, and NumPy values into Python."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return tuple(each if isinstance(each, list | tuple) else _plain(each) for each in value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    return str(value) if type(value).__module__ == "torch" else value


def read_config(folder: Path) -> TrainConfig:
    description = run_files.read_description(folder)
    with reading(folder / run_files.DESCRIPTION):
        refuse_stored_paths(description.get("config"))
        config = validated(TrainConfig, description.get("config"))
    if description["version"] == 1:
        config = dataclasses.replace(config, algorithm="sb3")
    return with_league_of_checkpoints(config) if description["version"] <= 2 else config


def with_league_of_checkpoints(config: TrainConfig) -> TrainConfig:
    """Migrate a config of Osprey 0.2.0 or earlier, in which every checkpoint joined the league."""
    return dataclasses.replace(config, league_steps=config.checkpoint_steps)
