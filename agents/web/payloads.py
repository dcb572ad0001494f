"""All that is ever sent to a browser about a game. A player gets only what their `View` holds."""

import contextlib
import itertools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from agents.interactive.advice import (
    ASKED_TIMES,
    MEANINGS,
    Advice,
    gives_figures,
    move_fields,
    or_none,
)
from agents.interactive.walkthrough import Verdict, Walkthrough
from agents.web.advisers import advisers_on, solves_another_game, usual_adviser, warning_of
from agents.web.lobby import LiveGame, Lobby
from osprey_env.core.one_game.move import Move
from osprey_env.core.players.player import Player
from osprey_env.core.ruleset.definition_reader import BUILT_IN
from osprey_env.core.ruleset.explanation import label_of
from osprey_env.core.ruleset.notation import NAMES
from osprey_env.core.ruleset.rules import ALLOWED, Rules
from osprey_env.rendering.commentary import side_names, tell_forfeit, tell_leftovers, tell_winners
from osprey_env.rendering.scene import Seat, headline, seats_of
from osprey_env.support.checks import one_of
from osprey_env.support.errors import OspreyError

_COMMENTARY_LINES = 80
_ADVISED_MOVES = 12

Payload: TypeAlias = dict[str, object]  # It is sent to the page as a JSON object.


def of_form(rules: Rules, variants: Mapping[str, Any], agents: Mapping[str, Player]) -> Payload:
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
    own = next(key for key, variant in variants.items() if variant == rules.variant)
    # The table that the server started with may be the only one that fits its own game.
    usual = {
        key: rules if key == own and key not in BUILT_IN else Rules(variant=each)
        for key, each in variants.items()
    }
    titles = {key: each.definition.title for key, each in usual.items()}
    return {
        "rules": _settings_of(rules, own),
        "variants": {key: _settings_of(each, key) for key, each in usual.items()},
        "usual_targets": {key: each.definition.usual_target for key, each in usual.items()},
        "traditions": {key: _tradition_of(each) for key, each in variants.items()},
        "agents_for": {
            key: [name for name, player in agents.items() if not solves_another_game(player, each)]
            or [*agents]
            for key, each in (usual | {own: rules}).items()
        },
        "seatings": seatings,
        "settings": settings | {"variant": {"choices": titles}, "cards": {}},
    }


def _settings_of(rules: Rules, variant: object) -> Payload:
    return vars(rules) | {"variant": variant, "cards": rules.house_rules.get("cards")}


def _tradition_of(variant: Any) -> str:
    """The built-in game whose pack and words the page shows."""
    return variant if isinstance(variant, str) else variant["base"]


class ShownGame(NamedTuple):
    """A game as a browser may see it. `person` is the seat of whoever plays it there."""

    walkthrough: Walkthrough
    offered: Mapping[str, Player]
    person: int | None = None
    is_live: bool = False  # It is True if the game is played on this server, not read from a file.
    title: str = ""  # Only a game from a file has a title.
    identity: str = ""  # It changes if the file comes to hold another game in this one's place.

    def adviser(self, name: str) -> Player:
        advisers = advisers_on(self.walkthrough, self.offered)
        return advisers[one_of("the agent", name, advisers)]

    @property
    def viewer(self) -> int | None:
        """The seat whose view is all that may be shown, or None if nothing is secret."""
        return None if self.walkthrough.steps[-1].game.is_over else self.person


def of_step(shown: ShownGame, step: int | None = None) -> Payload:
    """The scene after `step` moves. By default it is the latest."""
    walkthrough, viewer = shown.walkthrough, shown.viewer
    last = len(walkthrough.steps) - 1
    step = last if step is None else step
    game, move, lines, _ = walkthrough.steps[step]
    names, position = walkthrough.names, game if viewer is None else game.view(viewer)
    moves = position.legal_moves() if viewer is not None and step == last else []
    following = walkthrough.steps[step + 1].move if step < last else None
    return {
        "headline": shown.title
        + (f"{tell_winners(game, names)}." if game.is_over else headline(position)),
        "rules": _settings_of(position.rules, position.rules.variant),
        "tradition": _tradition_of(position.rules.variant),
        "table": _names(position.table),
        "seats": [*map(_seat, seats_of(position, names))],
        "sides": side_names(game.rules, names),
        "commentary": walkthrough.commentary[max(lines - _COMMENTARY_LINES, 0) : lines],
        "sheet": _sheet(walkthrough, step),
        "step": step,
        "steps": last,
        "is_over": position.is_over,
        "is_live": shown.is_live,
        "is_in_play": shown.is_live and not walkthrough.steps[last].game.is_over,
        "person": shown.person,
        "last": move and _last_move(shown, step - 1, move),
        "notes": _notes(shown, step),
        "played": following and str(following),
        "moves": [*map(_move, moves)],
        "why_not": _why_not(moves),
        "identity": shown.identity,
        **_agents(shown, position.rules),
    }


def of_live_game(live: LiveGame, lobby: Lobby) -> Payload:
    return of_step(shown_game_of(live, lobby))


def shown_game_of(live: LiveGame, lobby: Lobby) -> ShownGame:
    return ShownGame(live.session.walkthrough, lobby.agents, live.person, is_live=True)


