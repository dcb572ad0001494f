from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import wrappers
from sb3_contrib import MaskablePPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack, VecNormalize

import agents
from agents.training import policy as scorer
from agents.training.config import MAX_PAST_SELVES
from agents.training.league.members import League, Member
from agents.training.learners.modules import load_weights
from agents.training.learners.sb3 import LeagueEnv
from osprey_env import OspreyError, Rules, Views
from tests.helpers import fullest_table, network_of, player, positions


@pytest.fixture
def policy():
    env = agents.OspreyVecEnv(Rules(), 1)
    made = agents.MoveScorerPolicy(
        env.observation_space, env.action_space, lambda _: 0, (128, 128), 50
    )
    load_weights(network_of("ppo", Rules(3)), made.scorer)
    return made


def tensors(positions):
    return {
        "observation": torch.tensor(np.array([each.observe().observation for each in positions]))
    }


def test_a_moves_actions_multiply_to_the_probability_that_the_compiled_network_gives_it(policy):
    for game in positions(Rules(3, capture="optional", rounds=2), 0):
        for move, expected in agents.advise(
            agents.load("ppo"), game.view(), np.random.default_rng(0)
        ).ranking:
            trial, log_chance = game.clone(), 0
            for action in game.spell(move):
                log_chance += policy.evaluate_actions(tensors([trial]), torch.tensor([action]))[
                    1
                ].item()
                trial.step(action)
            assert np.exp(log_chance) == pytest.approx(expected, abs=1e-3)


def test_samples_follow_the_probabilities_and_are_legal(policy):
    torch.manual_seed(0)
    view = next(
        game.view()
        for game in positions(Rules(), 0)
        if not any(m.captured for m in game.legal_moves())
    )
    actions, _, log_chances = policy(tensors([view] * 4000))
    for action in actions.unique():
        assert view.observe().action_mask[action]
        expected = log_chances[actions == action][0].exp().item()
        assert (actions == action).float().mean().item() == pytest.approx(expected, abs=0.03)


def test_chunks_change_neither_values_nor_gradients_on_the_fullest_table(policy, monkeypatch):
    def gradient():
        policy.zero_grad()
        sum(
            part.sum()
            for part in policy.evaluate_actions(
                tensors([fullest_table()] * 3), torch.tensor([36, 37, 38])
            )
        ).backward()
        return policy.scorer[0].weight.grad.clone()

    whole = gradient()
    monkeypatch.setattr(scorer, "_CHUNK", 5000)
    assert whole.abs().max() > 0.1 and torch.allclose(gradient(), whole, atol=0.01, rtol=0.01)


def test_normalised_observations_are_refused(policy):
    with pytest.raises(OspreyError, match="must not be normalised"):
        policy({"observation": torch.randn(2, 594)})


@pytest.mark.parametrize("is_fast", [True, False])
def test_a_saved_scorer_loads_and_predicts(is_fast, tmp_path):
    env = agents.OspreyVecEnv(Rules(), 2) if is_fast else gymnasium.make("osprey_env:Osprey-v0")
    model = MaskablePPO(agents.MoveScorerPolicy, env, n_steps=64, n_epochs=1).learn(64)
    model.save(tmp_path / "model.zip")
    seen = model.env.reset()
    actions = MaskablePPO.load(tmp_path / "model.zip").predict(seen, deterministic=True)[0]
    assert np.array_equal(
        actions, model.policy(model.policy.obs_to_tensor(seen)[0], deterministic=True)[0]
    )


