import copy
import dataclasses
import math

import numpy as np
import pytest
import torch

import agents
from agents.players.networks.forward_pass import ESTIMATE_GAIN
from agents.training.league.league_games import LeagueGames, Turns
from agents.training.league.members import League
from agents.training.learners.adam import FlatAdam
from agents.training.learners.modules import agent_on, scorer_layers
from agents.training.learners.passes import AutogradPasses, SparsePasses
from agents.training.learners.ppo_kernels import (
    METRICS,
    Objective,
    draw_moves,
    loss_gradient,
    plain_loss,
)
from agents.training.learners.rollout import CHOICE, Rollout, rows_of
from agents.training.learners.sparse_kernels import WIDEST_SPARSE
from osprey_env import IllegalMove, Rules, Tables, Views, feature_names
from osprey_env.core.players.player_agent import PlayerAgent
from tests.agents.training.runs import TINY, state_of
from tests.helpers import network_of, player, positions


def choose(rollout, seat, value, rewards=(0, 0, 0), *, ends=False):
    """A turn at one table of three seats. Returns its moves' features."""
    moves = (tables := Tables(Rules(3), 1, seed=round(value * 100))).legal_moves()
    turns = Turns(np.array([0]), np.array([seat]), moves, tables.views([0]), tables.full_state)
    rollout.open(turns)[0]["value"] = value
    rollout.add_rewards(np.array([rewards], float), np.array([ends]))
    return moves.features()


def test_returns_at_three_seats_over_two_rounds():
    rollout = Rollout(1, 3, False)
    choose(rollout, 0, 0.3)
    choose(rollout, 1, 0.4)
    choose(rollout, 2, 0.2, (0.1, -0.1, 0))  # The first round ends.
    choose(rollout, 1, 0.6)
    choose(rollout, 0, 0.5)
    choose(rollout, 1, 0.8, (-0.1, 1.1, 0), ends=True)
    choose(rollout, 2, 0.9, (5, 5, 5))  # The next game.
    assert rollout.closed == 6
    assert rollout.take(6, 0.5)["lambda_return"] == pytest.approx(
        [
            0.3,  # 0.1 + (0.5 - 0.1) / 2
            0.675,  # -0.1 + (0.6 + 0.95) / 2
            0,  # Seat 2 never chose again.
            0.95,  # (0.8 + 1.1) / 2
            -0.1,
            1.1,
        ]
    )


def test_choices_that_are_left_over_keep_their_rewards_and_features():
    rollout = Rollout(1, 3, False)
    choose(rollout, 0, 0.3)
    waiting = choose(rollout, 1, 0.4, (0.1, 0.2, 0))
    spare = choose(rollout, 0, 0.5)
    last = choose(rollout, 0, 0.7, (0.3, 0, 0))
    assert rollout.take(1, 0.5)["lambda_return"] == pytest.approx([0.7])  # 0.1 + (0.5 + 0.7) / 2
    rollout.drop_taken()
    rollout.add_rewards(np.array([[0, 1.0, 0]]), np.array([True]))
    choices = rollout.take(3, 0.5)
    assert choices["lambda_return"] == pytest.approx([1.2, 0.7, 0.3])
    assert np.array_equal(rollout.features[rows_of(choices)], np.vstack([waiting, spare, last]))


def choices_with(**columns):
    choices = np.zeros(len(columns["rows"]), CHOICE)
    for name, column in columns.items():
        choices[name] = column
    return choices


def loss_of(outputs, choices, advantages, objective, magnet_outputs=None):
    gradient, buffer, metrics = np.empty_like(outputs), np.empty((4, len(outputs))), np.zeros(6)
    both = outputs, outputs if magnet_outputs is None else magnet_outputs
    loss_gradient(objective, *both, choices, np.array(advantages), buffer, gradient, metrics)
    return gradient, dict(zip(METRICS, metrics, strict=True))


