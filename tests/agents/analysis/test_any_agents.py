"""`compare` takes any agents as a method's seeds."""

import json
from pathlib import Path

import numpy as np
import pytest

import agents
from osprey_env import OspreyError, Rules
from tests.helpers import SAMPLES


class Numbered:
    """It makes the legal move of one number, or the last."""

    def __init__(self, number):
        self.number = number

    def act(self, view, rng):
        return view.legal_moves()[: self.number + 1][-1]


def test_agents_checkpoints_and_runs_are_compared_by_their_plain_scores(tmp_path):
    seeds = [Numbered(0), {10: "random", 20: Numbered(1)}, "greedy"]
    methods = {"mine": seeds, "run": SAMPLES / "run-2", "curved": [{1: "random", 5: "expert"}]}
    found = agents.compare(methods, Rules(), decks=20, seed=3, figure=tmp_path / "curves")
    finals = Numbered(0), Numbered(1), "greedy"
    played = (agents.tournament([each, "expert"], decks=20, seed=3) for each in finals)
    scores = [each.score_of(0).value for each in played]
    assert [group.name for group in found.groups] == [*methods]
    assert found.groups[0].yardsticks["expert"].by_seed == pytest.approx(scores)
    assert found.groups[0].score == pytest.approx(np.mean(scores)) and len(found.pairs) == 3
    assert all(f"<!-- {name} -->" in (tmp_path / "curves.svg").read_text() for name in methods)


def test_the_command_takes_named_methods_and_single_agents(osprey, refusal):
    flags = "--decks", 20, "--json", "--figure", "curves"
    found = json.loads(
        osprey("compare", "expert", "--method", "two", "greedy", "random", *flags).out
    )
    assert [(each["name"], each["seeds"]) for each in found["groups"]] == [
        ("expert", [0]),
        ("two", [0, 1]),
    ]
    assert Path("curves.png").exists()
    assert "two methods" in refusal("compare", "expert", "--method", "expert", "greedy")
    assert "number of seeds of empty" in refusal("compare", "--method", "empty")


@pytest.mark.parametrize("seed", [{}, {"late": "greedy"}, {-1: "greedy"}, 5])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(OspreyError):
        agents.compare({"mine": [seed]}, decks=2)
