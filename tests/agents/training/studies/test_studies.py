import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import agents
from agents.arena.statistics.methods import (
    difference_interval,
    improvement_probability,
    method_interval,
)
from agents.cli.main import main
from agents.training.config import read_config
from agents.training.studies.sweep import read_sweep
from osprey_env import Rules
from tests.agents.training.runs import TINY_FLAGS, progress_of
from tests.helpers import ROOT, SAMPLES, skip_the_extras, slow

CYCLES = 100


def simulated(rng, seeds, spread, luck_of_decks):
    """Scores by seed and cycle, of a method whose true score is one half."""
    return (
        0.5
        + rng.normal(0, spread, (seeds, 1))
        + luck_of_decks
        + rng.normal(0, 0.05, (seeds, CYCLES))
    )


@pytest.mark.parametrize(("first", "second"), [(3, 3), slow(10, 10), slow(3, 10)])
@pytest.mark.parametrize("spread", [slow(0.0), 0.02])
def test_identical_methods_are_told_apart_at_most_one_time_in_twenty(first, second, spread):
    rng, told, trials = np.random.default_rng(first * second), 0, 4000
    for _ in range(trials):
        luck = rng.normal(0, 0.1, CYCLES)
        _, low, high = difference_interval(
            *(simulated(rng, n, spread, luck) for n in (first, second))
        )
        told += not low <= 0 <= high
    assert 0.01 * trials < told and stats.binomtest(told, trials, 0.05, "greater").pvalue > 0.05


@pytest.mark.parametrize(("seeds", "spread"), [(5, 0.002), (2, 0.03), (3, 0.03)])
def test_a_methods_interval_allows_for_its_seeds_and_the_decks_that_they_share(seeds, spread):
    rng = np.random.default_rng(0)
    intervals = (
        method_interval(simulated(rng, seeds, spread, rng.normal(0, 0.1, CYCLES)))
        for _ in range(1000)
    )
    assert 940 < sum(low <= 0.5 <= high for _, low, high in intervals) < 995


def test_without_luck_the_interval_is_welchs():
    first, second = np.array([0.56, 0.58, 0.55, 0.60]), np.array([0.52, 0.53, 0.56, 0.525])
    both = [np.tile(scores[:, None], 9) for scores in (first, second)]
    expected = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    assert difference_interval(*both)[1:] == pytest.approx(expected)
    assert improvement_probability(*both) == 14.5 / 16


@pytest.fixture(scope="module")
def studies(shared):
    return shared("studies", train_two_methods)


def train_two_methods(folder):
    """One of them cannot learn."""
    with pytest.MonkeyPatch.context() as patch:
        skip_the_extras(patch)
        for name, flags in {
            "good": "--seeds 3 --steps 60000",
            "frozen": "--seeds 4 --steps 1 --learning-rate 0",
        }.items():
            assert main(["train", *flags.split(), "--out", str(folder / name)]) == 0


@pytest.mark.parametrize("workers", [1, slow(2)])
def test_compare_gives_the_scores_of_plain_tournaments_and_tells_a_real_difference(
    workers, studies, osprey
):
    good, frozen = str(studies / "good"), str(studies / "frozen")
    settings = ["--against", "random", "--decks", 300, "--seed", 5]
    found = json.loads(
        osprey("compare", frozen, good, *settings, "--json", "--figure", "f.png").out
    )

    def score(first, second):
        return agents.tournament([first, second], decks=300, seed=5).score_of(0).value

    first, second = found["groups"]
    scores = [score(f"{good}/seed-{seed}", "random") for seed in range(3)]
    assert (second["name"], second["score"]) == (good, pytest.approx(np.mean(scores)))
    assert second["score_low"] < second["score"] < second["score_high"]
    (pair,) = found["pairs"]
    assert pair["difference"] == pytest.approx(first["score"] - second["score"])
    assert (
        pair["difference_high"] < 0 == pair["probability_of_improvement"]
        and pair["verdict"] == "worse"
    )
    a, b, c, d = (score(f"{frozen}/seed-{seed}", f"{good}/seed-{seed % 3}") for seed in range(4))
    assert pair["head_to_head"] == pytest.approx(np.mean([(a + d) / 2, b, c]))
    assert Path("f.png").read_bytes().startswith(b"\x89PNG") and "<svg" in Path("f.svg").read_text()
    assert (
        agents.compare(
            [frozen, good], against="random", decks=300, seed=5, workers=workers
        ).as_dict()
        == found
    )


