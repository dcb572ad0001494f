"""A deal's subgame in sequence form (von Stengel, 1996), made by walking its public moves.

A *sequence* stands for all that one role has done with one hand, and an *information set* has a
sequence for each of its moves, in sorted order. A deal shows every card in the end, so each leaf
pairs one sequence of each role.

Alike cards are not told apart. A hand holds the lowest unplayed cards of each class, whichever role
has it, and a move plays the highest. A leaf's chance counts all the deals that it stands for.
"""

from typing import Annotated, NamedTuple

import numpy as np

from agents.players.solving.positions import (
    DEALER,
    LEADER,
    MISSING,
    POSITION,
    ROLES,
    WON,
    Setting,
    Table,
    add,
    describe,
    find,
    role_of,
    seat_of,
    set_up,
    unplayed,
)
from osprey_env.engine.cards import CARD_IDS, below, nth, only
from osprey_env.engine.game_flow import make_move, score_round
from osprey_env.engine.history import note_move
from osprey_env.engine.moves import MAX_MOVES, list_moves, move_of, playable_cards, played_by
from osprey_env.engine.rng import derive
from osprey_env.engine.scoring import share_of_win
from osprey_env.engine.state import (
    MAX_HAND_SIZE,
    NOBODY,
    STATE,
    State,
    States,
    conceal,
    empty_states,
)
from osprey_env.jit.compiler import inline, kernel
from osprey_env.jit.intrinsics import copy, each, highest, lowest, scratch, size
from osprey_env.jit.signatures import ArrayOf, FloatRows, Ints, Record

MAX_DEPTH = 2 * MAX_HAND_SIZE + 1
LOWER, UPPER, MIDDLE, CHANCE = range(4)  # These are the rows of `Tree.payoffs`.

INFOSET = np.dtype(
    [
        ("key", np.int64),  # This is a hash of the deal's moves so far and of the hand.
        ("parent", np.int32),  # This sequence leads here.
        ("first", np.int32),  # The moves have the sequences from `first` up to `stop`.
        ("stop", np.int32),
        ("view", np.int32),  # This is its place in `Tree.views`, if the tree has views.
    ]
)
COUNTS = np.dtype(
    [
        ("sequences", np.int64, (2,)),
        ("infosets", np.int64, (2,)),
        ("leaves", np.int64),
        ("views", np.int64),
    ]
)
# A holding is a hand that a role may have at a public node.
_HOLDING = np.dtype(
    [
        ("hand", np.int64),
        ("sequence", np.int32),  # This sequence led here.
        ("orders", np.int32),  # The alike cards that it has played could have had so many orders.
        ("playable", np.int64),  # These are the cards that its moves play.
        ("next", np.int32),  # Its next move has this sequence.
        ("step", np.int32),  # `next` advances by this, which is 0 if the hand has no choice.
    ]
)
# Kernels cannot recurse, so each node of the line that is being walked has one of these.
_FRAME = np.dtype(
    [
        ("next", np.int64),  # The node's untried moves are moves[next:stop].
        ("stop", np.int64),
        ("path", np.int64),  # This is a hash of the moves that led here.
        ("chance", np.float64),  # This is that of any order of cards that fits those moves.
        ("own", np.int64),  # The mover has holdings[own:other].
        ("other", np.int64),  # The other role has holdings[other:end].
        ("end", np.int64),
    ]
)


class Tree(NamedTuple):
    """One or more subgames. Arrays that have two rows have one for each role."""

    counts: Annotated[np.ndarray, ArrayOf(COUNTS)]  # It has one record.
    infosets: Annotated[np.ndarray, ArrayOf(INFOSET, 2)]  # Each comes before those below it.
    sequences: Annotated[np.ndarray, ArrayOf(np.int32, 2)]  # Each leaf has a column.
    payoffs: FloatRows  # Each of a leaf's three values is multiplied by its chance.
    views: States  # It is empty unless views are wanted.
    keeps_forced: bool  # If this is set, a turn with one move has an information set too.
    holdings: Annotated[np.ndarray, ArrayOf(_HOLDING)]
    moves: Ints


def new_tree(capacity: int, *, has_views: bool = False, keeps_forced: bool = False) -> Tree:
    """A tree with room for this many leaves, and for as many sequences of each role."""
    return Tree(
        np.zeros(1, COUNTS),
        np.empty((2, capacity), INFOSET),
        np.empty((2, capacity), np.int32),
        np.empty((4, capacity)),
        empty_states(capacity * has_views),
        keeps_forced,
        np.empty(capacity, _HOLDING),
        np.empty(MAX_DEPTH * MAX_MOVES, np.int64),
    )


