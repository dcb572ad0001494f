"""What users stored with a release opens in every later one. Never change `tests/samples`."""

import contextlib
import dataclasses
import hashlib
import itertools
import json
import pickle
import re
import shlex
import shutil
import sqlite3
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from sb3_contrib import MaskablePPO

import agents
from agents.analysis.reviews.cache import ReviewCache
from agents.analysis.reviews.cached_adviser import CachedAdviser
from agents.arena.results.saved_games import saved_games
from agents.players.networks.tensor_file import read_tensors, write_tensors
from agents.training.config import read_config
from agents.training.storage.saved_state import read_state
from agents.training.studies.sweep import read_sweep
from osprey_env import (
    Game,
    Move,
    OspreyError,
    Rules,
    Views,
    osprey_v0,
    read_records,
    split_observation,
)
from osprey_env.core.ruleset.notation import names_of
from tests.helpers import EVERY_RULE, ROOT, SAMPLES, network_of

EXPECTED = json.loads((SAMPLES / "expected.json").read_text())


def expected(name):
    """What the release itself made of a sample."""
    return json.loads((SAMPLES / "expected" / f"{name}.json").read_text())


def lost(stored, now, place="", within=1e-9):
    """The places at which today's JSON lacks or changes something that the stored JSON has."""
    if place == "/version" and now >= stored:
        return
    if isinstance(stored, dict) and isinstance(now, dict):
        for key, part in stored.items():
            yield from lost(part, now.get(key, ...), f"{place}/{key}", within)
    elif isinstance(stored, list) and isinstance(now, list) and len(stored) == len(now):
        for at, part in enumerate(stored):
            yield from lost(part, now[at], f"{place}/{at}", within)
    elif now != (pytest.approx(stored, abs=within) if isinstance(stored, float) else stored):
        yield place


def test_that_check_tells_an_addition_from_a_loss():
    stored = {"a": [{"b": 0.5}], "c": None}
    assert not list(lost(stored, {"a": [{"b": 0.5, "new": 1}], "c": None}))
    assert list(lost(stored, {"a": [{"b": 0.6}]})) == ["/a/0/b", "/c"]
    assert list(lost(stored, {"a": [], "c": 0})) == ["/a", "/c"]
    assert not list(lost({"version": 1}, {"version": 2}))
    assert list(lost({"version": 2}, {"version": 1})) == ["/version"]


def stored_views():
    records = read_records(SAMPLES / "records-1.jsonl")
    return [game.view() for record in records for game in record.positions() if not game.is_over]


def playthrough(rules, seed):
    """A line for each action, with all that is dealt, seen and paid."""
    envs = [osprey_v0.raw_env(rules, reward=reward) for reward in ("margin", "points", "win")]
    for env in envs:
        env.reset(seed=seed)
    lines = []
    while not env.game.is_over:
        legal = np.flatnonzero(env.last()[0]["action_mask"])
        action = legal[len(lines) % len(legal)]
        seen = b"".join(
            array.tobytes() for agent in env.agents for array in env.observe(agent).values()
        )
        digest = hashlib.sha256(seen + env.state().tobytes()).hexdigest()[:12]
        view = env.game.view()
        line = f"{env.agent_selection} [{names_of(view.hand)}] on [{names_of(view.table)}]"
        for env in envs:
            env.step(action)
        paid = [[round(each, 6) for each in env.rewards.values()] for env in envs]
        lines.append(
            f"{line} sees {digest} names {names_of([action])}"
            + (f" pays {paid}" if np.any(paid) else "")
        )
    return "\n".join(lines) + "\n"


PLAYTHROUGHS = {
    "two-players": Rules(),
    "five-players-optional": Rules(5, capture="optional", rounds=2),
    "teams-to-a-target": Rules(4, 2, "played", target=4),
    "scopone": Rules(variant="scopone"),
    "escoba-forced": Rules(3, capture="forced", variant="escoba", rounds=2),
    "pasur-short": Rules(variant="pasur", cards=range(12, 48), hand_size=5),
}


