import itertools
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from agents.players.loading import BUILT_IN
from osprey_env import Game, Rules

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "tests" / "samples"
TABLES = [(2, None), (3, None), (4, None), (5, None), (6, None), (4, 2), (6, 2), (6, 3)]
CAPTURES = ["forced", "played", "optional"]
EVERY_TABLE = [Rules(players, teams) for players, teams in TABLES]
EVERY_RULE = [Rules(players, teams, capture) for players, teams in TABLES for capture in CAPTURES]
OSPREY = [sys.executable, "-c", "import sys; from agents.cli.main import main; sys.exit(main())"]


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
    """Four tens facing every card from ace to nine: the most legal moves there can be."""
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
EVERY_AGENT = [QUICK.get(name, name) for name in BUILT_IN]
