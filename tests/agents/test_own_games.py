"""Games from files, in the commands and in what those store."""

import json
import pickle
import shlex
import sqlite3

import pytest
from sb3_contrib import MaskablePPO

import agents
from agents.cli.main import main
from agents.training.config import read_config
from osprey_env import OspreyError, Rules
from tests.helpers import EXAMPLE_GAMES, ODD_GAME, ROOT, network_of, skip_the_extras

CHKOBBA, ESCOBA_SEVENS, SCOPA_D_ASSI = EXAMPLE_GAMES
TINY = "--steps 256 --tables 8 --rollout-steps 16 --batch-size 64"
pytestmark = pytest.mark.filterwarnings("ignore:.*was trained for")


@pytest.fixture
def own(tmp_path, monkeypatch):
    """A copy of Chkobba's file in the working folder."""
    skip_the_extras(monkeypatch)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Own.toml").write_text(CHKOBBA.read_text())
    return tmp_path / "Own.toml"


def osprey(line):
    return main(shlex.split(line)) or 0


@pytest.mark.parametrize("more", ["", pytest.param("--algorithm sb3", marks=pytest.mark.slow)])
def test_a_run_goes_on_and_plays_after_its_files_have_gone(own, more, capsys):
    mix = f"--mix 2 4,teams=2 {SCOPA_D_ASSI},3 scopa"
    assert osprey(f"train --variant Own.toml {mix} {TINY} {more} --out run") == 0
    own.write_text('title = "Chkobba"\nbase = "scopa"')
    assert osprey("train --resume run --variant Own.toml") != 0
    assert "cannot become other rules of the same description" in capsys.readouterr().err
    own.unlink()
    assert osprey("train --resume run --steps 384") == 0
    chkobba = [Rules.from_file(CHKOBBA), Rules.from_file(CHKOBBA, players=4, teams=2)]
    games = [*chkobba, Rules.from_file(SCOPA_D_ASSI, players=3), Rules(variant="scopa")]
    assert read_config(own.parent / "run").all_rules() == games
    assert ".toml" not in json.dumps(
        json.loads((own.parent / "run/run.json").read_text())["config"]
    )
    assert agents.tournament(["run", "random"], decks=2).rules == games[0]


def test_a_config_takes_definitions_as_mappings():
    config = agents.TrainConfig(variant=ODD_GAME, mix=["3", {"base": "scopa", "sweep": 2}])
    assert config.all_rules() == [Rules(3, variant=ODD_GAME), Rules(variant="scopa", sweep=2)]
    assert {config} == {pickle.loads(pickle.dumps(config))}


@pytest.mark.parametrize("setting", [{"variant": str(CHKOBBA)}, {"mix": [f"{CHKOBBA},3"]}])
def test_a_stored_run_cannot_name_a_file(own, setting):
    assert osprey(f"train {TINY} --out run") == 0
    description = json.loads((path := own.parent / "run/run.json").read_text())
    path.write_text(json.dumps(description | {"config": description["config"] | setting}))
    with pytest.raises(OspreyError, match="its variant must be a name or a definition"):
        read_config(path.parent)


def test_a_tournament_goes_on_under_any_definition_that_plays_alike(own, capsys):
    line = "evaluate expert greedy --variant Own.toml --out results.sqlite --decks"
    assert osprey(f"{line} 20") == 0
    own.write_text(
        'base = "scopa"\n[score]\nprime = false\nb = { most = 7, then = 6 }\ncards.most = "all"'
    )
    assert osprey(f"{line} 40") == 0
    own.write_text('title = "Chkobba"\nbase = "scopa"')
    assert osprey(f"{line} 60") != 0
    assert "not of other rules of the same description" in capsys.readouterr().err
    own.unlink()
    whole = agents.tournament(["expert", "greedy"], Rules.from_file(CHKOBBA), decks=40)
    assert agents.open_results("results.sqlite").point_sources == whole.point_sources

    with sqlite3.connect("results.sqlite") as db:
        change = "json_set(description, '$.plan.rules.variant', ?)"
        db.execute(f"UPDATE tournament SET description = {change}", [str(CHKOBBA)])
    db.close()
    with pytest.raises(OspreyError, match="its variant must be a name or a definition"):
        agents.open_results("results.sqlite")


@pytest.mark.slow
def test_workers_programs_and_timed_entrants_get_the_definition():
    rules, entrants = Rules(variant=ODD_GAME), ["expert", f"cmd:python {ROOT / 'examples/bot.py'}"]
    alone = agents.tournament(entrants, rules, decks=6)
    assert agents.tournament(entrants, rules, decks=6, workers=2).standings == alone.standings
    timed = agents.tournament(
        [f"py:{ROOT / 'examples/own_agent.py'}:Hoarder", "expert"], rules, decks=2, move_timeout=60
    )
    assert not alone.faults and not timed.faults


@pytest.mark.slow
def test_an_sb3_model_that_decodes_plays_a_game_that_it_was_not_trained_on(tmp_path):
    env = agents.OspreyVecEnv(Rules(variant=ODD_GAME), 2)
    MaskablePPO(agents.MoveScorerPolicy, env, n_steps=8, batch_size=16).learn(16).save(
        tmp_path / "m"
    )
    for rules in (None, Rules.from_file(CHKOBBA)):
        results = agents.tournament([f"sb3:{tmp_path / 'm.zip'}", "random"], rules, decks=2)
        assert results.rules == (rules or Rules(variant=ODD_GAME)) and not results.faults


def test_ppo_plays_by_the_network_of_the_nearest_game():
    for path, name in ((CHKOBBA, "scopa"), (SCOPA_D_ASSI, "scopa"), (ESCOBA_SEVENS, "escoba")):
        assert network_of("ppo", Rules.from_file(path)) is network_of("ppo", Rules(variant=name))


@pytest.mark.parametrize("path", EXAMPLE_GAMES, ids=lambda path: path.stem)
def test_expert_beats_greedy_which_beats_random(path):
    for pair in (["expert", "greedy"], ["greedy", "random"]):
        assert agents.tournament(pair, Rules.from_file(path), decks=1000).score_of(0).low > 0.5
