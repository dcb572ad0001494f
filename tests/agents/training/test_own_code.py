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
    code.write_text("open('ran', 'w').close()")
    assert "@py:net.py:Net" in refusal("evaluate", "run", "greedy")
    assert "--policy py:net.py:Net" in refusal("train", "--resume", "run")
    assert "py:net.py:Net" in refusal("train", "--init", "run")
    assert "py:net.py:Net" in refusal("train", "--opponents", "run")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("flag", "made", "message"),
    [
        ("--policy", "5", "must be a torch module"),
        ("--policy", "nn.Linear(122, 1)", "must be of (3, 2), not (3, 1)"),
        ("--policy", "nn.Linear(7, 2)", "shapes cannot be multiplied"),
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
