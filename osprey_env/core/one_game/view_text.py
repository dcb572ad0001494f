"""What a seat knows, in plain words for a person or a language model."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from osprey_env.core.one_game.move import Move
from osprey_env.core.one_game.public_state import PublicState
from osprey_env.core.ruleset.notation import RANK_NAMES, names_of

if TYPE_CHECKING:
    from osprey_env.core.one_game.game import View


def tell_view(view: "View") -> str:
    """The text of `View.text`."""
    waiting = "The game is over." if view.is_over else f"Seat {view.to_move} is to move."
    moves = view.legal_moves()
    return f"{tell_position(view)}\n{tell_moves(moves) if moves else waiting}"


def tell_moves(moves: Iterable[Move]) -> str:
    return "\n".join(
        ["Your moves:", *(f"{number}. {move}" for number, move in enumerate(moves, 1))]
    )


def tell_position(view: "View") -> str:
    rules, own, hand = view.rules, view.seat, view.hand
    partners = [
        f"seat {s}" for s in range(rules.side_of(own), rules.players, rules.sides) if s != own
    ]
    length = f"in a game to {rules.target} points" if rules.target else f"of {rules.rounds}"
    seen = {*hand, *view.table}.union(*view.piles)
    lines = [
        *([] if rules.is_default_game else [f"The game is {rules.game_name}."]),
        f"You are seat {own} of {rules.players}"
        + (f", in a team with {' and '.join(partners)}." if partners else "."),
        f"Round {view.round + 1} {length}. Seat {view.dealer} is the dealer.",
        f"Cards not dealt yet: {view.pack_size}",
        f"Your hand: {_cards(hand)}",
        f"On the table: {_cards(view.table)}",
        f"Cards that you have not seen: {_cards(c for c in rules.cards if c not in seen)}",
        *(_tell_seat(view, seat, own) for seat in range(rules.players)),
    ]
    if view.last_capturer is not None:
        lines.append(f"Seat {view.last_capturer} captured last.")
    for number, history in enumerate([*view.earlier_rounds, view.history]):
        dealer = view.dealer - view.round + number
        # A game that was set up in mid-round lacks its first moves, so count back from the last.
        turns = view.turn if number == view.round else rules.turns
        seats = ((dealer + 1 + turn) % rules.players for turn in range(turns - len(history), turns))
        told = "; ".join(f"seat {seat}: {move}" for seat, move in zip(seats, history, strict=True))
        lines += [f"Moves of round {number + 1}: {told}"] if history else []
    return "\n".join(lines)


def _tell_seat(view: PublicState, seat: int, own: int) -> str:
    barred = " ".join(RANK_NAMES[rank] for rank in view.barred_ranks[seat])
    facts = [
        f"points {view.points[view.rules.side_of(seat)]}",
        *([f"sweeps {view.sweeps[view.rules.side_of(seat)]}"] if view.rules.sweep else []),
        f"cards in hand {view.hand_sizes[seat]}",
        *([f"cannot hold the ranks {barred}"] if barred and view.hand_sizes[seat] else []),
        f"captured {_cards(view.piles[seat])}",
    ]
    return f"Seat {seat}{' (you)' * (seat == own)}: {'; '.join(facts)}"


def _cards(cards: Iterable[int]) -> str:
    return names_of(cards) or "nothing"
