import itertools
import math

import numpy as np
import pytest

import agents
from agents.arena.running.block import outcome_type
from benchmarks.scopone import outcomes
from osprey_env import (
    Game,
    IllegalMove,
    Move,
    OspreyError,
    Record,
    Rules,
    Tables,
    Views,
    cards,
    feature_names,
    legal_moves,
    records_to_arrays,
    split_observation,
)
from osprey_env.engine import single
from osprey_env.engine.moves import MAX_MOVES, MAX_MOVES_OF_CARD
from osprey_env.engine.state import STATE
from osprey_env.rendering.commentary import play_and_tell, tell_opening
from tests import referee
from tests.helpers import CAPTURES, EVERY_VARIANT, VARIANTS, after, pairs, spellings


@pytest.mark.parametrize(
    ("variant", "hand", "table", "expected"),
    [
        ("scopa", "9c 2h", "9s 5d 4h", "9c takes 9s; lay 2h"),
        ("scopa", "10h", "6c 4d 3s Ah", "10h takes 6c 4d; 10h takes 6c 3s Ah"),
        ("escoba", "6s 3c", "9d 6h 3h", "6s takes 9d; 6s takes 6h 3h; 3c takes 9d 3h"),
        (
            "pasur",
            "Jd 4s Kc",
            "7c 5h 2d Qs",
            "Jd takes 7c 5h 2d; 4s takes 7c; 4s takes 5h 2d; lay Kc",
        ),
    ],
)
def test_worked_cases(variant, hand, table, expected):
    found = legal_moves(cards(hand), cards(table), variant=variant)
    assert sorted(map(str, found)) == sorted(expected.split("; "))


def test_each_variants_settings():
    found = [
        (len(each.cards), each.hand_size, each.table_size, each.capture, each.sweep, each.seating)
        for each in EVERY_VARIANT
    ]
    assert found == [
        (52, 4, 4, "forced", 0, "2 players"),
        (10, 2, 2, "played", 0, "2 players"),
        (40, 3, 4, "played", 1, "2 players"),
        (40, 9, 4, "played", 1, "4 players in 2 teams"),
        (40, 3, 4, "played", 1, "2 players"),
        (52, 4, 4, "played", 5, "2 players"),
    ]
    assert Rules(variant="mini").cards == cards("Ac Ad 2c 2d 3c 3d 4c 4d 5c 5d")
    assert Rules(4, variant="scopone").teams is None
    assert Rules(cards=range(52), hand_size=4, sweep=0) == Rules()
    assert Rules(cards="0, 1 2 3 4 5 6 7 8 9 10 3s 4c").cards == tuple(range(13))


def test_a_state_has_no_padding():
    assert STATE.itemsize == sum(STATE[name].itemsize for name in STATE.names)


@pytest.mark.parametrize("variant", VARIANTS[2:])
def test_crowded_tables_agree_with_the_referee(variant):
    rng = np.random.default_rng(0)
    for size, capture in zip(range(0, 30, 2), itertools.cycle(CAPTURES)):
        deck = rng.permutation(Rules(variant=variant).cards).tolist()
        hand, table = deck[:10], deck[10 : 10 + size]
        found = legal_moves(hand, table, capture, variant=variant)
        assert pairs(found) == referee.moves(hand, table, capture, variant)


def most_moves(total, hand_size):
    """Over all hands of number cards, each facing every other card, if any card may be laid."""
    hands, groups = np.zeros((1, 0), int), np.eye(1, 15, dtype=int)
    for value in range(1, 11):
        grown = []
        for held in range(5):
            fits = hands.sum(1) + held <= hand_size
            shifted = (np.pad(groups[fits], ((0, 0), (n * value, 0)))[:, :15] for n in range(5))
            counts = sum(math.comb(4 - held, n) * each for n, each in enumerate(shifted))
            grown.append((np.pad(hands[fits], ((0, 0), (0, 1)), constant_values=held), counts))
        hands, groups = map(np.vstack, zip(*grown, strict=True))
    return (hands * (1 + groups[:, abs(total - np.arange(1, 11))])).sum(1).max()


def test_the_buffers_hold_the_most_moves_that_there_can_be():
    totals = 0, 11, 12, 13, 14, 15
    assert max(most_moves(total, 10) for total in totals) == MAX_MOVES
    assert max(most_moves(total, 1) for total in totals) == MAX_MOVES_OF_CARD


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_position_with_the_most_moves_is_played():
    rules = Rules(4, capture="optional", hand_size=10)
    game = Game(rules, 0)
    # No deal leads here, but the buffers must not depend on that.
    game._state["hands"][0, game.seat] = (1 << 40) - (1 << 30)
    single.lay_out(game._state, (1 << 30) - 1)
    assert len(game.legal_moves()) == MAX_MOVES
    assert len(Views.of([game.view()] * 3).legal_moves().features()) == 3 * MAX_MOVES
    for name in ("random", "greedy", "expert", "ppo"):
        assert agents.load(name).act(game.view(), np.random.default_rng(0)) in game.legal_moves()


