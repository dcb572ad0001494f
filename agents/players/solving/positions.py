"""The positions between deals, the keys that merge those of equal value, and a table of them."""

import itertools
from collections.abc import Iterator
from typing import Annotated, NamedTuple

import numpy as np

from osprey_env.core.ruleset.notation import set_of
from osprey_env.core.ruleset.rules import Rules, blank_states
from osprey_env.engine.cards import CARD_IDS, CLUBS, RANKS, SET_BITS, SUITS, only, rank_of
from osprey_env.engine.definitions import EACH, MOST, PRIME, RUN, item_of, items_of
from osprey_env.engine.game_flow import clear_hands, deal, open_round, start_game
from osprey_env.engine.history import forget_moves
from osprey_env.engine.moves import matches_of, set_table
from osprey_env.engine.rng import derive
from osprey_env.engine.scoring import prime_sum
from osprey_env.engine.state import DECK_END, NOBODY, OPTIONAL, STATE, State, States
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import copy, each, scratch, size
from osprey_env.jit.signatures import ArrayOf, IntRows, Ints, Record

LEADER, DEALER = ROLES = 0, 1
MISSING = -1
WON, LOST = -2, -3  # These stand for positions whose winner no longer depends on the play.

_PACKED_RACES, _MOST_LEAD = 2, 511  # A key has bits of its own for these.

KEY = ("pack", "table", "standing")
POSITION = np.dtype(
    [
        # These three fields are the KEY. `standing` says what the captures are worth.
        ("pack", np.int64),
        ("table", np.int64),
        ("standing", np.int64),
        # These three describe one of the positions that have the key, which stands for them all.
        ("leaders_pile", np.int64),
        ("sweeps", np.int16, (2,)),
        ("last_capturer", np.int32),  # This is a role, or NOBODY.
        # Best responses by the dealer and by the leader give these values.
        ("lower", np.float64),
        ("upper", np.float64),
    ]
)
Positions = Annotated[np.ndarray, ArrayOf(POSITION)]


class Setting(NamedTuple):
    """What kernels need to know of the game that is being solved."""

    start: States  # It has one state, with the rules and the dealer.
    # Each row is a set of clubs and two suits, whose cards of those ranks play and score alike.
    swaps: IntRows
    alike: Ints  # Each card has the set of those that can stand for it within a deal.
    has_prime: bool
    merges: bool  # If this is False, a key holds the exact piles.


class Table(NamedTuple):
    """A hash table of positions, with open addressing. They stay in the order of their arrival."""

    positions: Positions
    slots: Annotated[np.ndarray, ArrayOf(np.int32)]
    used: Ints  # Its one element is the number of positions.


def setting_for(rules: Rules, dealer: int = 1, *, merges: bool = True) -> Setting:
    _start(start := blank_states(rules), dealer)
    # These swaps are the steps of a bubble sort of each class.
    swaps = [
        (clubs, *pair)
        for clubs, suits in (alike_cards(rules) if merges else ())
        for stop in range(len(suits), 1, -1)
        for pair in itertools.pairwise(suits[:stop])
    ]
    alike = 1 << np.arange(CARD_IDS)
    for clubs, suits in alike_cards(rules) if merges and not has_prime(rules) else ():
        alike[clubs.bit_length() - 1 + np.array(suits)] = sum(clubs << suit for suit in suits)
    steps = np.array(swaps, np.int64).reshape(-1, 3)
    return Setting(start, steps, alike, has_prime(rules), merges)


def has_prime(rules: Rules) -> bool:
    return any(item.way == PRIME for _, item in rules.items.values())


def alike_cards(rules: Rules) -> Iterator[tuple[int, list[int]]]:
    """Yield each set of clubs, with suits whose cards of those ranks play and score alike.

    Each set is one rank, except under a prime, where only whole suits can change places.
    """
    pack = set_of(rules.cards)
    card_sets = [pack]
    for _, item in rules.items.values():
        card_sets += [item.cards, item.then, *(1 << card for card in item.order)]
    for clubs in [CLUBS] if has_prime(rules) else [1 << SUITS * rank for rank in range(RANKS)]:
        classes: dict[tuple[int, ...], list[int]] = {}
        for suit in range(SUITS):
            classes.setdefault(tuple(cards >> suit & clubs for cards in card_sets), []).append(suit)
        yield from ((clubs, suits) for (in_pack, *_), suits in classes.items() if in_pack)


