"""Views, rules and moves as JSON, with cards by name. `docs/programs.md` has the fields.

A program is sent a whole view for every move. So the text is joined from cached pieces, which is
quicker than building values and encoding them.
"""

import functools
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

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
_QUARTER = 2**13 - 1  # A set of cards is named a quarter of its 52 bits at a time.


def views_as_json(states: np.ndarray, pasts: Iterable[Past], rules: Rules) -> Iterator[str]:
    """Yield the text of each view. All must have these rules."""
    players, sides, rules_text = rules.players, rules.sides, rules_as_json(rules)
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
        yield (
            f'{{"rules":{rules_text},"seat":{seat},"to_move":{mover},"dealer":{dealer},'
            f'"round":{number},"turn":{turn},"hand":{_cards(hands[seat])},"named":{_cards(named)},'
            f'"table":{_cards(table)},"piles":{_list(map(_cards, piles))},'
            f'"hand_sizes":{hand_sizes},"pack_size":{pack},'
            f'"barred_ranks":{_list(map(_ranks, barred))},"last_capturer":{_or_null(capturer)},'
            f'"points":{points[:sides]},"sweeps":{sweeps[:sides]},'
            f'"history":{_history(moves[:count].tolist(), dealer + turn, players)},'
            f'"earlier_rounds":{_list(earlier)},"is_over":{"true" if is_over else "false"},'
            f'"scores":{scores},"forfeiter":{_or_null(forfeiter)}}}'
        )


@functools.lru_cache(maxsize=256)
def rules_as_json(rules: Rules) -> str:
    return _compact(vars(rules) | {"cards": [NAMES[card] for card in rules.cards]})


def moves_as_json(codes: Sequence[int]) -> str:
    return _list(map(_move, codes))


def _history(codes: list[int], last_seat: int, players: int) -> str:
    """A game that was set up in mid-round lacks its first moves, so seats count from the last."""
    first = (last_seat + 1 - len(codes)) % players
    seats = itertools.cycle([*range(first, players), *range(first)])
    return _list(map(_move, codes, seats))


@functools.lru_cache(maxsize=1 << 12)
def _earlier_round(past: bytes, last_seat: int, players: int) -> str:
    return _history(np.frombuffer(past, np.int64).tolist(), last_seat, players)


@functools.lru_cache(maxsize=1 << 15)
def _move(code: int, seat: int | None = None) -> str:
    """The captured cards come highest first, as in the text of a `Move`."""
    move, mover = move_from(code), {} if seat is None else {"seat": seat}
    captured = [NAMES[card] for card in reversed(move.captured)]
    return _compact(mover | {"card": NAMES[move.card], "captured": captured})


def _cards(cards: int) -> str:
    low = _names(cards & _QUARTER) + _names(cards & _QUARTER << 13)
    high = _names(cards & _QUARTER << 26) + _names(cards & _QUARTER << 39)
    return f"[{(low + high)[1:]}]"


@functools.cache
def _names(cards: int) -> str:
    return "".join(f',"{NAMES[card]}"' for card in ids_in(cards))


@functools.lru_cache(maxsize=1 << 13)
def _ranks(cards: int) -> str:
    return _compact([RANK_NAMES[club // SUITS] for club in ids_in(cards & CLUBS)])


def _list(items: Iterable[str]) -> str:
    return f"[{','.join(items)}]"


def _or_null(seat: int) -> int | str:
    return "null" if seat == NOBODY else seat


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
