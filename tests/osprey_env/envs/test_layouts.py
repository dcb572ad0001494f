"""`actions="moves"` and `history=True`, on every environment."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test
from stable_baselines3.common.env_checker import check_env as check_for_sb3

import agents
from osprey_env import IllegalMove, Move, OspreyError, Rules, Views, osprey_v0
from tests.helpers import any_action, fullest_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
LAYOUTS = [{"actions": "moves"}, {"history": True}, {"actions": "moves", "history": True}]
CROWDED = Rules(3, capture="optional", rounds=2)


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_the_ecosystems_checkers_pass(layout):
    for make in (osprey_v0.env, osprey_v0.raw_env):
        api_test(make(CROWDED, **layout), num_cycles=100)
        seed_test(lambda make=make: make(CROWDED, **layout), num_cycles=100)
    parallel_api_test(osprey_v0.parallel_env(CROWDED, **layout), num_cycles=200)
    parallel_seed_test(lambda: osprey_v0.parallel_env(CROWDED, **layout))
    for check in (check_env, check_for_sb3):
        check(gymnasium.make("osprey_env:Osprey-v0", rules=CROWDED, **layout).unwrapped)


def on_the_fullest_table():
    env = osprey_v0.raw_env(capture="optional", actions="moves")
    env.reset()
    env._episodes.game, env.agent_selection = fullest_table(), "player_0"
    return env


def test_every_move_of_the_fullest_table_is_on_a_page_with_its_features():
    env = on_the_fullest_table()
    moves = Views.of([env.game.view()]).legal_moves()
    features, done, later_pages = moves.features(), 0, []
    while done < len(moves):
        seen = env.observe("player_0")
        assert env.observation_space("player_0").contains(seen)
        position, places, (later,) = np.split(seen["observation"], [32, 32 + 8 * 90])
        count = seen["action_mask"].sum() - (later > 0)
        assert np.array_equal(position, features[0, :32]) and not places[90 * count :].any()
        assert np.array_equal(places[: 90 * count], features[done : done + count, 32:].ravel())
        trial, place = copy.deepcopy(env), done % count
        trial.step(place)
        assert trial.game.history == (moves[done + place],)
        done += count
        later_pages.append(later / (1 - later))
        if later:
            env.step(7)
    assert done == 6796 and later_pages[-20:] == pytest.approx(range(19, -1, -1), abs=1e-3)


def test_an_empty_place_is_illegal_and_changes_nothing():
    env = osprey_v0.raw_env(actions="moves")
    env.reset(seed=0)
    before = pickle.dumps(env)
    for action, cause in (
        (7, "place 7 .* is empty"),
        (8, "from 0 to 7, not 8"),
        (None, "from 0 to 7"),
    ):
        with pytest.raises(IllegalMove, match=cause):
            env.step(action)
    assert pickle.dumps(env) == before
    with pytest.raises(OspreyError, match="did you mean 'moves'"):
        osprey_v0.env(actions="move")


def test_an_empty_place_forfeits_only_its_own_game():
    env = gymnasium.make_vec("osprey_env:Osprey-v0", 2, actions="moves")
    env.reset(seed=0)
    with pytest.raises(IllegalMove, match="table 1"):
        env.step(np.array([7, 8]))
    assert env.step(np.array([7, 0]))[4]["forfeit"].tolist() == [True, False]


class Layer:
    """Lays every card, so that the table fills and moves need several pages."""

    def act(self, view, rng):
        return Move(view.hand[0])


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_every_interface_shows_the_same_and_from_policy_plays_it(layout):
    options, rng = {"opponent": Layer(), "seat": 1, **layout}, np.random.default_rng(0)
    single = gymnasium.make("osprey_env:Osprey-v0", rules=CROWDED, **options).unwrapped
    vector = gymnasium.make_vec("osprey_env:Osprey-v0", 1, rules=CROWDED, **options)
    sb3, steps = agents.OspreyVecEnv(CROWDED, 1, seed=6, **options), []

    def policy(*parts):
        nonlocal seen, batches, is_over
        for name, rows in zip(seen, parts, strict=True):
            assert np.array_equal(rows[0], seen[name])
            assert all(np.array_equal(batch[name], rows) for batch in batches)
        action = (
            7 if seen["action_mask"][7:].tolist() == [1] else any_action(seen["action_mask"], rng)
        )
        seen, reward, is_over, _, _ = single.step(action)
        from_vector, from_sb3 = vector.step(np.array([action])), sb3.step(np.array([action]))
        assert from_vector[1:3] == from_sb3[1:3] == ([reward], [is_over])
        if is_over:
            for last in (from_vector[4]["final_obs"][0], from_sb3[3][0]["terminal_observation"]):
                assert all(np.array_equal(last[name], seen[name]) for name in seen)
        batches = from_vector[0], from_sb3[0]
        steps.append(action)
        return [action]

    seen, batches, is_over = single.reset(seed=6)[0], (vector.reset(seed=6)[0], sb3.reset()), False
    while not is_over:
        made = len(single.game.all_moves)
        move = agents.from_policy(policy, **layout).act(single.game.view(), rng)
        assert single.game.all_moves[made] == move
    assert len(steps) > 32  # Some moves took several actions.


def test_the_history_tells_apart_games_that_differ_only_in_the_order_of_moves():
    def seen_after(*moves):
        env = osprey_v0.raw_env(capture="optional", history=True)
        env.reset(options={"deck": range(51, -1, -1), "dealer": 1})
        for move in moves:
            for action in env.game.spell(Move.parse(f"lay {move}")):
                env.step(action)
        return env.observe("player_0")

    one, other = seen_after("Ks", "Kh", "Qs", "Qh"), seen_after("Ks", "Qh", "Qs", "Kh")
    assert np.array_equal(one["observation"], other["observation"])
    assert one["history"][:5].tolist() == [
        [1, 0, 51],
        [1, 1, 50],
        [1, 0, 47],
        [1, 1, 46],
        [0, 0, 0],
    ]
    assert not np.array_equal(one["history"], other["history"])
