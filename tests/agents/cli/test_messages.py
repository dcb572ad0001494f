"""What the commands tell a newcomer about a mistake, and about where their work went."""

import json
from pathlib import Path

import pytest

from tests.agents.training.runs import TINY_FLAGS

BUGGY = (
    "import json\n\ndef pick(view, rng):\n    return read()\n\ndef read():\n    json.loads('')\n"
)


@pytest.mark.parametrize("more", [[], pytest.param(["--workers", 2], marks=pytest.mark.slow)])
def test_a_fault_names_the_last_line_of_the_persons_own_code(osprey, more):
    Path("mine.py").write_text(BUGGY)
    out = osprey("evaluate", "py:mine.py:pick", "greedy", "--decks", 2, "--json", *more).out
    (fault,) = json.loads(out)["faults"]
    assert fault["example"].endswith("(char 0) (mine.py, line 7)")


@pytest.mark.parametrize("entrant", [["mine.py"], ["mine.py:pick"], ["cmd:python3", "mine.py"]])
def test_python_code_without_its_prefix_or_quotes_gets_advice(refusal, entrant):
    Path("mine.py").write_text(BUGGY)
    assert "py:FILE:NAME" in refusal("evaluate", "greedy", *entrant)


def test_a_tournament_names_the_files_that_it_wrote(osprey):
    line = "evaluate", "greedy", "random", "--decks", 2
    assert "results are in" not in osprey(*line).err
    assert "in r.sqlite, r.csv." in osprey(*line, "--out", "r.sqlite", "--csv", "r.csv").err


def test_resuming_says_when_no_budget_is_left(osprey, quick_checks):
    assert "whole budget" not in osprey("train", "--steps", 1, *TINY_FLAGS, "--out", "run").out
    assert "whole budget" in osprey("train", "--resume", "--out", "run").out
    code, out, _ = osprey("train", "--resume", "--out", "run", "--steps", 2000)
    assert code == 0 and "whole budget" not in out


def test_a_benchmark_gives_the_budget_that_was_passed(osprey):
    out = " ".join(osprey("benchmark", "greedy", "--task", "duel", "--steps", 10**7).out.split())
    assert "Training limits broken: steps. The budget is 5,000,000 steps." in out
