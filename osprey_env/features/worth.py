"""What cards are worth to the baselines, and the best captures on a table.

Worth is a whole number, from the definition's `worths`. A *prize* is a set of cards with its worth
in the bits above, so prizes add and compare as numbers.
"""

import math

import numpy as np

from osprey_env.engine.cards import (
    ACES,
    ALL_CARDS,
    CARD_IDS,
    CLUBS,
    HIGHEST_VALUE,
    LARGEST_SUM,
    NUMBER_CARDS,
    RANKS,
    SET_BITS,
    SUITS,
    of_rank,
    rank_of,
    value_of,
)
from osprey_env.engine.definitions import WORTH_TERMS, definition_of
from osprey_env.engine.fewest import NO_GROUP, SUMS
from osprey_env.engine.game_flow import leaders_share
from osprey_env.engine.moves import clearable, is_sweep, won_by
from osprey_env.engine.state import MAX_HAND_SIZE, State, seat_after, unseen_by
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import (
    NO_CARD,
    RANKED,
    as_record,
    clear,
    copy,
    each,
    insert_ranked,
    lowest,
    scratch,
    size,
)

_SUMS_USED = HIGHEST_VALUE + SUMS
# All the groups of this many cards are tried without a branch, and `expert` gains 15%. A missing
# card is NO_CARD, whose value takes a group's sum past those that are used.
_FIRST_CARDS = 4
_FIRST_GROUPS = 1 << _FIRST_CARDS
_SUMS_SIZE = HIGHEST_VALUE + _FIRST_CARDS * (NO_CARD // SUITS + 1) + 1
REPLIES_SIZE = CARD_IDS + RANKED
_RANKING = np.dtype([("prizes", np.int64, (RANKED,))])
# _DRAWS[n, k] is the number of ways to draw k of n cards in order.
_DRAWS = np.array(
    [[math.perm(n, k) for k in range(MAX_HAND_SIZE + 1)] for n in range(CARD_IDS + 1)], float
)


def _best_card_odds() -> np.ndarray:
    """For `held` of `pool` ranked cards, the probability that each is the best that is held."""
    pool, held = np.ogrid[: CARD_IDS + 1, : MAX_HAND_SIZE + 1]
    odds, p_no_better = np.empty((CARD_IDS + 1, MAX_HAND_SIZE + 1, CARD_IDS)), 1.0
    for place in range(CARD_IDS):
        odds[..., place] = p_best = p_no_better * held / np.maximum(pool - place, 1)
        p_no_better = p_no_better - p_best
    return odds


_BEST_CARD_ODDS = _best_card_odds()


@inline
def best_card_odds(pool: int, held: int, place: int) -> float:
    """The probability that the card at this place in a ranked `pool` is the best of `held` drawn.

    Looking it up saves a chain of divisions, and `expert` gains 10%.
    """
    return _BEST_CARD_ODDS[size(pool), held, place]


@inline
def worth(state: State, cards: int) -> int:
    total = 0
    for index in range(WORTH_TERMS):
        term = definition_of(state).worths[index]
        total += term.worth * size(cards & term.cards)
    return total


@inline
def sweep_worth(state: State, turns_ahead: int) -> int:
    """The worth of a sweep made `turns_ahead` turns from now, or 0 if it would not score."""
    scores = state.turn + turns_ahead < state.sweep_turns
    return int(state.sweep * definition_of(state).point_worth) if scores else 0


@inline
def gain_of(state: State, move: int) -> int:
    """The worth of what a legal move wins."""
    return worth(state, won_by(move)) + (sweep_worth(state, 0) if is_sweep(state, move) else 0)


@inline
def prize_worth(prize: int) -> int:
    return prize >> SET_BITS


@inline
def prize_cards(prize: int) -> int:
    return prize & ALL_CARDS


@inline
def _find_best_sums(prizes: np.ndarray, cards: int, largest: int, best: np.ndarray) -> None:
    """Write the best prize among the groups of `cards` with each sum s, up to `largest`.

    This is the dynamic program for the 0/1 knapsack problem. The prize for the sum s goes to
    best[HIGHEST_VALUE + s], or 0 if there is none.
    """
    for place in range(_SUMS_USED):
        best[place] = 0
    places, totals = scratch(_FIRST_GROUPS, np.int64), scratch(_FIRST_GROUPS, np.int64)
    places[0], totals[0] = HIGHEST_VALUE, 0
    for taken in range(_FIRST_CARDS):
        card, cards = lowest(cards), cards & cards - 1
        for group in range(1 << taken):
            place, total = places[group] + value_of(card), totals[group] + prizes[card]
            places[group + (1 << taken)], totals[group + (1 << taken)] = place, total
            best[place] = max(best[place], total)
    for card in each(cards):
        prize, value = prizes[card], value_of(card)
        for place in range(HIGHEST_VALUE + largest, HIGHEST_VALUE, -1):
            rest = best[place - value]
            best[place] = max(best[place], rest + prize if rest else 0)
        best[HIGHEST_VALUE + value] = max(best[HIGHEST_VALUE + value], prize)


@kernel
def _find_smallest_sums(prizes: np.ndarray, cards: int, best: np.ndarray) -> None:
    """Do as `_find_best_sums` does, among only the groups of fewest cards for each sum."""
    sizes = scratch(SUMS, np.int64)
    for total in range(SUMS):
        sizes[total], best[HIGHEST_VALUE + total] = NO_GROUP if total else 0, 0
    for card in each(cards):
        for total in range(LARGEST_SUM, value_of(card) - 1, -1):
            rest = total - value_of(card)
            count, prize = sizes[rest] + 1, best[HIGHEST_VALUE + rest] + prizes[card]
            if count < sizes[total] or (
                count == sizes[total] and prize > best[HIGHEST_VALUE + total]
            ):
                sizes[total], best[HIGHEST_VALUE + total] = count, prize


@kernel
def find_best_groups(state: State, table: int, groups: np.ndarray) -> None:
    """For each rank, write the best prize that a card of that rank can capture on `table`, or 0."""
    definition, best = definition_of(state), scratch(_SUMS_SIZE, np.int64)
    if definition.fewest_cards:
        _find_smallest_sums(definition.prizes, table & NUMBER_CARDS, best)
    elif definition.total:
        _find_best_sums(definition.prizes, table & NUMBER_CARDS, LARGEST_SUM, best)
    else:
        _find_best_sums(definition.prizes, table & NUMBER_CARDS, HIGHEST_VALUE, best)
    if definition.total:
        for rank in range(HIGHEST_VALUE):
            groups[rank] = best[HIGHEST_VALUE + definition.total - (rank + 1)]
    else:
        for rank in range(HIGHEST_VALUE):
            groups[rank] = best[HIGHEST_VALUE + rank + 1]

    singles = definition.singles
    for rank in range(HIGHEST_VALUE, RANKS):
        groups[rank] = singles[rank, table >> SUITS * rank & ACES]
    for clearer in each(definition.clearers & CLUBS):
        cleared = clearable(state, table)
        groups[rank_of(clearer)] = worth(state, cleared) << SET_BITS | cleared
    if definition.equal_first:
        for rank in range(RANKS):
            groups[rank] = singles[rank, table >> SUITS * rank & ACES] or groups[rank]


@inline
def sweepers_of(state: State, table: int, groups: np.ndarray) -> int:
    """The cards that would sweep `table`, which are those whose best prize is the whole of it."""
    sweepers = 0
    for rank in range(RANKS):
        sweepers |= of_rank(rank) if prize_cards(groups[rank]) == table else 0
    return sweepers & ~definition_of(state).clearers if table else 0


@inline
def best_capture_by(state: State, card: int, groups: np.ndarray) -> int:
    """The best prize of a card that can capture, with the card itself included."""
    return groups[rank_of(card)] + definition_of(state).prizes[card]


@inline
def find_prizes(state: State, table: int, turns_ahead: int, groups: np.ndarray) -> None:
    """Do as `find_best_groups` does, and add the worth of a sweep `turns_ahead` turns from now."""
    find_best_groups(state, table, groups)
    bonus = sweep_worth(state, turns_ahead)
    if bonus:
        for club in each(sweepers_of(state, table, groups) & CLUBS):
            groups[rank_of(club)] += bonus << SET_BITS


@inline
def reprice(state: State, table: int, turns_ahead: int, groups: np.ndarray) -> None:
    """Turn `groups` from the next seat's prizes into those of a turn `turns_ahead` from now.

    They differ only if a sweep would no longer score by then.
    """
    if sweep_worth(state, 1) != sweep_worth(state, turns_ahead):
        find_best_groups(state, table, groups)


@inline
def best_capture(state: State, capturers: int, groups: np.ndarray) -> int:
    """The best prize of any of these `capturers`, which must all be able to capture; 0 if none."""
    best = 0
    for card in each(capturers):
        best = max(best, best_capture_by(state, card, groups))
    return best


@inline
def best_capture_left(state: State, capturers: int, table: int, groups: np.ndarray) -> int:
    """The best prize of any of these `capturers` at the mover's next turn, after a reply.

    `table` is what the reply left of the table that `groups` were found for. A best group that is
    still whole is still the best, so the groups seldom need finding again.
    """
    best, wanted = 0, 0
    for card in each(capturers):
        best = max(best, best_capture_by(state, card, groups))
        wanted |= prize_cards(groups[rank_of(card)])
    if wanted & ~table or (sweep_worth(state, state.players) and wanted == table):
        fresh = scratch(RANKS, np.int64)
        find_prizes(state, table, state.players, fresh)
        return best_capture(state, capturers, fresh)
    return best


@inline
def next_hand(view: State) -> tuple[int, int]:
    """The set of cards that the next seat might hold at its turn, and how many it will hold.

    The number is 0 if this is the round's last turn.
    """
    seat, unseen = seat_after(view, view.seat), unseen_by(view, view.seat)
    if view.hand_sizes[seat]:
        pool = unseen & ~view.barred[seat]
        return pool, min(view.hand_sizes[seat], size(pool))
    return unseen, min(leaders_share(view), size(unseen))


@inline
def list_replies(state: State, capturers: int, groups: np.ndarray, replies: np.ndarray) -> int:
    """Write the prize of each of these `capturers`, best first, and return their number.

    `replies` must have REPLIES_SIZE entries. This insertion sort keeps the best RANKED prizes in
    SIMD registers, which makes the features 7% faster than counting each prize's betters does.
    """
    count, best = size(capturers), scratch(RANKED, np.int64)
    clear(as_record(best, _RANKING))
    for index, card in enumerate(each(capturers)):
        replies[index] = insert_ranked(best, best_capture_by(state, card, groups))
    copy(as_record(replies, _RANKING), as_record(best, _RANKING))
    for first in range(RANKED, count, RANKED):  # The prizes that dropped out are ranked next.
        clear(as_record(best, _RANKING))
        for index in range(first, count):
            replies[index] = insert_ranked(best, replies[index])
        copy(as_record(replies[first:], _RANKING), as_record(best, _RANKING))
    return count


@inline
def expected_reply(state: State, pool: int, held: int, capturers: int, groups: np.ndarray) -> float:
    """The mean worth of the best capture, over all hands of `held` cards from `pool`."""
    replies = scratch(REPLIES_SIZE, np.int64)
    mean = 0.0
    for place in range(list_replies(state, pool & capturers, groups, replies)):
        mean += best_card_odds(pool, held, place) * prize_worth(replies[place])
    return mean


@inline
def probability_of_none(cards: int, pool: int, held: int) -> float:
    """The probability that `held` cards, drawn from the set `pool`, include none of `cards`."""
    drawn = max(min(held, size(pool)), 0)
    return _DRAWS[size(pool & ~cards), drawn] / _DRAWS[size(pool), drawn]
