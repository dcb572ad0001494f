"""Games that differ only in hidden cards get the same moves, wherever an agent is asked."""

import functools
import itertools
import pickle
import zlib

import gymnasium
import numpy as np
import pytest

import agents
from osprey_env import Game, Rules, Tables, View, Views
from tests.helpers import EVERY_AGENT, positions, with_hidden_cards_swapped, without_compiled_steps

RULES = (Rules(), Rules(3, capture="played"), Rules(4, 2))
PAIRS = 16  # They fit one block of a tournament.


class Snoop:
    """Its move depends on every byte that it is given."""

    def act(self, view, rng):
        moves = view.legal_moves()
        return moves[zlib.crc32(pickle.dumps((view, rng.bit_generator.state))) % len(moves)]


class Moved(Exception):
    """Ends a run with its first moves."""


@functools.cache
def twins(rules):
    """Games, and for each one another that its mover cannot tell from it."""
    rng = np.random.default_rng(0)
    games = (game.clone() for seed in range(9) for game in positions(rules, seed))
    choices = (game for game in games if len(game.legal_moves()) > 1 and game.seat != 0)
    pairs = ((game, with_hidden_cards_swapped(game, game.seat, rng)) for game in choices)
    return [*zip(*itertools.islice((pair for pair in pairs if pair[1]), PAIRS), strict=True)]


def first_moves(games, start):
    """Put these games on the tables that `start` deals, and see what is played there."""

    def restart(tables, *_):
        for table, game in enumerate(games):
            tables._states[table] = game._state[0]
            tables._slots["legal"][table] = game.action_mask() @ (1 << np.arange(52))

    def play_codes(tables, where, codes):
        assert len(where) == PAIRS and (codes >= 0).all()
        raise Moved(codes.tolist())

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Moved) as moved:
        patch.setattr(Tables, "restart", restart)
        patch.setattr(Tables, "play_codes", play_codes)
        patch.setattr(Tables, "play_trusted", lambda own, codes: play_codes(own, codes, codes))
        start()
    return moved.value.args[0]


def in_a_tournament(agent, rules, games):
    def start():
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("agents.arena.tournament._block_size", lambda *_, **__: PAIRS)
            patch.setattr("agents.arena.running.jobs._MAX_GAMES", PAIRS)
            patch.setattr(
                "agents.players.compiled_dispatcher._KINDS", {}
            )  # Those moves are tested as equal.
            agents.tournament({"one": agent, "other": agent}, rules, decks=PAIRS)

    return first_moves(games, start)


def in_a_vector_env(agent, rules, games):
    env = gymnasium.make_vec("osprey_env:Osprey-v0", PAIRS, rules=rules, opponent=agent, seat=0)
    with without_compiled_steps():
        return first_moves(games, lambda: env.reset(seed=0))


def in_a_single_env(agent, rules, games):
    moves = []
    for game in games:
        env = gymnasium.make("osprey_env:Osprey-v0", rules=rules, opponent=agent, seat=0)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("osprey_env.envs.episodes.Game", lambda *_, game=game, **__: game.clone())
            env.reset(seed=0)
        moves.append(env.unwrapped.game.history[len(game.history)])
    return moves


def differs(agent, route):
    for rules in RULES:
        games, swapped = twins(rules)
        yield route(agent, rules, games) != route(agent, rules, swapped)


ROUTES = pytest.mark.parametrize("route", [in_a_tournament, in_a_vector_env, in_a_single_env])


@ROUTES
@pytest.mark.parametrize("name", [*EVERY_AGENT, "snoop"])
def test_swapping_hidden_cards_changes_no_move(name, route):
    assert not any(differs(Snoop() if name == "snoop" else agents.load(name), route))


@ROUTES
@pytest.mark.parametrize("secret", ["hands", "deck", "key"])
def test_that_check_catches_a_planted_leak(secret, route, monkeypatch):
    honest_view, honest_views = Game.view, Tables.views_of

    def leaky_view(game, seat=None):
        state = honest_view(game, seat)._state
        state[secret] = game._state[secret]
        return View(state)

    def leaky_views(tables, where, *seats):
        states = honest_views(tables, where, *seats).states
        states[secret] = tables._states[secret][where]
        return Views(states)

    monkeypatch.setattr(Game, "view", leaky_view)
    monkeypatch.setattr(Tables, "views_of", leaky_views)
    assert all(differs(Snoop(), route))