def new_table(capacity: int, positions: np.ndarray | None = None) -> Table:
    """A table with room for `capacity`, which starts with these positions."""
    slots = np.full(1 << (2 * capacity - 1).bit_length(), MISSING, np.int32)
    table = Table(np.empty(capacity, POSITION), slots, np.zeros(1, np.int64))
    if positions is not None:
        add_all(table, positions)
    return table


@kernel
def _start(states: States, dealer: int) -> None:
    start_game(states[0], 0)
    states[0].dealer = dealer
    states[0].deck[:] = 0


@inline
def seat_of(state: State, role: int) -> int:
    return state.dealer ^ role ^ 1


@inline
def role_of(state: State, seat: int) -> int:
    return state.dealer ^ seat ^ 1


@inline
def unplayed(state: State) -> int:
    """The cards that are in the pack or in a hand."""
    return state.cards & ~(state.table | state.piles[0] | state.piles[1])


@inline
def _slot_of(table: Table, position: Record) -> int:
    """The slot that holds the position's key, or the free one where it belongs."""
    mask = len(table.slots) - 1
    slot = derive(derive(position.pack, position.table), position.standing) & mask
    while table.slots[slot] != MISSING:
        other = table.positions[table.slots[slot]]
        is_same = other.pack == position.pack and other.table == position.table
        if is_same and other.standing == position.standing:
            break
        slot = slot + 1 & mask
    return slot


@inline
def find(table: Table, position: Record) -> int:
    """The position's place in the table, or MISSING."""
    return table.slots[_slot_of(table, position)]


@inline
def add(table: Table, position: Record) -> int:
    """The position's place in the table, which must have room for it."""
    slot = _slot_of(table, position)
    if table.slots[slot] == MISSING:
        table.slots[slot] = table.used[0]
        copy(table.positions[table.used[0]], position)
        table.used[0] += 1
    return table.slots[slot]


@kernel
def add_all(table: Table, positions: Positions) -> None:
    for position in positions:
        add(table, position)


@inline
def _swapped(cards: int, clubs: int, first: int, second: int) -> int:
    differences = (cards >> first ^ cards >> second) & clubs
    return cards ^ (differences << first | differences << second)


@inline
def permuted(setting: Setting, cards: int, made: int) -> int:
    """Rename cards as `describe` did, which returned the set of the swaps that it `made`."""
    for step in each(made):
        clubs, first, second = setting.swaps[step]
        cards = _swapped(cards, clubs, first, second)
    return cards


@inline
def _prime_cards(pile: int) -> int:
    """The pile's best card of each suit for the prime."""
    cards = 0
    for suit in range(SUITS):
        left = pile & CLUBS << suit
        best = prime_sum(left)
        for card in each(left):
            if prime_sum(only(card)) == best:
                cards |= only(card)
                break
    return cards


@inline
def _is_capture_certain(state: State, pack: int) -> bool:
    """Whether somebody must still capture, so that the last capturer so far does not matter."""
    if state.capture == OPTIONAL:
        return False
    for card in each(pack):
        if state.capturers & only(card) or matches_of(state, card, pack ^ only(card)):
            return True
    return False


@inline
def _lead_in(state: State, cards: int) -> int:
    leader, dealer = seat_of(state, LEADER), seat_of(state, DEALER)
    return size(state.piles[leader] & cards) - size(state.piles[dealer] & cards)


