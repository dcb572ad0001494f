import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import agents
from osprey_env import Game, Rules, read_records, split_observation
from osprey_env.core.seeds import seed_for
from tests.helpers import ROOT, SAMPLES, code_blocks


def episodes_of(data):
    arrays = {
        name: data[name] for name in ("observations", "masks", "actions", "rewards", "terminals")
    }
    ends = data["lengths"].cumsum()
    return [
        {name: rows[end - length : end] for name, rows in arrays.items()}
        for end, length in zip(ends, data["lengths"], strict=True)
    ]


@pytest.mark.parametrize(
    ("rules", "reward"),
    [
        (Rules(), "margin"),
        (Rules(4, 2, "optional", target=6), "win"),
        (Rules(3, rounds=2, variant="escoba"), "points"),
        (Rules(variant="mini"), "margin"),
    ],
    ids=str,
)
def test_episodes_are_what_each_seat_sees_and_earns_in_the_game(rules, reward, osprey):
    osprey(
        "dataset",
        "random",
        "greedy",
        "--games",
        5,
        "--seed",
        3,
        "--reward",
        reward,
        "--out",
        "d.npz",
        *rules.flags(),
    )
    data = dict(np.load("d.npz"))
    episodes = episodes_of(data)
    assert data["games"].tolist() == np.arange(5).repeat(rules.players).tolist()
    assert data["seats"].tolist() == [*range(rules.players)] * 5
    for number in range(5):
        game, first = (
            Game(rules, seed_for(3, "dataset"), deck_number=number),
            number * rules.players,
        )
        own, rows = episodes[first : first + rules.players], [0] * rules.players
        earned = [np.zeros(len(episode["actions"])) for episode in own]
        while not game.is_over:
            seat, (seen, mask), before = game.seat, game.observe(), (game.round, game.turn)
            assert (own[seat]["observations"][rows[seat]] == seen).all()
            assert (own[seat]["masks"][rows[seat]] == mask).all()
            game.step(own[seat]["actions"][rows[seat]])
            rows[seat] += 1
            for each in range(rules.players) if before != (game.round, game.turn) else ():
                earned[each][rows[each] - 1] += game.rewards(reward)[each]
        for seat, episode in enumerate(own):
            assert episode["rewards"] == pytest.approx(earned[seat])
            assert np.flatnonzero(episode["terminals"]).tolist() == [rows[seat] - 1]
            assert (data["final_observations"][first + seat] == game.observe(seat)[0]).all()
            assert data["scores"][first + seat] == game.scores[rules.side_of(seat)]


def test_each_episode_names_the_agent_that_played_it(osprey):
    Path("own.py").write_text("def lowest(view, rng):\n    return view.legal_moves()[0]\n")
    osprey("dataset", "random", "py:own.py:lowest", "greedy", "--games", 30, "--out", "d.npz")
    data = dict(np.load("d.npz"))
    names = [each["name"] for each in json.loads(data["description"].item())["agents"]]
    for agent, episode in zip(data["agents"], episodes_of(data), strict=True):
        starts = ~split_observation(episode["observations"])["named"].any(axis=1)
        is_lowest = (episode["actions"] == episode["masks"].argmax(axis=1))[starts].all()
        assert is_lowest == (names[agent] == "py:own.py:lowest")
    assert np.bincount(data["agents"]).tolist() == [20, 20, 20]


@pytest.mark.slow
def test_workers_and_formats_change_nothing_and_no_deck_repeats(osprey):
    osprey("dataset", "greedy", "--games", 4200, "--variant", "scopa", "--out", "d.npz")
    osprey(
        "dataset",
        "greedy",
        "--games",
        4200,
        "--variant",
        "scopa",
        "--out",
        "d",
        "--format",
        "npy",
        "--workers",
        2,
    )
    data = dict(np.load("d.npz"))
    assert {path.stem for path in Path("d").iterdir()} == data.keys()
    assert all(np.array_equal(np.load(f"d/{name}.npy", mmap_mode="r"), data[name]) for name in data)
    assert len({row.tobytes() for row in data["final_observations"]}) == 8400
    assert not data["agents"].any() and sorted(path.name for path in Path().iterdir()) == [
        "d",
        "d.npz",
    ]


@pytest.mark.slow
def test_memory_does_not_grow_with_the_games(osprey):
    def peak(games):
        tracemalloc.start()
        osprey(
            "dataset",
            "random",
            "--games",
            games,
            "--variant",
            "mini",
            "--format",
            "npy",
            "--out",
            games,
        )
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)
    assert peak(60_000) < 1.2 * peak(15_000)


