"""Setting up a game from where the cards lie, and refusing positions that cannot be."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from osprey_env.core.one_game.move import code_of, moves_in
from osprey_env.core.ruleset.notation import distinct_ids, ids_in, names_of, set_of
from osprey_env.core.ruleset.packs import advising_on, check_fit, is_fit
from osprey_env.core.ruleset.rules import Rules, blank_states
from osprey_env.engine import single
from osprey_env.engine.game_flow import opening_sweeps
from osprey_env.engine.state import DECK_END, NOBODY, side_pile
from osprey_env.support.checks import whole_number
from osprey_env.support.errors import OspreyError, brief


class Moment(NamedTuple):
    """How many cards are hidden at one turn of a round."""

    hand_sizes: list[int]  # The seat to move comes first.
    pack_size: int


@functools.lru_cache(maxsize=256)
def moments_of(rules: Rules) -> list[Moment]:
    """The `Moment` of each turn of a round.

    They depend only on the rules, so they are found by playing through one game.
    """
    game, moments = blank_states(rules), []
    single.start(game, 0, 0)
    for _ in range(rules.turns):
        sizes = np.roll(game["hand_sizes"][0, : rules.players], -game["seat"].item())
        moments.append(Moment(sizes.tolist(), game["pack"].item()))
        single.play(game, code_of(moves_in(game)[0]))
    return moments


def cards_in(rules: Rules, where: str, given: Any) -> list[int]:
    """`distinct_ids`, with advice on the pack of these rules if a name is refused."""
    with advising_on(rules.definition, set_of(rules.cards)):
        return distinct_ids(where, given)


def checked_deck(rules: Rules, deck: object) -> list[int]:
    order = cards_in(rules, "the deck", deck)
    rules.check_in_pack("the deck", order)
    if missing := sorted({*rules.cards} - {*order}):
        lacks = names_of(missing) if len(missing) <= 8 else f"{len(missing)} of them"
        count = len(rules.cards)
        raise OspreyError(f"a deck must hold the {count} cards, and this one lacks {lacks}")
    table = order[rules.players * rules.hand_size :][: rules.table_size]
    check_fit(rules.definition, rules.deal.cards, set_of(table))
    return order


def can_open(rules: Rules, table: int, dealers_pile: int) -> bool:
    """Whether a round can start with this table and this pile for the dealer.

    A first table that makes an opening sweep must be in the dealer's pile. Any other must still be
    on the table.
    """
    is_taken = opening_sweeps(blank_states(rules)[0], table | dealers_pile) > 0
    return is_fit(rules.definition, table | dealers_pile) and not (
        table if is_taken else dealers_pile
    )


def cards_for_sweeps(rules: Rules, sweeps: int) -> int:
    """The fewest cards that a pile can hold if its side has made this many sweeps."""
    return 2 * sweeps - (sweeps > 1 and rules.definition.opening_sweeps > 1)


def place_cards(
    game: np.ndarray,
    rules: Rules,
    hands: object,
    table: object,
    piles: object,
    pack: object,
    dealer: int,
) -> None:
    """Put the cards into a freshly started state, and refuse a position that cannot arise.

    If `pack` is None, the cards that are not placed form the pack, in their shuffled order.
    """
    state = game[0]
    held = _one_set_each("hand", hands, rules)
    captured = _one_set_each("pile", [()] * rules.players if piles is None else piles, rules)
    places = {**held, **captured, "the table": set_of(cards_in(rules, "the table", table))}
    if pack is None:
        placed, deck = all_placed(rules, places), state["deck"][-len(rules.cards) :].tolist()
        undealt = [card for card in deck if not placed >> card & 1]
    else:
        undealt = cards_in(rules, "the pack", pack)
        placed = all_placed(rules, {**places, "the pack": set_of(undealt)})
        if missing := set_of(rules.cards) & ~placed:
            raise OspreyError(f"the position lacks {names_of(ids_in(missing))}")
    for where, pile in captured.items():
        if pile.bit_count() == 1:
            raise OspreyError(f"{where} holds one card, but a capture takes at least two")

    sizes = [hand.bit_count() for hand in held.values()]
    turn = _turn_of(rules, sizes, len(undealt), dealer)
    if turn == 0:
        check_fit(rules.definition, rules.deal.cards, places["the table"])
        table, pile = places["the table"], [*captured.values()][dealer]
        is_whole = (table | pile).bit_count() == rules.table_size
        if rules.definition.opening_sweeps and not (is_whole and can_open(rules, table, pile)):
            raise OspreyError(
                "before the first move, the first table lies as dealt, unless it makes a sweep "
                f"of {rules.definition.total}; then it is the dealer's pile"
            )
    state["dealer"], state["turn"] = dealer, turn
    state["seat"] = (dealer + 1 + turn) % rules.players
    state["hands"][: rules.players] = list(held.values())
    state["hand_sizes"][: rules.players] = sizes
    state["piles"][: rules.players] = list(captured.values())
    single.lay_out(game, places["the table"])
    state["pack"] = len(undealt)
    state["deck"][DECK_END - len(undealt) :] = undealt


def set_last_capturer(game: np.ndarray, seat: object) -> None:
    """Set the last capturer. By default it is the seat that moved last among those with a pile."""
    state = game[0]
    players = int(state["players"])
    movers = [(int(state["seat"]) - back) % players for back in range(1, players + 1)]
    capturers = [mover for mover in movers if state["piles"][mover]]
    if seat is None:
        seat = capturers[0] if capturers else NOBODY
    elif whole_number("last_capturer", seat, 0, players - 1) not in capturers:
        raise OspreyError(f"seat {seat} cannot be the last capturer: its pile is empty")
    state["last_capturer"] = seat


def set_points(game: np.ndarray, rules: Rules, round_number: object, points: object) -> None:
    played = whole_number("round", round_number, 0, rules.most_rounds - 1)
    game["round"] = played
    if points is not None:
        for side, won in enumerate(_one_each("points", points, rules.sides, "side")):
            name = f"the points of side {side} after {played} rounds"
            game["points"][0, side] = whole_number(name, won, 0, rules.most_round_points * played)


def set_sweeps(game: np.ndarray, rules: Rules, sweeps: object) -> None:
    """Set each side's sweeps. By default there are none but the dealer's opening sweeps."""
    state = game[0]
    state["sweeps"], dealer = 0, int(state["dealer"])
    if sweeps is None and rules.sweep and not state["turn"]:
        state["sweeps"][rules.side_of(dealer)] = opening_sweeps(state, state["piles"][dealer])
    for side, made in enumerate(() if sweeps is None else checked_sweeps(rules, sweeps)):
        if side_pile(state, side).bit_count() < cards_for_sweeps(rules, made):
            raise OspreyError(f"side {side} has too few cards in its piles for {made} sweeps")
        state["sweeps"][side] = made


def checked_sweeps(rules: Rules, sweeps: object) -> list[int]:
    listed = _one_each("sweeps", sweeps, rules.sides, "side")
    if not rules.sweep and any(not np.array_equal(made, 0) for made in listed):
        raise OspreyError("sweeps do not score in this game")
    return [whole_number("a side's sweeps", made, 0, len(rules.cards)) for made in listed]


def _one_each(name: str, given: Any, count: int, owner: str) -> Sequence[Any]:
    is_list = isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.ndim)
    if not is_list or len(given) != count:
        raise OspreyError(f"{name} must list {count}, one for each {owner}, not {brief(given)}")
    return given


def _one_set_each(kind: str, given: Any, rules: Rules) -> dict[str, int]:
    listed = _one_each(f"{kind}s", given, rules.players, "seat")
    named = {f"seat {seat}'s {kind}": cards for seat, cards in enumerate(listed)}
    return {where: set_of(cards_in(rules, where, cards)) for where, cards in named.items()}


def all_placed(rules: Rules, places: dict[str, int]) -> int:
    """The set of the cards in all these places. A card that is in two of them is refused."""
    placed = 0
    for where, cards in places.items():
        rules.check_in_pack(where, ids_in(cards))
        if placed & cards:
            twice = ids_in(placed & cards)[0]
            first = next(name for name, others in places.items() if others >> twice & 1)
            raise OspreyError(f"{names_of([twice])} is in both {first} and {where}")
        placed |= cards
    return placed


def _turn_of(rules: Rules, sizes: list[int], pack_size: int, dealer: int) -> int:
    """How many moves have been made, if the hands and the pack fit any moment of a round."""
    for turn, moment in enumerate(moments_of(rules)):
        if moment == (np.roll(sizes, -(dealer + 1 + turn)).tolist(), pack_size):
            return turn
    raise OspreyError(
        f"no turn has hands of {sizes} cards and {pack_size} in the pack when seat {dealer} deals"
    )
