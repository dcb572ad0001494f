import contextlib
import copy
import itertools
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import agents
from osprey_env import Game, IllegalMove, OspreyError, Rules, Tables
from tests.helpers import EVERY_RULE


def test_tables_play_like_games_and_restart_on_later_decks():
    rules, rng = [*EVERY_RULE, Rules(3, rounds=2)], np.random.default_rng(0)
    tables = Tables(rules, len(rules), seed=3)
    games, decks = (
        [Game(each, 3, deck_number=at) for at, each in enumerate(rules)],
        list(range(len(rules))),
    )
    for _ in range(150):
        observations, masks, seats = tables.observe()
        actions = tables.random_actions(rng)
        rewards, finished = tables.step(actions)
        for at, game in enumerate(games):
            assert seats[at] == game.seat
            assert np.array_equal(
                np.r_[observations[at], masks[at]], np.concatenate(game.observe())
            )
            game.step(actions[at])
            assert np.array_equal(rewards[at, : rules[at].players], game.rewards())
            assert finished[at] == game.is_over
            if game.is_over:
                decks[at] += len(rules)
                games[at] = Game(rules[at], 3, deck_number=decks[at])
    assert tables.deck_numbers.tolist() == decks and min(decks) >= len(rules)


def test_threads_change_no_result():
    def history(threads):
        tables, rng = Tables(Rules(4), 101, seed=1, threads=threads), np.random.default_rng(0)
        steps = [(*tables.observe(), *tables.step(tables.random_actions(rng))) for _ in range(120)]
        return [array.tobytes() for step in steps for array in step]

    assert history(1) == history(3)


def test_one_illegal_action_changes_no_table():
    tables = Tables(Rules(), 8, seed=0)
    before, actions = tables._states.tobytes(), tables.random_actions(np.random.default_rng(0))
    actions[5] = tables.observe().masks[5].argmin()
    with pytest.raises(IllegalMove, match="table 5"):
        tables.step(actions)
    tables.step([-1] * 8)
    assert tables._states.tobytes() == before


def test_finished_tables_wait_without_autoreset_and_restart_on_a_chosen_deck():
    tables, rng = (
        Tables(Rules(), 4, seed=0, reward="win", autoreset=False),
        np.random.default_rng(0),
    )
    paid = sum(tables.step(tables.random_actions(rng)).rewards for _ in range(100))
    assert tables.is_over.all() and not tables.observe().masks.any()
    assert np.array_equal(paid, tables.scores) and paid.sum() == 4
    tables.restart([2], [77])
    assert tables.game(2).hands == Game(Rules(), 0, deck_number=77).hands
    assert tables.is_over.tolist() == [True, True, False, True]


def test_whole_moves_and_named_seats():
    tables = Tables(Rules(3), 3, seed=0)
    moves = [view.legal_moves()[0] for view in tables.views([2, 0])]
    tables.play([2, 0], moves)
    assert [tables.game(at).history for at in range(3)] == [(moves[1],), (), (moves[0],)]
    assert np.array_equal(tables.observe(1).observations[2], tables.game(2).observe(1).observation)
    with pytest.raises(OspreyError, match="no seat 3"):
        tables.observe([0, 1, 3])


def test_a_table_takes_under_a_kilobyte():
    Tables(Rules(), 1)
    tracemalloc.start()
    Tables(Rules(6), 50_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 100 < peak / 50_000 < 1000


def in_two_threads(work):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, map(np.random.default_rng, (0, 1))))


def holds_each_card_once(game):
    placed = [*itertools.chain(game.table, *game.hands, *game.piles)]
    return len(set(placed)) == len(placed) == 52 - game.pack_size


def test_two_threads_that_step_one_batch_lose_no_card():
    tables = Tables(Rules(rounds=1000), 2000, seed=0)

    def step_often(rng):
        for _ in range(300):
            with contextlib.suppress(IllegalMove):
                tables.step(tables.random_actions(rng))

    in_two_threads(step_often)
    games = [tables.game(table) for table in range(0, 2000, 10)]
    assert all(game.round > 1 and holds_each_card_once(game) for game in games)


def test_a_copy_of_a_batch_plays_on_alike():
    tables = Tables(Rules(), 4, seed=0)
    twins = [tables, copy.deepcopy(tables), pickle.loads(pickle.dumps(tables))]
    for twin in twins:
        twin.step(twin.random_actions(np.random.default_rng(0)))
    assert len({twin.observe().observations.tobytes() for twin in twins}) == 1