def test_minari_loads_the_dataset_and_recovers_its_environment(
    osprey, refusal, monkeypatch, tmp_path
):
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "store"))
    arguments = [
        "dataset",
        "greedy",
        "--games",
        3,
        "--players",
        3,
        "--variant",
        "scopa",
        "--reward",
        "win",
    ]
    osprey(*arguments, "--out", "d.npz")
    for out in ("osprey/greedy-v0", "./store/plain-v1"):
        osprey(*arguments, "--format", "minari", "--out", out)
    assert set(minari.list_local_datasets()) == {"osprey/greedy-v0", "plain-v1"}
    dataset, data = minari.load_dataset("osprey/greedy-v0"), dict(np.load("d.npz"))
    env = dataset.recover_environment(eval_env=True)
    assert (
        env.unwrapped.rules == Rules(3, variant="scopa") and env.spec.kwargs["opponent"] == "greedy"
    )
    assert (dataset.total_episodes, dataset.total_steps) == (9, len(data["actions"]))
    for episode, own in zip(dataset, episodes_of(data), strict=True):
        seen = episode.observations
        assert np.array_equal(
            seen["observation"], [*own["observations"], data["final_observations"][episode.id]]
        )
        assert np.array_equal(seen["action_mask"][:-1], own["masks"])
        assert np.array_equal(episode.actions, own["actions"]) and np.array_equal(
            episode.rewards, own["rewards"]
        )
        assert (
            episode.terminations[-1]
            and {key: rows[-1] for key, rows in seen.items()} in env.observation_space
        )
    assert "exists already" in refusal(*arguments, "--format", "minari", "--out", "plain-v1")
    assert "with a version" in refusal(*arguments, "--format", "minari", "--out", "plain")


def test_minari_datasets_combine_keep_their_namespace_and_normalise_scores(
    osprey, monkeypatch, tmp_path
):
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "store"))
    flags = ["--games", 2, "--variant", "mini", "--reward", "win", "--format", "minari", "--out"]
    osprey("dataset", "greedy", *flags, "mine/deep/greedy-v0")
    osprey("dataset", "random", *flags, "./store/mine/random-v0")
    osprey("dataset", "expert", *flags, "./elsewhere/osprey/expert-v0")
    assert minari.namespace.list_local_namespaces() == ["mine", "mine/deep"]
    both = [minari.load_dataset(name) for name in ("mine/deep/greedy-v0", "mine/random-v0")]
    assert minari.combine_datasets(both, "mine/both-v0").total_episodes == 8

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "elsewhere"))
    dataset = minari.load_dataset("osprey/expert-v0")
    assert dataset.id == "osprey/expert-v0" and minari.namespace.list_local_namespaces() == [
        "osprey"
    ]
    # These are the scores of `random` and `expert` against `expert`, from the ladder of Mini.
    assert minari.get_normalized_score(dataset, np.array([0.368, 0.5])) == pytest.approx(
        [0, 1], abs=0.1
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("greedy", "name the agents and a file"),
        ("greedy --out d.csv", "must end in .npz"),
        ("greedy --out d.npz --games 0", "games must be"),
        ("greedy --out d.npz --reward luck", "reward must be"),
        ("greedy --out . --format npy", "exists already"),
        ("py:own.py:crash greedy --out d.npz --overwrite", "crash forfeited 16 games: Zero"),
    ],
)
def test_a_refusal_leaves_the_folder_as_it_was(arguments, cause, refusal):
    Path("own.py").write_text("def crash(view, rng):\n    return 1 / 0\n")
    Path("d.npz").write_bytes(earlier := (SAMPLES / "dataset-1.npz").read_bytes())
    assert cause in refusal("dataset", *arguments.split())
    assert {path.name for path in Path().iterdir()} - {"__pycache__"} == {"own.py", "d.npz"}
    assert Path("d.npz").read_bytes() == earlier


def test_replay_saves_a_tournaments_games_as_records(osprey, refusal):
    agents.tournament(["greedy", "random"], decks=6, out="results")
    assert "12 games" in osprey("replay", "results", "--save", "all.jsonl").out
    osprey("replay", "results", "--deck", 4, "--seats", "random", "greedy", "--save", "one.jsonl")
    assert list(read_records("one.jsonl")) == list(read_records("all.jsonl"))[9:10]
    Path("notes.html").write_text("<p>")
    assert "does not hold records" in refusal("replay", "results", "--save", "notes.html")
    assert "also uses it" in refusal("replay", "results", "--save", "results")


@pytest.mark.slow
def test_the_manuals_recipe_for_torchrl_keeps_each_step_with_its_successor(osprey):
    pytest.importorskip("torchrl")
    osprey("dataset", "greedy", "--games", 3, "--out", "games.npz")
    blocks, names = code_blocks(ROOT / "docs" / "datasets.md", "text"), {}
    exec("".join(block for block in blocks if "np.load" in block or "torchrl" in block), names)
    steps, data = names["buffer"][:], names["data"]
    last = data["lengths"][0] - 1
    assert np.array_equal(steps["next", "observation"][:last], data["observations"][1 : last + 1])
    assert np.array_equal(steps["next", "observation"][last], data["final_observations"][0])
