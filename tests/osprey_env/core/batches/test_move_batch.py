import pickle

import numpy as np
import pytest
import torch

from osprey_env import Game, IllegalMove, Move, OspreyError, Rules, Tables, Views, feature_names
from tests import referee
from tests.helpers import EVERY_RULE, after, fullest_table, positions

MIXED = [*EVERY_RULE, Rules(3, rounds=3), Rules(4, 2, "optional", target=4)]


def listed(moves, owner):
    rows = slice(*moves.offsets[owner : owner + 2])
    pairs = zip(moves.cards[rows], moves.captured[rows], strict=True)
    return [(card, tuple(np.flatnonzero(flags))) for card, flags in pairs]


def test_batches_agree_with_the_referee_and_choose_plays_them():
    tables, rng = Tables(MIXED, len(MIXED), seed=1, autoreset=False), np.random.default_rng(0)
    games = [Game(rules, 1, deck_number=at) for at, rules in enumerate(MIXED)]
    while not tables.is_over.all():
        moves = tables.legal_moves()
        chosen = moves.best(rng.random(len(moves)))
        rewards, _ = tables.choose(chosen)
        for at, game in enumerate(games):
            hand, capture = game.hands[game.seat], game.rules.capture
            assert listed(moves, at) == referee.moves(hand, game.table, capture)
            assert (chosen[at] == -1) == game.is_over
            if not game.is_over:
                game.play(moves[moves.offsets[at] + chosen[at]])
                assert np.array_equal(rewards[at, : game.rules.players], game.rewards())
            assert tables.game(at).view() == game.view()


def test_the_fullest_tables_are_listed_whole_and_in_order():
    game = fullest_table()
    moves, expected = Views.of([game.view()] * 5).legal_moves(), game.legal_moves()
    assert list(moves) == expected * 5
    assert listed(moves, 4) == referee.moves(game.hands[0], game.table, "optional")


def test_a_batch_keeps_its_features_when_the_games_go_on_and_threads_change_none():
    tables, shared = (Tables(MIXED, 99, seed=0, threads=threads) for threads in (1, 3))
    moves = tables.legal_moves()
    features = moves.features()
    tables.choose([0] * 99)
    assert (
        features.shape == (len(moves), len(set(feature_names()))) and features.dtype == np.float32
    )
    assert np.array_equal(moves.features(), features)
    assert np.array_equal(shared.legal_moves().features(), features)
    with pytest.raises(ValueError, match="read-only"):
        moves.offsets[1] = 10**9


@pytest.mark.parametrize("index", [-2, 99, 2**40])
def test_an_index_out_of_range_changes_no_table(index):
    tables = Tables(Rules(), 3, seed=0)
    before = tables._states.tobytes()
    with pytest.raises(IllegalMove, match=f"table 2 has no move {index}"):
        tables.choose([0, 0, index])
    assert tables._states.tobytes() == before


def test_scores_are_checked():
    moves = Tables(Rules(capture="optional"), 2, seed=0).legal_moves()
    scores = torch.arange(len(moves), dtype=torch.float32, requires_grad=True)[:, None]
    assert moves.best(scores).tolist() == (np.diff(moves.offsets) - 1).tolist()
    assert moves.best(np.full(len(moves), -np.inf)).tolist() == [0, 0]
    for wrong, cause in (
        (scores[1:], "shape"),
        (scores * np.nan, "row 0 is NaN"),
        ("a", "numbers"),
    ):
        with pytest.raises(OspreyError, match=cause):
            moves.best(wrong)


@pytest.mark.parametrize(
    "rules", [Rules(), Rules(5, rounds=3), Rules(4, 2, "played", target=5)], ids=str
)
def test_skipping_forced_turns_plays_the_same_games_and_pays_the_same(rules):
    tables = Tables(rules, 1, seed=2, skip_forced=True)
    game, decks = Game(rules, 2), 0

    def play_on(paid):
        while len(game.legal_moves()) == 1:
            game.play(game.legal_moves()[0])
            paid += game.rewards()
        return paid

    play_on(np.zeros(rules.players))
    while decks < 5:
        assert tables.game(0).view() == game.view() and len(tables.legal_moves()) > 1
        (rewards,), (is_finished,) = tables.choose([1])
        game.play(game.legal_moves()[1])
        assert np.array_equal(rewards, play_on(game.rewards())) and is_finished == game.is_over
        if is_finished:
            decks += 1
            game = Game(rules, 2, deck_number=decks)
            play_on(np.zeros(rules.players))


def moves_from(tokens):
    made = []
    for event, seat, card in tokens[tokens[:, 0] > 0].tolist():
        if event == 3:
            made[-1][2].append(card)
        else:
            made.append((seat, card, []))
    return [(seat, Move(card, captured)) for seat, card, captured in made]


def test_the_history_and_the_full_state_are_counted_from_the_mover():
    tables, rng = Tables(MIXED, len(MIXED), seed=0), np.random.default_rng(0)
    for _ in range(70):
        tables.step(tables.random_actions(rng))
        histories, states = tables.history(), tables.full_state()
        assert np.array_equal(states[:, :594], tables.observe().observations)
        assert np.array_equal(histories, tables.views(range(len(tables))).history())
        for at, rules in enumerate(MIXED):
            game = tables.game(at)
            seats = (game.dealer + 1 - game.seat + np.arange(48)) % rules.players
            assert moves_from(histories[at]) == list(zip(seats, game.history, strict=False))
            hands = [tuple(np.flatnonzero(flags)) for flags in states[at, 594:906].reshape(6, 52)]
            assert (
                tuple(hands[: rules.players]) == game.hands[game.seat :] + game.hands[: game.seat]
            )
            assert np.array_equal(states[at, 906:], game.full_state()[906:])
        assert np.array_equal(tables.full_state(0)[3], tables.game(3).full_state())


def test_a_view_has_the_moves_of_earlier_rounds_however_it_was_made():
    rules, rng, rounds = Rules(3, rounds=3), np.random.default_rng(0), [[], [], []]
    tables = Tables(rules, 2, seed=4)
    for game in positions(rules, 4):
        if game.history or game.round:
            tables.play([0], [(game.history or game.earlier_rounds[-1])[-1]])
            rounds[game.round - (not game.history)].append(
                (game.history or game.earlier_rounds[-1])[-1]
            )
        view = game.view()
        assert view.earlier_rounds == tuple(map(tuple, rounds[: game.round]))
        assert view == tables.views([1, 0])[1] == Views.of([view])[:][0] == view.sample(rng).view()
        assert view == pickle.loads(pickle.dumps(view))
    assert list(map(len, view.earlier_rounds)) == [48, 48]
    tables.choose([0, -1])
    assert tables.views([0])[0].earlier_rounds == ()


def test_a_sample_keeps_the_whole_round_that_it_finishes():
    game = after(Rules(rounds=2), 0, 47)
    world, move = game.view().sample(np.random.default_rng(0)), game.legal_moves()[0]
    world.play(move)
    assert world.earlier_rounds == ((*game.history, move),)