@pytest.mark.parametrize("name", PLAYTHROUGHS)
def test_a_change_to_a_playthrough_needs_a_new_environment_id(name):
    assert playthrough(PLAYTHROUGHS[name], 7) == (SAMPLES / f"osprey_v0-{name}.txt").read_text()


@pytest.mark.parametrize("release", [2, 3])
def test_pickled_rules_moves_games_and_views_open(release):
    rules, move, game, view = pickle.loads((SAMPLES / f"objects-{release}.pickle").read_bytes())
    again = Game(Rules(3, variant="scopa"), 1)
    again.play(move)
    assert (rules, game.hands, view) == (again.rules, again.hands, again.view())


def test_pickles_of_the_first_release_open_and_play_on():
    rules, move, game, view = pickle.loads((SAMPLES / "objects-1.pickle").read_bytes())
    again = Game(Rules(3, rounds=3), 1)
    for _ in range(70):
        again.play(again.legal_moves()[-1])
    assert (rules.settings(), move) == (again.rules.settings(), again.history[-1])
    assert game.view() == again.view()
    # A view of that release knew nothing of earlier rounds.
    assert view.as_dict() | {"earlier_rounds": 0} == again.view().as_dict() | {"earlier_rounds": 0}
    while not again.is_over:
        for each in (game, again):
            each.play(each.legal_moves()[0])
    assert (game.points, game.decks, game.all_moves) == (again.points, again.decks, again.all_moves)


def test_records_open():
    assert [
        list(record.replay().points) for record in read_records(SAMPLES / "records-1.jsonl")
    ] == EXPECTED["records"]


def test_results_open_and_replay():
    results = agents.open_results(SAMPLES / "results-1.sqlite")
    assert {row.name: row.score for row in results.standings} == pytest.approx(EXPECTED["results"])
    assert len(list(saved_games(SAMPLES / "results-1.sqlite"))) == results.games


def test_notes_and_games_that_were_stored_early_open(tmp_path):
    out = Path(shutil.copy(SAMPLES / "results-3-unfinished.sqlite", tmp_path))

    def first_sorted_move(prompt):
        return f"Answer: {min(map(Move.parse, re.findall(r'(?m)^[0-9]+[.] (.*)', prompt)))}"

    entrants = {"model": agents.from_text(first_sorted_move), "greedy": "greedy"}
    results = agents.tournament(entrants, Rules(variant="mini"), decks=3, seed=3, out=out)
    games, (record,) = [*saved_games(out)], read_records(SAMPLES / "records-3.jsonl")
    assert games[0] == record and dict(record.notes)[4].startswith("Pass.")
    is_new = [bool(re.match("Answer: .*[cd]$", game.notes[0][1])) for game in games]
    assert is_new == [0, 0, 1, 0, 0, 0]
    assert [each["kind"] for each in results.bad_answers] == ["no move"]


def test_a_grown_cross_play_opens_and_replays():
    results = agents.open_results(SAMPLES / "results-2-grown.sqlite")
    for name, row in expected("results-2-grown").items():
        assert {partner: each.value for partner, each in results.cross_play[name].items()} == row
    assert len(list(saved_games(SAMPLES / "results-2-grown.sqlite"))) == results.games == 36


def test_a_sweep_opens():
    sweep = read_sweep(SAMPLES / "sweep-1")
    config = sweep.grid()["entropy=0.3,layers=32x32"]
    assert (config.entropy, config.layers, config.steps, sweep.seeds) == (
        0.3,
        (32, 32),
        100_000,
        [0, 1, 2],
    )


def test_a_sweep_with_its_own_league_schedule_resumes(osprey, quick_checks):
    folder = Path(shutil.copytree(SAMPLES / "sweep-2", "sweep"))
    assert osprey("train", "--resume", folder, "--steps", 1536).code == 0
    league = read_state(folder / "entropy=0/seed-0/state.safetensors").league
    assert [member.name for member in league[2:]] == ["self@512", "self@1024", "self@1536"]


