"""Setting up a game from where the cards lie, and refusing positions that cannot be."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from osprey_env.core.notation import distinct_ids, ids_in, names_of, set_of
from osprey_env.core.rules import Rules
from osprey_env.engine.cards import ALL_CARDS, PACK_SIZE
from osprey_env.engine.moves import capturers_of
from osprey_env.engine.state import HAND_SIZE, MAX_ROUNDS, NOBODY, ROUND_POINTS, TURNS
from osprey_env.support.checks import whole_number
from osprey_env.support.errors import OspreyError, brief


def hand_sizes_at(turn: int, players: int) -> tuple[list[int], int]:
    """After `turn` moves of a round: the hand sizes from the leader on, and the pack's size."""
    dealt = min((turn // (HAND_SIZE * players) + 1) * HAND_SIZE * players, TURNS)
    sizes = [
        sum(later % players == place for later in range(turn, dealt)) for place in range(players)
    ]
    return sizes, TURNS - dealt


def place_cards(
    game: np.ndarray, rules: Rules, hands: Any, table: Any, piles: Any, pack: Any, dealer: int
) -> None:
    """Lay the cards out in a freshly started state. With no `pack`, the rest keep its order."""
    state = game[0]
    held = _one_set_each("hand", hands, rules)
    captured = _one_set_each("pile", [()] * rules.players if piles is None else piles, rules)
    places = {**held, **captured, "the table": set_of(distinct_ids("the table", table))}
    if pack is None:
        placed = all_placed(places)
        undealt = [card for card in state["deck"][:PACK_SIZE].tolist() if not placed >> card & 1]
    else:
        undealt = distinct_ids("the pack", pack)
        if missing := ALL_CARDS & ~all_placed({**places, "the pack": set_of(undealt)}):
            raise OspreyError(f"the position lacks {names_of(ids_in(missing))}")
    for where, pile in captured.items():
        if pile.bit_count() == 1:
            raise OspreyError(f"{where} holds one card, but a capture takes at least two")

    sizes = [hand.bit_count() for hand in held.values()]
    turn = _turn_of(sizes, len(undealt), dealer)
    state["dealer"], state["turn"] = dealer, turn
    state["seat"] = (dealer + 1 + turn) % rules.players
    state["hands"][: rules.players] = list(held.values())
    state["hand_sizes"][: rules.players] = sizes
    state["piles"][: rules.players] = list(captured.values())
    state["table"], state["capturers"] = places["the table"], capturers_of(places["the table"])
    state["pack"] = len(undealt)
    state["deck"][PACK_SIZE - len(undealt) : PACK_SIZE] = undealt


def set_last_capturer(game: np.ndarray, seat: Any) -> None:
    """With no seat given, it is the latest mover that has a pile."""
    state = game[0]
    players = int(state["players"])
    movers = [(int(state["seat"]) - back) % players for back in range(1, players + 1)]
    capturers = [mover for mover in movers if state["piles"][mover]]
    if seat is None:
        seat = capturers[0] if capturers else NOBODY
    elif whole_number("last_capturer", seat, 0, players - 1) not in capturers:
        raise OspreyError(f"seat {seat} cannot be the last capturer: its pile is empty")
    state["last_capturer"] = seat


def set_points(game: np.ndarray, rules: Rules, round_number: Any, points: Any) -> None:
    played = whole_number("round", round_number, 0, (rules.rounds or MAX_ROUNDS) - 1)
    game["round"] = played
    if points is not None:
        for side, won in enumerate(_one_each("points", points, rules.sides, "side")):
            name = f"the points of side {side} after {played} rounds"
            game["points"][0, side] = whole_number(name, won, 0, ROUND_POINTS * played)


def _one_each(name: str, given: Any, count: int, owner: str) -> Sequence[Any]:
    is_list = isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.ndim)
    if not is_list or len(given) != count:
        raise OspreyError(f"{name} must list {count}, one for each {owner}, not {brief(given)}")
    return given


def _one_set_each(kind: str, given: Any, rules: Rules) -> dict[str, int]:
    listed = _one_each(f"{kind}s", given, rules.players, "seat")
    named = {f"seat {seat}'s {kind}": cards for seat, cards in enumerate(listed)}
    return {where: set_of(distinct_ids(where, cards)) for where, cards in named.items()}


def all_placed(places: dict[str, int]) -> int:
    placed = 0
    for where, cards in places.items():
        if placed & cards:
            twice = ids_in(placed & cards)[0]
            first = next(name for name, others in places.items() if others >> twice & 1)
            raise OspreyError(f"{names_of([twice])} is in both {first} and {where}")
        placed |= cards
    return placed


def _turn_of(sizes: list[int], pack_size: int, dealer: int) -> int:
    """How many moves have been made, if the hands and the pack fit any moment of a round."""
    turn = TURNS - pack_size - sum(sizes)
    from_leader = sizes[dealer + 1 :] + sizes[: dealer + 1]
    if not 0 <= turn < TURNS or hand_sizes_at(turn, len(sizes)) != (from_leader, pack_size):
        raise OspreyError(
            f"no turn has hands of {sizes} cards and {pack_size} in the pack "
            f"when seat {dealer} deals"
        )
    return turn
