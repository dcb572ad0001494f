import json
import shlex
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest

import agents
from agents.arena.results.export import commands_for
from agents.arena.results.saved_games import saved_games
from agents.players.compiled_dispatcher import CompiledDispatcher
from osprey_env import Game, OspreyError, Rules
from tests.helpers import SAMPLES, player

PAIRS = Rules(4, 2)
TEAM_FLAGS = ["--players", 4, "--teams", 2]


def noting(seats):
    return SimpleNamespace(act=lambda view, rng: seats.add(view.seat) or view.legal_moves()[0])


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (PAIRS, [{0, 1}, {2, 3}]),
        (Rules(6, 3), [{0, 1, 2}, {3, 4, 5}]),
        (Rules(6, 2), [{0, 1}, {2, 3}, {4, 5}]),
    ],
    ids=str,
)
@pytest.mark.parametrize("remembers", [False, True])
def test_each_partner_plays_its_own_seat_of_the_team(rules, expected, remembers):
    seats = [set() for _ in expected]
    first, *others = map(noting, seats)
    member = SimpleNamespace(new_game=lambda rules, seat: first) if remembers else first
    assert not agents.tournament(
        [agents.partners(member, *others), "greedy"], rules, decks=2
    ).faults
    assert seats == expected


def test_built_in_partners_play_in_compiled_code_as_they_would_if_asked(tmp_path, monkeypatch):
    entrants = ["ppo+expert", f"greedy+{SAMPLES / 'run-1'}", "random"]
    agents.tournament(entrants, PAIRS, decks=3, move_timeout=60, out=tmp_path / "asked")
    monkeypatch.setattr(CompiledDispatcher, "ask", None)
    agents.tournament(entrants, PAIRS, decks=3, out=tmp_path / "compiled")
    assert list(saved_games(tmp_path / "compiled")) == list(saved_games(tmp_path / "asked"))


def test_an_agent_partnered_with_itself_is_that_agent():
    alone, paired = (
        agents.tournament([n, "greedy"], PAIRS, decks=50) for n in ("random", "random+random")
    )
    assert alone.score_of(0) == paired.score_of(0)


def test_a_plus_in_a_path_or_an_option_joins_nothing(osprey, tmp_path):
    (tmp_path / "c++").symlink_to(SAMPLES / "run-1")
    (tmp_path / "a+ppo").symlink_to(SAMPLES / "run-1")
    Path("my+own.py").write_text(
        "import threading\nclass Own:\n    def __init__(self, rate):\n"
        "        self.lock = threading.Lock(); assert rate == 1000\n"
        "    def act(self, view, rng):\n        return view.legal_moves()[0]\n"
    )
    own = "py:my+own.py:Own:rate=1e+3"
    assert agents.tournament(["c++", "a+ppo", "c++@mixed", own], decks=1).games == 12
    for first, second in [("c++", "ppo"), ("ppo@mixed", "c++"), (own, "greedy"), ("greedy", own)]:
        assert [each.identity.source for each in player(f"{first}+{second}").members] == [
            first,
            second,
        ]
    assert not agents.tournament([f"greedy+{own}", "ppo"], PAIRS, decks=9, workers=2).faults


def test_a_team_plays_in_an_environment_and_refuses_a_table_of_another_size():
    env = gymnasium.make("Osprey-v0", players=4, teams=2, opponent="ppo+greedy", seat=0)
    assert env.reset(seed=1)[0]["action_mask"].any()
    with pytest.raises(OspreyError, match="needs teams of 2"):
        agents.load("ppo+greedy").act(Game(seed=1).view(), np.random.default_rng(0))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("ppo+greedy expert", "ppo+greedy needs teams of 2"),
        ("ppo+greedy expert --players 6 --teams 2", "needs teams of 2"),
        ("ppo+gredy expert --players 4 --teams 2", "did you mean 'greedy'"),
        ("ppo+ppo+ppo+ppo expert", "2 or 3 single agents"),
        ("ppo greedy --schedule cross-play", "needs teams"),
        ("ppo greedy --against random", "opponent in cross-play"),
        (
            "ppo greedy --players 4 --teams 2 --schedule cross-play --until-decided",
            "cannot be cross-play",
        ),
        ("greedy " * 23 + "--players 4 --teams 2 --schedule cross-play", "276 teams"),
    ],
)
def test_bad_teams_are_refused(arguments, cause, refusal):
    assert cause in refusal("evaluate", *arguments.split())


@pytest.mark.parametrize("rules", [PAIRS, Rules(6, 3), Rules(6, 2)], ids=str)
def test_a_cell_of_cross_play_is_that_teams_own_match(rules):
    first, last, rival = (
        agents.from_policy(lambda _, masks: masks.argmax(1)),
        agents.from_policy(lambda _, masks: 51 - masks[:, ::-1].argmax(1)),
        agents.load("ppo"),
    )
    entrants = {"first": first, "last": last}
    results = agents.tournament(entrants, rules, decks=30, schedule="cross-play", against=rival)
    team = agents.partners(first, *[last] * (rules.players // rules.sides - 1))
    alone = agents.tournament([team, rival], rules, decks=30, schedule="solo")
    assert results.cross_play["first"]["last"] == pytest.approx(alone.score_of(0))
    is_symmetric = results.cross_play["last"]["first"] == results.cross_play["first"]["last"]
    assert is_symmetric == (rules != Rules(6, 2))


def test_cross_play_grows_and_is_shown_everywhere(osprey):
    settings = [*TEAM_FLAGS, "--schedule", "cross-play", "--against", "random", "--decks", 40]
    osprey("evaluate", "ppo", "greedy", *settings, "--out", "results")
    out = osprey(
        "evaluate", "ppo", "expert", "greedy", *settings, "--out", "results", "--report", "r.html"
    ).out
    results = agents.open_results("results")
    score = results.cross_play["expert"]["greedy"]
    assert "against random" in out and f"{score.low:.3f}-{score.high:.3f}" in out
    assert f"{score.low:.3f}–{score.high:.3f}" in Path("r.html").read_text()
    for command in commands_for(results.plan):
        again = json.loads(osprey(*shlex.split(command)[1:], "--json").out)
    assert again == results.as_dict() and again["cross_play"]["greedy"]["expert"] == score._asdict()
