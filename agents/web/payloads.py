"""All that is ever sent to a browser about a game. A player's is made from their `View`."""

import contextlib
import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from agents.interactive.advice import MEANINGS, Advice, or_none
from agents.interactive.review import Review, Verdict
from agents.web.lobby import LiveGame
from osprey_env.core.one_game.game import Game, View
from osprey_env.core.one_game.move import Move
from osprey_env.core.ruleset.explanation import label_of
from osprey_env.core.ruleset.notation import NAMES
from osprey_env.core.ruleset.rules import ALLOWED, Rules
from osprey_env.rendering.commentary import side_names, tell_winners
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


class Showing(NamedTuple):
    """A game as a browser may see it. `person` is the seat of whoever plays it there."""

    review: Review
    person: int | None = None
    is_live: bool = False  # Whether it is played on this server.
    title: str = ""  # Of a stored game.

    @property
    def viewer(self) -> int | None:
        """The seat whose view is all that may be shown; None if nothing is secret."""
        return None if self.review.steps[-1].game.is_over else self.person


def of_step(showing: Showing, step: int | None = None) -> dict[str, Any]:
    """The scene after so many moves; by default, the latest."""
    review, viewer = showing.review, showing.viewer
    last = len(review.steps) - 1
    step = last if step is None else step
    game, move, lines, _ = review.steps[step]
    names, position = review.names, game if viewer is None else game.view(viewer)
    moves = position.legal_moves() if viewer is not None and step == last else []
    following = review.steps[step + 1].move if step < last else None
    return {
        "headline": showing.title
        + (f"{tell_winners(game, names)}." if game.is_over else headline(position)),
        "rules": _settings_of(position.rules),
        "table": _names(position.table),
        "seats": _seats(position, names),
        "sides": side_names(game.rules, names),
        "commentary": review.commentary[max(lines - _COMMENTARY_LINES, 0) : lines],
        "sheet": _sheet(review, step),
        "step": step,
        "steps": last,
        "turn": last,
        "is_over": position.is_over,
        "is_live": showing.is_live,
        "is_in_play": showing.is_live and not review.steps[last].game.is_over,
        "person": showing.person,
        "last": move and _last_move(showing, step - 1, move),
        "played": following and str(following),
        "moves": [*map(_move, moves)],
        "why_not": _why_not(moves),
    }


def of_live_game(live: LiveGame) -> dict[str, Any]:
    return of_step(showing_of(live))


def showing_of(live: LiveGame) -> Showing:
    return Showing(live.sitting.review, live.person, is_live=True)


def of_advice(advice: Advice, played: Move | None = None) -> dict[str, Any]:
    """The best few moves, and the one `played` wherever it ranks."""
    ranking = [
        {**_move(move), "estimate": or_none(estimate)}
        for place, (move, estimate) in enumerate(advice.ranking)
        if place < _ADVISED_MOVES or move == played
    ]
    unlisted = len(advice.ranking) - len(ranking)
    return of_unit(advice.unit) | {"ranking": ranking, "unlisted": unlisted}


def of_unit(unit: str) -> dict[str, Any]:
    return {"unit": unit, "meaning": MEANINGS.get(unit, MEANINGS["score"])}


def of_verdict(review: Review, step: int, verdict: Verdict) -> dict[str, Any]:
    """On the move that follows `step`."""
    game, move = review.steps[step].game, review.steps[step + 1].move
    figures = {name: or_none(figure) for name, figure in verdict._asdict().items()}
    return figures | {"step": step + 1, "seat": game.seat, "move": str(move)}


def _seats(position: Game | View, names: Sequence[str]) -> list[dict[str, Any]]:
    seats = []
    for number, seat in enumerate(seats_of(position, names)):
        side, pile = position.rules.side_of(number), len(position.piles[number])
        notes = seat.notes.removeprefix(f"team {side}, ")  # The page has a badge for that.
        own = {"cards": _names(seat.cards), "side": side, "pile": pile, "notes": notes}
        seats.append(seat._asdict() | own)
    return seats


def _last_move(showing: Showing, step: int, move: Move) -> dict[str, Any]:
    """With the hand that it was chosen from, if that is no secret."""
    before = showing.review.steps[step].game
    told = _move(move) | {"seat": before.seat, "table": _names(before.table)}
    if showing.viewer not in (None, before.seat):
        return told
    has_ranking = showing.review.movers[before.seat] is not None
    return told | {"hand": _names(before.view().hand), "has_own_ranking": has_ranking}


def _sheet(review: Review, step: int) -> dict[str, Any] | None:
    """If the last move ended a round. All the cards of a scored round are public."""
    game, names = review.steps[step].game, review.names
    if not (game.score_sheets or game.is_over):
        return None
    by_item = zip(game.rules.items.values(), zip(*game.score_sheets, strict=True), strict=False)
    return {
        "title": tell_winners(game, names) if game.is_over else f"Round {game.round} is over",
        "items": [
            {
                "label": name if name in NAMES else label_of(name, item),
                "sides": [each._asdict() for each in row],
            }
            for (name, item), row in by_item
        ],
        "points": game.points,
        "forfeit": None if game.forfeiter is None else review.commentary[-2],  # Before the result.
    }


def _why_not(moves: list[Move]) -> str | None:
    """Only the duty to capture ever bars a card of the hand."""
    if not moves or not moves[0].captured:
        return None
    return f"It captures nothing, and you must capture when you can, as with {moves[0]}."


def _names(cards: Iterable[int | None]) -> list[str | None]:
    return [None if card is None else NAMES[card] for card in cards]


def _move(move: Move) -> dict[str, Any]:
    return {"text": str(move), "card": NAMES[move.card], "captured": _names(move.captured)}
