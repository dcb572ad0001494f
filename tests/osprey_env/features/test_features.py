import math

import numpy as np
import pytest

from osprey_env import Rules
from osprey_env.features.move_features import FEATURE_COUNT, FEATURES, describe_moves
from tests import slow_features
from tests.helpers import EVERY_RULE, positions


def features(position):
    moves = np.array([move._code for move in position.legal_moves()])
    rows = np.empty((len(moves), FEATURE_COUNT), np.float32)
    describe_moves(position._state, moves, np.zeros_like(moves), rows)
    return rows


def test_features_are_the_same_from_a_whole_game_as_from_a_view():
    for game in (game for rules in EVERY_RULE for game in positions(rules, 2)):
        assert np.array_equal(features(game), features(game.view()))


def test_every_feature_means_what_it_says():
    checked = []
    for rules in (
        Rules(rounds=2),
        Rules(3, None, "optional"),
        Rules(4, 2, "played", target=6),
        Rules(5),
    ):
        for view in (game.view() for game in positions(rules, 1)):
            pool, held = slow_features.next_hand(view)
            if math.comb(len(pool), held) > 600:
                continue
            for move, row in zip(view.legal_moves(), features(view), strict=True):
                expected, fields = slow_features.of_move(view, move), row.view(FEATURES)[0]
                assert expected.keys() == set(FEATURES.names)
                for name, value in expected.items():
                    found = np.ravel(fields[name].tolist())
                    assert found == pytest.approx(np.ravel(value) * 1.0, abs=1e-5), (
                        name,
                        view,
                        move,
                    )
                checked.append(row)
    assert np.ptp(checked, axis=0).all()
