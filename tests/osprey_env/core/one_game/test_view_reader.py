import json

import numpy as np
import pytest

from osprey_env import Game, OspreyError, Rules, View
from tests.helpers import EVERY_VARIANT, ODD_GAME, after, any_of, house_rules, positions

GAMES = [*EVERY_VARIANT, Rules(5, rounds=2), Rules(4, 2, "optional", target=3)]
GAMES += [Rules(variant=ODD_GAME), *map(house_rules, range(6))]


def assert_comes_back(view):
    rebuilt = View.from_dict(json.loads(json.dumps(view.as_dict())))
    assert (rebuilt, hash(rebuilt), rebuilt.text()) == (view, hash(view), view.text())


@pytest.mark.parametrize("rules", GAMES, ids=str)
def test_a_view_comes_back_from_its_dict(rules):
    rng = np.random.default_rng(0)
    for game in (game for game in positions(rules, 1) if game.round < 3 and rng.random() < 0.4):
        assert_comes_back(game.view(int(rng.integers(rules.players))))
        half_made, forfeited = game.clone(), game.clone()
        half_made.step(any_of(np.flatnonzero(game.action_mask()), rng))
        forfeited.forfeit()
        assert_comes_back(half_made.view())
        assert_comes_back(forfeited.view(0))
    assert_comes_back(after(rules, 1, None).view(1))


def test_so_does_one_that_began_in_mid_round():
    source = after(Rules(3, variant="scopa", rounds=3), 2, 41)
    names = "piles", "dealer", "last_capturer", "sweeps", "round", "points"
    facts = {name: getattr(source, name) for name in names}
    game = Game.from_position(source.rules, source.hands, source.table, seed=0, **facts)
    for _ in range(12):
        assert_comes_back(game.view())
        game.play(game.legal_moves()[0])


def test_any_damage_is_refused_in_one_line_or_gives_a_view_with_those_fields():
    fields, refused = after(Rules(rounds=2), 1, 61).view().as_dict(), 0
    wrong = [None, -1, 1, 7, 10**30, "Ac", [], ["Ac"], [[], []], [["Ac"], ["K"]], [9, 9], {}]
    for name in fields:
        for value in wrong:
            try:
                view = View.from_dict(fields | {name: value})
            except OspreyError as error:
                refused += str(error).isprintable()
            else:
                assert name == "rules" or view.as_dict()[name] == value
    assert refused > 200
