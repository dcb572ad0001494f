"""A step in one kernel gives the games that asking the same players in Python gives."""

import copy

import gymnasium
import numpy as np
import pytest

import agents
from osprey_env import Rules
from osprey_env.jit.compiler import Kernel
from tests.helpers import slow

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
MOVES = {"actions": "moves"}


def make(kind, rules, **settings):
    if kind == "single":
        env = gymnasium.make("Osprey-v0", rules=rules, **settings).unwrapped
    elif kind == "sb3":
        env = agents.OspreyVecEnv(rules, 5, 1, **settings)
        return env, env.reset()
    else:
        env = gymnasium.make_vec("Osprey-v0", 5, rules=rules, autoreset_mode=kind, **settings)
    return env, env.reset(seed=1)[0]


def results_of(kind, rules, settings):
    """Each step's results, which are copied at once, and again at the end. A few steps forfeit."""
    (env, seen), rng, given, copies = (
        make(kind, rules, **settings),
        np.random.default_rng(0),
        [],
        [],
    )
    for _ in range(200):
        masks = seen["action_mask"] + (rng.random() < 0.01)
        given.append(env.step((rng.random(masks.shape) * masks).argmax(-1)))
        game, seen = env.game if kind == "single" else env._games.tables.game(0), given[-1][0]
        copies.append([copy.deepcopy(given[-1]), str(game.all_moves), game.hands])
        if kind == "single" and given[-1][2]:
            seen, _ = env.reset()
    assert flat(given) == flat([each[0] for each in copies])
    return flat(copies)


def flat(value):
    if isinstance(value, dict):
        return [(key, flat(value[key])) for key in sorted(value)]
    if isinstance(value, list | tuple) or getattr(value, "dtype", None) == np.object_:
        return [*map(flat, value)]
    return np.asarray(value).dtype, np.asarray(value).tolist()


@pytest.mark.parametrize("kind", ["single", "SameStep", "NextStep", "sb3"])
@pytest.mark.parametrize(
    ("rules", "settings"),
    [
        (Rules(), {"opponent": "expert", **MOVES}),
        (Rules(3, variant="scopa", target=5), {}),
        slow(
            Rules(4, 2, capture="optional", rounds=3),
            {"opponent": "greedy", "partner": "expert", **MOVES},
        ),
        slow(Rules(4, 2), {"opponent": "ppo+greedy", "seat": 1, "reward": "win", "history": True}),
    ],
)
def test_the_kernel_and_the_loop_agree_and_no_result_changes_later(
    kind, rules, settings, monkeypatch
):
    compiled = results_of(kind, rules, settings)
    monkeypatch.setattr("osprey_env.envs.opponents.compiled_steps", lambda *_: None)
    assert compiled == results_of(kind, rules, settings)


@pytest.mark.parametrize("kind", ["single", "SameStep", "sb3"])
def test_a_step_is_one_call_of_a_kernel(kind, monkeypatch):
    (env, _), calls, call = make(kind, Rules(), opponent="expert", **MOVES), [], Kernel.__call__
    monkeypatch.setattr(Kernel, "__call__", lambda *given: calls.append(1) or call(*given))
    steps = 23 if kind == "single" else 60
    for _ in range(steps):
        env.step(0 if kind == "single" else np.zeros(5, int))
    assert len(calls) == steps


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("teams", [2, None])
def test_a_partner_that_has_no_seat_is_not_checked(teams):
    env = gymnasium.make("Osprey-v0", actions="moves", players=6, teams=teams, opponent="greedy")
    env.unwrapped.partner = "greedy+expert"
    if teams:
        env.unwrapped.partner = None
    assert env.reset(seed=1)[0]["action_mask"].any()


def test_a_copy_with_no_seed_finishes_the_same_games_and_then_deals_others():
    envs = [gymnasium.make_vec("Osprey-v0", 8, actions="moves")]
    envs[0].reset()
    envs.append(copy.deepcopy(envs[0]))
    steps = [[env.step(np.zeros(8, int))[0]["observation"] for env in envs] for _ in range(24)]
    assert [np.array_equal(*each) for each in steps] == [True] * 23 + [False]
