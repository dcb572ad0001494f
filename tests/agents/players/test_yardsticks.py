"""People publish scores against these agents, so not one of their moves may change."""

import hashlib
import json
import shutil

import numpy as np
import pytest

import agents
from osprey_env import OspreyError, Rules, Tables
from tests.helpers import SAMPLES

CLASSIC = {
    "two": {},
    "three": {"players": 3, "capture": "played"},
    "teams": {"players": 4, "teams": 2, "capture": "optional"},
    "six": {"players": 6, "rounds": 2},
}
OTHERS = {name: {"variant": name} for name in ("mini", "scopa", "scopone", "escoba", "pasur")}


def digest_of_moves(name, settings):
    """Of twenty games against itself."""
    agent, tables = agents.load(name), Tables(Rules(**settings), 20, seed=1, autoreset=False)
    everywhere, made = np.arange(20), []
    while not tables.is_over.all():
        moves = agent.act_batch(tables.views(everywhere), everywhere + len(made))
        tables.play(everywhere, moves)
        made += map(str, moves)
    return hashlib.sha256(" ".join(made).encode()).hexdigest()[:16]


@pytest.mark.parametrize("name", ["greedy", "expert", "ppo-1"])
def test_a_yardstick_never_changes_a_move(name):
    games = CLASSIC if name == "ppo-1" else CLASSIC | OTHERS
    expected = json.loads((SAMPLES / "expected" / "yardsticks.json").read_text())[name]
    assert {game: digest_of_moves(name, settings) for game, settings in games.items()} == expected


def test_ppo_1_plays_only_the_game_that_it_knows():
    for rules in (Rules(variant="scopa"), Rules(sweep=1)):
        with pytest.raises(OspreyError, match="ppo-1 was trained for Osprey, not for"):
            agents.tournament(["ppo-1", "greedy"], rules, decks=1)


def test_a_released_tournament_of_ppo_goes_on_with_ppo_1(osprey, refusal):
    shutil.copy(SAMPLES / "results-1-ppo.sqlite", "results")
    settings = ["--decks", 9, "--json"]
    assert "now ppo-1" in refusal("evaluate", "ppo", "expert", *settings, "--out", "results")
    arguments = ["evaluate", "ppo-1", "expert", "--names", "ppo", "expert", *settings]
    assert osprey(*arguments, "--out", "results").out == osprey(*arguments, "--seed", 0).out
