"""Training, stored agents and the commands, in games other than the classic one."""

import dataclasses
import json
import shlex
import warnings

import numpy as np
import pytest
from sb3_contrib import MaskablePPO

import agents
from agents.arena.results.export import commands_for
from osprey_env import Game, Move, OspreyError, Rules, Views, cards, legal_moves
from tests.helpers import ROOT, SAMPLES, VARIANTS

TINY = {"steps": 512, "tables": 16, "batch_size": 128, "layers": (8,)}
SCOPA, PASUR = Rules(variant="scopa"), Rules(variant="pasur")
NET = f"py:{ROOT}/examples/own_network.py:Net:width=4"
pytestmark = pytest.mark.filterwarnings("error:.*was trained for")
SHORT_SCOPA = Rules(variant="scopa", hand_size=2)


def act(agent, rules):
    return agent.act(Game(rules, 0).view(), np.random.default_rng(0))


@pytest.mark.parametrize(
    "settings",
    [
        *({"variant": name} for name in VARIANTS[2:]),
        {"variant": "mini", "players": 3},
        {"variant": "scopone", "algorithm": "sb3"},
        {"variant": "pasur", "policy": "mlp", "rounds": 2},
        {"variant": "escoba", "policy": NET, "layers": (64, 64)},
        {"mix": ("2", "scopa,3", "scopone", "mini,cards=Ac Ad 2c 2d 3c 3d")},
        {"mix": ("2", "escoba"), "algorithm": "sb3"},
        {"hand_size": 1, "cards": range(12), "reward": "points"},
    ],
    ids=str,
)
def test_a_run_trains_resumes_and_plays_its_games_without_a_warning(
    settings, tmp_path, quick_checks
):
    config = agents.TrainConfig(**TINY | settings)
    agents.train(config, tmp_path)
    agents.train(dataclasses.replace(config, steps=1024), tmp_path, resume=True)
    agent = agents.load(f"{tmp_path}@{NET}" if config.policy == NET else tmp_path)
    for rules in config.all_rules():
        assert not agents.tournament([agent, "greedy"], rules, decks=2).faults
        assert act(agent, rules) in Game(rules, 0).legal_moves()
    with pytest.warns(UserWarning, match="was trained for .*, not for Osprey with 3 for a sweep"):
        act(agent, Rules(sweep=3))


def test_each_entry_of_a_mix_has_its_own_variants_settings():
    mix = agents.TrainConfig(mix=("3", "scopone", "Pasur, 4, teams=2", "variant=scopa,sweep=2"))
    assert dataclasses.replace(agents.TrainConfig(), mix=mix.mix) == mix
    assert agents.TrainConfig(mix=("mini,cards=Ac,Ad,2c,2d,3c,3d,2",)).all_rules()[0].turns == 4
    assert mix.all_rules() == [
        Rules(3),
        Rules(variant="scopone"),
        Rules(4, 2, variant="pasur"),
        Rules(variant="scopa", sweep=2),
    ]


@pytest.mark.parametrize(
    "name",
    [
        "ppo",
        "champion:worlds=2",
        SAMPLES / "run-1",
        f"sb3:{SAMPLES}/sb3-scorer.zip",
        SAMPLES / "agent-1-mlp.safetensors",
    ],
    ids=lambda name: str(name)[-12:],
)
@pytest.mark.parametrize(
    "meet",
    [
        lambda agent: act(agent, SHORT_SCOPA),
        lambda agent: agents.tournament([agent, "greedy"], SHORT_SCOPA, decks=1),
        lambda agent: agents.advise(agent, Game(SHORT_SCOPA, 0).view(), np.random.default_rng(0)),
        lambda agent: agents.OspreyVecEnv([Rules(), SHORT_SCOPA], 16, 0, opponent=agent).reset(),
    ],
)
def test_a_network_says_when_it_meets_another_game(name, meet):
    news = "was trained for Osprey.*, not for Scopa with"
    cannot_play = str(name).endswith((".zip", "mlp.safetensors"))
    with pytest.raises(OspreyError, match=news) if cannot_play else pytest.warns(match=news):
        meet(agents.load(name))


