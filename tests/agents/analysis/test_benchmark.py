import copy
import dataclasses
import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import agents
from agents.analysis.benchmark import positions, results, tasks
from agents.arena.statistics import methods
from osprey_env import OspreyError, Rules, Tables, text
from tests.agents.training.runs import TINY_FLAGS
from tests.helpers import ROOT, slow

NAMES = ["duel", "cards", "teams", "equilibrium", "transfer", "text"]


@pytest.fixture
def small(monkeypatch):
    """The tasks with small budgets and few decks."""
    shrunk = {
        name: dataclasses.replace(each, budget=each.budget and 20_000, decks=50)
        for name, each in tasks.all_tasks().items()
    }
    for name, each in shrunk.items():
        monkeypatch.setitem(tasks.all_tasks(), name, each)


def digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def test_the_tasks_never_change():
    stated = {
        name: [own.budget, own.decks, own.anchors, [r.stored() for r in own.rules + own.test_rules]]
        for name, own in tasks.all_tasks().items()
    }
    assert [*stated] == NAMES and digest([stated, tasks.TEST_SEED]) == "893ea4b65ba30062"
    assert agents.load(tasks.DATA / "partner.safetensors").weights_hash[:16] == "197886bd6b109b38"
    assert not {*agents.task("transfer").rules} & {*agents.task("transfer").test_rules}


def test_the_text_positions_and_their_prompts_never_change():
    views, values = positions.frozen_positions()
    prompts = [text.question(view, np.random.default_rng(0)).prompt for view in views]
    assert len({*prompts}) == 1000 and digest([prompts, values.tolist()]) == "4847b67d0f8db3f0"


def test_neither_greedy_nor_the_longest_move_beats_chance_in_the_text_task():
    class Longest:
        def act(self, view, rng):
            return max(view.legal_moves(), key=lambda move: len(move.captured))

    views, values = positions.frozen_positions()
    moves = views.legal_moves()
    chance = np.mean(
        np.bincount(moves.owners, moves.below_best(values) == 0) / np.diff(moves.offsets)
    )
    for agent in ("greedy", Longest()):
        assert abs(agents.benchmark(agent, "text").tasks["text"].score - chance) < 0.05


@pytest.mark.parametrize("name", [slow("random"), slow("expert")])
def test_the_yardsticks_get_the_anchors_and_their_references(name):
    (stored,) = (each for each in results.references() if each.name == name)
    for task, found in agents.benchmark(name).tasks.items():
        assert found.score == pytest.approx(stored.tasks[task].score, abs=1e-9)
        assert agents.task(task).normalised(found.score) == pytest.approx(
            float(name == "expert"), abs=0.003
        )


def test_the_learners_references_have_five_seeds_with_curves_within_the_limits():
    by_name = {each.name: each.tasks for each in results.references()}
    assert by_name["move-ppo"].keys() == {*NAMES} - {"text"}
    assert by_name["sb3"].keys() == {"duel", "cards"}
    for found in (*by_name["move-ppo"].values(), *by_name["sb3"].values()):
        assert [len(seed.curve) for seed in found.seeds] == [10] * 5
        assert {*found.limits.values()} <= {"checked", "declared"}


@pytest.mark.parametrize("page", ["README.md", "docs/benchmark.md"])
@pytest.mark.parametrize("method", ["move-ppo", "sb3"])
def test_the_docs_give_the_references_scores(page, method):
    written = (ROOT / page).read_text()
    (own,) = (each for each in results.references() if each.name == method)
    for name, found in own.tasks.items():
        assert f"| {found.score:.{4 if name == 'equilibrium' else 3}f} " in written


def test_a_score_is_that_of_a_plain_tournament_on_the_test_decks(small):
    def score(team, rules):
        played = agents.tournament([team, "expert"], rules, decks=50, seed=tasks.TEST_SEED)
        return played.score_of(0)

    found = agents.benchmark("greedy", ["teams", "duel", "transfer"]).tasks
    duel = found["duel"]
    assert (duel.score, duel.score_low, duel.score_high) == pytest.approx(score("greedy", Rules()))
    frozen = f"greedy+{tasks.DATA / 'partner.safetensors'}"
    alone, twins, paired = (
        score(team, Rules(variant="scopone")).value for team in ("greedy", "greedy+greedy", frozen)
    )
    assert found["teams"].score == pytest.approx(alone / 2 + twins / 4 + paired / 4)
    unseen = [score("greedy", rules).value for rules in agents.task("transfer").test_rules]
    assert [*found["transfer"].parts.values()] == pytest.approx(unseen)
    assert found["transfer"].score == pytest.approx(np.mean(unseen))