def opinions(source):
    """A stored agent's figures on the stored games, which change if any feature does."""
    views, agent = stored_views(), agents.load(source)
    if "mlp" in source.name:
        return [move.card for move in agent.act_batch(Views.of(views[:20]), range(20))]
    return [
        round(agents.advise(agent, view, np.random.default_rng(0)).ranking[0][1], 4)
        for view in views
    ]


@pytest.mark.parametrize("name", ["run-1", "agent-1-mlp.safetensors"])
def test_agents_open_and_think_as_they_did(name):
    assert opinions(SAMPLES / name) == pytest.approx(EXPECTED[name], abs=2e-4)


def test_the_files_of_another_game_open_whole():
    assert of_another_game() == pytest.approx(expected("scopa-2"), abs=2e-4)


def of_another_game():
    (record,) = read_records(SAMPLES / "records-2.jsonl")
    assert next(saved_games(SAMPLES / "results-2.sqlite")).rules == record.rules
    agent, rng = agents.load(SAMPLES / "agent-1-wide.safetensors"), np.random.default_rng(0)
    games = (game for game in record.positions() if not game.is_over)
    sources = agents.open_results(SAMPLES / "results-2.sqlite").point_sources["expert"]
    figures = [agents.advise(agent, game.view(), rng).ranking[0][1] for game in games]
    return [*record.points, *sources.values(), *figures]


@pytest.mark.parametrize("name", ["agent-2-module", "agent-3-module"])
def test_a_module_opens_and_plays_as_it_did(name):
    source = f"{SAMPLES}/{name}.safetensors@py:{ROOT}/examples/own_network.py:Net:width=4"
    moves = agents.load(source).act_batch(Views.of(stored_views()[:40]), range(40))
    assert list(map(str, moves)) == expected(name)


def test_a_kept_review_and_the_seats_agents_open():
    path = SAMPLES / "records-2-reviewed.jsonl"
    record = [*read_records(path)][2]
    with contextlib.closing(ReviewCache(path)) as cache:
        kept = CachedAdviser.on(record, cache, latest := cache.latest())
    view = next(itertools.islice(record.positions(), 1, None)).view()
    assert np.ptp(kept.values(Views.of([view]), None)) == pytest.approx(0.03121, abs=1e-5)
    assert latest.name == "nash" and latest.losses[2, 0] == pytest.approx(0.03121, abs=1e-5)
    assert [(each.source, bool(each.weights_hash)) for each in record.agents] == [
        ("random", False),
        ("nash", True),
    ]


@pytest.mark.parametrize(("name", "algorithm"), [("run-1", "sb3"), ("run-2", "move-ppo")])
def test_a_run_resumes(name, algorithm, tmp_path, quick_checks):
    folder = shutil.copytree(SAMPLES / name, tmp_path / "run")
    config = read_config(folder)
    agents.train(dataclasses.replace(config, steps=config.steps + 1), folder, resume=True)
    assert len(agents.checkpoints(folder)) == len(agents.checkpoints(SAMPLES / name)) + 1
    assert read_config(folder).algorithm == algorithm


def test_an_unfinished_run_goes_on_to_its_end(osprey, quick_checks):
    folder = shutil.copytree(SAMPLES / "run-1-unfinished", "run")
    begun = agents.load(folder).weights_hash
    assert osprey("train", "--resume", folder).code == 0
    hashes = {
        name: agents.load(path).weights_hash for name, path in agents.checkpoints(folder).items()
    }
    assert list(hashes) == ["run@0", "run@32768", "run@49152"]
    assert hashes["run@32768"] == begun != hashes["run@49152"] == agents.load(folder).weights_hash


def last_layer_of(source):
    return np.concatenate(network_of(source).layers[-1], None)


