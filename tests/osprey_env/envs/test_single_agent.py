import functools
import io
import pickle
import random
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.env_checker import check_env as check_for_sb3

import agents
from osprey_env import Game, IllegalMove, OspreyError, Record, Rules, osprey_v0
from tests.helpers import EVERY_TABLE, any_action

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def make(**options):
    return gymnasium.make("osprey_env:Osprey-v0", **options).unwrapped


def make_vec(count, **options):
    return gymnasium.make_vec("osprey_env:Osprey-v0", count, **options)


class Spy:
    """Plays its first legal move, and notes the seats that it was asked for."""

    def __init__(self):
        self.seats = set()

    def act(self, view, rng):
        self.seats.add(view.seat)
        self.rng = rng
        return view.legal_moves()[0]


@pytest.mark.parametrize("players", [2, 5])
def test_both_checkers_pass(players):
    check_env(make(players=players, opponent=agents.load("expert")))
    check_for_sb3(make(players=players))


@pytest.mark.parametrize("rules", EVERY_TABLE, ids=str)
def test_whole_legal_games_repeat_stay_in_their_space_and_add_up(rules):
    def play(seed):
        env = make(players=rules.players, teams=rules.teams, rounds=3, reward="points")
        (seen, info), rng = env.reset(seed=seed), np.random.default_rng(0)
        steps, total, is_over = [], 0, False
        while not is_over:
            assert np.array_equal(env.action_masks(), seen["action_mask"])
            seen, reward, is_over, _, info = env.step(any_action(seen["action_mask"], rng))
            assert env.observation_space.contains(seen)
            assert np.array_equal(seen["observation"], env.game.observe(info["seat"]).observation)
            steps.append(((seen, info), pickle.dumps((seen, info))))
            total += reward
        assert all(pickle.dumps(given) == then for given, then in steps)
        side = rules.side_of(info["seat"])
        assert (total, info["score"]) == (env.game.points[side], env.game.scores[side])
        return Record.of(env.game)

    assert play(1) == play(1) != play(2)


def test_single_vector_and_sb3_envs_show_and_pay_the_same():
    rules, rng = Rules(3, rounds=2, capture="played"), np.random.default_rng(0)
    options = {"opponent": Spy(), "seat": 1}
    single, vector = make(rules=rules, **options), make_vec(1, rules=rules, **options)
    sb3 = agents.OspreyVecEnv(rules, 1, seed=6, **options)
    seen, batches = single.reset(seed=6)[0], (vector.reset(seed=6)[0], sb3.reset())
    assert single.game.view(1).hand == Game(rules, 6).hands[1]
    for _ in range(100):
        assert all(np.array_equal(batch[key][0], seen[key]) for batch in batches for key in seen)
        action = any_action(seen["action_mask"], rng)
        seen, reward, is_over, _, info = single.step(action)
        from_vector, from_sb3 = vector.step(np.array([action])), sb3.step(np.array([action]))
        assert from_vector[1:3] == from_sb3[1:3] == ([reward], [is_over])
        if is_over:
            for last in (from_vector[4]["final_obs"][0], from_sb3[3][0]["terminal_observation"]):
                assert np.array_equal(last["observation"], seen["observation"])
            assert (
                from_vector[4]["final_info"]["score"][0] == from_sb3[3][0]["score"] == info["score"]
            )
            seen = single.reset()[0]
        batches = from_vector[0], from_sb3[0]


@pytest.mark.parametrize("count", [None, 5])
def test_the_partner_and_the_opponent_take_their_own_seats(count):
    partner, opponent = Spy(), Spy()
    options = {"players": 6, "teams": 3, "seat": 1, "partner": partner, "opponent": opponent}
    env = make(**options) if count is None else make_vec(count, **options)
    seen, _ = env.reset(seed=12345)
    for _ in range(4):
        seen = env.step(seen["action_mask"].argmax(axis=-1))[0]
    assert (partner.seats, opponent.seats) == ({4}, {0, 2, 3, 5})
    assert opponent.rng.bit_generator.seed_seq.entropy != 12345


def test_the_seat_is_drawn_evenly():
    assert np.bincount(make_vec(3000, players=3).reset(seed=0)[1]["seat"]).min() > 900
    assert {make(players=3).reset(seed=seed)[1]["seat"] for seed in range(20)} == {0, 1, 2}


@pytest.mark.parametrize("mode", [AutoresetMode.SAME_STEP, AutoresetMode.NEXT_STEP])
def test_the_native_vector_env_declares_and_keeps_its_mode(mode):
    env = make_vec(16, autoreset_mode=mode)
    assert type(env).__name__ == "OspreyVectorEnv" and env.metadata["autoreset_mode"] == mode
    (seen, _), games = env.reset(seed=0), 0
    for _ in range(80):
        seen, _, finished, _, _ = env.step(seen["action_mask"].argmax(axis=1))
        assert env.observation_space.contains(seen)
        assert np.array_equal(
            ~seen["action_mask"].any(axis=1), finished & (mode == AutoresetMode.NEXT_STEP)
        )
        games += finished.sum()
    assert games >= 32