def test_a_text_agent_gets_only_the_text_task_and_no_credit_for_a_bad_answer():
    asked = []

    def ask(prompt):
        asked.append(prompt)
        return "Final answer: 1" if len(asked) % 2 else "I cannot say."

    with pytest.warns(UserWarning, match="random move"):
        found = agents.benchmark(agents.from_text(ask, tries=1, on_failure="random")).tasks
    assert [*found] == ["text"] and len(asked) == 1000
    assert found["text"].parts["bad answers"] == 0.5 and 0.2 < found["text"].score < 0.3
    assert found["text"].parts["mean loss"] > 0.6


def test_a_task_that_an_agent_cannot_play_is_skipped_unless_it_was_named(small):
    found = agents.benchmark("ppo-1")
    assert [*found.tasks] == ["duel"] and "plays no other game" in found.skipped["teams"]
    assert "teams: Not scored" in repr(found)
    with pytest.raises(OspreyError, match=r"in the task teams, .*plays no other game"):
        agents.benchmark("ppo-1", "teams")


def test_training_for_a_task_gives_checked_results_with_curves(small, osprey, quick_checks):
    for task in ("duel", "cards"):
        flags = "--task", task, "--seeds", 2, "--tables", 25, "--rollout-steps", 8, "--out", task
        assert osprey("train", *flags).code == 0
    found = json.loads(osprey("benchmark", "duel", "cards", "--json", "--out", "r.json").out)
    assert found == json.loads(Path("r.json").read_text()) and Path("r.svg").exists()
    assert results.read_result(Path("r.json")).as_dict() == found
    assert [*found["tasks"]] == ["duel", "cards"]
    for own in found["tasks"].values():
        assert {*own["limits"].values()} == {"checked"} and len(own["seeds"]) == 2
        for seed in own["seeds"]:
            assert [steps for steps, _ in seed["curve"]] == [*range(2000, 20_001, 2000)]
            assert seed["curve"][-1][1] == seed["score"]
    assert agents.benchmark("duel", "cards").tasks["cards"].limits["inputs"] == "broken"


def test_a_result_says_what_was_declared_and_what_broke_a_limit(small, osprey, quick_checks):
    def limits(seeds, **options):
        return agents.benchmark(seeds, "duel", **options).tasks["duel"].limits

    assert {*limits("greedy").values()} == {"unknown"}
    assert {*limits("greedy", steps=100).values()} == {"declared"}
    assert limits([{100: "random", 20_201: "greedy"}])["steps"] == "broken"
    osprey("train", "--steps", 1, *TINY_FLAGS, "--players", 3, "--out", "run")
    assert limits("run") == {"steps": "checked", "games": "broken", "opponents": "broken"}
    with pytest.raises(OspreyError, match="no effect"):
        limits("run", steps=5)
    shutil.rmtree("run/checkpoints")
    assert agents.benchmark("run", "duel").tasks["duel"].seeds[0].steps > 0
    assert limits("ppo", steps=100)["steps"] == "broken"


@pytest.mark.parametrize(
    "agent",
    [
        "expert",
        agents.from_scorer(lambda rows: rows[:, 0]),
        agents.from_policy(lambda _, masks: masks.argmax(1), actions="moves"),
    ],
)
def test_an_agent_that_is_known_to_get_features_breaks_the_limit_of_cards(agent, small):
    run = agents.task("cards").start()
    run.save(agent)
    assert agents.benchmark(run).tasks["cards"].limits["inputs"] == "broken"


def test_seeds_must_be_different_results_of_one_method():
    with pytest.raises(OspreyError, match="score a built-in one alone"):
        agents.benchmark(["greedy", "expert"], "duel")
    with pytest.raises(OspreyError, match="the same agent"):
        agents.benchmark([tasks.DATA / "partner.safetensors"] * 2, "teams")


