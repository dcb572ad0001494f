from collections import Counter

import numpy as np
import pytest
from scipy import stats

import agents
from osprey_env import Game, IllegalMove, Move, OspreyError, Rules, Tables

RULES = [Rules(), Rules(4, 2, "optional"), Rules(3, rounds=2), Rules(variant="pasur", target=30)]


class First:
    def act(self, view, rng):
        return view.legal_moves()[0]


@pytest.mark.parametrize("rules", RULES, ids=str)
@pytest.mark.parametrize("agent", [agents.load("random"), agents.load("greedy"), First()])
def test_the_games_are_legal_and_pay_what_they_would_singly(rules, agent):
    tables, rng = Tables(rules, 6, seed=1, autoreset=False), np.random.default_rng(0)
    tables.step(tables.random_actions(rng))
    rewards, finished = tables.play_out(agent, rng)
    assert finished.all() and tables.is_over.all()
    for table in range(6):
        ended, game, paid = tables.game(table), Game(rules, 1, deck_number=table), 0
        for move in ended.all_moves:
            game.play(move)
            paid += game.rewards()
        assert game.is_over and game.points == ended.points and np.allclose(paid, rewards[table])
    assert not any(each.any() for each in tables.play_out(agent, rng))


@pytest.mark.parametrize("name", ["random", "expert"])
def test_autoreset_and_threads_change_no_game(name):
    once, twice = Tables(Rules(), 9, 1, autoreset=False), Tables(Rules(), 9, 1, threads=2)
    paid = [each.play_out(agents.load(name), np.random.default_rng(0)) for each in (once, twice)]
    assert np.array_equal(paid[0].rewards, paid[1].rewards) and paid[1].finished.all()
    assert twice.deck_numbers.tolist() == [*range(9, 18)]
    assert twice.game(2).hands == Game(Rules(), 1, deck_number=11).hands
    assert twice.observe().masks.any(axis=1).all()


@pytest.mark.parametrize("variant", ["osprey", "scopa", "escoba", "pasur"])
def test_random_moves_are_uniform(variant):
    rules = Rules(variant=variant)
    tables, places = Tables(rules, 300, seed=0, autoreset=False), Counter()
    tables.play_out(agents.load("random"), np.random.default_rng(0))
    for table in range(300):
        game = Game(rules, 0, deck_number=table)
        for move in tables.game(table).history:
            places[len(game.legal_moves()), game.legal_moves().index(move)] += 1
            game.play(move)
    for count in (2, 3, 4):
        assert stats.chisquare([places[count, place] for place in range(count)]).pvalue > 1e-3


def test_each_side_has_its_agent_and_a_player_that_remembers_sees_the_end():
    ends = []

    class Player(First):
        def new_game(self, rules, seat):
            return Player()

        def end_game(self, view):
            ends.append((view.seat, view.is_over, len(view.history)))

    Tables(Rules(4, 2), 3, seed=0).play_out([First(), Player()], np.random.default_rng(0))
    assert sorted(ends) == [(1, True, 48)] * 3 + [(3, True, 48)] * 3


def test_faults_are_refused_and_change_nothing():
    ends = []

    class Cheat(First):
        def new_game(self, rules, seat):
            return self

        def act(self, view, rng):
            return super().act(view, rng) if view.turn < 30 else Move(view.piles[0][0])

        def end_game(self, view):
            ends.append(view.is_over)

    tables, rng = Tables(Rules(), 2, seed=0), np.random.default_rng(0)
    with pytest.raises(IllegalMove, match="does not hold"):
        tables.play_out(Cheat(), rng)
    assert ends == [False] * 4 and not tables.game(0).history
    with pytest.raises(OspreyError, match="2 sides need as many agents, not 3"):
        tables.play_out([First()] * 3, rng)
    with pytest.raises(OspreyError, match="not a name"):
        tables.play_out("random", rng)
    for _ in range(48):
        tables.choose([0, 0])
    assert tables.deck_numbers.tolist() == [2, 3]


@pytest.mark.parametrize(
    ("rules", "names"),
    [
        ([Rules(), Rules(variant="scopa")], ["expert"]),
        (Rules(4, 2), ["random", "ppo"]),
        (Rules(3, capture="optional"), ["greedy", "random", "expert"]),
    ],
)
@pytest.mark.parametrize("autoreset", [False, True])
def test_kernels_play_out_the_games_that_asking_would(rules, names, autoreset, monkeypatch):
    lineup, ends = [*map(agents.load, names)], []
    for is_asked in (False, True):
        tables, rng = Tables(rules, 60, 0, autoreset=autoreset, threads=2), np.random.default_rng(0)
        for turn in range(55):
            tables.step(np.where(np.arange(60) > turn, tables.random_actions(rng), -1))
        unused = "_compiled_playout_for" if is_asked else "_play_by_asking"
        with monkeypatch.context() as patch:
            patch.setattr(f"osprey_env.core.many_games.playouts.{unused}", lambda *_: None)
            outcomes = tables.play_out(lineup if len(lineup) > 1 else lineup[0], rng)
        ends.append((*outcomes, tables.full_state(), tables.is_over))
    for by_kernel, by_asking in zip(*ends, strict=True):
        np.testing.assert_array_equal(by_kernel, by_asking)
