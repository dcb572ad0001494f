import dataclasses
import json
import shutil

import numpy as np
import pytest
import torch

import agents
from agents.players.loading import load_player
from agents.training.learners import distillation
from agents.training.learners.teacher import labels_of
from osprey_env import OspreyError, Rules, Tables
from tests.agents.training.runs import TINY, TINY_FLAGS
from tests.helpers import SAMPLES

pytestmark = pytest.mark.filterwarnings("ignore:.*was trained for")
MINI = Rules(variant="mini")


def labels(teacher, rules=MINI):
    views = Tables(rules, 40, 0).views(np.arange(40))
    moves = views.legal_moves()
    return views, moves, labels_of(load_player("it", teacher), views, moves, np.arange(40))


def taught(teacher, **settings):
    return dataclasses.replace(TINY, algorithm="distil", teacher=teacher, **settings)


class Last:
    def act(self, view, rng):
        return view.legal_moves()[-1]


@pytest.mark.parametrize(
    "teacher", ["random", "expert", "ppo", "nash", "ismcts:iterations=9", "search:worlds=2", Last()]
)
def test_any_player_gives_a_distribution_whose_favourite_it_may_play(teacher):
    views, moves, (probabilities, regrets, estimates) = labels(teacher)
    assert np.bincount(moves.owners, probabilities) == pytest.approx(1)
    codes = load_player("it", teacher).choose(views, np.arange(40)).codes
    assert (probabilities[moves.certain(codes) > 0] > 0).all()
    assert np.isnan(estimates).all() == (teacher != "nash")
    assert regrets.any() == (teacher == "search:worlds=2")


def test_a_move_that_a_search_passed_over_is_never_taught():
    rules = Rules(hand_size=10, capture="optional")
    _, moves, (probabilities, regrets, estimates) = labels("champion:worlds=2", rules)
    passed, worst = np.isnan(estimates), np.maximum.reduceat(regrets, moves.offsets[:-1])
    assert passed.any() and not probabilities[passed].any()
    assert np.array_equal(regrets[passed], worst[moves.owners][passed])


def test_the_gradient_of_the_loss_agrees_with_autograd():
    _, moves, found = labels("champion:worlds=8", Rules(hand_size=10, capture="optional"))
    outputs = np.random.default_rng(0).normal(0, (0.5, 0.1), (len(moves), 2)).astype(np.float32)
    leaf, loss, counts = torch.tensor(outputs, requires_grad=True), 0, np.diff(moves.offsets)
    columns = (each.split(counts.tolist()) for each in (leaf, *map(torch.tensor, found)))
    for own, targets, regrets, estimates in zip(*columns, strict=True):
        logprobs, known = (own[:, 0] + 5 * own[:, 1].detach()).log_softmax(0), estimates.isfinite()
        loss += 3 * (logprobs.exp() * regrets).sum() / (regrets.max() + 0.02)
        loss += 7 * (own[known, 1] - estimates[known]).square().mean() - (targets * logprobs).sum()
    (loss / len(counts)).backward()
    config = taught("champion", estimate_gain=5, value_weight=7)
    gradient, _ = distillation.loss_gradient(config, outputs, moves, found)
    assert gradient == pytest.approx(leaf.grad.numpy(), abs=1e-6)


@pytest.mark.parametrize("teacher", ["nash", "search:worlds=8"])
def test_a_student_becomes_hard_to_exploit(teacher, tmp_path, quick_checks):
    config = taught(teacher, variant="mini", steps=16384, epochs=8, estimate_gain=0)
    student = agents.train(config, tmp_path / "run")
    assert agents.best_response_score(student, MINI) < agents.best_response_score("expert", MINI)