@inline
def next_hand_of(pool: int, hand: int) -> int:
    """The next subset of `pool` with as many cards, in rising order; or 0 after the last."""
    carried = (hand | ~pool) + (hand & -hand) & pool
    if not carried:
        return 0
    missing = size(hand) - size(carried)
    return carried | pool & below(nth(pool, missing))


@inline
def first_hand_of(pool: int, cards: int) -> int:
    return pool if cards == size(pool) else pool & below(nth(pool, cards))


@inline
def played_for(setting: Setting, pool: int, card: int) -> int:
    """The card that the tree plays in place of `card`, while the cards of `pool` are unplayed."""
    return highest(pool & setting.alike[card])


@inline
def held_for(setting: Setting, pool: int, hand: int) -> int:
    """The hand that the tree holds in place of `hand`."""
    held = 0
    for card in each(hand):
        held |= only(lowest(pool & setting.alike[card] & ~held))
    return held


@inline
def _add_hands(setting: Setting, tree: Tree, state: State, role: int, start: int) -> int:
    """Add a holding for each hand that the role may be dealt. Return where they end."""
    pool, root = unplayed(state), tree.counts[0].sequences[role]
    hand = first_hand_of(pool, state.hand_sizes[seat_of(state, role)])
    tree.counts[0].sequences[role] += 1
    while start < len(tree.holdings):
        holding = tree.holdings[start]
        holding.hand, holding.sequence, holding.orders = hand, root, 1
        start, hand = start + (held_for(setting, pool, hand) == hand), next_hand_of(pool, hand)
        if not hand:
            break
    return start


@inline
def _list_public_moves(state: State, cards: int, moves: np.ndarray, counts: np.ndarray) -> int:
    """List the moves of each of these cards in sorted order, and count them by card."""
    stop = 0
    for card in each(cards):
        state.hands[state.seat] = only(card)
        counts[card] = list_moves(state, moves[stop:])
        for place in range(stop + 1, stop + counts[card]):
            while place > stop and moves[place] < moves[place - 1]:
                moves[place], moves[place - 1] = moves[place - 1], moves[place]
                place -= 1
        stop += counts[card]
    return stop


@kernel
def _enter(setting: Setting, tree: Tree, state: State, frame: Record, start: int) -> bool:
    """List a node's moves from tree.moves[start] on, and make its information sets if they fit."""
    role, counts, cards = role_of(state, state.seat), tree.counts[0], 0
    by_card, holdings = scratch(CARD_IDS, np.int64), tree.holdings[frame.own : frame.other]
    pool = unplayed(state)
    for holding in holdings:
        offered = 0
        for card in each(holding.hand):
            offered |= only(played_for(setting, pool, card))
        holding.playable = playable_cards(offered, state.capturers, state.capture)
        cards |= holding.playable
    frame.next, frame.stop = (
        start,
        start + _list_public_moves(state, cards, tree.moves[start:], by_card),
    )
    for holding in holdings:
        choices = 0
        for card in each(holding.playable):
            choices += by_card[card]
        holding.next, holding.step = holding.sequence, choices > 1 or tree.keeps_forced
        if not holding.step:
            continue
        holding.next = counts.sequences[role]
        if holding.next + choices >= len(tree.holdings) or counts.views == len(tree.views) > 0:
            return False
        infoset = tree.infosets[role, counts.infosets[role]]
        infoset.key, infoset.parent = derive(frame.path, holding.hand), holding.sequence
        infoset.first, infoset.stop, infoset.view = (
            holding.next,
            holding.next + choices,
            counts.views,
        )
        counts.infosets[role] += 1
        counts.sequences[role] += choices
        if len(tree.views):
            state.hands[state.seat] = holding.hand
            conceal(state, state.seat, tree.views[counts.views])
            counts.views += 1
    return True


@inline
def _follow(tree: Tree, frame: Record, card: int, alike: int, child: Record) -> bool:
    """Give the child the holdings that remain after a move. Return whether both roles have one."""
    holdings, end = tree.holdings, frame.end
    for holding in holdings[frame.other : frame.end]:
        copy(holdings[end], holding)
        end += not holding.hand & only(card)
    child.own, child.other = frame.end, end
    for holding in holdings[frame.own : frame.other]:
        if holding.playable & only(card):
            after, held = holdings[end], holding.hand & alike
            after.hand, after.sequence = holding.hand ^ only(highest(held)), holding.next
            after.orders = holding.orders * size(held)
            holding.next += holding.step
            end += 1
    child.end = end
    return child.own < child.other < child.end


