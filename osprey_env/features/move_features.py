"""What the move scorer is told about a move: the position that it leaves, as the mover sees it.

Stored agents were trained on exactly these numbers, so they never change. New ones are appended.
Nothing here reads another seat's hand or the pack, so a whole game may stand in for a view.
"""

from collections.abc import Callable

import numpy as np

from osprey_env.engine.cards import (
    CARD_IDS,
    CLUBS,
    FACE_CARDS,
    NUMBER_CARDS,
    RANKS,
    SUITS,
    of_rank,
    only,
    rank_of,
    value_of,
    whole_ranks,
)
from osprey_env.engine.definitions import SCORING_SETS, definition_of
from osprey_env.engine.fewest import SUMS, find_fewest
from osprey_env.engine.game_flow import last_capturer_after
from osprey_env.engine.moves import (
    capturers_given,
    capturers_of,
    capturers_through,
    played_by,
    sums_of,
    table_after,
    wanted_by,
    won_by,
)
from osprey_env.engine.scoring import rounds_to_come
from osprey_env.engine.state import (
    CLASSIC_STATE,
    NOBODY,
    OPTIONAL,
    PLAYED,
    State,
    States,
    counted_from,
    full_deal,
    seat_after,
    side_of,
    unseen_by,
)
from osprey_env.features.card_inputs import CARD_INPUT_COUNT, describe_by_cards
from osprey_env.features.extended_features import APPENDED, describe_widely
from osprey_env.features.lead_estimates import describe_race, lead_value
from osprey_env.features.worth import (
    REPLIES_SIZE,
    best_capture,
    best_capture_left,
    best_card_odds,
    find_prizes,
    list_replies,
    next_hand,
    prize_cards,
    prize_worth,
    probability_of_none,
    reprice,
)
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import (
    add_products,
    as_record,
    clear,
    copy,
    each,
    lowest,
    scratch,
    size,
)
from osprey_env.jit.signatures import Float32Rows, Float32s, ReadOnlyInts, Record

# A set of cards is summarised by its size, and by how many cards of each scoring set it has.
_SUMMARY = [(name, "f4") for name in ("cards", *SCORING_SETS)]
_RACE = [("lead", "f4"), ("chance", "f4"), ("settled", "f4")]
FEATURES = np.dtype(
    [
        # These features are the same for every move of a position.
        ("crowd", "f4"),
        ("has_rivals", "f4"),  # This is 1 if there is more than one other side.
        ("has_partner", "f4"),
        ("may_lay_others", "f4"),
        ("may_lay_any", "f4"),
        ("pack", "f4"),
        ("is_last_deal", "f4"),
        ("is_next_to_last_deal", "f4"),
        ("lateness", "f4"),  # This runs from 0 for the leader to 1 for the dealer.
        ("cards_kept", "f4", (4,)),  # This is one-hot, and its last entry means three or more.
        ("patience", "f4"),  # This is 0 in the last round, and nears 1 with more rounds to come.
        ("points_lead", "f4"),
        ("unseen", _SUMMARY),
        ("unseen_ranks", "f4", (RANKS,)),
        # These say where the cards are after the move.
        ("won", _SUMMARY),
        ("table", _SUMMARY),
        ("hand", _SUMMARY),
        ("table_ranks", "f4", (RANKS,)),
        ("hand_ranks", "f4", (RANKS,)),
        ("is_table_empty", "f4"),
        ("hand_pairs", "f4"),
        ("hand_faces", "f4"),
        ("hand_unmatched", "f4"),  # This counts the cards of ranks that the next seat cannot hold.
        ("holds_last_capture", "f4"),  # This is 0 before the last deal.
        # These describe the next seat's reply.
        # A rank's threat is the worth that it would capture, times the expected number of its cards
        # in the next seat's hand.
        ("threats", "f4", (RANKS,)),
        ("reply", _SUMMARY),
        ("reply_chance", "f4"),
        ("reply_choice", "f4"),  # This grows with how many of the next seat's cards can capture.
        ("capturer_share", "f4"),  # This grows with the share of the unseen cards that can capture.
        # These are the probabilities that every card of the next seat, and that at least one, would
        # give the mover a capture if it were laid.
        ("must_feed", "f4"),
        ("may_feed", "f4"),
        # These describe the mover's next turn.
        ("follow_up", _SUMMARY),  # This is the mover's best capture if the table stays as it is.
        ("follow_up_choice", "f4"),
        ("counter", _SUMMARY),  # This is the mover's best capture after a capture in reply.
        ("counter_chance", "f4"),
        # The next seat captures again, after its reply and the counter, with this probability.
        ("second_reply_chance", "f4"),
        # These are the least and the greatest probability that a kept card, if laid, is taken.
        ("safest_lay", "f4"),
        ("riskiest_lay", "f4"),
        # These describe the race for the round's points.
        ("cards_race", _RACE),
        ("suit_race", _RACE),
        ("own_bonuses", "f4"),
        ("rival_bonuses", "f4"),
        ("prospect_lead", "f4"),  # This estimates the mover's lead in the round's points.
        # This is the prospect lead of the next seat's side. It is left at 0 if there are two sides.
        ("next_prospect_lead", "f4"),
        ("lead_if_we_sweep", "f4"),
        ("lead_if_next_sweeps", "f4"),
    ]
)
EXTENDED_FEATURES = np.dtype(FEATURES.descr + APPENDED.descr)
FEATURE_COUNT, EXTENDED_FEATURE_COUNT = FEATURES.itemsize // 4, EXTENDED_FEATURES.itemsize // 4
FEATURE_COUNTS = FEATURE_COUNT, EXTENDED_FEATURE_COUNT  # `has_extended_encoding` indexes it.
FEATURE_BOUND = 64  # No feature is further from 0.
# A row starts with this many features that all the moves of a position share.
POSITION_COUNT = dict(FEATURES.fields or {})["won"][1] // 4
# An outcome of the next seat's reply has the cards taken, and its probability.
_OUTCOME = np.dtype([("taken", np.int64), ("probability", np.float64)])
_THIRDS = np.arange(SUITS + 1, dtype=np.float32) / 3  # This table saves a slow division.


