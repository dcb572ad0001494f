"""All that is ever sent to a browser about a game. A player's is made from their `View`."""

import collections
import contextlib
import itertools
from collections.abc import Sequence
from typing import Any

from agents.interactive.advice import Advice, or_none
from agents.web.lobby import LiveGame
from osprey_env.core.game import Game, View
from osprey_env.core.move import Move
from osprey_env.core.notation import NAMES
from osprey_env.core.rules import ALLOWED, Rules
from osprey_env.data.records import Record
from osprey_env.rendering.commentary import tell_record
from osprey_env.rendering.scene import headline, seats_of
from osprey_env.support.errors import OspreyError

_COMMENTARY_LINES = 80
_ADVISED_MOVES = 12


def of_form(rules: Rules) -> dict[str, Any]:
    """What the form for a new game offers, and the rules that it starts on."""
    allowed = dict(ALLOWED)
    seatings = {}
    for players, teams in itertools.product(allowed.pop("players"), [0, *allowed.pop("teams")]):
        with contextlib.suppress(OspreyError):
            seating = Rules(players, teams or None).seating
            seatings[f"{players},{teams}".removesuffix(",0")] = seating
    settings = {
        name: {"min": each[0], "max": each[-1]} if isinstance(each, range) else {"choices": each}
        for name, each in allowed.items()
    }
    return {
        "rules": _settings_of(rules),
        "variants": {name: _settings_of(Rules(variant=name)) for name in allowed["variant"]},
        "seatings": seatings,
        "settings": settings | {"cards": {}},
    }


def _settings_of(rules: Rules) -> dict[str, Any]:
    return vars(rules) | {"cards": rules.house_rules.get("cards")}


def of_live_game(live: LiveGame) -> dict[str, Any]:
    sitting = live.sitting
    position = sitting.game if live.person is None else sitting.game.view(live.person)
    moves = position.legal_moves() if live.person is not None else []
    return _scene(position, sitting.names, sitting.commentary) | {
        "turn": sitting.turns,
        "person": live.person,
        "moves": [_move(move) for move in moves],
    }


def of_record(record: Record, step: int) -> tuple[dict[str, Any], Game]:
    """The record after `step` moves, with every hand shown."""
    commentary: collections.deque[str] = collections.deque(maxlen=_COMMENTARY_LINES)
    for game, lines in itertools.islice(tell_record(record), step + 1):  # noqa: B007
        commentary += lines
    played = str(record.moves[step]) if step < len(record.moves) else None
    extras: dict[str, Any] = {"step": step, "steps": len(record.moves), "played": played}
    extras |= {"person": None, "moves": []}
    return _scene(game, record.names, list(commentary)) | extras, game


def of_advice(advice: Advice, played: str | None = None) -> dict[str, Any]:
    """The best few moves, and the one `played` wherever it ranks."""
    ranking = [
        {**_move(move), "estimate": or_none(estimate)}
        for place, (move, estimate) in enumerate(advice.ranking)
        if place < _ADVISED_MOVES or str(move) == played
    ]
    return {"unit": advice.unit, "ranking": ranking}


def _scene(
    position: Game | View, names: Sequence[str] | None, commentary: list[str]
) -> dict[str, Any]:
    seats = [
        seat._asdict() | {"cards": [None if card is None else NAMES[card] for card in seat.cards]}
        for seat in seats_of(position, names)
    ]
    return {
        "headline": headline(position),
        "explanation": position.rules.explain(),
        "is_over": position.is_over,
        "table": [NAMES[card] for card in position.table],
        "seats": seats,
        "commentary": commentary[-_COMMENTARY_LINES:],
    }


def _move(move: Move) -> dict[str, Any]:
    captured = [NAMES[card] for card in move.captured]
    return {"text": str(move), "card": NAMES[move.card], "captured": captured}
