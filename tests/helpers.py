import contextlib
import itertools
import json
import pickle
import re
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
import pytest

from agents.players.loading import BUILT_IN, load_player
from osprey_env import Game, OspreyError, Rules, Views
from osprey_env.core.batches.layout import Layout
from tests.random_definitions import random_definition

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "tests" / "samples"
INTERFACES = {n: json.loads((SAMPLES / f"interface-{n}.json").read_text()) for n in (1, 2, 3)}
TABLES = [(2, None), (3, None), (4, None), (5, None), (6, None), (4, 2), (6, 2), (6, 3)]
CAPTURES = ["forced", "played", "optional"]
EVERY_TABLE = [Rules(players, teams) for players, teams in TABLES]
EVERY_RULE = [Rules(players, teams, capture) for players, teams in TABLES for capture in CAPTURES]
OSPREY = [sys.executable, "-c", "import sys; from agents.cli.main import main; sys.exit(main())"]


def slow(*values):
    """One case of a parametrised test, for the slow tier."""
    return pytest.param(*values, marks=pytest.mark.slow)


def slow_except(everyday, cases):
    """The values of one parameter, of which only some are in the everyday tier."""
    assert all(case in cases for case in everyday)
    return [case if case in everyday else slow(case) for case in cases]


def messages(err):
    """The lines of standard error, without the progress that a slow machine prints more of."""
    return [line for line in err.splitlines() if not re.match(r" *\d+ s +\d+% |.*compiling", line)]


def any_of(choices, rng):
    return choices[rng.integers(len(choices))]


def any_action(mask, rng):
    return any_of(np.flatnonzero(mask), rng)


def positions(rules, seed):
    """One game of random moves, before each of them."""
    game, rng = Game(rules, seed), np.random.default_rng(seed)
    while not game.is_over:
        yield game
        game.play(any_of(game.legal_moves(), rng))


def after(rules, seed, moves):
    """A game after this many random moves, or at its end."""
    *_, game = itertools.islice(positions(rules, seed), None if moves is None else moves + 1)
    return game


def fullest_table():
    """Four tens facing every card from ace to nine: the most legal moves of classic Osprey."""
    rules = Rules(capture="optional")
    return Game.from_position(
        rules, [range(36, 40), range(40, 44)], [*range(36), *range(44, 52)], dealer=1
    )


def with_hidden_cards_swapped(game, seat, rng):
    """The same public history from a deck with two of the cards that `seat` cannot see swapped.

    It is dealt and played anew, so it shares nothing with `game` but what was seen.
    """
    deck, view = list(game._decks[0]), game.view(seat)
    seen = {*view.hand, *view.table, *(card for pile in view.piles for card in pile)}
    hidden = [card for card in deck if card not in seen]
    held = [card for hand in game.hands for card in hand if card not in seen]
    for _ in range(20 if len(hidden) > 1 and held else 0):
        first, second = any_of(held, rng), any_of(hidden, rng)
        swapped = [{first: second, second: first}.get(card, card) for card in deck]
        twin = Game(game.rules, seed=int(rng.integers(2**32)), deck=swapped, dealer=game.dealer)
        for move in game.history:
            if move not in twin.legal_moves():
                break
            twin.play(move)
        if twin.history == game.history and twin.hands != game.hands:
            return twin
    return None


def skip_the_extras(patch):
    """These take most of the time of a tiny run."""
    patch.setattr("agents.training.loop.trainer._CHECK_GAMES", 20)
    patch.setattr("agents.training.curves.draw_curve", lambda *_: None)
    patch.setattr("agents.analysis.comparisons.comparison._TEST_ROUNDS", 200)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def run_python(code, **options):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=False, **options
    )


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


QUICK = {
    "ismcts": "ismcts:iterations=30",
    "search": "search:worlds=3",
    "champion": "champion:worlds=3",
}
EVERY_AGENT = [QUICK.get(name, name) for name in BUILT_IN if name != "nash"]  # It plays only Mini.


