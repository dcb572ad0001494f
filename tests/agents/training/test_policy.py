from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.vec_env import SubprocVecEnv

import agents
from agents.training import policy as scorer
from agents.training.league import MAX_PAST_SELVES, League, LeagueEnv
from osprey_env import OspreyError, Rules, Views
from tests.helpers import fullest_table, positions


@pytest.fixture
def policy():
    env = agents.OspreyVecEnv(Rules(), 1)
    made = agents.MoveScorerPolicy(
        env.observation_space, env.action_space, lambda _: 0, (128, 128), 50
    )
    scorer.adopt_network(made, agents.load("ppo").network_for(Rules(3)))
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
    env = LeagueEnv([Rules(3, rounds=3)], 16, League({}, has_self=True))
    env.seat_league(agents.load("greedy"))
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
    league.note(np.array([1, 2] * 500), np.array([0.4, -0.1] * 500))
    own, easy, hard = league.draw_up(agents.load("ppo"))[1]
    assert hard > 2 * easy and own == pytest.approx(easy + hard)
    network = agents.load("ppo").network_for(Rules())
    for number in range(MAX_PAST_SELVES):
        league.admit(f"past {number}", network)
    league.members[3].edge = 0.2
    league.admit("new", network)
    assert [member.name for member in league.members[:5]] == [
        "random",
        "champion",
        "past 0",
        "new",
        "past 2",
    ]