@inline
def _standing(setting: Setting, state: State, pack: int) -> tuple[int, int, int, int]:
    """The leader's lead in sure points, how far that can still move, and its leads in open races.

    Only the difference in points decides the game, and only the difference in cards a race. The
    last result is a 64-bit hash of whatever else matters: further races, tie-breaks and runs. It is
    0 in the built-in games, whose keys are stored.
    """
    leader, dealer = seat_of(state, LEADER), seat_of(state, DEALER)
    lead, open_cards = (
        state.sweep * (state.sweeps[leader] - state.sweeps[dealer]),
        pack | state.table,
    )
    swing, races, rest = state.sweep * ((size(pack) + 1) // 2), 0, 0
    for number in items_of(state, MOST):
        item = item_of(state, number)
        ahead, left = _lead_in(state, item.cards), size(open_cards & item.cards)
        is_open = abs(ahead) <= left
        lead += 0 if is_open else item.points if ahead > 0 else -item.points
        swing += item.points * (is_open and (left > 0 or item.then != 0))
        if number < _PACKED_RACES:
            races = races << 7 | (ahead + 64) * is_open
        else:
            rest = derive(rest, (ahead + 64) * is_open)
        if item.then:
            rest = derive(rest, _lead_in(state, item.then) * is_open)
    for number in items_of(state, PRIME):
        swing += item_of(state, number).points * setting.has_prime
    for number in items_of(state, RUN):
        item = item_of(state, number)
        swing += item.points * size(item.cards)
        rest = derive(rest, state.piles[leader] & item.cards)
    for number in items_of(state, EACH):
        item = item_of(state, number)
        lead += item.points * _lead_in(state, item.cards)
        swing += item.points * size(open_cards & item.cards)
    return lead, swing, races, derive(rest, lead) if abs(lead) > _MOST_LEAD else rest


@kernel
def describe(setting: Setting, state: State, position: Record) -> int:
    """Fill in the position of a state between deals, with alike cards in a fixed order.

    Return the set of the swaps that this took. If the winner is known, return WON or LOST instead.
    """
    pack, table, capturer = unplayed(state), state.table, state.last_capturer
    lead, swing, races, rest = _standing(setting, state, pack)
    if abs(lead) > swing:
        return WON if lead > 0 else LOST
    leader, dealer = seat_of(state, LEADER), seat_of(state, DEALER)
    pile, role = state.piles[leader], NOBODY if capturer == NOBODY else role_of(state, capturer)
    position.sweeps[LEADER], position.sweeps[DEALER] = state.sweeps[leader], state.sweeps[dealer]
    position.last_capturer, position.lower, position.upper = role, 0, 1
    made, first_prime, second_prime = 0, 0, 0
    if setting.has_prime:
        first_prime, second_prime = _prime_cards(pile), _prime_cards(state.piles[dealer])
    for step in range(len(setting.swaps)):
        clubs, a, b = setting.swaps[step]
        # A suit has every fourth bit, so four sets fit into one number, which orders the suits.
        order = 0
        for cards in (pack, table, first_prime, second_prime):
            order = 2 * order + (cards >> b & clubs) - (cards >> a & clubs)
        if order > 0:
            made |= 1 << step
            pack, table = _swapped(pack, clubs, a, b), _swapped(table, clubs, a, b)
            pile = _swapped(pile, clubs, a, b)
            first_prime = _swapped(first_prime, clubs, a, b)
            second_prime = _swapped(second_prime, clubs, a, b)
    position.pack, position.table, position.leaders_pile = pack, table, pile
    if not setting.merges:
        sweeps = position.sweeps[LEADER] << 5 | position.sweeps[DEALER]
        position.standing = (role + 1 << 10 | sweeps) << SET_BITS | pile
        return made
    standing = (races << 10 | lead + _MOST_LEAD + 1 & 1023) << 2
    standing |= 0 if _is_capture_certain(state, unplayed(state)) else role + 1
    for cards in (first_prime, second_prime):
        standing <<= 4 * SUITS
        for card in each(cards):
            standing |= rank_of(card) + 1 << 4 * (card % SUITS)
    position.standing = standing ^ rest
    return made


@kernel
def set_up(setting: Setting, position: Record, state: State) -> None:
    """Make `state` the start of the position's deal, but with nothing in the hands."""
    copy(state, setting.start[0])
    leader, dealer = seat_of(state, LEADER), seat_of(state, DEALER)
    state.piles[leader] = position.leaders_pile
    state.piles[dealer] = state.cards ^ position.pack ^ position.table ^ position.leaders_pile
    state.sweeps[leader], state.sweeps[dealer] = position.sweeps[LEADER], position.sweeps[DEALER]
    role = position.last_capturer
    state.last_capturer = NOBODY if role == NOBODY else seat_of(state, role)
    set_table(state, position.table)
    forget_moves(state)
    state.pack = size(position.pack)
    state.turn = state.turns - state.pack
    for place, card in enumerate(each(position.pack)):
        state.deck[DECK_END - state.pack + place] = card
    deal(state)
    state.hands[:] = 0


@kernel
def add_openings(setting: Setting, tables: Ints, known: Table, places: Ints) -> None:
    """Add the position on which a round opens with each of these first tables.

    Each gets its place, WON or LOST, or MISSING if that table is dealt again.
    """
    state, position = scratch(1, STATE)[0], scratch(1, POSITION)[0]
    for index, table in enumerate(tables):
        copy(state, setting.start[0])
        deck, dealt = state.deck[DECK_END - size(state.cards) :], 2 * state.hand_size
        for place, card in enumerate(each(state.cards ^ table)):
            deck[place + size(table) * (place >= dealt)] = card
        for place, card in enumerate(each(table)):
            deck[dealt + place] = card
        places[index] = MISSING
        if open_round(state):
            clear_hands(state)
            outcome = describe(setting, state, position)
            places[index] = outcome if outcome < 0 else add(known, position)