def test_fewer_tables_than_a_task_has_games_are_refused():
    with pytest.raises(OspreyError, match="from 6"):
        agents.task("transfer").start().make_vec(2)


def test_a_run_of_duel_without_features_is_scored_on_duel(osprey, quick_checks):
    osprey("train", "--task", "duel", "--policy", "cards", "--steps", 1, "--out", "run")
    assert [*agents.benchmark("run").tasks] == ["duel"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--task dual", "'duel'"),
        ("--task text", "no games to train on"),
        ("--task duel --players 3", "other rules"),
        ("--task duel --steps 5000001", "allows 5,000,000 steps"),
        ("--task duel --minutes 1", "no minutes"),
        ("--task duel --init ppo", "init"),
        ("--task duel --checkpoint-steps 5", "sets the checkpoints"),
        ("--task teams --opponents self greedy", "other opponents"),
        ("--task cards --policy scorer", "hand-made"),
        ("--task duel --vary opponents=self,ppo", "other opponents"),
        ("--task duel --tables 32768", "would pass"),
        ("--task duel --workers 16", "would pass"),
        ("--task cards --policy py:net.py:Net", "hand-made"),
        ("--task transfer --variant scopa", "takes no variant"),
    ],
)
def test_training_for_a_task_refuses_what_leaves_its_limits(flags, cause, refusal):
    assert cause in refusal("train", *flags.split(), "--out", "run") and not Path("run").exists()


def first_legal(masks):
    return np.argmax(masks, axis=-1)


@pytest.mark.parametrize("actions", ["moves", "cards"])
@pytest.mark.parametrize("name", ["duel", "teams", "transfer"])
def test_the_single_environments_count_choices_and_nothing_else(name, actions):
    run = agents.task(name).start()
    env, choices = run.pettingzoo_env(actions=actions), set()
    for game in range(3):
        env.reset()
        while not env.game.is_over:
            if len(env.game.legal_moves()) > 1:
                choices.add((game, env.game.turn))
            env.step(first_legal(env.last()[0]["action_mask"]))
    assert run.steps == len(choices)
    env = run.make(actions=actions)
    seen, _ = env.reset()
    while not env.game.is_over:
        if len(env.game.legal_moves()) > 1:
            choices.add(("single", env.game.turn))
        seen, *_ = env.step(first_legal(seen["action_mask"]))
    assert run.steps == len(choices)


@pytest.mark.parametrize("name", ["cards", "equilibrium", "transfer"])
def test_the_vector_environments_offer_only_choices_and_stop_at_the_budget(name, small):
    run = agents.task(name).start()
    ours, theirs, tables = run.make_vec(50), run.vec_env(30), run.tables(20)
    first, second = ours.reset()[0], theirs.reset()
    while not run.is_over:
        before, masks = run.steps, [first["action_mask"], second["action_mask"]]
        assert np.mean(np.concatenate(masks).sum(1) > 1) > 0.95
        first, second = ours.step(first_legal(masks[0]))[0], theirs.step(first_legal(masks[1]))[0]
        tables.choose(np.zeros(20, int))
        assert run.steps == before + 100
    with pytest.raises(OspreyError, match=r"steps of the task .* are spent"):
        for _ in range(11):
            tables.choose(np.zeros(20, int))
    assert run.steps == 20_200
    with pytest.raises(OspreyError, match="cannot be copied"):
        copy.deepcopy(ours)


def test_a_tasks_environments_repeat_by_the_runs_seed_and_never_deal_a_test_deck():
    def hands(seed, given):
        run = agents.task("duel").start(seed)
        single, vector = run.pettingzoo_env(), run.make_vec(1, actions="cards")
        single.reset(given), vector.reset(seed=given)
        games = single.game, vector._games.tables.game(0), run.tables(1).game(0)
        return [(game.table, game.hands) for game in games]

    test = Tables(Rules(), 1, tasks.TEST_SEED, skip_forced=True).game(0)
    assert (test.table, test.hands) not in hands(tasks.TEST_SEED, tasks.TEST_SEED)
    assert hands(1, None) == hands(1, None)
    assert len({*map(str, hands(1, None) + hands(2, None) + hands(1, 5)[:2])}) == 8
    run = agents.task("cards").start()
    for settings in ({"players": 3}, {"opponent": "ppo"}, {"inputs": "features"}):
        with pytest.raises(OspreyError, match="task"):
            run.make_vec(2, **settings)