def test_the_loss_of_two_choices():
    """Their chances are 1/4, 3/4 and 1/2, 1/2. The ratios are 3/2, which is clipped, and 1."""
    outputs = np.array([[0, 0], [math.log(3), 0], [0, 0.5], [0, 0.5]], np.float32)
    choices = choices_with(rows=[2, 2], taken=[1, 0], logprob=math.log(0.5), lambda_return=[1, 0])
    gradient, metrics = loss_of(outputs, choices, [1.0, -2.0], Objective(50.0, 0.2, 0.0, 3.0, 0.0))
    assert metrics == pytest.approx(
        {
            "policy_gradient_loss": (-1.2 + 2) / 2,
            "value_loss": (1 + 0.25) / 2,
            "entropy": (math.log(4) - 0.75 * math.log(3) + math.log(2)) / 2,
            "approx_kl": (0.5 - math.log(1.5)) / 2,
            "clip_fraction": 0.5,
            "magnet_kl": 0,
        }
    )
    assert gradient == pytest.approx(np.array([[0, 0], [0, -3], [0.5, 1.5], [-0.5, 0]]))


@pytest.mark.parametrize(
    "changes", [{}, {"kl_weight": 0.7}, {"clip_range": 0.4}, {"estimate_gain": 5.0}], ids=str
)
def test_the_kernels_gradient_is_that_of_the_plain_loss(changes):
    objective = Objective(50.0, 0.2, 0.4, 3.0, 0.0)._replace(**changes)
    rng = np.random.default_rng(0)
    rows, (targets, advantages) = rng.integers(1, 7, 200), rng.normal(size=(2, 200))
    old_logs = np.log(1 / rows) + rng.normal(0, 0.3, 200)
    choices = choices_with(
        rows=rows, taken=rng.integers(rows), logprob=old_logs, lambda_return=targets
    )
    outputs, magnet = rng.normal(0, (0.5, 0.01), (2, rows.sum(), 2)).astype(np.float32)

    leaf = torch.tensor(outputs, requires_grad=True)
    parts = (each.split(rows.tolist()) for each in (leaf, torch.tensor(magnet)))
    loss = sum(
        plain_loss(objective, *each) for each in zip(*parts, choices, advantages, strict=True)
    )
    (loss / len(rows)).backward()

    gradient, metrics = loss_of(outputs, choices, advantages, objective, magnet)
    assert 0.2 < metrics["clip_fraction"] < 0.9
    assert gradient == pytest.approx(leaf.grad.numpy(), abs=1e-6)


@pytest.mark.parametrize("widths", [(5,), (64, 33, 7), (130, WIDEST_SPARSE)])
def test_the_sparse_passes_agree_with_autograd(widths):
    torch.manual_seed(0)
    first = scorer_layers(widths, False, orthogonal=False)
    features = (
        torch.randn(200, len(feature_names())) * (torch.rand(200, len(feature_names())) < 0.4)
    ).numpy()
    rows, deltas = torch.randperm(200)[:150].numpy(), torch.randn(150, 2).numpy()
    found = []
    for kind, module in ((AutogradPasses, copy.deepcopy(first)), (SparsePasses, first)):
        passes = kind(module)
        for _ in range(2):
            outputs = passes.forward(features, rows)
            passes.backward(deltas)
        gradient = np.concatenate([part.grad for part in module.parameters()], None)
        assert passes.weights.grad.norm() == pytest.approx(np.linalg.norm(gradient), rel=1e-4)
        found.append(np.concatenate([outputs, gradient], None))
    assert found[0] == pytest.approx(found[1], abs=1e-4)


def test_moves_are_drawn_by_their_chances():
    one = [[0, 0], [math.log(3) - ESTIMATE_GAIN * 0.2, 0.2], [-1000, 0]]
    outputs, choices = np.array(one * 4, np.float32), choices_with(rows=[3] * 4)
    draw_moves(outputs, ESTIMATE_GAIN, np.array([0, 0.24, 0.26, 1]), np.empty((2, 12)), choices)
    assert choices["taken"].tolist() == [0, 0, 1, 1]
    assert np.exp(choices["logprob"]) == pytest.approx([0.25, 0.25, 0.75, 0.75], abs=1e-5)
    assert choices["value"] == pytest.approx([0.15] * 4, abs=1e-5)


def games_with(opponents=None, **settings):
    league = League(
        {name: player(each) for name, each in (opponents or {}).items()}, has_self=not opponents
    )
    return LeagueGames(agents.TrainConfig(tables=16, **settings), league, 0)


