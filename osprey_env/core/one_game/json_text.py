"""Views, rules and moves as JSON, with cards by name. `docs/programs.md` has the fields.

A program is sent a whole view for every move, so the values that recur are cached. They leave
this module only as text, so no caller can change them. A writer of our own was no faster than
orjson in a tournament with a program: 7.01 seconds beside 7.02.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import orjson

from osprey_env.core.one_game.move import move_from
from osprey_env.core.one_game.public_state import Past
from osprey_env.core.ruleset.notation import NAMES, RANK_NAMES, ids_in
from osprey_env.core.ruleset.rules import Rules
from osprey_env.engine import batch
from osprey_env.engine.cards import CLUBS, SUITS
from osprey_env.engine.history import list_histories
from osprey_env.engine.state import MAX_TURNS, NOBODY

_NUMBERS = "viewer seat dealer round turn pack last_capturer forfeiter is_over named table"
_LISTS = "hands piles barred hand_sizes points sweeps"


def views_as_json(states: np.ndarray, pasts: Iterable[Past], rules: Rules) -> Iterator[str]:
    """Yield the text of each view. All must have these rules."""
    players, sides, settings = rules.players, rules.sides, _settings(rules, rules.row)
    codes, counts = np.empty((len(states), MAX_TURNS), np.int64), np.empty(len(states), np.int64)
    list_histories(states, codes, counts)
    batch.shares_of_win(states, shares := np.zeros((len(states), sides)))
    numbers = zip(*(states[name].tolist() for name in _NUMBERS.split()), strict=True)
    lists = zip(*(states[name][:, :players].tolist() for name in _LISTS.split()), strict=True)
    rows = zip(numbers, lists, codes, counts.tolist(), shares.tolist(), pasts, strict=False)
    for own_numbers, own_lists, moves, count, scores, past in rows:
        seat, mover, dealer, number, turn, pack, capturer, forfeiter, is_over, named, table = (
            own_numbers
        )
        hands, piles, barred, hand_sizes, points, sweeps = own_lists
        earlier = [
            _earlier_round(each, dealer - number + at + rules.turns, players)
            for at, each in enumerate(past)
        ]
        view = {
            "rules": settings,
            "seat": seat,
            "to_move": mover,
            "dealer": dealer,
            "round": number,
            "turn": turn,
            "hand": _cards(hands[seat]),
            "named": _cards(named),
            "table": _cards(table),
            "piles": [*map(_cards, piles)],
            "hand_sizes": hand_sizes,
            "pack_size": pack,
            "barred_ranks": [*map(_ranks, barred)],
            "last_capturer": None if capturer == NOBODY else capturer,
            "points": points[:sides],
            "sweeps": sweeps[:sides],
            "history": _history(moves[:count].tolist(), dealer + turn, players),
            "earlier_rounds": earlier,
            "is_over": bool(is_over),
            "scores": scores,
            "forfeiter": None if forfeiter == NOBODY else forfeiter,
        }
        yield orjson.dumps(view).decode()


def rules_as_json(rules: Rules) -> str:
    return orjson.dumps(_settings(rules, rules.row)).decode()


def moves_as_json(codes: Sequence[int]) -> str:
    return orjson.dumps([*map(_move, codes)]).decode()


@functools.lru_cache(maxsize=256)
def _settings(rules: Rules, _row: int) -> dict[str, object]:
    """The row is part of the cache's key, because equal rules may have other titles."""
    return rules.settings() | {"cards": [NAMES[card] for card in rules.cards]}


def _history(codes: list[int], last_seat: int, players: int) -> list[dict[str, object]]:
    """A game that was set up in mid-round lacks its first moves, so seats count from the last."""
    first = (last_seat + 1 - len(codes)) % players
    seats = itertools.cycle([*range(first, players), *range(first)])
    return [*map(_move, codes, seats)]


@functools.lru_cache(maxsize=1 << 12)
def _earlier_round(past: bytes, last_seat: int, players: int) -> list[dict[str, object]]:
    return _history(np.frombuffer(past, np.int64).tolist(), last_seat, players)


@functools.lru_cache(maxsize=1 << 15)
def _move(code: int, seat: int | None = None) -> dict[str, object]:
    """The captured cards come highest first, as in the text of a `Move`."""
    move, mover = move_from(code), {} if seat is None else {"seat": seat}
    captured = [NAMES[card] for card in reversed(move.captured)]
    return {**mover, "card": NAMES[move.card], "captured": captured}


def _cards(cards: int) -> list[str]:
    return [NAMES[card] for card in ids_in(cards)]


@functools.lru_cache(maxsize=1 << 13)
def _ranks(cards: int) -> list[str]:
    return [RANK_NAMES[club // SUITS] for club in ids_in(cards & CLUBS)]
