import copy
import dataclasses
import pickle

import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import (
    api_test,
    parallel_api_test,
    parallel_seed_test,
    render_test,
    seed_test,
    state_test,
)

from osprey_env import Game, IllegalMove, OspreyError, Rules, osprey_v0
from tests.helpers import EVERY_TABLE, any_action, slow_except

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("rules", slow_except([Rules()], EVERY_TABLE), ids=str)
def test_pettingzoos_own_tests_pass(rules):
    for make in (osprey_v0.env, osprey_v0.raw_env):
        api_test(make(rules), num_cycles=100)
        seed_test(lambda make=make: make(rules), num_cycles=100)
    parallel_api_test(osprey_v0.parallel_env(rules), num_cycles=200)
    parallel_seed_test(lambda: osprey_v0.parallel_env(rules))
    state_test(osprey_v0.env(rules), osprey_v0.parallel_env(rules))
    render_test(lambda render_mode: osprey_v0.env(rules, render_mode=render_mode))


@pytest.mark.parametrize("reward", ["margin", "points", "win"])
@pytest.mark.parametrize("rules", EVERY_TABLE, ids=str)
def test_whole_legal_games_match_game_stay_in_their_spaces_and_add_up(rules, reward):
    rules, rng = dataclasses.replace(rules, rounds=2, capture="optional"), np.random.default_rng(0)
    env, parallel, game = (
        osprey_v0.env(rules, reward=reward),
        osprey_v0.parallel_env(rules, reward=reward),
        Game(rules, 7),
    )
    env.reset(seed=7)
    all_seen, _ = parallel.reset(seed=7)
    totals, handed_out = dict.fromkeys(env.agents, 0.0), []
    for agent in env.agent_iter():
        seen, earned, is_over, is_cut, info = env.last()
        totals[agent] += earned
        assert is_over == game.is_over and not is_cut
        assert info.keys() == {"action_mask", "forfeit", "score"}
        assert np.array_equal(info["action_mask"], seen["action_mask"])
        assert env.state_space.contains(env.state()) and np.array_equal(
            env.state(), parallel.state()
        )
        for seat, other in enumerate(env.possible_agents):
            assert env.observation_space(other).contains(all_seen[other])
            assert all_seen[other]["action_mask"].any() == (seat == game.seat and not is_over)
            for key, array in game.observe(seat)._asdict().items():
                assert np.array_equal(env.observe(other)[key], array)
                assert np.array_equal(all_seen[other][key], array)
        given = (seen, info, env.rewards, env.infos, env.terminations, all_seen)
        handed_out.append((given, pickle.dumps(given)))
        action = None if is_over else any_action(seen["action_mask"], rng)
        env.step(action)
        if not is_over:
            game.step(action)
            all_seen, paid, *_ = parallel.step(dict.fromkeys(parallel.agents, 0) | {agent: action})
            assert (
                list(paid.values()) == list(env.rewards.values()) == game.rewards(reward).tolist()
            )

    assert not env.agents and not parallel.agents
    assert all(pickle.dumps(given) == then for given, then in handed_out)
    points = np.array(game.points)
    results = {
        "points": points,
        "win": game.scores,
        "margin": points - (points.sum() - points) / (rules.sides - 1),
    }
    assert list(totals.values()) == pytest.approx(
        [results[reward][s % rules.sides] for s in range(rules.players)]
    )


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_made_in_a_half_made_capture_plays_on_alike(duplicate):
    env, rng = osprey_v0.env(capture="optional", rounds=2), np.random.default_rng(0)
    env.reset(seed=1)
    while not env.game.view().named:
        env.step(any_action(env.last()[0]["action_mask"], rng))
    twin = duplicate(env)
    while not env.game.is_over:
        action = any_action(env.last()[0]["action_mask"], rng)
        env.step(action)
        assert not np.array_equal(env.state(), twin.state())
        twin.step(action)
        assert np.array_equal(env.state(), twin.state())


def test_an_illegal_action_forfeits_every_round_left():
    env = osprey_v0.env(players=4, teams=2, rounds=3, reward="points")
    env.reset(seed=0, options={"dealer": 0})
    with pytest.warns(UserWarning, match="forfeited"):
        env.step(env.last()[0]["action_mask"].argmin())
    assert list(env.rewards.values()) == [15, 0, 15, 0] and all(env.terminations.values())
    assert [(info["forfeit"], info["score"]) for info in env.infos.values()] == [
        (True, 1),
        (True, 0),
    ] * 2


def test_a_forfeit_loses_however_large_the_lead():
    game = Game.from_position(
        Rules(rounds=9),
        ["As", ""],
        "",
        pack=[],
        piles=[range(4, 52), range(3)],
        round=8,
        points=[40, 0],
    )
    game.forfeit()
    assert (game.points, game.scores) == ((40, 5), (0, 1))


