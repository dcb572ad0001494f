import dataclasses
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from agents import TrainConfig
from agents.cli import flags, train
from agents.cli.run_options import merged_config
from agents.training.config import read_config
from agents.training.run import resumed_config
from agents.training.studies.sweep import Sweep, parse_vary, read_sweep
from osprey_env import OspreyError, Rules
from osprey_env.core.ruleset.rules import SETTINGS
from tests.helpers import INTERFACES, SAMPLES

SCOPONE = Rules(variant="scopone")
UNSET, GIVEN = TrainConfig(), TrainConfig(players=2, capture="forced")


def test_settings_that_are_not_given_are_none():
    assert (UNSET.players, UNSET.capture, UNSET.rules()) == (None, None, Rules(2, None, "forced"))


def test_values_are_kept_as_plain_python():
    given = TrainConfig(
        np.int64(3),
        mix=[4, "scopa"],
        layers=[np.int8(8)],
        entropy=1,
        init=Path("run"),
        device=torch.device("cpu"),
    )
    plain = TrainConfig(3, mix=("4", "scopa"), layers=(8,), entropy=1.0, init="run")
    assert repr(given) == repr(plain)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("epochs", 0),
        ("epochs", "2"),
        ("epochs", True),
        ("entropy", float("nan")),
        ("opponents", []),
    ],
)
def test_a_wrong_value_is_refused_by_name(name, value):
    with pytest.raises(OspreyError, match=f"^{name} cannot be"):
        TrainConfig(**{name: value})


def test_configs_that_can_come_to_train_different_games_differ():
    configs = [UNSET, GIVEN, TrainConfig(players=2), TrainConfig(capture="forced")]
    assert len({replace(each, variant="scopone").rules() for each in configs}) == 4
    assert [configs.count(each) for each in configs] == [1] * 4
    assert len(set(map(hash, configs))) == len(set(map(repr, configs))) == 4
    assert {UNSET, GIVEN} == {TrainConfig(None), TrainConfig(2, None, "forced")}


def test_a_copy_for_another_game_gets_that_games_settings():
    assert replace(UNSET, variant="scopone").rules() == SCOPONE
    assert replace(replace(UNSET, seed=1), mix=("scopone",)).all_rules() == [SCOPONE]
    assert replace(replace(UNSET, variant="scopone"), variant="osprey") == UNSET
    assert replace(GIVEN, players=None, capture=None) == UNSET


@pytest.mark.parametrize("name", ["players", "capture"])
def test_a_setting_that_is_given_is_obeyed_even_if_it_is_the_default(name):
    given = {name: getattr(GIVEN, name)}
    configs = [
        TrainConfig(variant="scopone", **given),
        replace(TrainConfig(**given), variant="scopone"),
        replace(UNSET, variant="scopone", **given),
        replace(UNSET, **given, variant="scopone"),
        replace(replace(UNSET, **given), variant="scopone"),
    ]
    assert {each.rules() for each in configs} == {Rules(variant="scopone", **given)} != {SCOPONE}
    assert len(set(configs)) == 1


def test_a_stored_config_has_the_released_fields_and_resumes_either_way():
    stored = json.loads((SAMPLES / "run-2" / "run.json").read_text())["config"]
    given = read_config(SAMPLES / "run-2")
    unset = replace(given, players=None, capture=None)
    assert json.loads(json.dumps(dataclasses.asdict(given))).items() >= stored.items()
    released = INTERFACES[2]["fields"]["agents.TrainConfig"]
    assert list(dataclasses.asdict(unset))[: len(released)] == released
    assert resumed_config(given, unset) == given != unset
    with pytest.raises(OspreyError, match=r"the run has 2 players.* cannot become 3 players"):
        resumed_config(given, replace(unset, players=3))


def test_a_sweep_trains_the_same_games_after_it_is_stored(tmp_path):
    for config in (UNSET, TrainConfig(variant="scopone"), replace(GIVEN, variant="scopone")):
        sweep = Sweep(config, {"epochs": ["1", "2"]}, [0])
        assert list(sweep.grid().values()) == [config, replace(config, epochs=2)]
        sweep.save(tmp_path)
        assert {each.rules() for each in read_sweep(tmp_path).grid().values()} == {config.rules()}