@pytest.mark.parametrize("rules", [Rules(), [Rules(3, rounds=2), Rules(variant="scopa")]], ids=str)
def test_given_arrays_are_filled_as_new_ones_would_be(rules):
    fresh, reusing = (Tables(rules, 16, seed=2, threads=threads) for threads in (1, 2))
    calls = {
        "observe": lambda tables, turn, **out: tables.observe(**out),
        "history": lambda tables, turn, **out: tables.history(**out),
        "full_state": lambda tables, turn, **out: tables.full_state(1, **out),
        "pick": lambda tables, turn, **out: tables.random_actions(
            np.random.default_rng(turn), **out
        ),
        "step": lambda tables, turn, **out: tables.step(calls["pick"](tables, turn), **out),
        "choose": lambda tables, turn, **out: tables.choose([0, -1] * 8, **out),
    }
    for turn, call in itertools.product(range(110), calls.values()):
        expected = call(fresh, turn)
        arrays = expected if isinstance(expected, tuple) else [expected]
        room = [np.full_like(array, 99) for array in arrays]
        call(reusing, turn, out=room if isinstance(expected, tuple) else room[0])
        assert all(map(np.array_equal, arrays, room))
    assert fresh.deck_numbers.min() >= 16


def test_an_unfit_out_is_refused_and_changes_nothing():
    tables = Tables(Rules(), 4, seed=0)
    before, actions = tables._states.tobytes(), tables.random_actions(np.random.default_rng(0))
    rewards, finished, read_only = np.zeros((4, 2)), np.zeros(4, bool), np.zeros((4, 2))
    read_only.flags.writeable = False
    unfit = [np.zeros((4, 3)), np.zeros((4, 2), "f4"), np.zeros((2, 4)).T, read_only, [[0, 0]] * 4]
    for each in unfit:
        with pytest.raises(OspreyError, match=r"out's rewards .* float64 array of shape \(4, 2\)"):
            tables.step(actions, out=(each, finished))
    with pytest.raises(OspreyError, match=r"a tuple of \(rewards, finished\)"):
        tables.step(actions, out=rewards)
    with pytest.raises(OspreyError, match="share memory"):
        tables.step(actions, out=(rewards, actions.view(bool)[:4]))
    rows = np.zeros((4, 594), np.int8)
    with pytest.raises(OspreyError, match="share memory"):
        tables.observe(out=(rows, rows.ravel()[: 4 * 52].reshape(4, 52), None))
    assert tables._states.tobytes() == before


@pytest.mark.parametrize("threads", [1, 3])
def test_advance_is_step_and_then_observe(threads):
    rules = [Rules(), Rules(3, rounds=2, capture="optional"), Rules(variant="escoba")]
    apart, fused = Tables(rules, 10, seed=1), Tables(rules, 10, seed=1, threads=threads)
    rng, out = np.random.default_rng(0), None
    for turn in range(200):
        actions = np.where(np.arange(10) == turn % 10, -1, apart.random_actions(rng))
        outcomes, given = apart.step(actions), out if turn % 2 else None
        out = fused.advance(actions, out=given)
        for ours, theirs in zip((*out[0], *out[1]), (*apart.observe(), *outcomes), strict=True):
            np.testing.assert_array_equal(ours, theirs)
        assert given is None or out[0].masks is given[0].masks
        assert fused.game(1).view() == apart.game(1).view()
    with pytest.raises(IllegalMove, match="table 9"):
        fused.advance([*fused.random_actions(rng)[:9], 52])
    with pytest.raises(OspreyError, match="share memory"):
        fused.advance(fused.random_actions(rng, out=out[0].seats), out=out)
    assert fused.game(0).view() == apart.game(0).view()


def test_an_interrupted_play_out_changes_nothing(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    tables = Tables(Rules(), 4, seed=0, autoreset=False)
    before = tables.full_state()
    monkeypatch.setattr("osprey_env.engine.batch.settle", interrupt)
    with pytest.raises(KeyboardInterrupt):
        tables.play_out(agents.load("expert"), np.random.default_rng(0))
    assert np.array_equal(tables.full_state(), before)


@pytest.mark.parametrize("threads", [0, 1.5, 257])
def test_a_batch_of_moves_refuses_bad_threads_at_once(threads):
    with pytest.raises(OspreyError, match="threads must be"):
        Tables(Rules(), 2).views([0]).legal_moves(threads)