def test_a_classic_network_can_start_a_run_of_another_game_but_not_the_reverse(
    tmp_path, quick_checks
):
    settings = {"steps": 512, "tables": 16, "learning_rate": 0}
    agent = agents.train(
        agents.TrainConfig(variant="scopa", init=SAMPLES / "run-1", **settings), tmp_path / "a"
    )
    views = Views.of([Game(SCOPA, seed).view() for seed in range(30)])
    with warnings.catch_warnings(action="ignore"):
        assert agent.act_batch(views, range(30)) == agents.load(SAMPLES / "run-1").act_batch(
            views, range(30)
        )
    with pytest.raises(OspreyError, match="cannot start a run of Osprey"):
        agents.train(agents.TrainConfig(init=tmp_path / "a", **settings), tmp_path / "b")


@pytest.mark.parametrize(
    ("policy", "actions"),
    [
        ("MultiInputPolicy", "cards"),
        ("MultiInputPolicy", "moves"),
        (agents.MoveScorerPolicy, "cards"),
    ],
)
def test_an_sb3_model_of_another_game_enters_a_tournament(policy, actions, tmp_path):
    env = agents.OspreyVecEnv(PASUR, 4, 0, actions=actions)
    model = MaskablePPO(policy, env, n_steps=16, n_epochs=1).learn(64)
    model.save(tmp_path / "model.zip")
    assert not agents.tournament([f"sb3:{tmp_path}/model.zip", "greedy"], PASUR, decks=2).faults
    if actions == "cards":
        with pytest.warns(match="trained for Pasur, not for Scopa"):
            act(agents.load(f"sb3:{tmp_path}/model.zip"), SCOPA)
    if policy is agents.MoveScorerPolicy:
        with pytest.warns(match="trained for Pasur, not for Scopa"):
            act(model.policy.agent(), SCOPA)


@pytest.mark.parametrize(
    "flags",
    [
        "--variant scopone",
        "--variant mini --cards Ac, Ad, 2c,2d 3c 3d",
        "--variant scopone --players 4",
        "--variant Scopone --players 6 --teams 2 --hand-size 6",
        "--variant mini --cards Ac Ad 2c 2d 3c 3d 4c 4d --table-size 0",
        "--cards '0,1,2,3,4,5,6,7,8,9,10,11' --sweep 2 --capture optional",
    ],
)
def test_a_tournaments_command_gives_it_again(flags, osprey):
    first = osprey(
        "evaluate", *shlex.split(flags), "greedy", "random", "--decks=5", "--json", "--out=r"
    )
    results = agents.open_results("r")
    assert Rules(**json.loads(first.out)["rules"]) == results.rules
    assert osprey(*shlex.split(*commands_for(results.plan))[1:], "--json").out == first.out
    assert "Game over" in osprey("replay", "r").out


def test_each_game_has_its_own_sources_of_points(osprey, tmp_path):
    found = json.loads(
        osprey(
            *["evaluate", "greedy", "random", "--variant", "pasur", "--json", "--report", "r.html"]
        ).out
    )
    assert list(found["point_sources"]["greedy"]) == [
        "clubs",
        "10d",
        "2c",
        "aces",
        "jacks",
        "sweeps",
    ]
    assert sum(each["jacks"] for each in found["point_sources"].values()) == pytest.approx(4)
    assert "Most clubs" in (page := (tmp_path / "r.html").read_text()) and "Sweeps" in page


@pytest.mark.parametrize("variant", VARIANTS[1:])
def test_a_person_plays_a_whole_game_and_replays_it(variant, osprey):
    played = osprey("play", "--variant", variant, "--seed=1", "--out=g", typed="1\n" * 30)
    assert played.code == 0 and played.out.splitlines()[-2] in osprey("replay", "g").out


