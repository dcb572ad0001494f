"""Resuming runs no code that only a stored file names."""

import dataclasses
import json
import shlex
from pathlib import Path

import pytest

import agents
from agents.training.studies.sweep import Sweep
from osprey_env import OspreyError
from tests.agents.training.runs import TINY, TINY_FLAGS, progress_of

pytestmark = pytest.mark.usefixtures("quick_checks")

BOT = "open('ran', 'w').close()\ndef act(view, rng, a=0):\n    return view.legal_moves()[0]\n"
CODE = ["py:bot.py:act", "sb3:model.zip", "cmd:touch ran", "net@py:bot.py:act@mixed"]
CODE += [*(f"greedy+{each}" for each in CODE), "endgame:base=py:bot.py:act"]


def store_run(folder, **settings):
    """Write a run that was stopped before its first save, so that it would load its `init` too."""
    config = dataclasses.asdict(dataclasses.replace(TINY, **settings))
    Path(folder).mkdir(parents=True)
    description = {"format": "osprey-run", "version": 3, "encoding": 0, "config": config}
    Path(folder, "run.json").write_text(json.dumps(description))


@pytest.mark.parametrize("code", CODE)
@pytest.mark.parametrize("name", ["opponents", "teacher", "init"])
def test_stored_code_is_refused_with_the_flag_that_names_it(name, code, refusal):
    words = ["self", code] if name == "opponents" else [code]
    settings = {name: words if name == "opponents" else code}
    settings |= {"algorithm": "distil"} if name == "teacher" else {}
    store_run("run", **settings)
    store_run("seeds/seed-0", **settings)
    Sweep(dataclasses.replace(TINY, **settings), {"epochs": ["1"]}, [0]).save(Path("sweep"))
    advice = f"if you trust that, add --{name} {shlex.join(words)}"
    for folder in ("run", "seeds", "sweep"):
        assert advice in refusal("train", "--resume", folder)
    store_run("response", **{"opponents": ["greedy"]} | settings)
    told = refusal("exploit", "greedy", "--resume", "response")
    assert ("not greedy" if name == "opponents" else advice) in told


@pytest.mark.parametrize("code", CODE)
def test_code_that_a_sweep_varies_must_be_named_again(code, refusal):
    Sweep(TINY, {"init": ["ppo", code]}, [0]).save(Path("sweep"))
    assert "give its --vary again" in refusal("train", "--resume", "sweep")


@pytest.mark.parametrize("partner", ["py:bot.py:act", "sb3:model.zip", "cmd:touch ran"])
@pytest.mark.parametrize("name", ["teacher", "policy"])
def test_stored_arguments_cannot_add_a_partner_to_named_code(name, partner, tmp_path):
    settings = {"algorithm": "distil", "teacher": "greedy", name: "py:mine.py:act"}
    store_run(tmp_path / "run", **settings | {name: f"py:mine.py:act:a=1+{partner}"})
    with pytest.raises(OspreyError, match=f"the run has {name} .* which cannot become"):
        agents.train(dataclasses.replace(TINY, **settings), tmp_path / "run", resume=True)


def test_an_opponent_runs_once_a_flag_or_a_config_file_names_it(osprey, refusal):
    Path("bot.py").write_text(BOT)
    named = ["--opponents", "self", "py:bot.py:act"]
    assert osprey("train", *named, "--steps", 512, *TINY_FLAGS, "--out", "run").code == 0
    Path("ran").unlink()
    assert "if you trust that" in refusal("train", "--resume", "run")
    assert "cannot become" in refusal("train", "--resume", "run", "--opponents", "self")
    assert not Path("ran").exists()
    Path("run.toml").write_text('opponents = ["self", "py:bot.py:act"]')
    for steps, flags in ((1024, named), (1536, ["--config", "run.toml"])):
        assert osprey("train", "--resume", "run", "--steps", steps, *flags).code == 0
        assert progress_of(Path("run"))["steps"] == steps


def test_a_best_response_resumes_against_the_code_that_it_is_given(osprey):
    Path("bot.py").write_text(BOT)
    command = ["exploit", "py:bot.py:act", "--decks", 2, "--out", "run"]
    assert osprey(*command, "--steps", 512, *TINY_FLAGS).code == 0
    assert osprey(*command, "--steps", 1024, "--resume").code == 0
