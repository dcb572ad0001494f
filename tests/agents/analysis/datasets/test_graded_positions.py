import json

import numpy as np
import pytest

import agents
from agents.interactive.advice import exact_advice
from osprey_env import OspreyError, Rules, View, text
from tests.helpers import EXAMPLE_GAMES, slow

MINI, SCOPA = Rules(variant="mini"), Rules(variant="scopa")
pytestmark = pytest.mark.filterwarnings("ignore:.*was trained for")


def observations(rows):
    return [View.from_dict(row["view"]).observe().observation.tobytes() for row in rows]


@pytest.mark.parametrize(("rules", "adviser"), [(MINI, "nash"), (SCOPA, "endgame")], ids=str)
def test_a_row_has_its_views_prompt_and_exact_values(rules, adviser):
    for row in agents.graded_positions(rules, 30, seed=1):
        view = View.from_dict(row["view"])
        advice = agents.advise(agents.load(adviser), view, np.random.default_rng(0))
        values = {str(move): value for move, value in advice.ranking}
        assert advice.is_exact and row["is_exact"] and np.ptp(row["values"]) >= 0.1
        assert dict(zip(row["moves"], row["values"], strict=True)) == pytest.approx(
            values, abs=1e-6
        )
        (message,) = row["prompt"]
        assert message["role"] == "user"
        assert sorted(message["content"].split()) == sorted(text.question(view).prompt.split())
        for number, (move, value) in enumerate(zip(row["moves"], row["values"], strict=True), 1):
            assert f"\n{number}. {move}\n" in message["content"]
            assert text.grade(f"Final answer: {number}", row) == value - max(row["values"]) >= -1
        assert text.grade("99", row) == text.grade(None, row) < -1


@pytest.mark.parametrize(
    "rules", [Rules(capture="optional"), slow(Rules(variant="scopone"))], ids=str
)
def test_a_search_values_even_the_moves_that_it_would_pass_over(rules):
    rows = agents.graded_positions(rules, 40, adviser="champion:worlds=8", least_gap=0)
    assert max(len(row["moves"]) for row in rows) > 5
    for row in rows:
        assert len(row["values"]) == len(row["moves"]) and all(0 <= v <= 1 for v in row["values"])
        assert row["is_exact"] == bool(exact_advice(View.from_dict(row["view"])))


def test_no_position_repeats_or_is_in_both_splits_whatever_the_seeds():
    train = [observations(agents.graded_positions(MINI, 400, seed=seed)) for seed in (1, 2)]
    test = [
        observations(agents.graded_positions(MINI, 400, seed=seed, split="test")) for seed in (1, 3)
    ]
    assert all(len(set(each)) == 400 for each in (*train, *test))
    assert {*train[0]} & {*train[1]} and not {*train[0], *train[1]} & {*test[0], *test[1]}


def test_always_answering_1_is_as_good_as_chance():
    rows = agents.graded_positions(SCOPA, 2000, seed=1, split="test")
    edges = [
        (text.grade("1", row) == 0) - np.mean(np.equal(row["values"], max(row["values"])))
        for row in rows
    ]
    assert abs(np.mean(edges)) < 2 * np.std(edges) / len(rows) ** 0.5


def test_games_take_turns_and_a_seed_repeats_the_rows():
    games = [*map(Rules.from_file, EXAMPLE_GAMES)]
    rows = agents.graded_positions(games, 7, seed=4)
    assert [View.from_dict(row["view"]).rules for row in rows] == (games * 3)[:7]
    for row, rules in zip(rows, games * 3, strict=False):
        assert row["prompt"][0]["content"].startswith(rules.explain())
    assert rows == agents.graded_positions(games, 7, seed=4) != agents.graded_positions(games, 7)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"adviser": "expert"}, "must be a solution, endgame or champion"),
        ({"rules": Rules(3), "adviser": "endgame"}, "needs two players"),
        ({"adviser": "nash"}, "plays only Mini"),
        ({"rules": Rules(variant="mini", cards="Ac Ad 2c 2d 3c 3d")}, r"only \d+ of 1,000"),
        ({"split": "val"}, "train, test"),
    ],
)
def test_what_cannot_be_given_is_refused(arguments, cause):
    with pytest.raises(OspreyError, match=cause):
        agents.graded_positions(**arguments)


@pytest.mark.parametrize("workers", [1, slow(2)])
def test_the_command_writes_the_same_rows(osprey, tmp_path, workers):
    words = "dataset --format prompts --out rows.jsonl --positions 50 --seed 2 --mix mini scopa"
    osprey(*words.split(), "--workers", workers)
    rows = [*map(json.loads, (tmp_path / "rows.jsonl").read_text().splitlines())]
    assert rows == agents.graded_positions([MINI, SCOPA], 50, seed=2)


@pytest.mark.slow
def test_the_datasets_library_loads_the_file(osprey, tmp_path):
    datasets = pytest.importorskip("datasets")
    words = ["dataset", "--format", "prompts", "--positions", "40", "--mix"]
    for split, games in (("train", ["scopa"]), ("test", ["2,rounds=2", *EXAMPLE_GAMES])):
        osprey(*words, *games, "--split", split, "--out", f"{split}.jsonl")
    files = {split: str(tmp_path / f"{split}.jsonl") for split in ("train", "test")}
    loaded = datasets.load_dataset("json", data_files=files, cache_dir=tmp_path / "cache")
    for row, line in zip(
        loaded["test"], (tmp_path / "test.jsonl").read_text().splitlines(), strict=True
    ):
        assert row == json.loads(line)
        assert View.from_dict(row["view"]).legal_moves()