@pytest.mark.parametrize("name", ["run-2-unfinished", "run-3-unfinished"])
def test_an_unfinished_move_ppo_run_goes_on_to_the_weights_of_the_release(name, osprey):
    """Another processor's rounding moves them far less than the rest of the run does."""
    folder, at_the_end = shutil.copytree(SAMPLES / name, "run"), expected(name)
    assert last_layer_of(folder) != pytest.approx(at_the_end, abs=0.1)
    assert osprey("train", "--resume", folder).code == 0
    assert list(agents.checkpoints(folder)) == [f"run@{steps}" for steps in range(0, 4097, 1024)]
    assert last_layer_of(folder) == pytest.approx(at_the_end, abs=1e-4)


@pytest.mark.slow
def test_an_unfinished_sweep_goes_on_to_the_comparison_of_the_release(osprey):
    folder = Path(shutil.copytree(SAMPLES / "sweep-1-unfinished", "sweep"))
    shutil.rmtree(folder / "entropy=0.05/seed-1", ignore_errors=True)  # Git keeps no empty folder.
    finished = {path: path.read_bytes() for path in folder.rglob("agent.safetensors")}
    assert osprey("train", "--resume", folder).code == 0
    assert len(finished) == 2 and len(list(folder.rglob("agent.safetensors"))) == 4
    assert all(path.read_bytes() == content for path, content in finished.items())
    stored, now = (
        json.loads(path.read_text())
        for path in (SAMPLES / "comparison-1.json", folder / "summary.json")
    )
    # Rounding may turn a few games, and an interval of two seeds magnifies that.
    assert list(lost(stored, now, within=0.02)) == []


def test_a_comparison_by_exploitability_has_all_that_the_release_gave(osprey):
    shutil.copytree(SAMPLES / "seeds-3", "seeds")
    now = json.loads(osprey("compare", "seeds", "--by", "exploitability", "--json").out)
    stored = json.loads((SAMPLES / "seeds-3" / "summary.json").read_text())
    assert list(lost(stored, now, within=0.01)) == []


def test_a_review_has_all_that_the_release_gave(osprey):
    shutil.copy(SAMPLES / "records-2-reviewed.jsonl", "g.jsonl")
    now = json.loads(osprey("review", "g.jsonl", "--adviser", "nash", "--json").out)
    assert list(lost(json.loads((SAMPLES / "review-1.json").read_text()), now, within=1e-4)) == []


def test_a_tournament_of_programs_and_code_opens_and_replays():
    results = agents.open_results(SAMPLES / "results-3-code.sqlite")
    assert results.programs == {"cmd:python3 bot.py": {"name": "pike", "version": "1.0"}}
    assert results["py:mine.py:act"].score == pytest.approx(7 / 12)
    assert len(list(saved_games(SAMPLES / "results-3-code.sqlite"))) == results.games == 36


def test_a_summary_has_all_that_the_release_gave(osprey):
    out = osprey(
        *shlex.split("evaluate expert greedy --decks 20 --seed 2 --variant scopa --json")
    ).out
    stored = json.loads((SAMPLES / "summary-2.json").read_text())
    assert list(lost(stored, json.loads(out), within=1e-4)) == []


def test_a_dataset_opens_and_is_made_again(osprey):
    osprey(*shlex.split("dataset expert random --games 3 --seed 5 --players 3 --out now.npz"))
    stored, now = dict(np.load(SAMPLES / "dataset-1.npz")), dict(np.load("now.npz"))
    descriptions = (json.loads(each.pop("description").item()) for each in (stored, now))
    assert list(lost(*descriptions)) == []
    for name, array in stored.items():
        np.testing.assert_array_equal(now[name], array, name, strict=True)
    hands = split_observation(stored["observations"])["hand"]
    assert hands[stored["lengths"].cumsum() - stored["lengths"]].sum(axis=1).tolist() == [4] * 9