def of_advice(advice: Advice, played: Move | None = None) -> Payload:
    """The best few moves, and the one `played` wherever it ranks."""
    ranking = [
        {**_move(move), **move_fields(advice, move, estimate)}
        for place, (move, estimate) in enumerate(advice.ranking)
        if place < _ADVISED_MOVES or move == played
    ]
    unlisted = len(advice.ranking) - len(ranking)
    facts = {"ranking": ranking, "unlisted": unlisted, "is_exact": advice.is_exact}
    return of_unit(advice.unit) | facts


def of_unit(unit: str) -> Payload:
    return {"unit": unit, "meaning": MEANINGS.get(unit, MEANINGS["score"])}


def of_verdict(walkthrough: Walkthrough, step: int, verdict: Verdict) -> Payload:
    """The verdict on the move that follows `step`."""
    game, move = walkthrough.steps[step].game, walkthrough.steps[step + 1].move
    values = verdict._asdict() | {"loss": or_none(verdict.loss), "chance": or_none(verdict.chance)}
    return values | {"step": step + 1, "seat": game.seat, "move": str(move)}


def _agents(shown: ShownGame, rules: Rules) -> Payload:
    """The advisers to choose from, and the warnings about them and about the seats' agents."""
    walkthrough = shown.walkthrough
    advisers = advisers_on(walkthrough, shown.offered)
    warnings = (warning_of(*mover, rules) for mover in walkthrough.movers if mover)
    return {
        "advisers": [
            {
                "name": name,
                "warning": warning_of(name, player, rules),
                "can_play": not solves_another_game(player, rules),
            }
            for name, player in advisers.items()
        ],
        "is_reviewed": bool(walkthrough.reviewers),
        "usual_adviser": usual_adviser(walkthrough, advisers),
        "warnings": [*dict.fromkeys(filter(None, warnings))],
    }


def _seat(seat: Seat) -> Payload:
    return {
        "name": seat.name,
        "cards": _names(seat.cards),
        "is_to_move": seat.is_to_move,
        "points": seat.points,
        "sweeps": seat.sweeps,
        "is_dealer": seat.is_dealer,
        "side": seat.side,
        "pile": seat.pile_size,
    }


def _last_move(shown: ShownGame, step: int, move: Move) -> Payload:
    """Describe the move made after `step`, with the mover's hand if the viewer may see that."""
    before = shown.walkthrough.steps[step].game
    told = _move(move) | {"seat": before.seat, "table": _names(before.table)}
    if shown.viewer not in (None, before.seat):
        return told
    mover = shown.walkthrough.movers[before.seat]
    return told | {
        "hand": _names(before.view().hand),
        "questions": ASKED_TIMES if mover else 0,
        "gives_figures": mover is not None and gives_figures(mover.player),
        "doubt": shown.walkthrough.doubts[before.seat],
    }


def _notes(shown: ShownGame, step: int) -> list[Payload]:
    """What was said with the move that led to `step`, and with a forfeit there.

    A note may name hidden cards, so a person at the table sees none until the game is over.
    """
    walkthrough = shown.walkthrough
    is_forfeit = walkthrough.steps[step].game.forfeiter is not None
    steps = [] if shown.viewer is not None else [step - 1, *[step] * is_forfeit]
    return [
        {
            "name": walkthrough.names[walkthrough.steps[each].game.seat],
            "text": walkthrough.notes[each],
        }
        for each in steps
        if each in walkthrough.notes
    ]


def _sheet(walkthrough: Walkthrough, step: int) -> Payload | None:
    """The score sheet, or None unless this step ended a round or the game.

    It gives no secret away, since all the cards of a scored round are public.
    """
    (game, move, *_), names = walkthrough.steps[step], walkthrough.names
    if not (game.score_sheets or game.is_over):
        return None
    by_item = zip(game.rules.items.values(), zip(*game.score_sheets, strict=True), strict=False)
    return {
        "title": tell_winners(game, names) if game.is_over else f"Round {game.round} is over",
        "items": [
            {
                "name": name,
                "label": name if name in NAMES else label_of(name, item),
                "sides": [
                    each._asdict() | {"tie_break": game.tie_breaks(side).get(name)}
                    for side, each in enumerate(row)
                ],
            }
            for (name, item), row in by_item
        ],
        "points": game.points,
        "leftovers": tell_leftovers(walkthrough.steps[step - 1].game.view(), move, names)
        if move and game.score_sheets
        else None,
        "forfeit": None
        if game.forfeiter is None
        else tell_forfeit(game, names, walkthrough.cause_of_forfeit),
    }


def _why_not(moves: list[Move]) -> str | None:
    """Say why a card with no legal move cannot be played, if the hand can have such a card.

    The duty to capture is the only rule that ever bars a card.
    """
    if not moves or not moves[0].captured:
        return None
    return f"It captures nothing, and you must capture when you can, as with {moves[0]}."


def _names(cards: Iterable[int | None]) -> list[str | None]:
    return [None if card is None else NAMES[card] for card in cards]


def _move(move: Move) -> Payload:
    return {"text": str(move), "card": NAMES[move.card], "captured": _names(move.captured)}
