"""The facts that the text, the picture and the page all show about a position."""

from collections.abc import Sequence
from typing import NamedTuple

from osprey_env.core.one_game.game import Game, View
from osprey_env.support.errors import printable


class Seat(NamedTuple):
    """The facts that a drawing shows about one seat."""

    name: str
    cards: tuple[int | None, ...]  # None stands for a card that lies face down.
    is_to_move: bool
    side: int
    is_in_team: bool
    pile_size: int
    sweeps: int | None  # It is None if sweeps do not score in this game.
    points: int
    is_dealer: bool

    def notes(self) -> str:
        """The line that stands beside the seat's name, such as `pile 6, points 2, dealer`."""
        notes = [
            *([f"team {self.side}"] if self.is_in_team else []),
            f"pile {self.pile_size}",
            *([] if self.sweeps is None else [f"sweeps {self.sweeps}"]),
            f"points {self.points}",
            *(["dealer"] if self.is_dealer else []),
        ]
        return ", ".join(notes)


def seats_of(position: Game | View, names: Sequence[str] | None = None) -> list[Seat]:
    """Describe each seat. A game shows every hand, and a view only its own."""
    rules, seats = position.rules, []
    mover = position.seat if isinstance(position, Game) else position.to_move
    for seat, size in enumerate(position.hand_sizes):
        if isinstance(position, Game):
            cards: tuple[int | None, ...] = position.hands[seat]
        else:
            cards = position.hand if seat == position.seat else (None,) * size
        side = rules.side_of(seat)
        seats.append(
            Seat(
                name=printable(names[seat]) if names else f"seat {seat}",
                cards=cards,
                is_to_move=seat == mover and not position.is_over,
                side=side,
                is_in_team=bool(rules.teams),
                pile_size=len(position.piles[seat]),
                sweeps=position.sweeps[side] if rules.sweep else None,
                points=position.points[side],
                is_dealer=seat == position.dealer,
            )
        )
    return seats


def headline(position: Game | View) -> str:
    rules = position.rules
    if position.is_over:
        return f"Game over: {' to '.join(map(str, position.points))}"
    length = f"of a game to {rules.target}" if rules.target else f"of {rules.rounds}"
    last = f"; last move: {position.history[-1]}" if position.history else ""
    game = "" if rules.is_default_game else f"{rules.definition.title}. "
    return f"{game}Round {position.round + 1} {length}, {position.pack_size} in the pack{last}"