def test_every_seat_chooses_and_its_rewards_add_up_to_its_share_of_the_win():
    games, totals, seats, ended, was_shaped = (
        games_with(players=3, rounds=3),
        np.zeros((16, 3)),
        set(),
        0,
        False,
    )
    while ended < 40:
        turns = games.turns()
        assert np.diff(turns.moves.offsets).min() > 1
        seats |= set(turns.seats)
        rewards, finished = games.step(np.zeros_like(turns.seats))
        totals += rewards
        was_shaped |= rewards[~finished].any()
        for shares in totals[finished].round(6):
            assert sorted(shares) in ([0, 0, 1], [0, 0.5, 0.5], [0.333333] * 3)
        totals[finished], ended = 0, ended + finished.sum()
    assert was_shaped and seats == {0, 1, 2}


def test_the_learner_holds_one_side_against_a_member_of_the_league():
    games, seats, held = (
        games_with({"greedy": agents.load("greedy")}, players=4, teams=2),
        [set() for _ in range(16)],
        set(),
    )
    for _ in range(100):
        turns = games.turns()
        for table, seat in zip(turns.tables, turns.seats, strict=True):
            seats[table].add(seat)
        for table in np.flatnonzero(games.step(np.zeros_like(turns.seats)).finished):
            held.add(tuple(sorted(seats[table])))
            seats[table].clear()
    assert held == {(0, 2), (1, 3)}


def test_a_number_past_a_turns_moves_is_refused():
    games = games_with()
    with pytest.raises(IllegalMove, match="out of range"):
        games.step(np.diff(games.turns().moves.offsets))


def test_a_past_self_on_a_torch_device_plays_like_its_kernel():
    network = network_of("ppo")
    views = Views.of([game.view() for game in positions(Rules(), 0)])
    moves = views.legal_moves()
    on_device, compiled = (
        [
            moves.features()[list(moves).index(move, first)].tolist()
            for first, move in zip(
                moves.offsets, PlayerAgent(agent).act_batch(views, range(len(views))), strict=False
            )
        ]
        for agent in (agent_on("cpu:0", network), network.player())
    )
    assert on_device == compiled  # Moves that tie have the same features.


def test_the_flat_optimiser_agrees_with_torchs_and_resumes_under_another_layout():
    torch.manual_seed(0)
    theirs, ours, padded = torch.zeros(5), torch.zeros(5), torch.zeros(10)
    reference, adam = torch.optim.Adam([theirs], 0.1, eps=1e-5), FlatAdam(ours, torch.arange(5))
    for scale in (0.01, 3, 0.1):
        theirs.grad = torch.randn(5) * scale
        ours.grad, padded.grad = (
            theirs.grad.clone(),
            theirs.grad.repeat_interleave(2) * (torch.arange(10) % 2),
        )
        padded[1::2], resumed = ours, FlatAdam(padded, torch.arange(1, 10, 2))
        resumed.load_state_dict(adam.state_dict())
        torch.nn.utils.clip_grad_norm_(theirs, 0.5)
        reference.step()
        for each in (adam, resumed):
            each.step(0.1)
        assert torch.allclose(ours, theirs, atol=1e-5) and torch.allclose(ours, padded[1::2])


def test_the_agent_is_the_moving_average_of_the_weights_across_a_resume(
    tmp_path, quick_checks, monkeypatch
):
    monkeypatch.setattr("agents.training.loop.trainer._SAVE_SECONDS", -1)  # After every update.
    latest = {}

    def note(progress, share):
        latest[progress.steps] = state_of(tmp_path).tensors["policy.0.weight"]

    for updates in (5, 45):  # From the 37th on, each new one has a share of a tenth.
        config = dataclasses.replace(TINY, steps=512 * updates, layers=(8,))
        returned = agents.train(config, tmp_path, resume=bool(latest), watcher=note)
        average = 0
        for before, weights in enumerate(latest.values()):
            average += max(0.1, 4 / (before + 4)) * (weights - average)
        assert len(latest) == updates and abs(average - weights).max() > 1e-4
        for agent in (returned, agents.load(tmp_path)):
            assert network_of(agent).layers[0].weight == pytest.approx(average, abs=1e-6)


@pytest.mark.parametrize(
    "settings", [{}, {"variant": "escoba", "capture": "optional", "rounds": 2}]
)
def test_a_turn_in_one_kernel_trains_the_weights_that_separate_calls_do(
    settings, tmp_path, monkeypatch, quick_checks
):
    config = agents.TrainConfig(steps=1500, tables=16, batch_size=128, **settings)
    fused = agents.train(config, tmp_path / "fused")
    monkeypatch.setattr("agents.training.learners.move_learner.FusedTurns", lambda *_: None)
    assert agents.train(config, tmp_path / "apart").weights_hash == fused.weights_hash