@inline
def _add_summary(view: State, summary: Record, cards: int, weight: float) -> None:
    """Add `weight` times the features of a set of cards to a summary."""
    scoring = definition_of(view)
    counts = (
        min(size(cards), 12),
        min(size(cards & scoring.suit), 6),
        size(cards & scoring.first_bonus),
        size(cards & scoring.second_bonus),
    )
    add_products(summary, weight, (0.4, 0.7, 1.0, 1.0), counts)


@inline
def describe_position(view: State, row: np.ndarray) -> None:
    """Fill a row with the features that all the moves of a position share."""
    shared = as_record(row, FEATURES)
    clear(shared)
    shared.crowd = (view.players - 2) / 2
    shared.has_rivals, shared.has_partner = view.sides > 2, view.sides < view.players
    shared.may_lay_others, shared.may_lay_any = view.capture >= PLAYED, view.capture == OPTIONAL
    shared.pack, shared.is_last_deal = view.pack / 32, view.pack == 0
    shared.is_next_to_last_deal = 0 < view.pack <= full_deal(view)
    shared.lateness = counted_from(seat_after(view, view.dealer), view.seat, view) / (
        view.players - 1
    )
    shared.cards_kept[min(view.hand_sizes[view.seat], 4) - 1] = 1

    if view.rounds > 1:
        shared.patience = rounds_to_come(view) / (rounds_to_come(view) + 1)
        shared.points_lead = 4 * lead_value(view, side_of(view, view.seat))

    unseen = unseen_by(view, view.seat)
    _add_summary(view, shared.unseen, unseen, 1.0)
    shared.unseen.cards = size(unseen) / 32
    shared.unseen.suit = size(unseen & definition_of(view).suit) / 8
    for rank in range(RANKS):
        shared.unseen_ranks[rank] = _THIRDS[size(unseen & of_rank(rank))]


