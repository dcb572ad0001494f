import dataclasses

import numpy as np
import pytest

import agents
from agents.players.loading import load_player
from osprey_env import OspreyError, Rules, Tables
from tests.agents.training.runs import TINY, state_of
from tests.helpers import ROOT, network_of

NET = f"py:{ROOT}/examples/own_network.py:Net"


def trained(folder, **settings):
    return agents.train(dataclasses.replace(TINY, **settings), folder)


def policy_of(agent):
    moves = (views := Tables(Rules(), 64, 0).views(np.arange(64))).legal_moves()
    return moves.softmax(load_player("it", agent).logits(views, moves))


@pytest.mark.parametrize("count", [0, 2])
def test_the_league_keeps_that_many_past_selves(count, tmp_path, quick_checks):
    trained(tmp_path / "a", opponents=["self"], past_selves=count, league_steps=512, steps=2048)
    assert len(state_of(tmp_path / "a").league) == count


def test_the_penalty_holds_the_policy_near_the_magnet_which_resumes(tmp_path, quick_checks):
    settings = {"estimate_gain": 0, "steps": 8192, "init": "ppo-1"}
    held = {"kl_weight": 100, "magnet_rate": 0, **settings}
    free, near = trained(tmp_path / "a", **settings), trained(tmp_path / "b", **held)
    gaps = [abs(policy_of(each) - policy_of("ppo-1")).mean() for each in (free, near)]
    assert gaps[1] < gaps[0] / 2
    magnet = state_of(tmp_path / "b").tensors["magnet.0.weight"]
    agents.train(dataclasses.replace(TINY, **held | {"steps": 9000}), tmp_path / "b", resume=True)
    assert np.array_equal(state_of(tmp_path / "b").tensors["magnet.0.weight"], magnet)


def test_the_magnet_follows_at_its_rate(tmp_path, quick_checks):
    first, second = (
        state_of(tmp_path / str(steps)).tensors
        for steps in (512, 1024)
        if trained(tmp_path / str(steps), steps=steps, kl_weight=1, magnet_rate=0.25)
    )
    start, moved = first["magnet.0.weight"], first["policy.0.weight"]
    assert second["magnet.0.weight"] == pytest.approx(0.75 * start + 0.25 * moved, abs=1e-6)


@pytest.mark.parametrize(("is_last", "name"), [(True, "policy"), (False, "averaged.module")])
def test_which_weights_are_saved(is_last, name, tmp_path, quick_checks):
    weights = network_of(trained(tmp_path / "a", last_weights=is_last)).layers[0].weight
    assert np.array_equal(weights, state_of(tmp_path / "a").tensors[f"{name}.0.weight"])


@pytest.mark.parametrize("algorithm", ["move-ppo", "sb3"])
def test_the_gain_and_the_clip_range_are_obeyed(algorithm, tmp_path, quick_checks):
    changes = {}, {"estimate_gain": 5}, {"clip_range": 0.001}
    runs = [
        trained(tmp_path / str(number), algorithm=algorithm, epochs=2, **each)
        for number, each in enumerate(changes)
    ]
    assert len({each.weights_hash for each in runs}) == 3
    still = trained(
        tmp_path / "a", algorithm=algorithm, init="ppo-1", estimate_gain=5, learning_rate=0
    )
    assert policy_of(still) == pytest.approx(policy_of("ppo-1"), abs=1e-3)


def test_a_modules_file_keeps_its_gain(tmp_path, quick_checks):
    agent = trained(tmp_path / "a", policy=NET, estimate_gain=3)
    assert np.array_equal(policy_of(f"{tmp_path}/a@{NET}"), policy_of(agent))
    with pytest.raises(OspreyError, match="needs its estimate_gain of 3"):
        trained(tmp_path / "b", policy=NET, init=tmp_path / "a")


@pytest.mark.parametrize(
    "settings",
    [
        {"opponents": ["expert"], "past_selves": 1},
        {"algorithm": "sb3", "kl_weight": 1},
        {"magnet_rate": 0.5},
        {"policy": "mlp", "estimate_gain": 1},
    ],
    ids=str,
)
def test_a_setting_without_effect_is_refused(settings):
    with pytest.raises(OspreyError, match="would have no effect"):
        agents.TrainConfig(**settings)