def test_a_vector_env_forfeits_only_the_offending_game_or_raises():
    env, strict = make_vec(3), make_vec(3, on_illegal="raise")
    masks = env.reset(seed=0)[0]["action_mask"]
    strict.reset(seed=0)
    actions = np.array([masks[0].argmax(), masks[1].argmin(), masks[2].argmax()])
    with pytest.warns(UserWarning, match="table 1"):
        _, rewards, finished, _, info = env.step(actions)
    assert (rewards.tolist(), finished.tolist()) == ([0, -5, 0], info["forfeit"].tolist())
    with pytest.raises(IllegalMove, match="table 1"):
        strict.step(actions)
    assert np.array_equal(strict.action_masks(), masks)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("exprt", "did you mean 'expert'"), ("py:mine.py:act", r"pass agents.load\('py:mine.py:act'")],
)
def test_only_a_built_in_agent_can_be_named(name, cause):
    with pytest.raises(OspreyError, match=cause):
        make(opponent=name)


@pytest.mark.parametrize("count", [None, 3])
def test_a_spec_with_rules_and_agents_survives_json(count):
    def first_steps(env):
        seen, steps = env.reset(seed=3)[0], []
        for _ in range(8):
            seen = env.step(seen["action_mask"].argmax(axis=-1))[0]
            steps.append(seen["observation"].tobytes())
        return steps

    names = {"opponent": "search:worlds=2", "partner": "greedy"}
    objects = {role: agents.load(name) for role, name in names.items()}
    make_env = make if count is None else functools.partial(make_vec, count)
    stored = make_env(rules=Rules(4, 2, target=3), **names).spec.to_json()
    rebuild = gymnasium.make if count is None else gymnasium.make_vec
    rebuilt = rebuild(gymnasium.envs.registration.EnvSpec.from_json(stored))
    assert first_steps(rebuilt) == first_steps(make_env(rules=Rules(4, 2, target=3), **objects))


@pytest.mark.parametrize("was_reset", [False, True])
@pytest.mark.parametrize(
    "make_env",
    [
        osprey_v0.env,
        osprey_v0.parallel_env,
        make,
        lambda: make_vec(1),
        lambda: agents.OspreyVecEnv(Rules(), 1),
    ],
)
def test_copies_of_an_env_that_was_never_seeded_deal_different_cards(make_env, was_reset):
    def deal(env):
        env.reset()
        return (env._games.tables.game(0) if hasattr(env, "_games") else env.game).hands

    env = make_env()
    if was_reset:
        env.reset()
    copies = [pickle.loads(pickle.dumps(env)) for _ in range(8)]
    assert len({deal(each) for each in copies * 2}) == 16


@pytest.mark.parametrize("count", [None, 2])
def test_a_learner_without_masks_is_told_of_them_once(count):
    env = make() if count is None else make_vec(count)
    with pytest.warns(UserWarning, match="MaskablePPO") as warned:
        for seed in range(5):
            assert np.all(env.step(env.reset(seed=seed)[0]["action_mask"].argmin(-1))[4]["forfeit"])
    assert len(warned) == 1


def test_observation_wrappers_work_on_a_vector_env_that_restarts_in_the_next_step():
    env = gymnasium.wrappers.vector.FlattenObservation(make_vec(2, autoreset_mode="NextStep"))
    assert env.reset(seed=0)[0].shape == (2, 646)


@pytest.mark.parametrize("make_env", [make, osprey_v0.env, osprey_v0.parallel_env])
def test_an_attribute_is_obeyed_or_refused(make_env):
    env = make_env()
    env.reset()
    env.render_mode = "ansi"
    assert "Table" in env.render()
    with pytest.raises(OspreyError):
        env.render_mode = "oils"
    with pytest.raises(AttributeError):
        env.rules = Rules(3)


def test_rendering_for_a_person_fits_a_windows_code_page(monkeypatch):
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    make(render_mode="human").reset(options={"deck": range(52)})
    assert b"|  c| |  d| |  h| |  s|" in sys.stdout.buffer.getvalue()


def test_record_video_writes_a_film(tmp_path):
    pytest.importorskip("moviepy")
    env = gymnasium.wrappers.RecordVideo(
        make(players=6, render_mode="rgb_array"), str(tmp_path / "v")
    )
    (seen, _), is_over = env.reset(seed=0), False
    while not is_over:
        seen, _, is_over, _, _ = env.step(seen["action_mask"].argmax())
    env.close()
    assert next((tmp_path / "v").glob("*.mp4")).stat().st_size > 10_000


def test_no_env_or_player_touches_a_global_generator():
    def global_states():
        return pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002

    before = global_states()
    for name in (
        "random",
        "greedy",
        "expert",
        "ppo",
        "search:worlds=2",
        "ismcts:iterations=9",
        "champion:worlds=2",
    ):
        for env in (make(opponent=agents.load(name)), make_vec(2, opponent=agents.load(name))):
            env.step(env.reset()[0]["action_mask"].argmax(axis=-1))
    for env in (osprey_v0.env(), osprey_v0.parallel_env(), agents.OspreyVecEnv(Rules(), 2, seed=1)):
        env.reset()
    assert global_states() == before


@pytest.mark.parametrize("count", [None, 2])
def test_the_opponent_can_be_replaced(count):
    env, spy = make(seat=0) if count is None else make_vec(count, seat=0), Spy()
    for opponent in ("expert", spy):
        env.opponent = opponent
        env.step(env.reset(seed=0)[0]["action_mask"].argmax(-1))
        env.step(env.action_masks().argmax(-1))
    assert spy.seats == {1}