def test_expert_iteration_searches_over_the_latest_network(tmp_path, monkeypatch, quick_checks):
    hashes = []

    def noting(teacher, *arguments):
        hashes.append((teacher.guide.identity.weights_hash, teacher.worlds))
        return labels_of(teacher, *arguments)

    monkeypatch.setattr(distillation, "labels_of", noting)
    config = taught("champion:network=self,worlds=2", variant="mini", checkpoint_steps=512)
    agents.train(config, tmp_path / "run")
    saved = [
        agents.load(path).weights_hash for path in agents.checkpoints(tmp_path / "run").values()
    ]
    assert hashes == [(saved[0], 2), (saved[1], 2)] and saved[0] != saved[1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"reward": "margin"}, "was trained on 'margin'"),
        ({"reward": "points"}, "was trained on 'points'"),
        ({"value_weight": 0}, "has none"),
    ],
)
def test_champion_refuses_estimates_that_are_not_of_the_win(
    settings, message, tmp_path, quick_checks
):
    agents.train(dataclasses.replace(TINY, **settings), new := tmp_path / "new")
    sources = [new, shutil.copy(new / "agent.safetensors", tmp_path)]
    sources.append(shutil.copy(max((new / "checkpoints").iterdir()), tmp_path))

    old = shutil.copytree(SAMPLES / "run-2", tmp_path / "old")  # Its agent files name no reward.
    description = json.loads((old / "run.json").read_text())
    description["config"] |= settings
    (old / "run.json").write_text(json.dumps(description))
    for source in (*sources, old, old / "best.safetensors", max((old / "checkpoints").iterdir())):
        with pytest.raises(OspreyError, match=message):
            agents.load(f"champion:network={source}")


@pytest.mark.filterwarnings("error")
def test_champion_takes_estimates_of_the_win_once_they_are_trained(tmp_path, quick_checks):
    agents.train(TINY, new := tmp_path / "new")
    for source in (shutil.copy(new / "best.safetensors", tmp_path), SAMPLES / "run-1", "ppo"):
        assert agents.load(f"champion:network={source}").player.guide
    for run in (new, SAMPLES / "run-2"):
        with pytest.raises(OspreyError, match="has none"):
            agents.load(f"champion:network={min((run / 'checkpoints').iterdir())}")
    with pytest.warns(UserWarning, match="too old to name its reward"):
        old = shutil.copy(SAMPLES / "run-2" / "agent.safetensors", tmp_path)
        assert agents.load(f"champion:network={old}").player.guide


def test_a_teacher_sees_the_earlier_rounds(tmp_path, quick_checks):
    (tmp_path / "t.py").write_text(
        "def act(view, rng):\n"
        "    assert len(view.earlier_rounds) == view.round\n"
        "    if view.round: open(__file__ + '.seen', 'w').close()\n"
        "    return view.legal_moves()[0]\n"
    )
    agents.train(taught(f"py:{tmp_path}/t.py:act", variant="mini", rounds=2), tmp_path / "run")
    assert (tmp_path / "t.py.seen").exists()


def test_a_teacher_that_is_code_must_be_named_again(osprey, refusal, tmp_path, quick_checks):
    (tmp_path / "t.py").write_text("def act(view, rng):\n    return view.legal_moves()[0]\n")
    teacher = ["--teacher", "py:t.py:act"]
    flags = ["--algorithm", "distil", *teacher, "--steps", 512, *TINY_FLAGS]
    assert osprey("train", *flags, "--out", "run").code == 0
    assert "add --teacher py:t.py:act" in refusal("train", "--resume", "run")
    assert osprey("train", "--resume", "run", *teacher, "--steps", 1024).code == 0
    (tmp_path / "c.toml").write_text('algorithm = "distil"\nteacher = "cmd:touch ran"')
    assert "if you trust that" in refusal("train", "--config", "c.toml")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"algorithm": "distil"}, "needs a teacher"),
        ({"teacher": "expert"}, "not distil"),
        ({"algorithm": "distil", "teacher": "expert", "entropy": 0.1}, "not PPO"),
        ({"algorithm": "distil", "teacher": "nash"}, "plays only Mini"),
        ({"algorithm": "distil", "teacher": "champion:network=self", "value_weight": 0}, "be 0"),
    ],
)
def test_what_cannot_be_obeyed_is_refused(settings, message, tmp_path):
    with pytest.raises(OspreyError, match=message):
        agents.train(dataclasses.replace(TINY, **settings), tmp_path / "run")
    assert not (tmp_path / "run").exists()
