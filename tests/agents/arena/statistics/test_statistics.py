import math
from collections import Counter

import numpy as np
import pytest

import agents
from agents.arena.planning.schedule import Schedule
from agents.arena.statistics import (
    Evidence,
    bradley_terry,
    head_to_head,
    mean_interval,
    nash_average,
    verdict,
    weigh,
)
from osprey_env import OspreyError, Rules
from tests.helpers import slow

MINI = Rules(variant="mini")


def test_students_interval_on_paper():
    # Mean 0.5, standard error 0.1291 / 2, and t = 3.182 for three degrees of freedom.
    assert mean_interval([0.35, 0.45, 0.55, 0.65]) == pytest.approx((0.5, 0.2946, 0.7054), abs=1e-4)


def test_an_interval_is_cut_only_to_bounds_that_hold():
    # Mean 7, standard error 0.7071, and t = 2.776 for four degrees of freedom.
    assert mean_interval([5, 7, 9, 8, 6]) == pytest.approx((7, 5.037, 8.963), abs=1e-3)
    assert mean_interval([5, 7, 9, 8, 6], high=9).high == pytest.approx(8.963, abs=1e-3)
    assert mean_interval(1e9 + np.array([5, 7, 9, 8, 6])).low - 1e9 == pytest.approx(
        5.037, abs=1e-3
    )
    assert mean_interval([0.1, 0.9]) == (0.5, 0, 1)
    with pytest.raises(OspreyError, match="must lie from 0 to 1"):
        mean_interval([5, 7], 0, 1)


def test_samples_that_all_agree_still_get_an_interval():
    assert mean_interval([1] * 10) == pytest.approx((1, 0.025**0.1, 1))


@pytest.mark.slow
@pytest.mark.parametrize("players", [2, 3])
def test_intervals_cover_the_truth_in_400_matches_of_equal_players(players):
    matches = [
        agents.tournament(["random"] * players, Rules(players), decks=60, seed=seed)
        for seed in range(400)
    ]
    rows = [results["random"] for results in matches]
    assert 0.92 <= np.mean([row.score_low <= 1 / players <= row.score_high for row in rows]) <= 0.98
    assert 0.92 <= np.mean([row.margin_low <= 0 <= row.margin_high for row in rows]) <= 0.98
    assert 0.92 <= np.mean([row.rating_low <= 0 <= row.rating_high for row in rows]) <= 0.98


def test_ratings_on_paper():
    # With the added tie, the odds are 2, 2 and 4 to 1: strengths 4, 2 and 1 fit them exactly.
    ratings = bradley_terry([[0, 19.5, 39.5], [9.5, 0, 19.5], [9.5, 9.5, 0]])
    assert [rating.value for rating in ratings] == pytest.approx(
        [400 * math.log10(odds) for odds in (2, 1, 0.5)]
    )
    # 75 of 100: the gap's standard error is 1 / sqrt(100 * 0.75 * 0.25). A rating is half the gap.
    first, _ = bradley_terry([[0, 74.5], [24.5, 0]])
    assert (first.value, first.high - first.value) == pytest.approx((95.42, 39.32), abs=0.01)


def test_an_entrant_that_never_loses_gets_a_finite_rating_with_a_wide_interval():
    best, _ = bradley_terry([[0, 1e6], [0, 0]], covariance=np.zeros((2, 2)))
    assert best.value == pytest.approx(200 * math.log10(2e6 + 1))
    assert 100 < best.high - best.value < 1000


def test_entrants_that_no_game_links_have_no_ratings():
    with pytest.raises(OspreyError, match="link all"):
        bradley_terry(np.kron(np.eye(2), [[0, 1], [1, 0]]))


def test_head_to_head_marks_pairs_that_never_met():
    expected = [[np.nan, 0.75, np.nan], [0.25, np.nan, 1], [np.nan, 0, np.nan]]
    assert np.array_equal(head_to_head([[0, 3, 0], [1, 0, 2], [0, 0, 0]]), expected, equal_nan=True)