def test_a_saved_agent_is_a_copy(small):
    run, sign = agents.task("cards").start(), np.ones(1)
    agent, tables = (
        agents.from_scorer(lambda rows: sign * rows[:, -70:-1].sum(1), inputs="cards"),
        run.tables(500),
    )
    while run.steps < 4000:
        tables.choose(np.zeros(500, int))
        if run.is_checkpoint_due:
            run.save(agent)
            sign *= -1
    found = agents.benchmark(run).tasks["cards"]
    (early, greedy), (late, generous) = found.seeds[0].curve
    assert (early, late) == (2000, 4000) and greedy > generous + 0.1
    assert (found.limits["steps"], found.limits["inputs"]) == ("checked", "declared")


def test_the_aggregate_is_the_interquartile_mean_with_equal_tasks():
    scores = np.random.default_rng(0).normal(size=(4, 5))
    found = methods.aggregate_interval([*scores[:3], np.repeat(scores[3], 2)], [0] * 4)
    assert found.value == pytest.approx(stats.trim_mean(scores, 0.25, axis=None))
    assert methods.aggregate_interval([[2.0]], [0.1])[1:] == pytest.approx((1.804, 2.196), abs=0.01)


@pytest.mark.parametrize(
    ("means", "spreads", "is_skewed"),
    [
        ([1, 1.3], [0.02, 0.05], False),
        slow([1], [0.1], False),
        slow([0.6, 1, 1.1, 1.3, 1.5], [0.02, 0.03, 0.01, 0.05, 0.02], False),
        slow([1] * 5, [0.1] * 5, False),
        slow([1, 1.05, 1.1, 1.2, 1.3], [0.02, 0.2, 0.05, 0.01, 0.1], False),
        slow([1, 1.05, 1.1, 1.2, 1.3], [0.1] * 5, True),
    ],
)
def test_the_aggregates_interval_covers_with_five_seeds(means, spreads, is_skewed, monkeypatch):
    monkeypatch.setattr(methods, "_RESAMPLES", 200)
    rng, covered = np.random.default_rng(0), 0

    def drawn(seeds):
        shape = len(means), seeds
        noise = 1 - rng.exponential(size=shape) if is_skewed else rng.normal(size=shape)
        return np.c_[means] + np.c_[spreads] * noise

    truth = stats.trim_mean(drawn(100_000), 0.25, axis=None)
    for _ in range(1500):
        _, low, high = methods.aggregate_interval(drawn(5), [0] * len(means))
        covered += low <= truth <= high
    assert 0.92 <= covered / 1500 <= 0.98


def test_steps_that_numpy_counted_can_be_stored(small, tmp_path):
    run = agents.task("duel").start()
    env = run.vec_env(8)
    env.reset()
    env.step(np.zeros(8, int))
    run.save("greedy")
    for seed in (run, {np.int64(8): "greedy"}):
        agents.benchmark([seed], "duel", out=tmp_path / "r.json")
        assert results.read_result(tmp_path / "r.json").tasks["duel"].seeds[0].steps == 8


@pytest.mark.parametrize("name", ["duel", "teams", "transfer", "text"])
def test_progress_moves_while_one_agent_is_scored(name):
    calls = []
    agents.benchmark("greedy", name, progress=lambda done, planned: calls.append(done / planned))
    assert calls == sorted(calls) and 0 <= calls[0] < calls[-1] == 1


def test_checkpoints_do_not_warn_of_the_unseen_games(small, osprey, quick_checks, recwarn):
    osprey("train", "--task", "transfer", "--tables", 25, "--rollout-steps", 8, "--out", "run")
    found = agents.benchmark("run").tasks["transfer"]
    assert len(found.seeds[0].curve) > 1
    assert not [each for each in recwarn if "was trained for" in str(each.message)]