def test_compare_says_when_the_seeds_are_too_few(studies, osprey, quick_checks):
    good = studies / "good"
    assert "3 seeds are too few to tell" in osprey("compare", good, good).out
    out = osprey("compare", good / "seed-0", studies / "frozen", "--players", 3).out
    assert "One seed is too few" in out and "unknown" in out and out.startswith("3 players")


def test_train_saves_the_summary_that_compare_gives(studies, quick_checks):
    saved = json.loads((studies / "good" / "summary.json").read_text())
    assert saved == agents.compare([studies / "good"]).as_dict() and saved["groups"][0][
        "seeds"
    ] == [0, 1, 2]


def test_compare_refuses_what_would_give_a_wrong_figure(studies, refusal, osprey, quick_checks):
    shutil.copytree(studies / "good", "broken")
    Path("broken/seed-1/agent.safetensors").unlink()
    assert "seed-1 has not finished" in refusal("compare", "broken", studies / "good")
    shutil.rmtree("broken/seed-1")
    shutil.copytree(studies / "frozen" / "seed-1", "broken/seed-1")
    assert "seed-1 has steps 1, not 60000" in refusal("compare", "broken", studies / "good")
    osprey("train", "--players", 3, "--steps", 1, *TINY_FLAGS, "--out", "three")
    assert "different rules" in refusal("compare", "three", studies / "good")
    assert "not a folder" in refusal("compare", "missing", studies / "good")


def test_a_tiny_sweep_trains_and_compares_each_value(osprey, quick_checks):
    osprey("train", "--vary", "entropy=0,0.05", "--steps", 512, *TINY_FLAGS, "--out", "s")
    names = [group["name"] for group in json.loads(Path("s/summary.json").read_text())["groups"]]
    assert [read_config(Path("s", name, "seed-0")).entropy for name in names] == [0, 0.05]


@pytest.mark.slow
def test_a_sweep_trains_the_grid_resumes_and_ends_in_the_comparison(osprey, refusal, quick_checks):
    grid = ["--vary", "entropy=0,0.05", "--vary", "layers=8,8x8"]
    out = osprey("train", *grid, "--seeds", 2, "--steps", 512, *TINY_FLAGS, "--out", "s").out
    run = Path("s/entropy=0.05,layers=8x8/seed-1")
    config = read_config(run)
    assert (config.entropy, config.layers, config.seed, config.tables) == (0.05, (8, 8), 1, 32)
    assert "4. entropy=0.05,layers=8x8" in out and Path("s/comparison.svg").exists()

    weights = agents.load(run).weights_hash
    shutil.rmtree(run)
    assert osprey("train", "--resume", "s").out == out and agents.load(run).weights_hash == weights
    assert "cannot become" in refusal("train", "--resume", "s", "--epochs", 2)
    assert "cannot change" in refusal("train", "--resume", "s", "--vary", "epochs=1,2")
    assert "longer than that" in refusal("train", "--resume", "s", "--steps", 100)
    assert "already holds" in refusal("train", *grid, "--out", "s")
    assert "holds a sweep" in refusal("train", "--seeds", 2, "--out", "s")
    osprey(
        "train",
        "--resume",
        "s",
        "--vary",
        "entropy=0.050,1",
        "layers=8x8",
        "--seeds",
        3,
        "--steps",
        1024,
    )
    summary = json.loads(Path("s/summary.json").read_text())
    assert [group["seeds"] for group in summary["groups"]] == [[0, 1, 2]] * 6
    assert (
        progress_of(run)["steps"] == 1024
        and json.loads(osprey("compare", "s", "--json").out) == summary
    )


