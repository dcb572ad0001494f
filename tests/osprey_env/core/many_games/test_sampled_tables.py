import collections

import numpy as np
import pytest
from scipy import stats

import agents
from osprey_env import Game, OspreyError, Rules, Tables, Views

MIXED = [Rules(), Rules(variant="scopa", rounds=2), Rules(variant="mini", target=3)]


def views_at(turn, rules, count=6):
    tables = Tables(rules, count, 0)
    for _ in range(turn):
        tables.choose(np.zeros(count, int))
    return tables.views(np.arange(count))


@pytest.mark.parametrize("rules", [MIXED, Rules(4, 2)], ids=str)
def test_each_world_gives_back_its_view(rules):
    views = views_at(41, rules)
    worlds = views.sample(np.arange(6), 5)
    assert [*worlds.views(np.arange(30))] == [*views[np.arange(6).repeat(5)]]
    assert len({worlds.game(table).hands for table in range(30)}) > 6


@pytest.mark.parametrize("lineup", ["random", "expert", ["ppo@mixed", "random"]], ids=str)
@pytest.mark.parametrize("seed", [None, 1])
def test_worlds_and_playouts_depend_on_their_own_seed_alone(lineup, seed):
    players = [*map(agents.load, lineup)] if isinstance(lineup, list) else agents.load(lineup)
    views, seeds = views_at(41, MIXED), np.arange(6) + 10

    def histories(rows, seeds):
        worlds = views[rows].sample(seeds[rows], 3)
        worlds.play_out(players, seed and np.random.default_rng(seed))
        assert worlds.is_over.all()
        return [worlds.game(table).all_moves for table in range(len(worlds))]

    whole = histories(np.arange(6), seeds)
    assert whole == [each for row in range(6) for each in histories(np.array([row]), seeds)]
    assert whole != histories(np.arange(6), seeds + 1)


def test_worlds_are_uniform():
    worlds = Views.of([Game(Rules(variant="mini"), 0).view()]).sample([0], 3000)
    hands = collections.Counter(worlds.game(table).hands for table in range(3000))
    assert len(hands) == 15 and stats.chisquare([*hands.values()]).pvalue > 0.001


def test_bad_arguments_are_refused():
    views = views_at(0, Rules())
    for seeds, worlds in (([1], 2), (range(6), 0), (range(6), 10**7)):
        with pytest.raises(OspreyError):
            views.sample(seeds, worlds)
    with pytest.raises(OspreyError, match="rng must be"):
        Tables(Rules(), 2).play_out(agents.load("random"))
