import dataclasses
import json
import shutil

import pytest

import agents
from agents.training.config import read_config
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


ACTIVATED = """
from torch import nn
def Net(act="ReLU"):
    return nn.Sequential(nn.Linear(122, 8), getattr(nn, act)(), nn.Linear(8, 2))
Other = Net
"""


def test_code_is_rebuilt_with_its_stored_arguments(osprey, refusal, tmp_path, quick_checks):
    (tmp_path / "net.py").write_text(ACTIVATED)
    vary = "policy=py:net.py:Net:act=ReLU,py:net.py:Net:act=Tanh"
    osprey("train", "--vary", vary, "--steps", 512, *TINY_FLAGS, "--out", "sweep")
    (tmp_path / "net.py").rename(tmp_path / "moved.py")
    summary = json.loads((tmp_path / "sweep" / "summary.json").read_text())
    assert json.loads(osprey("compare", "sweep@py:moved.py:Net", "--json").out) == summary
    assert "act='Tanh', not with act='ReLU'" in refusal("compare", "sweep@py:moved.py:Net:act=ReLU")

    (run,) = tmp_path.glob("sweep/*Tanh/seed-0")
    resume = ["train", "--resume", run, "--steps", 1024, "--policy"]
    assert "not with act='ReLU'" in refusal(*resume, "py:moved.py:Net:act=ReLU")
    assert osprey(*resume, "py:moved.py:Net").code == 0
    assert read_config(run).policy == "py:moved.py:Net:act=Tanh"
    with pytest.warns(UserWarning, match="trained as Net is rebuilt as Other"):
        agents.load(f"{run}@py:moved.py:Other")


def test_one_name_cannot_stand_for_a_sweeps_two_networks(osprey, refusal, tmp_path, quick_checks):
    (tmp_path / "net.py").write_text(ACTIVATED)
    vary = "policy=py:net.py:Net,py:net.py:Other"
    assert osprey("train", "--vary", vary, "--steps", 1, *TINY_FLAGS, "--out", "sweep").code == 0
    assert "name each of its folders" in refusal("compare", "sweep@py:net.py:Net")


def test_code_that_does_not_fit_a_file_is_refused(tmp_path):
    (tmp_path / "net.py").write_text("import torch\nNet = lambda width: torch.nn.Linear(122, 2)")
    with pytest.raises(OspreyError, match="do not fit"):
        agents.load(f"{SAMPLES}/agent-2-module.safetensors@py:{tmp_path}/net.py:Net")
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


POOLING = """
import torch
class Net(torch.nn.Module):
    def __init__(self, over):
        super().__init__()
        self.over, self.layer = over, torch.nn.Linear(122, 2)
        torch.nn.init.normal_(self.layer.weight, std=0.001)
    def forward(self, features, owners):
        together = (owners[:, None] == owners) | (self.over == "batch")
        means = together.float() @ features / together.sum(1, keepdim=True)
        return self.layer(features - means + torch.randn_like(features))
"""


def test_a_module_may_combine_the_moves_of_a_view_but_not_of_a_batch(tmp_path, quick_checks):
    (tmp_path / "net.py").write_text(POOLING)
    code = f"py:{tmp_path}/net.py:Net"
    with pytest.raises(OspreyError, match="must not depend on the other games"):
        agents.train(dataclasses.replace(TINY, policy=f"{code}:over=batch"), tmp_path / "run")
    agents.train(dataclasses.replace(TINY, policy=f"{code}:over=view"), tmp_path / "run")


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


@pytest.mark.slow
@pytest.mark.parametrize("study", [["--seeds", 1], ["--vary", "entropy=0"]], ids=str)
def test_a_studys_new_runs_get_its_codes_arguments(study, osprey, tmp_path, quick_checks):
    (tmp_path / "net.py").write_text(ACTIVATED)
    tiny, code = ["--steps", 1, *TINY_FLAGS], "py:net.py:Net"
    osprey("train", "--policy", f"{code}:act=Tanh", *tiny, "--out", "first")
    starts = {"a": ["--policy", f"{code}:act=Tanh"], "b": ["--init", f"first@{code}"]}
    again = {"a": ["--policy", code], "b": [*starts["b"], "--policy", code]}
    for out, start in starts.items():
        assert osprey("train", *start, *study, *tiny, "--out", out).code == 0
        assert osprey("train", "--resume", out, *again[out], "--seeds", 2).code == 0
        runs = [path.parent for path in (tmp_path / out).rglob("run.json")]
        assert [read_config(run).policy for run in runs] == [f"{code}:act=Tanh"] * 2
