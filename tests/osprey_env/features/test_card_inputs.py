"""The inputs that have no hand-made feature, and the networks that learn from them."""

import dataclasses
import itertools

import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecNormalize

import agents
from agents.training.learners.muon import orthogonalised
from osprey_env import OspreyError, Rules, Views, osprey_v0
from tests.agents.training.runs import TINY
from tests.helpers import positions

SHARED, BY_MOVE = 228, 208


def as_set(cards, own, by_rank, by_suit):
    flags = np.isin(range(52), [*cards]).reshape(13, 4)
    return [*own * flags.ravel(), *by_rank * flags.sum(1), *by_suit * flags.sum(0)]


def by_the_docs(view, move):
    rules, seat = view.rules, view.seat
    after = (seat + 1) % rules.players
    sides = rules.side_of(seat), rules.side_of(after)
    piles = [
        [c for s, p in enumerate(view.piles) for c in p if rules.side_of(s) == side]
        for side in sides
    ]
    unseen = set(rules.cards or range(52)).difference(view.hand, view.table, *view.piles)
    pool = [card for card in unseen if card // 4 not in view.barred_ranks[after]]
    won = [move.card, *move.captured] if move.captured else []
    taker = seat if won else view.last_capturer
    return [
        *as_set(unseen, 0.05, 0.4, 0.1),
        *as_set(piles[0], 0.1, 0.02, 0.2),
        *as_set(piles[1], 0.1, 0.02, 0.2),
        *as_set(pool, 0, 1.5 * view.hand_sizes[after] / max(len(pool), 1), 0)[52:65],
        view.pack_size / 20,
        view.pack_size == 0,
        view.hand_sizes[after] / 2,
        (seat - view.dealer - 1) % rules.players / (rules.players - 1),
        *(view.points[side] / 10 for side in sides),
        *(view.sweeps[side] / 2 for side in sides),
        *as_set({*view.hand} - {move.card}, 0.1, 1, 0.3),
        *as_set({*view.table, move.card} - {*won}, 0.1, 1, 0.3),
        *as_set(won, 0.5, 0.5, 0.5),
        0 if taker is None else 1 if rules.side_of(taker) == sides[0] else -1,
    ]


@pytest.mark.parametrize("rules", [Rules(), Rules(4, 2, rounds=2, sweep=1), Rules(3)], ids=str)
def test_they_are_what_the_docs_say(rules):
    for game in itertools.islice(positions(rules, 1), 2 * rules.turns):
        expected = [by_the_docs(game.view(), move) for move in game.legal_moves()]
        found = Views.of([game.view()]).legal_moves().card_inputs()
        assert found == pytest.approx(np.array(expected, float), abs=1e-6)


def test_a_page_holds_them_in_every_environment():
    settings = {"actions": "moves", "inputs": "cards"}
    env = osprey_v0.env(**settings)
    env.reset(seed=1)
    seen, rows = env.last()[0], Views.of([env.game.view()]).legal_moves().card_inputs()
    shared, places, _ = np.split(seen["observation"], [SHARED, SHARED + 8 * BY_MOVE])
    assert np.array_equal(shared, rows[0, :SHARED]) and not places[len(rows) * BY_MOVE :].any()
    assert np.array_equal(places[: len(rows) * BY_MOVE], rows[:, SHARED:].ravel())
    single = gymnasium.make("Osprey-v0", seat=env.game.seat, **settings).reset(seed=1)[0]
    vector = gymnasium.make_vec("Osprey-v0", 1, seat=env.game.seat, **settings).reset(seed=1)[0]
    assert np.array_equal(single["observation"], seen["observation"])
    assert np.array_equal(vector["observation"][0], seen["observation"])
    with pytest.raises(OspreyError, match='need actions="moves"'):
        osprey_v0.env(inputs="cards")


def test_a_policy_on_pages_plays_as_a_scorer_of_rows():
    weights = np.random.default_rng(0).normal(size=BY_MOVE)

    def policy(pages, masks):
        return np.where(masks, pages[:, SHARED:-1].reshape(-1, 8, BY_MOVE) @ weights, -1e9).argmax(
            1
        )

    paged = agents.from_policy(policy, actions="moves", inputs="cards")
    scorer = agents.from_scorer(lambda rows: rows[:, SHARED:] @ weights, inputs="cards")
    views = [game.view() for game in itertools.islice(positions(Rules(), 1), 90)]
    views = Views.of([view for view in views if len(view.legal_moves()) <= 8])
    seeds = np.zeros(len(views), int)
    assert paged.act_batch(views, seeds) == scorer.act_batch(views, seeds)


def test_a_stock_model_on_them_loads_unless_they_were_normalised(tmp_path):
    for name, wrap in (("plain", lambda env: env), ("normalised", VecNormalize)):
        env = wrap(agents.OspreyVecEnv(Rules(), 4, actions="moves", inputs="cards"))
        model = MaskablePPO("MultiInputPolicy", env, n_steps=4, batch_size=16, n_epochs=1)
        model.learn(1).save(tmp_path / name)
    assert not agents.tournament([f"sb3:{tmp_path}/plain.zip", "random"], decks=5).faults
    with pytest.raises(OspreyError, match="VecNormalize"):
        agents.load(f"sb3:{tmp_path}/normalised.zip")


@pytest.mark.parametrize(
    "settings", [{}, {"layers": (300,)}, {"algorithm": "distil", "teacher": "greedy"}], ids=str
)
def test_the_policy_cards_trains_resumes_and_starts_another_run(settings, tmp_path, quick_checks):
    config = dataclasses.replace(TINY, policy="cards", **settings)
    first = agents.train(config, tmp_path / "run")
    longer = agents.train(dataclasses.replace(config, steps=2048), tmp_path / "run", resume=True)
    assert first.weights_hash != longer.weights_hash == agents.load(tmp_path / "run").weights_hash
    frozen = dataclasses.replace(TINY, init=str(tmp_path / "run"), learning_rate=0)
    moves = [
        agent.act_batch(Views.of([next(positions(Rules(), s)).view() for s in range(30)]), [0] * 30)
        for agent in (longer, agents.train(frozen, tmp_path / "next"))
    ]
    assert moves[0] == moves[1]
    with pytest.warns(UserWarning, match="was trained for"):
        agents.tournament([longer, "random"], Rules(variant="scopa"), decks=1)


@pytest.mark.slow
def test_the_policy_cards_learns(tmp_path, quick_checks):
    agent = agents.train(agents.task("cards").config(steps=500_000), tmp_path / "run")
    assert agents.tournament([agent, "greedy"], decks=2000).score_of(0).low > 0.5


@pytest.mark.parametrize("shape", [(16, 40), (40, 16)])
def test_muon_keeps_a_steps_directions_and_levels_their_lengths(shape):
    matrix = torch.tensor(
        np.random.default_rng(0).normal(size=shape) * np.geomspace(1, 20, shape[1])
    )
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    found = left.T @ orthogonalised(matrix) @ right.T
    assert found.numpy() == pytest.approx(np.diag(found.diag()), abs=1e-9)
    assert 0.6 < found.diag().min() < found.diag().max() < 1.3