@pytest.mark.slow
def test_a_sweep_over_code_runs_on_workers_and_needs_the_code_named_again(
    osprey, refusal, quick_checks
):
    code = f"py:{ROOT}/examples/own_network.py:Net:width=4"
    settings = ["--steps", 512, *TINY_FLAGS, "--workers", 2, "--out", "s"]
    assert (
        "One seed is too few" in osprey("train", "--vary", f"policy=scorer,{code}", *settings).out
    )
    assert "if you trust that" in refusal("train", "--resume", "s")
    assert "if you trust that" in refusal("compare", "s")
    assert osprey("compare", f"s@{code}", "--decks", 20).code == 0


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("entropi=0,1", "did you mean 'entropy'"),
        ("entropy", "as in entropy=0,0.01"),
        ("entropy=0,,1", "as in entropy=0,0.01"),
        ("entropy=0,much", "entropy cannot be"),
        ("entropy=0.01,1e-2", "given twice"),
        ("entropy=0,1 entropy=2", "entropy twice"),
        ("entropy=0,1 --entropy 2", "takes the place of --entropy"),
        ("steps=1e3,1e4 --minutes 2", "takes the place of --minutes"),
        ("opponents=self,exprt", "did you mean 'expert'"),
        ("players=2,3", "players cannot vary"),
        ("seed=2,3", "use --seeds"),
        ("epochs=1,2,3,4,5,6,7,8,9 tables=2,3,4,5,6,7,8,9", "not 72"),
    ],
)
def test_a_bad_sweep_is_refused_before_anything_is_written(flags, cause, refusal):
    assert cause in refusal("train", "--out", "s", "--vary", *flags.split())
    assert not Path("s").exists()


def test_a_study_that_is_stopped_while_it_grows_resumes_with_its_latest_settings(
    osprey, refusal, monkeypatch, quick_checks
):
    def stop_at_the_second(config, *arguments, **options):
        if config.seed == 10:
            raise KeyboardInterrupt
        return agents.train(config, *arguments, **options)

    osprey("train", "--seeds", 9, 10, "--steps", 512, *TINY_FLAGS, "--out", "a")
    with monkeypatch.context() as patch:
        patch.setattr("agents.training.studies.seed_runs.train", stop_at_the_second)
        assert osprey("train", "--resume", "a", "--steps", 1536, "--learning-rate", 0.5).code == 130
    assert "seed-10 has not finished" in refusal("compare", "a")
    assert osprey("train", "--resume", "a").code == 0
    for run in (Path("a/seed-9"), Path("a/seed-10")):
        assert (progress_of(run)["steps"], read_config(run).learning_rate) == (1536, 0.5)
    assert "longer than that" in refusal("train", "--resume", "a", "--steps", 512)


def test_a_run_cannot_be_made_to_pass_for_another(osprey, refusal, quick_checks):
    osprey("train", "--seeds", 2, "--steps", 512, *TINY_FLAGS, "--out", "a")
    shutil.copytree("a/seed-0", "a/seed-2")
    assert "2 runs of a have the seed 0" in refusal("compare", "a")
    shutil.rmtree("a/seed-2")

    osprey("train", "--resume", "a/seed-1", "--steps", 1024)
    osprey("train", "--resume", "a/seed-1", "--steps", 512, "--learning-rate", 0.5)
    assert "seed-1 has steps 1024, not 512" in refusal("compare", "a")
    assert read_config(Path("a/seed-1")).learning_rate == agents.TrainConfig.learning_rate

    description = Path("a/seed-1/run.json")  # This is how an older release would have left it.
    description.write_text(description.read_text().replace('"steps": 1024', '"steps": 512'))
    assert "longer than its settings say" in refusal("compare", "a")