def test_the_longest_spelling_has_eight_actions():
    rules = Rules(variant="escoba", capture="optional", hand_size=1, table_size=0)
    lengths = []
    for played in cards("Ac 2c 3c"):
        game = Game.from_position(rules, [[played], []], sorted({*range(40)} - {played}))
        lengths += [len(actions) for _, actions in spellings(game)]
    assert max(lengths) == 8


def one_move(rules, hand, table, move, *, left=0):
    """The game after a move by seat 0, with `left` deals to come."""
    size, rest = rules.hand_size, [c for c in rules.cards if c not in cards(f"{hand} {table}")]
    other, pack = rest[: len(cards(hand))], rest[size : size + 2 * size * left]
    pile = [c for c in rest if c not in other + pack]
    game = Game.from_position(rules, [hand, other], table, piles=[[], pile], pack=pack, dealer=1)
    return game, play_and_tell(game, Move.parse(move), "AB")[0]


@pytest.mark.parametrize(
    ("variant", "hand", "table", "move", "left", "is_sweep"),
    [
        ("scopa", "9c", "5d 4h", "9c takes 5d 4h", 0, True),
        ("scopa", "9c", "5d 4h 2c", "9c takes 5d 4h", 0, False),
        ("pasur", "2c", "5d 4h", "2c takes 5d 4h", 1, True),
        ("pasur", "Qc", "Qd", "Qc takes Qd", 1, True),
        ("pasur", "2c", "5d 4h", "2c takes 5d 4h", 0, False),
        ("pasur", "Jc", "5d 4h", "Jc takes 5d 4h", 1, False),
        ("osprey", "9c", "5d 4h", "9c takes 5d 4h", 1, False),
    ],
)
def test_what_is_a_sweep(variant, hand, table, move, left, is_sweep):
    game, told = one_move(Rules(variant=variant), hand, table, move, left=left)
    assert (game.sweeps, told.endswith("a sweep")) == ((is_sweep, 0), is_sweep)


def test_the_last_card_makes_no_sweep_and_a_side_without_a_suit_has_no_prime():
    rules, own = Rules(variant="scopa"), cards("7c 7d 7h 6c 6d")
    rest = [c for c in rules.cards if c not in (*own, *cards("9c 9d"))]
    game = Game.from_position(rules, ["9c", ""], "9d", piles=[own, rest], sweeps=[2, 0])
    lines = play_and_tell(game, Move.parse("9c takes 9d"), "AB")
    assert lines[:3] == [
        "A: 9c takes 9d",
        "A: 3 points, for 7d (+1), sweeps (+2). Counts: cards 7, diamonds 3, prime 0.",
        "B: 3 points, for the most cards (+1), the most diamonds (+1), the best prime (+1). "
        "Counts: cards 33, diamonds 7, prime 71.",
    ]
    with pytest.raises(OspreyError, match="use score_sheets"):
        _ = game.tallies


def deck_with_table(rules, table):
    rest, dealt = [c for c in rules.cards if c not in cards(table)], 2 * rules.hand_size
    return [*rest[:dealt], *cards(table), *rest[dealt:]]


@pytest.mark.parametrize(("table", "sweeps"), [("Ac 2c 5c 7c", 1), ("10c 9c 8c 3c", 2)])
def test_escobas_dealer_takes_a_table_of_15_or_30(table, sweeps):
    rules = Rules(variant="escoba")
    game = Game(rules, deck=deck_with_table(rules, table), dealer=1)
    assert (game.table, game.sweeps, game.last_capturer) == ((), (0, sweeps), 1)
    assert tell_opening(game, "AB")[0].startswith("B dealt and took the table")
    twin = Game.from_position(rules, game.hands, "", piles=game.piles, dealer=1)
    assert twin.sweeps == game.sweeps
    for lying, piles in (("", game.piles[::-1]), (table, None)):
        with pytest.raises(OspreyError, match="before the first move"):
            Game.from_position(rules, game.hands, lying, piles=piles, dealer=1)


def test_what_is_left_in_escoba_adds_up_to_10_and_so_on():
    for seed in range(30):
        game = after(Rules(variant="escoba"), seed, 35)
        left, _ = game.leftovers_after(game.legal_moves()[0])
        assert sum(map(referee.value, left)) % 15 == 10


def test_dealing_again_keeps_the_fit_tables_equally_likely():
    rules = Rules(variant="pasur", cards="Jc Jd Qc Qd Qh Ac 2c", hand_size=1, table_size=3)
    tables = split_observation(Tables(rules, 9000, seed=0).observe().observations)["table"]
    _, counts = np.unique(tables, axis=0, return_counts=True)
    assert len(counts) == 9 and abs(counts - 1000).max() < 120