@inline
def _describe_cards(view: State, move: int, hand: int, table: int, pool: int, out: Record) -> None:
    _add_summary(view, out.won, won_by(move), 1.0)
    _add_summary(view, out.table, table, 1.0)
    _add_summary(view, out.hand, hand, 1.0)
    for card in each(table):
        out.table_ranks[rank_of(card)] += 0.7
    for card in each(hand):
        out.hand_ranks[rank_of(card)] += 0.7
    out.is_table_empty = table == 0
    out.hand_pairs = size(hand) - size(whole_ranks(hand) & CLUBS)
    out.hand_faces = 0.5 * size(hand & FACE_CARDS)
    out.hand_unmatched = 0.5 * size(hand & ~whole_ranks(pool))
    taker = last_capturer_after(view, move)
    if view.pack == 0 and taker != NOBODY:
        out.holds_last_capture = 1 if side_of(view, taker) == side_of(view, view.seat) else -1


@inline
def _describe_replies(
    view: State,
    table: int,
    capturers: int,
    pool: int,
    held: int,
    groups: np.ndarray,
    out: Record,
    outcomes: np.ndarray,
) -> int:
    """Describe the next seat's best capture. Write its `outcomes`, and return their number.

    Successive replies that leave the same table are merged into one outcome.
    """
    replies = scratch(REPLIES_SIZE, np.int64)
    count = list_replies(view, pool & capturers, groups, replies) if held else 0
    p_no_better, pooled, p_held = 1.0, 0.0, held / max(size(pool), 1)
    found, replies[count] = 0, 0  # The last reply is compared with this empty one.
    for place in range(count):
        p_best = best_card_odds(pool, held, place)
        p_no_better -= p_best
        taken = prize_cards(replies[place])
        rank = rank_of(lowest(taken & pool))
        out.threats[rank] += p_held / 8 * prize_worth(groups[rank])
        _add_summary(view, out.reply, taken, p_best)
        outcomes[found].taken, outcomes[found].probability = taken, pooled + p_best
        is_alike = replies[place + 1] & table == taken & table
        # If the next reply leaves the same table, it overwrites this outcome and inherits its
        # probability. Arithmetic does that faster than a branch.
        found, pooled = found + (not is_alike), (pooled + p_best) * is_alike
    out.reply_chance, out.reply_choice = 1 - p_no_better, 0.5 * p_held * count
    for rank in range(RANKS if view.has_extended_encoding else 0):
        out.threats[rank] = min(out.threats[rank], FEATURE_BOUND)
    return found


@inline
def _describe_captures(
    view: State, hand: int, table: int, capturers: int, pool: int, held: int, out: Record
) -> None:
    groups, outcomes = scratch(RANKS, np.int64), scratch(CARD_IDS, _OUTCOME)
    find_prizes(view, table, 1, groups)
    count = _describe_replies(view, table, capturers, pool, held, groups, out, outcomes)
    for outcome in outcomes[:count]:
        left = table & ~outcome.taken
        takers = capturers_of(view, left)
        if hand & takers:
            counter = prize_cards(best_capture_left(view, hand & takers, left, groups))
            _add_summary(view, out.counter, counter, 2 * outcome.probability)
            out.counter_chance += 2 * outcome.probability
            takers = capturers_of(view, left & ~counter)
        p_safe = probability_of_none(takers, pool & ~outcome.taken, held - 1)
        out.second_reply_chance += outcome.probability * (1 - p_safe)

    reprice(view, table, view.players, groups)
    _add_summary(
        view, out.follow_up, prize_cards(best_capture(view, hand & capturers, groups)), 1.0
    )
    out.follow_up_choice = 0.5 * size(hand & capturers)


@kernel
def _with_smaller_groups(view: State, card: int, takers: int, sizes: np.ndarray) -> int:
    """Those of `card`'s takers that have a group of fewer cards without it."""
    others = 0
    for club in each(takers & NUMBER_CARDS & CLUBS & ~definition_of(view).clearers):
        wanted = wanted_by(view, club)
        if sizes[wanted] <= sizes[wanted - value_of(card)]:
            others |= of_rank(rank_of(club))
    return others


