import numpy as np
import pytest

from osprey_env import Game, IllegalMove, Move, OspreyError, Rules, card, cards, legal_moves
from osprey_env.core.ruleset.rules import blank_states
from osprey_env.engine.scoring import count_points
from tests import referee
from tests.helpers import EVERY_RULE, after, any_of, fullest_table, pairs, positions, spellings


def test_crowded_tables_agree_with_the_referee():
    rng = np.random.default_rng(0)
    for size in range(0, 40, 3):
        deck = rng.permutation(52).tolist()
        hand, table = deck[:4], deck[4 : 4 + size]
        for capture in ("forced", "played", "optional"):
            assert pairs(legal_moves(hand, table, capture)) == referee.moves(hand, table, capture)


@pytest.mark.parametrize(
    ("hand", "table", "expected"),
    [
        ("10s Kh", "7d 2h As Qc", "10s takes 7d 2h As"),
        (
            "8c 3d",
            "8h 5s 3c 2d Ah",
            "8c takes 8h; 8c takes 5s 3c; 8c takes 5s 2d Ah; 3d takes 3c; 3d takes 2d Ah",
        ),
        ("Qd 4h", "Qc Qs 9d", "Qd takes Qc; Qd takes Qs"),
        ("Jd 6c", "10h Ac Kd", "lay Jd; lay 6c"),
        ("Ad 9s", "", "lay Ad; lay 9s"),
    ],
)
def test_worked_cases_of_moves(hand, table, expected):
    assert sorted(map(str, legal_moves(cards(hand), cards(table)))) == sorted(expected.split("; "))


@pytest.mark.parametrize(
    ("sides", "expected"),
    [
        ([(30, 8, "2c 10d"), (22, 5, "")], [5, 0]),
        ([(26, 6, "10d"), (26, 7, "2c")], [2, 3]),
        ([(19, 5, ""), (19, 5, "2c"), (14, 3, "10d")], [1, 2, 1]),
    ],
)
def test_worked_cases_of_scoring(sides, expected):
    clubs = [club for club in range(0, 52, 4) if club != card("2c")]
    others = [other for other in range(52) if other % 4 and other != card("10d")]
    piles = []
    for size, club_count, bonus in sides:
        pile = list(cards(bonus))
        pile += [clubs.pop() for _ in range(club_count - ("2c" in bonus))]
        pile += [others.pop() for _ in range(size - len(pile))]
        piles.append(pile)
    state = blank_states(Rules(len(sides)))[0]
    state["scored_piles"][: len(sides)] = [sum(1 << each for each in pile) for pile in piles]
    count_points(state)
    assert state["scored_points"][: len(sides)].tolist() == expected
    assert referee.round_points(piles) == expected


def test_nobody_scores_in_a_round_without_a_capture_and_no_game_passes_1000_rounds():
    game, laid = Game(Rules(capture="optional", target=1), seed=0), 0
    while not game.is_over:
        game.play(Move(game.hands[game.seat][0]))
        laid += 1
    assert (laid, game.points, game.scores, len(game.table)) == (48_000, (0, 0), (0.5, 0.5), 52)


def test_five_players_get_a_short_last_deal():
    game = after(Rules(5), 0, 40)
    assert np.roll(game.hand_sizes, -game.dealer - 1).tolist() == [2, 2, 2, 1, 1]


def test_dealers_and_cards_are_uniform():
    games = [Game(Rules(3), seed=5, deck_number=number) for number in range(6000)]
    assert abs(np.bincount([game.dealer for game in games]) - 2000).max() < 150
    counts = np.zeros((52, 52))
    for game in games:
        counts[np.arange(52), list(game._decks[0])] += 1
    chi_square = ((counts - 6000 / 52) ** 2 / (6000 / 52)).sum()
    assert abs(chi_square - 52 * 51) < 4 * 74  # Its mean and standard deviation under uniformity.


def test_the_fullest_table_has_6796_moves_of_at_most_seven_actions():
    game = fullest_table()
    spelt = list(spellings(game))
    assert sorted(move for move, _ in spelt) == game.legal_moves()
    assert (len(spelt), max(len(actions) for _, actions in spelt)) == (6796, 7)


def test_captures_are_named_highest_first_and_only_as_far_as_needed():
    game = Game.from_position(
        Rules(capture="optional"), ["8c 3d Kd Kh", "Jc Jd Jh"], "8h 5s 3c 2d Ah"
    )
    spelt = {str(move): actions for move, actions in spellings(game)}
    assert spelt["8c takes 5s 2d Ah"] == list(cards("8c 5s 2d"))
    assert spelt["lay 8c"] == list(cards("8c 8c"))
    assert spelt["lay Kd"] == list(cards("Kd"))