VARIANTS = ["osprey", "mini", "scopa", "scopone", "escoba", "pasur"]
EVERY_VARIANT = [Rules(variant=name) for name in VARIANTS]


EXAMPLE_GAMES = sorted((ROOT / "examples" / "games").glob("*.toml"))
# Between them, these two have every key and every kind of item.
ODD_GAME = {
    "title": "Odd",
    "total": 14,
    "fewest_cards": True,
    "clearers": "2 K",
    "opening_sweeps": 2,
    "sweep": 2,
    "last_card_sweeps": True,
    "hand_size": 2,
    "table_limits": {"K": 1, "h": 2},
    "score": {"10d": False, "reds": {"most": "d h", "then": "A", "tie": 1}, "best": {"prime": 2}},
}
OTHER_ODD_GAME = {
    "base": "scopa",
    "fewest_cards": True,
    "clearers": "A",
    "last_deal_sweeps": False,
    "score": {"steps": {"run": "3h Ac 2d 9s", "least": 2}, "lucky": {"each": "8 2d"}},
}


def defined_rules(seed, *, small=False):
    definition, settings = random_definition(seed, small=small)
    return Rules(variant=definition, **settings)


def house_rules(seed):
    """Rules with every setting drawn, and a pack of any size that covers the first deal."""
    rng, variant = np.random.default_rng(seed), VARIANTS[seed % len(VARIANTS)]
    known = 40 if variant in ("scopa", "scopone", "escoba") else 52
    while True:
        (players, teams), hand_size = any_of(TABLES, rng), int(rng.integers(1, 11))
        pack = rng.permutation(known)[: any_of([known, *range(2, known, 3)], rng)]
        length = any_of([{}, {"rounds": 2}, {"target": 3}], rng) if len(pack) > 10 else {}
        sizes = {
            "hand_size": hand_size,
            "table_size": rng.integers(9),
            "sweep": any_of([0, 1, 10], rng),
        }
        with contextlib.suppress(OspreyError):
            return Rules(
                players,
                teams,
                any_of(CAPTURES, rng),
                variant=variant,
                cards=pack,
                **sizes,
                **length,
            )


def pairs(moves):
    return [(move.card, move.captured) for move in moves]


def spellings(game, named=()):
    """Each move that the masks lead to, with its actions."""
    for action in np.flatnonzero(game.action_mask()).tolist():
        trial = game.clone()
        move = trial.step(action)
        yield from [(move, [*named, action])] if move else spellings(trial, (*named, action))


def all_that_is_given(game, seat):
    view = game.view(seat)
    moves = (views := Views.of([view])).legal_moves()
    page = Layout("moves", True, views.has_extended_encoding).observe(views, np.zeros(1, int))
    arrays = *game.observe(seat), moves.features(), moves.card_inputs(), *page.values()
    return pickle.dumps(view), view.text(), *(array.tobytes() for array in arrays)


def leaks(rules, seed=3):
    """For each swap of hidden cards that was tried, whether it changed what the seat is given."""
    rng = np.random.default_rng(0)
    for game in itertools.islice(positions(rules, seed), rules.turns):
        seat = int(rng.integers(rules.players))
        if twin := with_hidden_cards_swapped(game, seat, rng):
            yield all_that_is_given(game, seat) != all_that_is_given(twin, seat)


def is_running(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def player(agent):
    """The `Player` behind an agent, or behind whatever `agents.load` takes."""
    return load_player("it", agent)


def network_of(agent, rules=None):
    return player(agent).compiled.network_for(rules or Rules())


def without_compiled_steps():
    """Environments ask their players in a loop. `test_compiled_steps.py` checks that as equal."""
    return mock.patch("osprey_env.envs.opponents.Opposition.compiled_steps", lambda *_: None)


def untimed(results):
    """A tournament's figures, but for the times, which differ from run to run."""
    return results.as_dict() | {"move_seconds": None}
