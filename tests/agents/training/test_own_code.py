import dataclasses
import shutil

import pytest

import agents
from osprey_env import OspreyError
from tests.agents.training.runs import TINY, TINY_FLAGS, progress_of, state_of
from tests.helpers import ROOT, SAMPLES

NET = f"py:{ROOT}/examples/own_network.py:Net"
LEARNER = f"py:{ROOT}/examples/own_learner.py:DeepMonteCarlo"


@pytest.mark.parametrize("algorithm", [None, LEARNER], ids=["move-ppo", "own"])
def test_an_own_network_resumes_joins_the_league_and_plays(algorithm, tmp_path, quick_checks):
    config, run = (
        dataclasses.replace(TINY, policy=f"{NET}:width=8", algorithm=algorithm),
        tmp_path / "run",
    )
    first = agents.train(config, run)
    longer = dataclasses.replace(config, steps=progress_of(run)["steps"] + 1)
    second, source = agents.train(longer, run, resume=True), f"{run}@{config.policy}"
    assert first.weights_hash != second.weights_hash == agents.load(source).weights_hash
    assert [member.policy for member in state_of(run).league] == [None, None, "module", "module"]
    results = [agents.tournament([each, "greedy"], decks=20) for each in (source, second)]
    assert results[0].score_of(0) == results[1].score_of(0) and not results[0].faults

    still = dataclasses.replace(TINY, init=source, learning_rate=0)
    assert agents.train(still, tmp_path / "copy").weights_hash == second.weights_hash


def test_code_runs_only_when_the_user_names_it(osprey, refusal, tmp_path, quick_checks):
    code = shutil.copy(ROOT / "examples" / "own_network.py", tmp_path / "net.py")
    flags = ["--policy", "py:net.py:Net", "--steps", 512, *TINY_FLAGS]
    assert "run@py:net.py:Net" in osprey("train", "--out", "run", *flags).out
    again = ["--init", "run@py:net.py:Net", "--out", "later", *flags[2:]]
    assert "later@py:net.py:Net" in osprey("train", *again).out
    assert osprey("train", "--resume", "later", "--policy", NET, "--steps", 1024).code == 0
    code.write_text("open('ran', 'w').close()")
    assert "@py:net.py:Net" in refusal("evaluate", "run", "greedy")
    assert "--policy py:net.py:Net" in refusal("train", "--resume", "run")
    assert "py:net.py:Net" in refusal("train", "--init", "run")
    assert "py:net.py:Net" in refusal("train", "--opponents", "run")
    assert "cannot become" in refusal("train", "--resume", "later", "--policy", "scorer")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("flag", "made", "message"),
    [
        ("--policy", "5", "must be a torch module"),
        ("--policy", "nn.Linear(122, 1)", "must be of (3, 2), not (3, 1)"),
        ("--policy", "nn.Linear(7, 2)", "shapes cannot be multiplied"),
        ("--policy", "nn.Linear(122, 2).requires_grad_(False)", "parameters that learn"),
        ("--algorithm", "5", "needs a method update"),
    ],
)
def test_code_that_does_not_fit_is_refused_at_once(flag, made, message, refusal, tmp_path):
    (tmp_path / "own.py").write_text(f"from torch import nn\ndef make(*_):\n    return {made}\n")
    assert message in refusal("train", flag, "py:own.py:make", "--out", "run")
    assert not (tmp_path / "run").exists()


def test_code_that_does_not_fit_a_file_is_refused():
    with pytest.raises(OspreyError, match="do not fit"):
        agents.load(f"{SAMPLES}/agent-2-module.safetensors@{NET}")
    with pytest.raises(OspreyError, match="own layers"):
        agents.load(f"{SAMPLES}/run-1@{NET}")


AWKWARD = """
import torch
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(122, 2)
        self.register_buffer("floor", torch.tensor(-torch.inf))
    def forward(self, features):
        self.last = self.layer(features).maximum(self.floor) / 100
        return self.last.unbind(1)
"""


def test_a_module_may_keep_outputs_return_a_pair_and_hold_an_infinity(tmp_path, quick_checks):
    (tmp_path / "net.py").write_text(AWKWARD)
    code = f"py:{tmp_path}/net.py:Net"
    agent = agents.train(dataclasses.replace(TINY, policy=code), tmp_path / "run")
    assert agents.load(f"{tmp_path}/run@{code}").weights_hash == agent.weights_hash


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("state_dict = lambda self: {'adam': {}}", "flat dict"),
        ("policy = lambda self: torch.nn.Tanh()", "must be setup.module"),
        ("update = lambda self, rate: {'steps': 1, 'loss': 'low'}", "must be numbers"),
        ("update = lambda self, rate: self.games.step([])", "call turns"),
    ],
)
def test_a_learner_that_breaks_the_protocol_is_told_how(mistake, message, refusal, tmp_path):
    example = (ROOT / "examples" / "own_learner.py").read_text()
    (tmp_path / "own.py").write_text(f"{example}\nclass Wrong(DeepMonteCarlo):\n    {mistake}\n")
    assert message in refusal("train", "--algorithm", "py:own.py:Wrong", *TINY_FLAGS)