@pytest.mark.parametrize(
    ("move", "reason"),
    [
        ("lay As", "does not hold As"),
        ("lay Kd", "Kd cannot be laid, because"),
        ("8c takes 8d", "table does not hold 8d"),
        ("8c takes 5s 2d", "add up to 7, and 8c counts 8"),
        ("8c takes 8h Qs", "Qs cannot be part of a sum"),
        ("Kd takes Qs", "one card of its own rank"),
    ],
)
def test_an_illegal_move_says_why_and_changes_nothing(move, reason):
    game = Game.from_position(Rules(), ["8c 3d Kd Kh", "Jc Jd Jh"], "8h 5s 3c 2d Qs")
    before = game._state.tobytes()
    with pytest.raises(IllegalMove, match=reason):
        game.play(Move.parse(move))
    assert game._state.tobytes() == before


def test_only_legal_moves_are_accepted():
    rng = np.random.default_rng(0)
    for game in (game for rules in EVERY_RULE[:3] for game in positions(rules, 1)):
        for _ in range(20):
            move = Move(
                any_of(game.hands[game.seat], rng), [c for c in game.table if rng.random() < 0.3]
            )
            if move not in game.legal_moves():
                with pytest.raises(IllegalMove):
                    game.play(move)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"players": 7}, "from 2 to 6, not 7"),
        ({"players": 5, "teams": 2}, "2 teams need 4 or 6 players"),
        ({"players": 3, "teams": 3}, "3 teams need 6 players"),
        ({"capture": "froced"}, "did you mean 'forced'"),
        ({"rounds": 1, "target": 5}, "not both"),
        ({"rounds": 1001}, "from 1 to 1,000"),
        ({"players": True}, "whole number"),
    ],
)
def test_impossible_rules_are_named(arguments, cause):
    with pytest.raises(OspreyError, match=cause):
        Rules(**arguments)


@pytest.mark.parametrize(
    ("deck", "cause"),
    [
        (range(51), "lacks Ks"),
        ([0, *range(51)], "Ac is in the deck twice"),
        (range(1, 53), "not 52"),
    ],
)
def test_a_deck_must_be_the_52_cards(deck, cause):
    with pytest.raises(OspreyError, match=cause):
        Game(deck=deck)


def test_cards_are_read_as_people_type_them():
    assert cards("10d,10D Td, 10♦ ♦10\t10♦\ufe0f") == (37,) * 6
    with pytest.raises(OspreyError, match="'11d' is not a card"):
        card("11d")


def test_a_position_plays_on_like_the_game_that_it_came_from():
    for rules in EVERY_RULE[1::3]:
        for game in positions(rules, 2):
            pack = list(game._decks[0][52 - game.pack_size :])
            facts = {
                "piles": game.piles,
                "dealer": game.dealer,
                "last_capturer": game.last_capturer,
            }
            twin = Game.from_position(rules, game.hands, game.table, pack=pack, **facts)
            assert np.array_equal(twin.full_state(), game.full_state())


@pytest.mark.parametrize(
    ("hands", "table", "cause"),
    [
        (["As 2s 3s 4s", "As 6s 7s 8s"], "9s 9c 9d 9h", "As is in both"),
        (["As", "5s 6s 7s 8s"], "9s 9c 9d 9h", "no turn has hands"),
        (["As"], "9s", "hands must list 2"),
    ],
)
def test_an_impossible_position_is_named(hands, table, cause):
    with pytest.raises(OspreyError, match=cause):
        Game.from_position(Rules(), hands, table)


@pytest.mark.parametrize(
    ("text", "move"),
    [
        ("Lay Jd.", "lay Jd"),
        ("2. lay Jd", "lay Jd"),
        ("9h takes 6c and 3s", "9h takes 6c 3s"),
        ('**"10♠ captures the 7d, 2h and As!"**', "10s takes 7d 2h As"),
    ],
)
def test_a_move_is_read_as_a_sentence(text, move):
    assert str(Move.parse(text)) == move


def test_rules_explain_each_of_their_settings():
    every = [*EVERY_RULE, Rules(rounds=3), Rules(target=11)]
    assert len({rules.explain() for rules in every}) == len(every)
    assert "the most cards scores 2 (1 each in a tie)" in Rules().explain()
    assert "\n" not in Rules(4, 2).explain()