def test_a_minari_dataset_opens_with_its_environment_and_is_made_again(
    osprey, monkeypatch, tmp_path
):
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    shutil.copytree(SAMPLES / "dataset-1-minari-v0", "stored-v0")
    osprey(
        *shlex.split(
            "dataset greedy --games 1 --seed 5 --variant mini --format minari --out now-v0"
        )
    )
    stored, now = map(minari.load_dataset, ("stored-v0", "now-v0"))
    env = stored.recover_environment()
    assert env.unwrapped.rules == Rules(variant="mini")
    assert env.reset(seed=0)[0] in stored.observation_space
    assert (stored.total_episodes, stored.total_steps) == (2, 8)
    for old, new in zip(stored, now, strict=True):
        for name in ("observations", "actions", "rewards", "terminations", "truncations"):
            np.testing.assert_equal(getattr(new, name), getattr(old, name), name)
    old, new = (each.storage.metadata for each in (stored, now))
    assert old.keys() <= new.keys()
    for name, now_named in (("description", "description"), ("env_spec", "eval_env_spec")):
        assert list(lost(json.loads(old[name]), json.loads(new[now_named]))) == []


def test_an_unfinished_tournament_goes_on_to_the_result_of_the_release(tmp_path):
    out = shutil.copy(SAMPLES / "results-1-unfinished.sqlite", tmp_path)
    assert not agents.open_results(out).is_finished
    entrants, told = ["expert", "ismcts:iterations=8", "random"], []
    results = agents.tournament(
        entrants,
        Rules(rounds=2),
        decks=12,
        seed=4,
        out=out,
        progress=lambda *games: told.append(games),
    )
    assert (told[0], told[-1]) == ((32, 72), (72, 72))
    for name, figures in expected("results-1-unfinished").items():
        assert [results[name].score, results[name].margin] == pytest.approx(figures)


@pytest.mark.parametrize("name", ["sb3-scorer", "sb3-scorer-3", "sb3-stock"])
def test_sb3_models_play_as_they_did_and_train_on(name):
    path = SAMPLES / f"{name}.zip"
    moves = agents.load(f"sb3:{path}").act_batch(Views.of(stored_views()[:40]), range(40))
    assert list(map(str, moves)) == expected(name)
    model = MaskablePPO.load(path, agents.OspreyVecEnv(Rules(), 4))
    assert model.learn(256, reset_num_timesteps=False).num_timesteps == 2048 + 256


def test_a_gymnasium_spec_makes_the_same_environment():
    spec = gymnasium.envs.registration.EnvSpec.from_json((SAMPLES / "spec-1.json").read_text())
    env, rewards, is_over = gymnasium.make(spec), [], False
    seen, _ = env.reset(seed=5)
    while not is_over:
        seen, reward, is_over, _, _ = env.step(seen["action_mask"].argmax())
        rewards.append(reward)
    history = list(map(str, env.unwrapped.game.history))
    assert {"rewards": rewards, "table": history} == expected("spec-1")


def test_greedy_never_changes():
    scores = [
        agents.tournament(["greedy", "random"], rules, decks=20, seed=0).score_of(0).value
        for rules in EVERY_RULE[:6]
    ]
    assert scores == pytest.approx(EXPECTED["greedy"])


@pytest.mark.parametrize("field", ["version", "encoding"])
def test_files_from_a_newer_version_are_refused_by_name(field, tmp_path):
    samples = shutil.copytree(SAMPLES, tmp_path / "samples")
    for path in (samples / "records-1.jsonl", samples / "run-1" / "run.json"):
        stored, _ = json.JSONDecoder().raw_decode(path.read_text())
        path.write_text(json.dumps(stored | {field: 9}))
    description, tensors = read_tensors(samples / "agent-1-mlp.safetensors", "agent", 1)
    write_tensors(samples / "agent-1-mlp.safetensors", description | {field: 9}, tensors)
    with contextlib.closing(sqlite3.connect(samples / "results-1.sqlite")) as db, db:
        db.execute(
            "UPDATE tournament SET description = json_set(description, ?, 9)", (f"$.{field}",)
        )
    for name, kind, opener in [
        ("records-1.jsonl", "record", lambda path: list(read_records(path))),
        ("run-1", "run", agents.load),
        ("agent-1-mlp.safetensors", "agent", agents.load),
        ("results-1.sqlite", "results", agents.open_results),
    ]:
        with pytest.raises(OspreyError, match=f"{name}.* {kind} {field} 9, from a newer Osprey"):
            opener(samples / name)