@pytest.mark.slow
def test_uniform_scopone_gives_the_published_figures():
    assert outcomes(Rules(variant="scopone"), 1_000_000) == pytest.approx(
        [41.7, 45.7, 12.6], abs=0.6
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"variant": "escova"}, "did you mean 'escoba'"),
        ({"variant": "mini", "players": 5}, "a pack of 10 is too small: 5 hands of 2 .* need 12"),
        ({"variant": "scopone", "players": 5}, "too small"),
        ({"variant": "scopa", "cards": "Jd Ac"}, "Jd, but Scopa has a pack of 40, whose jack"),
        ({"cards": "Ac Ac"}, "Ac is in the pack twice"),
        ({"cards": 40}, "must name each card"),
        ({"hand_size": 11}, "from 1 to 10"),
        ({"table_size": 9}, "from 0 to 8"),
        ({"sweep": -1}, "from 0 to 10"),
        ({"variant": "pasur", "cards": range(40, 52), "hand_size": 1, "table_size": 5}, "no fit"),
    ],
)
def test_impossible_house_rules_are_named(arguments, cause):
    with pytest.raises(OspreyError, match=cause):
        Rules(**arguments)


def test_cards_outside_the_pack_and_unfit_tables_are_named():
    scopa, mini = Rules(variant="scopa"), Rules(variant="mini")
    for make, cause in [
        (lambda: legal_moves(cards("Jd"), [], variant="escoba"), "the hand has Jd, but Escoba"),
        (lambda: Game(scopa, deck=range(52)), "the deck has Jc, but Scopa"),
        (lambda: Game(scopa, deck=range(39)), "the 40 cards, and this one lacks 10s"),
        (lambda: Game(scopa, deck=deck_with_table(scopa, "10c 10d 10h Ac")), "more than 2 tens"),
        (lambda: Game(scopa, 0).play(Move("Kd")), "it has Kd, but Scopa"),
        (lambda: Game.from_position(mini, ["Ac 9c", "2c 2d"], "3c 3d"), "9c, which is not in"),
        (lambda: Game.from_position(scopa, ["Ac 2c 3c", "Ad 2d 3d"], "10c 10d 10h 4c"), "unfit"),
    ]:
        with pytest.raises(OspreyError, match=cause):
            make()


@pytest.mark.parametrize(
    ("variant", "hand", "table", "move", "reason"),
    [
        ("scopa", "9c", "9s 5d 4h", "9c takes 5d 4h", "an equal card comes before a sum"),
        ("escoba", "9c", "9s 6d", "9c takes 9s", "add up to 9, and 9c needs 6 to make 15"),
        ("pasur", "Jc", "9s 6d Qd", "Jc takes 9s", "takes all the number cards .* here 6d 9s"),
    ],
)
def test_an_illegal_move_says_why(variant, hand, table, move, reason):
    with pytest.raises(IllegalMove, match=reason):
        one_move(Rules(variant=variant), hand, table, move)


def test_beside_another_game_osprey_keeps_its_entries_and_gets_the_others_too():
    alone, mixed = Tables(Rules(), 2, 0), Tables([Rules(), Rules(variant="scopa")], 2, 0)
    for look in (
        lambda tables: tables.observe().observations,
        lambda tables: tables.views([0]).observe().observation,
        lambda tables: tables.views([0]).legal_moves().features(),
        Tables.full_state,
    ):
        narrow, wide = look(alone)[0], look(mixed)[0]
        assert len(narrow) < len(wide) and np.array_equal(narrow, wide[: len(narrow)])
    assert feature_names(Rules(sweep=1))[:122] == feature_names()
    assert "won.diamonds" in feature_names(Rules(variant="scopa"))
    games = [after(rules, 0, 3) for rules in EVERY_VARIANT]
    assert records_to_arrays(map(Record.of, games)).observations.shape[1] == 662


def test_points_past_32767_are_kept():
    rules = Rules(variant="scopa", sweep=10, rounds=1000)
    game = Game.from_position(
        rules, ["Ac 2c 3c", "Ad 2d 3d"], "4c 5c 6c 7c", dealer=1, round=999, points=[41_234, 7]
    )
    seen = split_observation(game.observe(0).observation)
    assert (seen["ten_thousands"][0], *seen["points"][0]) == (4, 12, 34)
    assert Views.decode(game.observe(0).observation[None])[0].points == (41_234, 7)
    assert outcome_type(rules)["points"].base == np.int32


def test_every_game_is_explained_and_named_in_its_own_words():
    changes = [{"cards": range(20)}, {"hand_size": 2}, {"table_size": 2}, {"sweep": 2}]
    every = [*EVERY_VARIANT, *(Rules(**change) for change in changes)]
    assert len({rules.explain() for rules in every}) == len(set(map(str, every))) == len(every)
    assert all(eval(repr(rules)) == Rules(**rules.stored()) == rules for rules in every)


@pytest.mark.parametrize("variant", VARIANTS[2:])
def test_expert_beats_greedy_which_beats_random(variant):
    for pair in (["expert", "greedy"], ["greedy", "random"]):
        assert agents.tournament(pair, Rules(variant=variant), decks=1000).score_of(0).low > 0.5