@pytest.mark.parametrize("env", [osprey_v0.raw_env(), osprey_v0.env(on_illegal="raise")])
def test_strict_envs_raise_and_change_nothing(env):
    env.reset(seed=0)
    before = pickle.dumps(env)
    for action in (env.last()[0]["action_mask"].argmin(), 52, -1, None, 1.5):
        with pytest.raises(IllegalMove):
            env.step(action)
    assert pickle.dumps(env) == before


@pytest.mark.parametrize("flags", ["truncations", "terminations"])
@pytest.mark.parametrize("stopped", [["player_0", "player_1", "player_2"], ["player_2"]], ids=len)
def test_agents_that_a_wrapper_stops_leave_with_none_and_end_the_episode(flags, stopped):
    env, left = osprey_v0.env(players=3), []
    env.reset(seed=0, options={"dealer": 0})
    getattr(env, flags).update(dict.fromkeys(stopped, True))
    for agent in env.agent_iter(20):
        seen, reward, terminated, truncated, info = env.last()
        assert terminated == (flags == "terminations" and agent in stopped)
        assert not reward and not info["forfeit"]
        left += [agent] * (terminated or truncated)
        env.step(None if agent in left else seen["action_mask"].argmax())
    assert sorted(left) == env.possible_agents and not env.game.is_over
    with pytest.raises(OspreyError, match="every agent has left"):
        env.last()
    with pytest.warns(UserWarning, match="does nothing"):
        env.step(None)


def test_misuse_is_named():
    env = osprey_v0.env()
    for call in (lambda: env.step(0), env.last, env.state, lambda: next(env.agent_iter())):
        with pytest.raises(OspreyError, match="reset"):
            call()
    env.reset()
    with pytest.raises(OspreyError, match="call step"):
        list(env.agent_iter())
    with pytest.raises(IllegalMove, match="from 0 to 51"):
        env.step(52)
    with pytest.raises(OspreyError, match="did you mean 'players'"):
        osprey_v0.env(player=3)


def test_resets_follow_the_seed_and_take_a_deck():
    env = osprey_v0.env(players=3)
    env.reset(seed=4)
    env.reset()
    assert env.game.hands == Game(Rules(3), 4, deck_number=1).hands
    env.reset(options={"deck": list(range(52)), "dealer": 2, "unknown": 1})
    assert (env.agent_selection, env.game.hands[0], env.game.table) == (
        "player_0",
        (0, 3, 6, 9),
        (12, 13, 14, 15),
    )


@pytest.mark.slow
@pytest.mark.parametrize("make", [osprey_v0.env, osprey_v0.parallel_env])
@pytest.mark.parametrize("rules", [Rules(), Rules(4, 2, rounds=2)], ids=str)
def test_whole_games_play_through_torchrl(make, rules):
    games = make(rules, on_illegal="raise", reward="points", info_mask=False)
    env = pytest.importorskip("torchrl.envs").PettingZooWrapper(games, use_mask=True, seed=0)
    steps = env.rollout(1000)
    paid = [steps["next", group, "reward"].sum(0).flatten() for group in env.group_map]
    assert games.game.is_over and steps["next", "done"][-1]
    assert np.concatenate(paid).tolist()[: rules.sides] == list(games.game.points)


def test_masked_samples_are_legal_and_uniform():
    space, mask = osprey_v0.env().action_space("player_0"), np.zeros(52, np.int8)
    space.seed(0)
    mask[[3, 17, 51]] = 1
    counts = np.bincount([space.sample(mask) for _ in range(3000)])
    assert np.flatnonzero(counts).tolist() == [3, 17, 51] and counts[[3, 17, 51]].min() > 900


@pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="this PettingZoo has no registry")
def test_the_registry_knows_both():
    assert pettingzoo.make("aec", "osprey-v0", players=3).max_num_agents == 3
    assert isinstance(pettingzoo.make("parallel", "osprey-v0"), pettingzoo.ParallelEnv)


@pytest.mark.parametrize("players", range(2, 7))
def test_renderings_show_the_cards(players):
    text, picture = (
        osprey_v0.env(players=players, render_mode=mode) for mode in ("ansi", "rgb_array")
    )
    text.reset(seed=0)
    picture.reset(seed=0)
    assert sum(text.render().count(suit) for suit in "♣♦♥♠") == 4 * players + 4
    frame = picture.render()
    card_faces = (frame == (255, 253, 246)).all(axis=2).sum() / (56 * 80)
    assert frame.shape == (640, 960, 3) and frame.dtype == np.uint8
    assert 0.4 < card_faces / (4 * players + 4) < 1
