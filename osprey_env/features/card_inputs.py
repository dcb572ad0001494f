"""What a network is told about a move if it learns from the cards alone: where each card lies.

Nothing here knows what captures or what scores. Stored agents were trained on exactly these
numbers, so they never change. `MoveBatch.card_inputs` lists them.
"""

import numpy as np

from osprey_env.engine.cards import CARD_IDS, CLUBS, RANKS, SUITS, of_rank, only
from osprey_env.engine.game_flow import last_capturer_after
from osprey_env.engine.moves import played_by, table_after, won_by
from osprey_env.engine.state import (
    NOBODY,
    State,
    counted_from,
    seat_after,
    side_of,
    side_pile,
    unseen_by,
)
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import as_record, clear, each, size
from osprey_env.jit.signatures import Float32s, Record

# A set is given by card, by rank and by suit. So in a first layer, a card's weights are its own,
# plus its rank's, plus its suit's.
_SET = [("cards", "f4", (CARD_IDS,)), ("ranks", "f4", (RANKS,)), ("suits", "f4", (SUITS,))]
_CARD_INPUTS = np.dtype(
    [
        # These are the same for every move of a position.
        ("unseen", _SET),
        ("pile", _SET),
        ("next_pile", _SET),
        ("next_hand", "f4", (RANKS,)),
        ("pack", "f4"),
        ("is_last_deal", "f4"),
        ("next_hand_size", "f4"),
        ("lateness", "f4"),
        ("points", "f4", (2,)),
        ("sweeps", "f4", (2,)),
        # These say where the cards are after the move.
        ("hand", _SET),
        ("table", _SET),
        ("won", _SET),
        ("holds_last_capture", "f4"),
    ]
)
CARD_INPUT_COUNT = _CARD_INPUTS.itemsize // 4
SHARED_CARD_INPUTS = dict(_CARD_INPUTS.fields or {})["hand"][1] // 4
# A card adds these to its own entry, its rank's and its suit's. Its own is small, because a network
# learns faster from what cards have in common.
_UNSEEN, _PILE, _IN_PLAY, _WON = (
    (0.05, 0.4, 0.1),
    (0.1, 0.02, 0.2),
    (0.1, 1.0, 0.3),
    (0.5, 0.5, 0.5),
)
UNSEEN_CARD = _UNSEEN[0]  # A row starts with 52 entries that are each this or 0.


@inline
def _write(cards: int, scales: tuple[float, float, float], out: Record) -> None:
    for card in each(cards):
        out.cards[card] = scales[0]
    for rank in range(RANKS):
        out.ranks[rank] = scales[1] * size(cards & of_rank(rank))
    for suit in range(SUITS):
        out.suits[suit] = scales[2] * size(cards & CLUBS << suit)


@kernel
def describe_by_cards(view: State, move: int, row: Float32s) -> None:
    out, next_seat = as_record(row, _CARD_INPUTS), seat_after(view, view.seat)
    sides = side_of(view, view.seat), side_of(view, next_seat)
    clear(out)
    _write(unseen_by(view, view.seat), _UNSEEN, out.unseen)
    _write(side_pile(view, sides[0]), _PILE, out.pile)
    _write(side_pile(view, sides[1]), _PILE, out.next_pile)
    # This set is pooled by its mean, where the others are summed.
    pool = unseen_by(view, view.seat) & ~view.barred[next_seat]
    share = 1.5 * view.hand_sizes[next_seat] / max(size(pool), 1)
    for rank in range(RANKS):
        out.next_hand[rank] = share * size(pool & of_rank(rank))
    out.pack, out.is_last_deal = view.pack / 20, view.pack == 0
    out.next_hand_size = view.hand_sizes[next_seat] / 2
    out.lateness = counted_from(seat_after(view, view.dealer), view.seat, view) / (view.players - 1)
    for place in range(2):
        out.points[place] = min(view.points[sides[place]], 640) / 10
        out.sweeps[place] = view.sweeps[sides[place]] / 2

    _write(view.hands[view.seat] ^ only(played_by(move)), _IN_PLAY, out.hand)
    _write(table_after(view.table, move), _IN_PLAY, out.table)
    _write(won_by(move), _WON, out.won)
    taker = last_capturer_after(view, move)
    if taker != NOBODY:
        out.holds_last_capture = 1 if side_of(view, taker) == sides[0] else -1
