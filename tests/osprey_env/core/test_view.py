import itertools
import pickle
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from osprey_env import Game, Move, Rules, View, Views, split_observation
from osprey_env.core.layout import Layout
from tests.helpers import EVERY_RULE, EVERY_TABLE, after, positions, with_hidden_cards_swapped


def all_that_is_given(game, seat):
    view = game.view(seat)
    views = Views.of([view])
    page = Layout("moves", history=True).observe(views, np.zeros(1, int))
    arrays = *game.observe(seat), views.legal_moves().features(), *page.values()
    return pickle.dumps(view), view.text(), *(array.tobytes() for array in arrays)


def leaks(rules, given):
    """For each swap of hidden cards that was tried, whether it changed what the seat is given."""
    rng = np.random.default_rng(0)
    for game in positions(rules, 3):
        seat = int(rng.integers(rules.players))
        if twin := with_hidden_cards_swapped(game, seat, rng):
            yield given(game, seat) != given(twin, seat)


@pytest.mark.parametrize("rules", EVERY_RULE, ids=str)
def test_swapping_hidden_cards_changes_no_view_or_observation(rules):
    changes = list(leaks(rules, all_that_is_given))
    assert len(changes) > 25 and not any(changes)


@pytest.mark.parametrize("secret", ["hands", "deck", "key"])
def test_that_check_catches_a_planted_leak(secret, monkeypatch):
    honest_view = Game.view

    def leaky_view(game, seat):
        state = honest_view(game, seat)._state
        state[secret] = game._state[secret]
        return View(state)

    monkeypatch.setattr(Game, "view", leaky_view)
    assert any(leaks(Rules(3), all_that_is_given))


def test_a_half_made_move_is_hidden_from_the_other_seats():
    game = Game.from_position(Rules(), ["8c 3d Kd Kh", "Jc Jd Jh"], "8h 5s 3c 2d Ah")
    before = all_that_is_given(game, 1)
    assert game.step(28) is None and game.view(0).named == (28,)
    assert all_that_is_given(game, 1) == before


def test_a_view_is_immutable_and_stays_as_it_was():
    game = Game(seed=0)
    view, hand = game.view(), game.hands[game.seat]
    game.play(game.legal_moves()[0])
    assert (view.hand, view.history) == (hand, ())
    with pytest.raises(AttributeError):
        view.hand = ()


@pytest.mark.parametrize("rules", [*EVERY_TABLE, Rules(3, target=130, capture="played")], ids=str)
def test_the_observation_is_the_view_counted_from_the_observer(rules):
    for game in itertools.islice(positions(rules, 4), 0, None, 1 + 20 * bool(rules.target)):
        for seat in range(rules.players):
            view, row = game.view(seat), game.observe(seat).observation
            fields, order = split_observation(row), np.roll(range(rules.players), -seat)
            assert tuple(np.flatnonzero(fields["hand"])) == view.hand
            for place, other in enumerate(order):
                assert tuple(np.flatnonzero(fields["piles"][place])) == view.piles[other]
                assert tuple(np.flatnonzero(fields["barred"][place])) == view.barred_ranks[other]
            decoded = Views.decode(row[None])[0]
            assert (decoded.rules, decoded.table, decoded.round) == (rules, view.table, view.round)
            assert decoded.points == tuple(np.roll(view.points, -seat))
            assert (order[decoded.dealer], order[decoded.to_move]) == (view.dealer, view.to_move)
            assert decoded.legal_moves() == view.legal_moves()


@pytest.mark.parametrize("rules", EVERY_RULE, ids=str)
def test_a_sample_never_contradicts_its_view(rules):
    rng = np.random.default_rng(0)
    for game in positions(rules, 5):
        view = game.view(int(rng.integers(rules.players)))
        world = view.sample(rng)
        assert world.view(view.seat) == view
        assert tuple(map(len, world.hands)) == view.hand_sizes
        for hand, barred in zip(world.hands, view.barred_ranks, strict=True):
            assert not {card // 4 for card in hand} & set(barred)
        pack = world._state["deck"][0, 52 - world.pack_size : 52].tolist()
        assert sorted(itertools.chain(pack, world.table, *world.hands, *world.piles)) == list(
            range(52)
        )


def deals_that_fit(view, unseen, seat=0):
    if seat == view.rules.players:
        return [()]
    allowed = [card for card in unseen if card // 4 not in view.barred_ranks[seat]]
    hands = (
        [view.hand] if seat == view.seat else itertools.combinations(allowed, view.hand_sizes[seat])
    )
    return [
        (hand, *rest)
        for hand in hands
        for rest in deals_that_fit(view, [card for card in unseen if card not in hand], seat + 1)
    ]


def constrained_cases():
    """Positions where several hands are constrained, and few enough deals fit to list them."""
    for rules, moves in ((Rules(4), 40), (Rules(3), 33), (Rules(6), 42)):
        for seed in itertools.count():
            game = after(rules, seed, moves)
            view = game.view()
            unseen = sorted({*range(52)} - {*itertools.chain(view.hand, view.table, *view.piles)})
            others = [seat for seat in range(rules.players) if seat != view.seat]
            bites = [any(c // 4 in view.barred_ranks[s] for c in unseen) for s in others]
            if sum(bites) >= 2 and 12 <= len(deals := deals_that_fit(view, unseen)) <= 200:
                yield game, deals
                break


def chance_under_uniformity(draw, deals):
    counts = Counter(draw().hands for _ in range(40 * len(deals)))
    assert counts.keys() <= set(deals)
    return stats.chisquare([counts[deal] for deal in deals]).pvalue


def test_samples_are_uniform_and_the_true_cards_would_not_be():
    rng = np.random.default_rng(0)
    for game, deals in constrained_cases():
        assert chance_under_uniformity(lambda game=game: game.view().sample(rng), deals) > 0.001
        assert chance_under_uniformity(game.clone, deals) < 1e-9


def test_a_sample_does_not_know_the_next_round():
    game, rng = after(Rules(rounds=2), 0, 47), np.random.default_rng(0)
    worlds = [game.view().sample(rng), game.view().sample(rng), game.clone(), game]
    for world in worlds:
        world.play(world.legal_moves()[0])
    assert len({world.hands for world in worlds}) == 3


def test_the_text_of_a_view():
    game = Game(Rules(4, 2, rounds=2), deck=range(52), dealer=3)
    game.play(Move.parse("lay Ac"))
    game.play(Move.parse("Ad takes Ac"))
    lines = game.view().text().splitlines()
    assert lines[:5] == [
        "You are seat 2 of 4, in a team with seat 0.",
        "Round 1 of 2. Seat 3 is the dealer.",
        "Cards not dealt yet: 32",
        "Your hand: Ah 2h 3h 4h",
        "On the table: 5c 5d 5h 5s",
    ]
    assert lines[5].startswith("Cards that you have not seen: As 2c 2d 2s 3c")
    assert lines[6:] == [
        "Seat 0: points 0; cards in hand 3; cannot hold the ranks 5 10; captured nothing",
        "Seat 1: points 0; cards in hand 3; captured Ac Ad",
        "Seat 2 (you): points 0; cards in hand 4; captured nothing",
        "Seat 3: points 0; cards in hand 4; captured nothing",
        "Seat 1 captured last.",
        "Moves of round 1: seat 0: lay Ac; seat 1: Ad takes Ac",
        "Your moves:",
        *(f"{number}. lay {card}" for number, card in enumerate(["Ah", "2h", "3h", "4h"], 1)),
    ]
    assert game.view(0).text().endswith("Seat 2 is to move.")