@inline
def _leaf_values(
    setting: Setting, state: State, known: Table, unknown: Table, position: Record
) -> tuple[float, float]:
    """The lower and the upper value. A position that is not `known` is added to `unknown`."""
    if not state.pack:
        score_round(state)
        score = share_of_win(state, seat_of(state, LEADER))
        return score, score
    outcome = describe(setting, state, position)
    if outcome < 0:
        return 1.0 * (outcome == WON), 1.0 * (outcome == WON)
    place = find(known, position)
    if place == MISSING:
        add(unknown, position)
        return 0.0, 1.0
    return known.positions[place].lower, known.positions[place].upper


@inline
def _note_last_capture(state: State) -> None:
    """Put a stand-in for the last capture into the history, so that a view shows who made it."""
    if state.turn and state.last_capturer != NOBODY:
        pile, back = state.piles[state.last_capturer], 1 + (state.last_capturer != state.dealer)
        state.turn -= back
        note_move(state, move_of(highest(pile), only(lowest(pile))))
        state.turn += back


@kernel
def add_subgame(setting: Setting, root: Record, known: Table, unknown: Table, tree: Tree) -> bool:
    """Add a position's subgame to the tree. Each role's first new sequence is its empty one.

    Return False if the tree or `unknown` is full. The tree's counts must then be put back.
    """
    states, frames = scratch(MAX_DEPTH, STATE), scratch(MAX_DEPTH, _FRAME)
    position, counts, room = scratch(1, POSITION)[0], tree.counts[0], len(tree.holdings)
    set_up(setting, root, states[0])
    _note_last_capture(states[0])
    frames[0].path, frames[0].own = 0, 0
    frames[0].other = _add_hands(setting, tree, states[0], LEADER, 0)
    frames[0].end = _add_hands(setting, tree, states[0], DEALER, frames[0].other)
    # No deeper node has more holdings than the root.
    if MAX_DEPTH * frames[0].end >= room or not _enter(setting, tree, states[0], frames[0], 0):
        return False
    depth, frames[0].chance = 0, 1 / _count_deals(states[0])
    while depth >= 0:
        frame, child, state = frames[depth], frames[depth + 1], states[depth + 1]
        if frame.next == frame.stop:
            depth -= 1
            continue
        move, frame.next = tree.moves[frame.next], frame.next + 1
        alike = setting.alike[played_by(move)] & unplayed(states[depth])
        if not _follow(tree, frame, played_by(move), alike, child):
            continue
        child.chance = frame.chance * size(alike)
        copy(state, states[depth])
        state.hands[state.seat] = only(played_by(move))
        make_move(state, move)
        if state.hand_sizes[state.seat]:
            depth, child.path = depth + 1, derive(frame.path, move)
            if not _enter(setting, tree, state, child, frame.stop):
                return False
            continue
        if counts.leaves == room or unknown.used[0] == len(unknown.positions):
            return False
        role, leaf = role_of(state, state.seat), counts.leaves
        own, other = tree.holdings[child.own], tree.holdings[child.other]
        tree.sequences[role, leaf], tree.sequences[1 - role, leaf] = own.sequence, other.sequence
        chance = tree.payoffs[CHANCE, leaf] = child.chance / (own.orders * other.orders)
        lower, upper = _leaf_values(setting, state, known, unknown, position)
        tree.payoffs[LOWER, leaf], tree.payoffs[UPPER, leaf] = chance * lower, chance * upper
        tree.payoffs[MIDDLE, leaf] = chance * (lower + upper) / 2
        counts.leaves += 1
    return max(counts.sequences[LEADER], counts.sequences[DEALER]) < room


@inline
def _count_deals(state: State) -> float:
    deals, pool = 1.0, size(unplayed(state))
    for role in ROLES:
        for drawn in range(1, state.hand_sizes[seat_of(state, role)] + 1):
            deals, pool = deals * pool / drawn, pool - 1
    return deals


def merged_moves(codes: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Number the distinct moves of all the views in sorted order, as information sets do."""
    order = np.lexsort((codes, owners))
    is_new = (np.diff(codes[order], prepend=-1) != 0) | (np.diff(owners[order], prepend=-1) != 0)
    numbers = np.empty(len(codes), np.int64)
    numbers[order] = is_new.cumsum() - 1
    return numbers