def test_nash_on_paper():
    # In a cycle of three, each weight is in proportion to the edge between the other two.
    mix, averages = nash_average(
        [[0.5, 0.6, 0.3, 0.9], [0.4, 0.5, 0.8, 0.9], [0.7, 0.2, 0.5, 0.9], [0.1, 0.1, 0.1, 0.5]]
    )
    assert mix == pytest.approx([3 / 6, 2 / 6, 1 / 6, 0]) and averages == pytest.approx(
        [0.5, 0.5, 0.5, 0.1]
    )
    # The first two tie, and the third exploits any mix with under 3/4 of the first.
    assert nash_average([[0.5, 0.5, 0.6], [0.5, 0.5, 0.2], [0.4, 0.8, 0.5]])[0] == pytest.approx(
        [0.75, 0.25, 0]
    )


def test_copies_cannot_sway_nash_averages():
    rng = np.random.default_rng(0)
    for _ in range(30):
        edges = rng.integers(-2, 3, (6, 6)) / 10
        matrix, copied = 0.5 + edges - edges.T, [*range(6), *rng.integers(6, size=4)]
        mix, averages = nash_average(matrix)
        assert averages.max() < 0.5 + 1e-6 and mix.sum() == pytest.approx(1)
        assert nash_average(matrix[np.ix_(copied, copied)])[1] == pytest.approx(
            averages[copied], abs=1e-6
        )


@pytest.mark.parametrize(
    ("edge", "wrong"),
    [slow(0, {"better", "worse"}), (0.05, {"level", "worse"}), slow(-0.05, {"level", "better"})],
)
def test_the_sequential_test_keeps_its_error_rates(edge, wrong):
    rng, verdicts = np.random.default_rng(0), Counter()
    for _ in range(300):
        evidence = Evidence(level=0.05)
        while verdict(evidence) is None:
            evidence = weigh(evidence, rng.choice([0, 0.5, 1], 25, p=[0.2 - edge, 0.6, 0.2 + edge]))
        verdicts[verdict(evidence)] += 1
    assert sum(verdicts[each] for each in wrong) <= 0.05 * 300


@pytest.mark.parametrize("sides", range(2, 7))
@pytest.mark.parametrize("entrants", [2, 3, 4, 5, 6, 7, 30])
def test_a_cycle_is_fair_on_every_deck_and_between_all_neighbours(entrants, sides):
    schedule = Schedule("round-robin", entrants, sides)
    decks, lineups = schedule.games(np.arange(schedule.games_per_cycle))
    assert len({tuple(lineup) for lineup in lineups}) == len(lineups)
    neighbours = Counter(zip(lineups[:, 0], lineups[:, 1], strict=True))
    rivals = [count for (first, second), count in neighbours.items() if first != second]
    assert len(rivals) == entrants * (entrants - 1) and len(set(rivals)) == 1
    for deck in range(schedule.decks_per_cycle):
        by_side = [Counter(lineups[decks == deck, side]) for side in range(sides)]
        assert all(counts == by_side[0] for counts in by_side)
        assert entrants > 2 or by_side[0][0] == by_side[0][1]


@pytest.mark.parametrize("schedule", ["round-robin", slow("gauntlet")])
def test_the_interval_of_a_difference_covers_the_truth_95_times_in_100(schedule):
    def difference(decks, seed):
        entrants = ["expert", "greedy", "random"]
        results = agents.tournament(entrants, MINI, decks=decks, seed=seed, schedule=schedule)
        return results.difference("greedy", "random")

    truth = difference(100_000, 10**6).value
    covered = [each.low <= truth <= each.high for each in map(difference, [60] * 400, range(400))]
    assert 0.92 < np.mean(covered) < 0.98


def test_a_difference_is_of_two_entrants_that_met_the_same_field():
    duel = agents.tournament(["greedy", "random"], MINI, decks=200)
    assert duel.difference("greedy", "random") == pytest.approx(2 * np.array(duel.score_of(0)) - 1)
    gauntlet = agents.tournament(["expert", "greedy", "random"], MINI, decks=9, schedule="gauntlet")
    assert [*gauntlet.leads] in ([("greedy", "random")], [("random", "greedy")])
    for other, cause in [("expert", "other opponents"), ("greedy", "twice"), ("ppo", "entrant")]:
        with pytest.raises(OspreyError, match=cause):
            gauntlet.difference("greedy", other)
