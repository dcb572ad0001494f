import math

import numpy as np
import pytest

from osprey_env import Game, Rules, Views
from osprey_env.engine.definitions import DEFINITIONS
from osprey_env.engine.state import MAX_SWEEP
from osprey_env.features.move_features import (
    EXTENDED_FEATURE_COUNT,
    EXTENDED_FEATURES,
    FEATURE_COUNT,
    describe_any_moves,
)
from osprey_env.features.worth import REPLIES_SIZE, list_replies
from osprey_env.jit.compiler import kernel
from tests import slow_features
from tests.helpers import (
    EVERY_RULE,
    EVERY_VARIANT,
    ODD_GAME,
    OTHER_ODD_GAME,
    defined_rules,
    positions,
)


def features(position):
    moves = np.array([move._code for move in position.legal_moves()])
    rows = np.empty((len(moves), EXTENDED_FEATURE_COUNT), np.float32)
    describe_any_moves(position._state, moves, np.zeros_like(moves), rows)
    return rows


def test_features_are_the_same_from_a_whole_game_as_from_a_view():
    for game in (game for rules in EVERY_RULE + EVERY_VARIANT for game in positions(rules, 2)):
        assert np.array_equal(features(game), features(game.view()))


@pytest.mark.slow
def test_every_feature_means_what_it_says():
    checked = []
    for rules in (
        Rules(rounds=2),
        Rules(3, None, "optional"),
        Rules(4, 2, "played", target=6),
        Rules(5),
        *EVERY_VARIANT[1:],
        Rules(3, variant="scopa", hand_size=2, target=7),
        Rules(variant="escoba", capture="forced", hand_size=2, sweep=3, rounds=2),
        Rules(variant="pasur", hand_size=2, rounds=3),
        Rules(variant="mini", sweep=2, rounds=4),
        Rules(variant=ODD_GAME),
        Rules(3, variant=OTHER_ODD_GAME, hand_size=2, capture="optional"),
    ):
        for view in (game.view() for game in positions(rules, 1)):
            slow = slow_features.Slow(view)
            if math.comb(len(slow.pool), slow.held) > 600:
                continue
            for move, row in zip(view.legal_moves(), features(view), strict=True):
                expected, fields = slow.of_move(move), row.view(EXTENDED_FEATURES)[0]
                assert expected.keys() == set(EXTENDED_FEATURES.names)
                for name, value in expected.items():
                    found = np.ravel(fields[name].tolist())
                    assert found == pytest.approx(np.ravel(value) * 1.0, abs=1e-5), (
                        name,
                        view,
                        move,
                    )
                checked.append(row)
    assert np.ptp(checked, axis=0).all()


def test_the_kernel_for_the_classic_game_gives_the_same_bits():
    for rules in (rules for rules in EVERY_RULE if rules.is_classic):
        views = Views.of([game.view() for game in positions(rules, 2)])
        wide = views.with_encoding(True).legal_moves().features()
        assert views.legal_moves().features().tobytes() == wide[:, :FEATURE_COUNT].tobytes()


def test_narrow_rows_of_another_game_follow_its_own_rules():
    views = Views.of([game.view() for game in positions(Rules(variant="escoba"), 1)])
    narrow = views.with_encoding(False).legal_moves().features()
    assert np.array_equal(narrow, views.legal_moves().features()[:, :FEATURE_COUNT])


@kernel
def ranked_replies(state, capturers, groups, replies) -> int:
    return list_replies(state, capturers, groups, replies)


@pytest.mark.parametrize("count", [0, 1, 16, 17, 33, 52])
def test_any_number_of_replies_is_ranked(count):
    rng, state = np.random.default_rng(count), Game(seed=0)._state[0]
    cards, groups = rng.permutation(52)[:count], rng.integers(1, 900, 13) << 52
    replies = np.empty(REPLIES_SIZE, np.int64)
    assert ranked_replies(state, int((1 << cards).sum()), groups, replies) == count
    expected = groups[cards // 4] + DEFINITIONS["prizes"][0, cards]
    assert replies[:count].tolist() == sorted(expected, reverse=True)


def test_every_prize_can_be_ranked():
    lopsided = [{"x": {"each": "all", "points": 19}}, {"x": {"each": "Ac", "points": 100}}]
    extremes = (Rules(variant={"score": score}) for score in lopsided)
    for rules in (*EVERY_VARIANT, *extremes, *map(defined_rules, range(30))):
        row = DEFINITIONS[rules.row]
        worths = row["prizes"][:52] >> 52
        assert worths.min() > 0 and worths.sum() + MAX_SWEEP * row["point_worth"] < 2**10