def test_seeds_with_another_history_are_not_one_method(osprey, refusal, quick_checks):
    osprey("train", "--seeds", 2, "--steps", 512, *TINY_FLAGS, "--out", "a")
    changed = ["--steps", 1024, "--learning-rate", 0.5, "--seeds", 3]
    assert "all its seeds have finished" in refusal("train", "--resume", "a", *changed)
    description = Path("a/seed-1/run.json")
    description.write_text(
        json.dumps(json.loads(description.read_text()) | {"resumed": [{"workers": 2}]})
    )
    assert "seed-1 has workers 2, not 1" in refusal("compare", "a")


def test_an_older_sweep_of_checkpoints_keeps_the_leagues_that_it_began_with(tmp_path):
    stored = json.loads((SAMPLES / "sweep-1" / "sweep.json").read_text())
    (tmp_path / "sweep.json").write_text(
        json.dumps(stored | {"vary": {"checkpoint_steps": ["5", "9"]}})
    )
    for _ in range(2):
        sweep = read_sweep(tmp_path)
        assert [config.league_steps for config in sweep.grid().values()] == [5, 9]
        sweep.joined(sweep, tmp_path).save(tmp_path)


@pytest.mark.filterwarnings("ignore:.*was trained for")
def test_methods_can_be_compared_by_exploitability(osprey, refusal, quick_checks):
    six = ["--variant", "mini", "--cards", "Ac Ad 2c 2d 3c 3d", "--table-size", "0"]
    flags = [*TINY_FLAGS, *six, "--steps", "4000", "--seeds", "3", "--out", "sweep"]
    by = ["--by", "mixed-exploitability"]
    code, out, _ = osprey("train", *flags, "--vary", "learning_rate=0.01,0", *by)
    assert code == 0 and "learning_rate=0.01 has a lower mixed exploitability than" in out
    summary = json.loads(Path("sweep/summary.json").read_text())
    (learning, idle), (pair,) = summary["groups"], summary["pairs"]
    rules, figures = Rules(**summary["rules"]), learning["exploitability"]["mixed"]
    runs = (f"sweep/learning_rate=0.01/seed-{seed}@mixed" for seed in range(3))
    expected = [agents.best_response_score(run, rules) - 0.5 for run in runs]
    assert figures["by_seed"] == pytest.approx(expected)
    half_width = 4.302653 * np.std(expected, ddof=1) / 3**0.5
    assert figures["high"] == pytest.approx(np.mean(expected) + half_width)
    difference = figures["value"] - idle["exploitability"]["mixed"]["value"]
    assert pair["difference"] == pytest.approx(difference) and pair["verdict"] == "better"
    assert pair["probability_of_improvement"] == 1

    other = dataclasses.replace(rules, table_size=1)
    (found, _) = agents.compare(["sweep"], other, by="exploitability", decks=2).groups
    expected = agents.best_response_score("sweep/learning_rate=0.01/seed-0", other) - 0.5
    assert found.exploitability["favourite"].by_seed[0] == pytest.approx(expected)
    assert "too large" in refusal("train", "--seeds", "2", *by)
    assert "goes with --seeds" in refusal("train", *by)


def test_exploit_plays_the_rules_of_its_agent_unless_others_are_given(osprey, quick_checks):
    tiny = ["--steps", 1, *TINY_FLAGS]
    osprey("train", "--players", 4, "--teams", 2, *tiny, "--out", "teams")
    Path("three.toml").write_text("players = 3")
    Path("seed.toml").write_text("seed = 3")
    given = {
        (): Rules(4, 2),
        ("--config", "seed.toml"): Rules(4, 2),
        ("--players", 2): Rules(),
        ("--config", "three.toml"): Rules(3),
    }
    for number, (flags, rules) in enumerate(given.items()):
        assert osprey("exploit", "teams", *flags, *tiny, "--decks", 2, "--out", number).code == 0
        assert read_config(Path(str(number))).rules() == rules

    osprey("train", "--variant", "mini", *tiny, "--out", "mini")
    exact = osprey("exploit", "mini", "--exact")
    assert exact.code == 0 and exact == osprey("exploit", "mini", "--exact", "--variant", "mini")