@pytest.mark.parametrize(("words", "players"), [([], 4), (["--players", "2"], 2)])
def test_a_flag_changes_the_game_of_a_file(words, players, tmp_path):
    (tmp_path / "run.toml").write_text("seed = 1")
    words = ["--config", str(tmp_path / "run.toml"), "--variant", "scopone", *words]
    config = merged_config(*flags.parse(train.Options, "train", words), None)
    assert config.rules().players == players


# Each setting has a value that is not its default, and any others that this value needs.
CHANGES = {
    "players": (3, {}),
    "teams": (2, {"players": 4}),
    "capture": ("optional", {}),
    "rounds": (3, {}),
    "target": (11, {}),
    "variant": ("scopa", {}),
    "cards": ("Ac Ad 2c 2d 3c 3d 4c 4d 5c 5d 6c 6d", {}),
    "hand_size": (3, {}),
    "table_size": (0, {}),
    "sweep": (2, {}),
    "mix": (["2", "4,teams=2"], {}),
    "steps": (1000, {}),
    "minutes": (0.5, {}),
    "seed": (2**100, {}),
    "opponents": (["self", "search:worlds=2"], {}),
    "init": ("ppo", {}),
    "policy": ("mlp", {}),
    "layers": ([8, 4], {}),
    "device": ("cuda", {}),
    "tables": (64, {}),
    "rollout_steps": (8, {}),
    "batch_size": (128, {}),
    "epochs": (2, {}),
    "learning_rate": (1e-5, {}),
    "gae_lambda": (1, {}),
    "entropy": (0, {}),
    "value_weight": (0.5, {}),
    "algorithm": ("sb3", {}),
    "reward": ("margin", {}),
    "checkpoint_steps": (100, {}),
    "league_steps": (100, {}),
    "past_selves": (0, {}),
    "kl_weight": (0.1, {}),
    "magnet_rate": (0.5, {"kl_weight": 0.1}),
    "clip_range": (0.1, {}),
    "estimate_gain": (0, {}),
    "last_weights": (True, {}),
    "teacher": ("nash", {"algorithm": "distil", "teacher": "expert"}),
}
NAMES = [field.name for field in dataclasses.fields(TrainConfig)]


def config_from(path, settings):
    lines = (f"{name} = {json.dumps(value)}\n" for name, value in settings.items())
    path.write_text(json.dumps(settings) if path.suffix == ".json" else "".join(lines))
    return merged_config(*flags.parse(train.Options, "train", ["--config", str(path)]), None)


@pytest.mark.parametrize("name", NAMES)
def test_every_setting_can_be_given_in_a_file_and_is_kept_by_a_sweep(name, tmp_path):
    value, others = CHANGES[name]
    settings = others | {name: value}
    wanted, base = TrainConfig(**settings), TrainConfig(**others)
    assert getattr(wanted, name) != getattr(base, name)
    for file in ("run.toml", "run.json"):
        assert config_from(tmp_path / file, settings) == wanted

    sweeps = [Sweep(wanted, {"epochs": [str(wanted.epochs)]}, [0])]
    if name not in (*SETTINGS, "mix", "seed"):
        text = " ".join(map(str, value)) if isinstance(value, list) else str(value).lower()
        sweeps.append(Sweep(base, parse_vary([f"{name}={text}"]), [0]))
    for sweep in sweeps:
        sweep.save(tmp_path)
        (stored,) = read_sweep(tmp_path).grid().values()
        assert dataclasses.asdict(stored) == dataclasses.asdict(wanted)


@pytest.mark.parametrize("name", sorted({*NAMES} - {"last_weights"}))
def test_true_in_a_file_is_not_taken_for_a_number(name, tmp_path):
    value = [True] if isinstance(CHANGES[name][0], list) else True
    with pytest.raises(OspreyError, match=f"{name} cannot be true or false"):
        config_from(tmp_path / "run.toml", {name: value})


def test_equal_rules_stay_equal_under_another_variant():
    unset, given = (replace(each, variant="scopa", cards=None) for each in (Rules(), Rules(2)))
    assert unset == given and unset.capture == "forced"
    assert Rules(Rules().players, variant="scopone").players == 2
