"""Drawing a position as text, for a terminal."""

import re
from collections.abc import Sequence

from osprey_env.core.one_game.game import Game, View
from osprey_env.core.ruleset.notation import NAMES, face_of, is_red
from osprey_env.rendering.scene import headline, seats_of

_CARDS_IN_A_ROW = 13
_RED, _BLACK, _PLAIN = "\x1b[31;107m", "\x1b[30;107m", "\x1b[0m"
_PLAIN_MARKS = str.maketrans(dict(zip("♣♦♥♠╭╮╰╯─│▶▒±", [*"cdhs++++-|>#", "+/-"], strict=True)))


def fitted(text: str, encoding: str | None) -> str:
    """Return the text as it is if the encoding can hold it, and otherwise with ASCII stand-ins."""
    try:
        text.encode(encoding or "utf-8")
    except UnicodeError:
        return text.translate(_PLAIN_MARKS).encode("ascii", "replace").decode()
    return text


def draw_text(
    position: Game | View, names: Sequence[str] | None = None, *, colour: bool = False
) -> str:
    lines = [headline(position), "Table", *_draw_cards(position.table, colour)]
    for seat in seats_of(position, names):
        title = f"{'▶' if seat.is_to_move else ' '} {seat.name} ({seat.notes()})"
        shown = [card for card in seat.cards if card is not None]
        lines += (
            [title, *_draw_cards(shown, colour)] if shown else [f"{title} {'▒ ' * len(seat.cards)}"]
        )
    return "\n".join(line.rstrip() for line in lines)


def coloured(line: str) -> str:
    """Text with each card's name, such as `10d`, shown as a small card."""

    def small_card(name: re.Match[str]) -> str:
        card = NAMES.index(name[0])
        return _painted("".join(face_of(card)), card, colour=True)

    return re.sub(rf"\b(?:{'|'.join(NAMES)})\b", small_card, line)


def _draw_cards(cards: Sequence[int], colour: bool) -> list[str]:
    lines = []
    for start in range(0, len(cards), _CARDS_IN_A_ROW):
        boxes = [_box(card, colour) for card in cards[start : start + _CARDS_IN_A_ROW]]
        lines += ["  " + " ".join(row) for row in zip(*boxes, strict=True)]
    return lines or ["  (empty)"]


def _box(card: int, colour: bool) -> list[str]:
    rank, suit = face_of(card)
    return [
        _painted(row, card, colour) for row in ("╭───╮", f"│{rank:<3}│", f"│{suit:>3}│", "╰───╯")
    ]


def _painted(text: str, card: int, colour: bool) -> str:
    return f"{_RED if is_red(card) else _BLACK}{text}{_PLAIN}" if colour else text