@pytest.mark.slow
def test_stock_maskable_ppo_trains_in_subprocesses_and_enters_by_its_prefix_alone(tmp_path):
    env = SubprocVecEnv(
        [lambda: gymnasium.make("osprey_env:Osprey-v0", on_illegal="raise")], "spawn"
    )
    model = MaskablePPO("MultiInputPolicy", env, n_steps=64, n_epochs=1, seed=0).learn(128)
    env.close()
    model.save(tmp_path / "model.zip")
    with pytest.raises(OspreyError, match="sb3:"):
        agents.load(tmp_path / "model.zip")

    def stock(observations, masks):
        seen = {"observation": observations, "action_mask": masks}
        return model.predict(seen, action_masks=masks, deterministic=True)[0]

    generator = torch.get_rng_state()
    loaded = agents.load(f"sb3:{tmp_path / 'model.zip'}")
    assert torch.equal(torch.get_rng_state(), generator)
    views = Views.of([game.view() for game in positions(Rules(), 0)])
    assert loaded.act_batch(views, range(48)) == agents.from_policy(stock).act_batch(
        views, range(48)
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("algorithm", [PPO, A2C, DQN])
def test_a_model_without_masks_plays_its_favourite_legal_action(algorithm, tmp_path):
    options = {"buffer_size": 100} if algorithm is DQN else {}
    model = algorithm("MultiInputPolicy", gymnasium.make("osprey_env:Osprey-v0"), seed=0, **options)
    head = model.q_net.q_net[-1] if algorithm is DQN else model.policy.action_net
    liking = np.random.default_rng(0).permutation(52)
    head.bias.data += 10 * torch.tensor(liking)
    model.save(tmp_path / "model.zip")
    views = Views.of([game.view() for game in positions(Rules(), 0)])
    expected = agents.from_policy(lambda _, masks: (masks * (liking + 1)).argmax(1))
    loaded = agents.load(f"sb3:{tmp_path / 'model.zip'}")
    assert loaded.act_batch(views, range(48)) == expected.act_batch(views, range(48))


def trained_behind(wrapper, tmp_path, vec_wrapper=lambda env: env):
    env = vec_wrapper(DummyVecEnv([lambda: wrapper(gymnasium.make("osprey_env:Osprey-v0"))]))
    kind = "MultiInputPolicy" if env.observation_space.shape is None else "MlpPolicy"
    model = MaskablePPO(kind, env, n_steps=16, batch_size=16, n_epochs=1, seed=0).learn(16)
    model.save(tmp_path / "model.zip")
    return model, f"sb3:{tmp_path / 'model.zip'}"


def as_floats(env):
    return wrappers.DtypeObservation(wrappers.FlattenObservation(env), np.float32)


@pytest.mark.parametrize(
    ("wrapper", "vec_wrapper"),
    [
        (wrappers.FlattenObservation, lambda env: env),
        (lambda env: wrappers.FilterObservation(env, ["observation"]), lambda env: env),
        (as_floats, lambda env: VecNormalize(env, norm_obs=False)),
    ],
)
def test_a_model_from_behind_a_plain_wrapper_plays_as_it_was_trained(
    wrapper, vec_wrapper, tmp_path
):
    model, source = trained_behind(wrapper, tmp_path, vec_wrapper)
    env, loaded = wrapper(gymnasium.make("osprey_env:Osprey-v0")), agents.load(source)
    (seen, info), is_over = env.reset(seed=1), False
    while not is_over:
        game = env.unwrapped.game
        expected = loaded.act(game.view(), np.random.default_rng(0))
        action = model.predict(seen, action_masks=info["action_mask"], deterministic=True)[0]
        assert action in game.spell(expected)
        seen, _, is_over, _, info = env.step(action)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("wrapper", "vec_wrapper", "named"),
    [
        (lambda env: env, VecNormalize, "VecNormalize"),
        (as_floats, VecNormalize, "VecNormalize"),
        (lambda env: env, lambda env: VecFrameStack(env, 2), "VecFrameStack"),
        (
            lambda env: wrappers.NormalizeObservation(as_floats(env)),
            lambda env: env,
            "NormalizeObs",
        ),
        (
            lambda env: wrappers.RescaleObservation(as_floats(env), 0, 1),
            lambda env: env,
            "RescaleObs",
        ),
    ],
)
def test_a_model_from_behind_any_other_wrapper_is_refused_by_name(
    wrapper, vec_wrapper, named, tmp_path
):
    with pytest.raises(OspreyError, match=f"{named}.*from_policy"):
        agents.load(trained_behind(wrapper, tmp_path, vec_wrapper)[1])


@pytest.mark.parametrize("wrapper", [lambda env: env, wrappers.FlattenObservation])
@pytest.mark.parametrize("layout", [{"actions": "moves"}, {"history": True}], ids=str)
def test_a_model_plays_in_the_layout_that_it_was_trained_on(layout, wrapper, tmp_path):
    def wrapped(_):
        return wrapper(gymnasium.make("osprey_env:Osprey-v0", capture="optional", **layout))

    model, source = trained_behind(wrapped, tmp_path)
    env, loaded = wrapped(None), agents.load(source)
    (seen, info), game = env.reset(seed=1), env.unwrapped.game
    while not game.is_over:
        made, move = len(game.history), loaded.act(game.view(), np.random.default_rng(0))
        while len(game.history) == made:
            action = model.predict(seen, action_masks=info["action_mask"], deterministic=True)[0]
            seen, _, _, _, info = env.step(action)
        assert game.history[made] == move
    with pytest.raises(OspreyError, match="VecNormalize"):
        agents.load(trained_behind(wrapped, tmp_path, VecNormalize)[1])


def test_a_normalised_model_is_still_refused_after_it_is_loaded_and_saved(tmp_path):
    trained_behind(lambda env: env, tmp_path, VecNormalize)
    MaskablePPO.load(tmp_path / "model.zip", agents.OspreyVecEnv(Rules(), 1)).save(
        tmp_path / "again.zip"
    )
    with pytest.raises(OspreyError, match="VecNormalize"):
        agents.load(f"sb3:{tmp_path / 'again.zip'}")


