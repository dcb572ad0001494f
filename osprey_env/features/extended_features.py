"""The features that every game but the classic one appends: its rules, sweeps and the prime."""

import numpy as np

from osprey_env.engine.cards import CLUBS, NUMBER_CARDS, RANKS, SUITS, only, total_value
from osprey_env.engine.definitions import definition_of
from osprey_env.engine.moves import capturers_of, is_sweep, played_by, table_after, won_by
from osprey_env.engine.scoring import prime_sum, suits_in
from osprey_env.engine.state import MAX_PLAYERS, State, sides_of, unseen_by
from osprey_env.features.lead_estimates import (
    NEXT,
    OWN,
    find_piles_after,
    has_prime,
    point_scale,
    prime_lead,
    prime_race,
    sure_points,
)
from osprey_env.features.worth import (
    best_capture,
    expected_reply,
    find_prizes,
    gain_of,
    next_hand,
    prize_worth,
    probability_of_none,
    reprice,
    sweep_worth,
    sweepers_of,
    worth,
)
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import as_record, clear, scratch, size
from osprey_env.jit.signatures import Record

_PLACES = [("won", "f4"), ("table", "f4"), ("hand", "f4")]
APPENDED = np.dtype(
    [
        # These features describe the rules.
        ("total", "f4"),
        ("equal_first", "f4"),
        ("has_clearers", "f4"),
        ("deal_size", "f4"),
        ("hand_count", "f4"),
        # These describe sweeps, in points. A sweep counts only on a turn where it would score.
        ("next_sweep", "f4"),  # A sweep by the next seat would score this.
        ("sweep_made", "f4"),
        ("sweep_risk", "f4"),  # The next seat can expect this from sweeping the table that is left.
        ("sweep_ready", "f4"),  # The mover's next turn can score this if the table stays as it is.
        ("sweep_lead", "f4"),
        ("table_sum", "f4"),
        # These weigh the cards by all the items that score.
        ("worth", _PLACES),
        ("reply_worth", "f4"),
        ("follow_up_worth", "f4"),
        ("sure_points", _PLACES),
        ("unseen_points", "f4"),
        # These describe the prime, and are 0 in a game that has none.
        ("prime_gain", _PLACES),
        ("prime_risk", "f4"),  # The table's cards would add this to the next seat's prime.
        ("prime_leads", "f4", (SUITS,)),
        ("prime_chance", "f4"),
        ("suits_missing", "f4"),
    ]
)
_MOST = 8.0  # A feature that has no natural bound is clipped to this.


@inline
def _describe_rules(view: State, out: Record) -> None:
    definition = definition_of(view)
    out.total, out.equal_first = definition.total / 15, definition.singles_first
    out.has_clearers, out.deal_size = definition.clearers != 0, view.hand_size / 4
    out.hand_count = (view.hand_sizes[view.seat] - 1) / 4


@inline
def _describe_captures(view: State, move: int, hand: int, table: int, out: Record) -> None:
    groups, capturers = scratch(RANKS, np.int64), capturers_of(view, table)
    pool, held = next_hand(view)
    unit = definition_of(view).point_worth * point_scale(view)
    find_prizes(view, table, 1, groups)
    sweepers = sweepers_of(view, table, groups)
    out.next_sweep = sweep_worth(view, 1) / unit
    out.sweep_made = sweep_worth(view, 0) / unit if is_sweep(view, move) else 0
    out.sweep_risk = out.next_sweep * (1 - probability_of_none(sweepers, pool, held))
    out.sweep_ready = sweep_worth(view, view.players) / unit if hand & sweepers else 0
    out.table_sum = min(total_value(table & NUMBER_CARDS) / 15, _MOST)

    out.worth.won = gain_of(view, move) / unit
    out.worth.table, out.worth.hand = worth(view, table) / unit, worth(view, hand) / unit
    out.reply_worth = expected_reply(view, pool, held, capturers, groups) / unit
    reprice(view, table, view.players, groups)
    out.follow_up_worth = prize_worth(best_capture(view, hand & capturers, groups)) / unit


@inline
def _prime_gain(pile: int, cards: int) -> float:
    return (prime_sum(pile | cards) - prime_sum(pile)) / 20


@inline
def _describe_standing(view: State, move: int, hand: int, table: int, out: Record) -> None:
    piles, swept = scratch(MAX_PLAYERS, np.int64)[: view.sides], scratch(MAX_PLAYERS, np.int64)
    open_cards = find_piles_after(view, move, piles, swept)
    rival, scale, sure = 0, point_scale(view), out.sure_points
    for other in sides_of(view):
        rival = max(rival, swept[other] if other != OWN else 0)
    out.sweep_lead = min(max((swept[OWN] - rival) / scale / 2, -_MOST), _MOST)
    sure.won, sure.table = sure_points(view, won_by(move)) / scale, sure_points(view, table) / scale
    sure.hand = sure_points(view, hand) / scale
    out.unseen_points = sure_points(view, unseen_by(view, view.seat)) / scale
    if not has_prime(view):
        return
    out.prime_gain.won = _prime_gain(piles[OWN] ^ won_by(move), won_by(move))
    out.prime_gain.table = _prime_gain(piles[OWN], table)
    out.prime_gain.hand = _prime_gain(piles[OWN], hand)
    out.prime_risk = _prime_gain(piles[NEXT], table)
    for suit in range(SUITS):
        out.prime_leads[suit] = prime_lead(piles, OWN, CLUBS << suit) / 20
    out.prime_chance = prime_race(piles, OWN, open_cards)
    out.suits_missing = (SUITS - size(suits_in(piles[OWN]))) / 2


@kernel
def describe_widely(view: State, move: int, row: np.ndarray) -> None:
    """Fill a row, as long as APPENDED, with the appended features of a move."""
    out = as_record(row, APPENDED)
    clear(out)
    hand, table = view.hands[view.seat] ^ only(played_by(move)), table_after(view.table, move)
    _describe_rules(view, out)
    _describe_captures(view, move, hand, table, out)
    _describe_standing(view, move, hand, table, out)
