import itertools
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from osprey_env import Game, Move, Rules, View, Views, split_observation
from tests.helpers import EVERY_TABLE, after, all_that_is_given, leaks, positions


@pytest.mark.parametrize("secret", ["hands", "deck", "key"])
def test_that_check_catches_a_planted_leak(secret, monkeypatch):
    honest_view = Game.view

    def leaky_view(game, seat):
        state = honest_view(game, seat)._state
        state[secret] = game._state[secret]
        return View(state)

    monkeypatch.setattr(Game, "view", leaky_view)
    assert any(leaks(Rules(3)))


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
    for rules, moves in (
        (Rules(4), 40),
        (Rules(3), 33),
        (Rules(6), 42),
        (Rules(3, cards=range(0, 52, 2), hand_size=8, table_size=2), 9),
        (Rules(4, capture="forced", variant="escoba"), 28),
        (Rules(4, capture="forced", variant="pasur"), 40),
    ):
        for seed in range(3000):
            game = after(rules, seed, moves)
            view = game.view()
            unseen = sorted({*rules.cards} - {*itertools.chain(view.hand, view.table, *view.piles)})
            others = [seat for seat in range(rules.players) if seat != view.seat]
            bites = [any(c // 4 in view.barred_ranks[s] for c in unseen) for s in others]
            if sum(bites) >= 2 and 12 <= len(deals := deals_that_fit(view, unseen)) <= 200:
                yield game, deals
                break
        else:
            pytest.fail(f"no such position under {rules}")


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