def test_a_mask_that_is_narrower_than_the_legal_one_is_obeyed(policy):
    view = next(game.view() for game in positions(Rules(), 0) if game.action_mask().sum() > 2)
    seen, (first, second, *_) = tensors([view] * 200), np.flatnonzero(view.observe().action_mask)
    free = policy.get_distribution(seen).distribution.probs[0].double()
    masks = np.tile(np.isin(range(52), [first, second]), (200, 1))
    actions, _, log_chances = policy(seen, action_masks=masks)
    assert set(actions.tolist()) <= {first, second}
    assert torch.allclose(
        log_chances.exp().double(), free[actions] / (free[first] + free[second]), atol=1e-4
    )
    assert torch.equal(policy.evaluate_actions(seen, actions, torch.tensor(masks))[1], log_chances)
    with pytest.raises(OspreyError, match="every legal action"):
        policy(seen, action_masks=np.zeros_like(masks))


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"clip_range_vf": 0.2}, "clip_range_vf"),
        ({"policy_kwargs": {"activation_fn": torch.nn.Tanh}}, "activation_fn"),
        ({"policy_kwargs": {"share_features_extractor": False}}, "share_features_extractor"),
        ({"policy_kwargs": {"net_arch": {"pi": [8], "vf": [8]}}}, "net_arch"),
    ],
)
def test_a_setting_that_the_move_scorer_cannot_obey_is_refused(options, named):
    with pytest.raises(OspreyError, match=named):
        MaskablePPO(
            agents.MoveScorerPolicy, agents.OspreyVecEnv(Rules(), 2), n_steps=32, **options
        ).learn(64)


def test_a_model_that_was_saved_with_such_a_setting_still_opens(tmp_path):
    options = {"policy_kwargs": {"activation_fn": torch.nn.Tanh}}
    MaskablePPO(agents.MoveScorerPolicy, agents.OspreyVecEnv(Rules(), 2), **options).save(
        tmp_path / "m.zip"
    )
    assert not agents.tournament([f"sb3:{tmp_path / 'm.zip'}", "random"], decks=2).faults


def test_the_vec_env_keeps_sb3s_contract():
    env = agents.OspreyVecEnv(Rules(), 4, seed=0)
    first = env.reset()["observation"]
    assert env.has_attr("action_masks") and not env.has_attr("absent")
    with pytest.raises(AttributeError):
        env.get_attr("absent")
    assert np.array_equal(env.env_method("action_masks", indices=[2]), env.action_masks()[[2]])
    env.seed(1)
    assert not {row.tobytes() for row in first} & {
        row.tobytes() for row in env.reset()["observation"]
    }


def test_the_vec_env_obeys_or_refuses_what_it_inherits():
    env = agents.OspreyVecEnv(Rules(4, 2), 2, seed=0)
    for refused in (
        lambda: env.set_options({"dealer": 1}),
        lambda: env.set_options([{}, {"dealer": 1}]),
        lambda: env.set_attr("opponent", "expert", indices=[0]),
        lambda: env.set_attr("seat", 1),
        lambda: env.set_attr("render_mode", "ansi"),
        env.action_masks,
    ):
        with pytest.raises(OspreyError):
            refused()
    env.set_options([{}, {}])
    asked = []
    partner = SimpleNamespace(act=lambda view, rng: asked.append(view) or view.legal_moves()[0])
    env.set_attr("partner", partner, indices=[0, 1])
    env.step(env.reset()["action_mask"].argmax(1))
    assert asked


def test_shaping_adds_up_to_the_win():
    env = LeagueEnv(agents.TrainConfig(players=3, rounds=3, tables=16), League({}, has_self=True))
    env.seat_league(player("greedy"))
    seen, totals, was_shaped, games = env.reset(), np.zeros(16), False, 0
    for _ in range(120):
        seen, rewards, finished, infos = env.step(seen["action_mask"].argmax(1))
        totals += rewards
        was_shaped |= rewards[~finished].any()
        for game in np.flatnonzero(finished):
            assert totals[game] == pytest.approx(infos[game]["score"], abs=1e-6)
            totals[game], games = 0, games + 1
    assert was_shaped and games >= 16


def test_the_league_favours_those_that_trouble_the_learner_and_drops_the_most_beaten():
    league = League({name: agents.load(name) for name in ("random", "champion")}, has_self=True)
    league.record_results(np.array([1, 2] * 500), np.array([0.4, -0.1] * 500))
    own, easy, hard = league.odds()
    assert hard > 2 * easy and own == pytest.approx(easy + hard)
    network = network_of("ppo")
    for number in range(MAX_PAST_SELVES):
        league.add_past_self(Member(f"past {number}", network.player(), network))
    league.members[3].edge = 0.2
    league.add_past_self(Member("new", network.player(), network))
    assert [member.name for member in league.members[:5]] == [
        "random",
        "champion",
        "past 0",
        "new",
        "past 2",
    ]