@inline
def _takers(view: State, card: int, table: int, sums: int, sizes: np.ndarray) -> int:
    """The cards that could capture `card`, if it were laid on this table.

    `sizes` is from `find_fewest`, and is read only in a game of the fewest cards.
    """
    takers = capturers_through(view, card, table, sums)
    if definition_of(view).equal_first:
        takers &= ~whole_ranks(table) | of_rank(rank_of(card))
    if definition_of(view).fewest_cards:
        takers &= ~_with_smaller_groups(view, card, takers, sizes)
    return takers


@inline
def _describe_lays(
    view: State, hand: int, table: int, sums: int, pool: int, held: int, out: Record
) -> None:
    if not hand:
        return
    capturers, feeders, sizes = capturers_given(view, table, sums), 0, scratch(SUMS, np.int64)
    if definition_of(view).fewest_cards:
        find_fewest(table, sizes)
    for club in each(whole_ranks(pool & ~capturers) & CLUBS):
        feeders |= of_rank(rank_of(club)) if hand & _takers(view, club, table, sums, sizes) else 0
    out.must_feed = probability_of_none(~feeders, pool, held)
    out.may_feed = 1 - probability_of_none(feeders, pool, held)
    out.safest_lay = 1
    for card in each(hand):
        risk = 1 - probability_of_none(_takers(view, card, table, sums, sizes), pool, held - 1)
        out.safest_lay, out.riskiest_lay = min(out.safest_lay, risk), max(out.riskiest_lay, risk)


@inline
def _describe_narrowly(view: State, move: int, shared: np.ndarray, row: np.ndarray) -> None:
    out = as_record(row, FEATURES)
    copy(out, as_record(shared, FEATURES))
    hand, table = view.hands[view.seat] ^ only(played_by(move)), table_after(view.table, move)
    pool, held = next_hand(view)
    unseen, sums = unseen_by(view, view.seat), sums_of(table)
    capturers = capturers_given(view, table, sums)
    out.capturer_share = 2 * size(unseen & capturers) / max(size(unseen), 1)
    _describe_cards(view, move, hand, table, pool, out)
    _describe_captures(view, hand, table, capturers, pool, held, out)
    _describe_lays(view, hand, table, sums, pool, held, out)
    describe_race(view, move, table, out)


@kernel
def describe_move(view: State, move: int, shared: Float32s, row: Float32s) -> None:
    """Fill `row` with a move's features, given the row that `describe_position` filled.

    The row's length says what it gets: the features, the extended features or the card inputs.
    """
    if len(row) == CARD_INPUT_COUNT:
        describe_by_cards(view, move, row)
        return
    _describe_narrowly(view, move, shared, row)
    if len(row) > FEATURE_COUNT:
        describe_widely(view, move, row[FEATURE_COUNT:])


@kernel
def describe_any_moves(
    views: States, moves: ReadOnlyInts, owners: ReadOnlyInts, rows: Float32Rows
) -> None:
    shared = scratch(FEATURE_COUNT, np.float32)
    for index, owner in enumerate(owners):
        if index == 0 or owner != owners[index - 1]:
            describe_position(views[owner], shared)
        describe_move(views[owner], moves[index], shared, rows[index])


@kernel
def describe_classic_moves(
    views: States, moves: ReadOnlyInts, owners: ReadOnlyInts, rows: Float32Rows
) -> None:
    """Do as `describe_any_moves` does, for narrow rows of the classic game. It is 20% faster."""
    shared = scratch(FEATURE_COUNT, np.float32)
    for index, owner in enumerate(owners):
        view = as_record(views[owner:], CLASSIC_STATE)
        if index == 0 or owner != owners[index - 1]:
            describe_position(view, shared)
        _describe_narrowly(view, moves[index], shared, rows[index])


def input_count(inputs: str, has_extended_encoding: bool) -> int:
    """How many numbers describe a move, as `"features"` or as `"cards"`."""
    return CARD_INPUT_COUNT if inputs == "cards" else FEATURE_COUNTS[has_extended_encoding]


def describer_for(views: np.ndarray, has_extended_encoding: bool) -> Callable[..., None]:
    """The quickest kernel that can fill these views' rows in that encoding."""
    is_classic = not (has_extended_encoding or views["has_extended_encoding"].any())
    return describe_classic_moves if is_classic else describe_any_moves