def test_advice_follows_the_game(osprey, refusal):
    def best(flags):
        return json.loads(osprey(*f"advise --adviser expert --json {flags}".split()).out)["moves"][
            0
        ]

    assert best("--variant escoba --hand 6s Ac --table 6h 3h")["move"] == "6s takes 6h 3h"
    assert best("--variant pasur --hand 4s Kc Kd Qc --table Jd 7c 5h 2d")["move"] == "4s takes 7c"
    assert best("--variant scopa --hand 6s 3c 2d --table 9d 6h 3h 4s --sweeps 3 0")
    assert "'3x' is not a card" in refusal(
        *["advise", "--variant", "mini", "--cards", "Ac", "Ad", "2c", "2d", "3c", "3x"]
    )
    assert "jack, knight and king" in refusal(*["advise", "--variant", "scopa", "--hand", "Jd"])


def test_the_comparison_that_training_suggests_is_of_its_own_game(osprey):
    hint = osprey(
        *[
            "train",
            "--variant",
            "scopa",
            "--players",
            "3",
            "--steps",
            "1",
            "--tables",
            "8",
            "--out",
            "run",
        ]
    ).out
    assert hint.endswith("osprey evaluate run expert --players 3 --variant scopa\n")
    assert osprey(*["train", "--resume", "run", "--hand-size", "3", "--steps", "2"]).code == 0


def test_a_network_that_cannot_play_is_refused_by_name_before_anything_is_stored(tmp_path):
    entrants = {"old": SAMPLES / "agent-1-mlp.safetensors", "greedy": "greedy"}
    with pytest.raises(OspreyError, match="old was trained for Osprey, not for Scopa"):
        agents.tournament(entrants, SCOPA, move_timeout=5, out=tmp_path / "results")
    assert not list(tmp_path.iterdir())


def test_a_function_gets_the_width_that_it_was_trained_on():
    def scorer(features):
        widths.append(features.shape[1])
        return features[:, 0]

    widths, both = [], [Rules(), SCOPA]
    act(agents.from_scorer(scorer), Rules())
    act(agents.from_scorer(scorer, trained_on=both), Rules())
    with pytest.warns(match="trained for Osprey and Scopa, not for Pasur"):
        act(
            agents.from_policy(
                lambda rows, masks: scorer(rows) * 0 + masks.argmax(1), trained_on=both
            ),
            PASUR,
        )
    assert widths[:3] == [122, 152, 662]


def test_one_is_the_ace():
    assert cards("1d ♠1 10d") == cards("Ad As 10d") and Move.parse("1. lay 1c") == Move("Ac")
    assert agents.TrainConfig(mix=["mini,cards=1c,1d,2c,2d,3c,3d"]).all_rules()[0].cards[:2] == (
        0,
        1,
    )


@pytest.mark.parametrize(
    ("variant", "typed", "advice"),
    [
        ("scopa", "7 di denari", "like Ac or 10s. Coins are d"),
        ("escoba", "sota de oros", "jack, knight and king are 8, 9 and 10"),
        ("mini", "five", "like Ac or 5d"),
    ],
)
def test_advice_on_a_cards_name_fits_the_pack(variant, typed, advice, osprey, refusal):
    assert advice in refusal("advise", "--variant", variant, "--hand", typed)
    assert advice in refusal("advise", "--variant", variant, "--cards", typed)
    assert advice in osprey("play", "--variant", variant, typed=f"{typed}\nq\n").out
    for attempt in (
        lambda: legal_moves(typed, "", variant=variant),
        lambda: Game(Rules(variant=variant), deck=typed),
        lambda: Game.from_position(Rules(variant=variant), [typed, ""], ""),
    ):
        with pytest.raises(OspreyError, match=advice):
            attempt()
