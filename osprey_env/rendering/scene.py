"""What a drawing shows, whatever its medium."""

from collections.abc import Sequence
from typing import NamedTuple

from osprey_env.core.one_game.game import Game, View
from osprey_env.support.errors import printable


class Seat(NamedTuple):
    name: str
    cards: tuple[int | None, ...]  # None is face down.
    is_to_move: bool
    notes: str


def seats_of(position: Game | View, names: Sequence[str] | None = None) -> list[Seat]:
    """A game shows every hand, and a view only its own."""
    rules, seats = position.rules, []
    mover = position.seat if isinstance(position, Game) else position.to_move
    for seat, size in enumerate(position.hand_sizes):
        if isinstance(position, Game):
            cards: tuple[int | None, ...] = position.hands[seat]
        else:
            cards = position.hand if seat == position.seat else (None,) * size
        notes = [
            *([f"team {rules.side_of(seat)}"] if rules.teams else []),
            f"pile {len(position.piles[seat])}",
            *([f"sweeps {position.sweeps[rules.side_of(seat)]}"] if rules.sweep else []),
            f"points {position.points[rules.side_of(seat)]}",
            *(["dealer"] if seat == position.dealer else []),
        ]
        name = printable(names[seat]) if names else f"seat {seat}"
        seats.append(Seat(name, cards, seat == mover and not position.is_over, ", ".join(notes)))
    return seats


def headline(position: Game | View) -> str:
    rules = position.rules
    if position.is_over:
        return f"Game over: {' to '.join(map(str, position.points))}"
    length = f"to {rules.target} points" if rules.target else f"of {rules.rounds}"
    last = f"; last move: {position.history[-1]}" if position.history else ""
    game = "" if rules.is_classic else f"{rules.preset.title}. "
    return f"{game}Round {position.round + 1} {length}, {position.pack_size} in the pack{last}"
