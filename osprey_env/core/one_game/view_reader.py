"""Rebuilding a view from its JSON values.

Kernels check no bounds, so the values are never copied into a state. The view's moves are played
again in a game that fits it, and the result must give the same values.
"""

import dataclasses
import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from osprey_env.core.one_game.move import Move, code_of
from osprey_env.core.one_game.placement import all_placed, cards_in, moments_of, set_sweeps
from osprey_env.core.ruleset.notation import NAMES, set_of
from osprey_env.core.ruleset.rules import Rules, stored_rules
from osprey_env.support.checks import whole_number
from osprey_env.support.errors import OspreyError, brief
from osprey_env.support.settings import validated

if TYPE_CHECKING:
    from osprey_env.core.one_game.game import Game, View


@dataclasses.dataclass(frozen=True)
class _Move:
    seat: int
    card: str
    captured: list[str]

    @property
    def move(self) -> Move:
        return Move(self.card, self.captured)


@dataclasses.dataclass(frozen=True)
class _Fields:
    """The fields of `View.as_dict` from which the others follow."""

    rules: dict[str, Any]
    seat: int
    dealer: int
    round: int
    turn: int
    hand: list[str]
    named: list[str]
    table: list[str]
    piles: list[list[str]]
    barred_ranks: list[list[str]]
    last_capturer: int | None
    points: list[int]
    sweeps: list[int]
    history: list[_Move]
    earlier_rounds: list[list[_Move]]
    forfeiter: int | None


def read_view(given: Mapping[str, Any], game_type: type["Game"]) -> "View":
    if not isinstance(given, Mapping):
        raise OspreyError(f"a view must be a dict, as from view.as_dict(), not {brief(given)}")
    fields = validated(
        _Fields, {name: given[name] for name in _Fields.__match_args__ if name in given}
    )
    rules = stored_rules(fields.rules)
    whole_number("seat", fields.seat, 0, rules.players - 1)
    whole_number("turn", fields.turn, len(fields.history), rules.turns)
    whole_number("round", fields.round, 0, rules.most_rounds - 1)
    lists: Any = fields.piles, fields.barred_ranks, fields.points, fields.earlier_rounds
    if [*map(len, lists)] != [rules.players, rules.players, rules.sides, fields.round]:
        raise OspreyError(
            "a view needs each seat's cards, each side's points and each round's moves"
        )

    # The game is played as one of a single round, and gets its true length and points afterwards.
    game = _start(fields, dataclasses.replace(rules, rounds=1, target=None), game_type)
    for each in fields.history:
        game.play(each.move)
    set_sweeps(game._state, rules, fields.sweeps)
    for card in sorted(cards_in(rules, "named", fields.named), key=lambda c: (c in game.table, -c)):
        game.step(card)
    if fields.forfeiter is not None:
        game.forfeit()
    state = game._state
    state["rounds"], state["target"], state["round"] = (
        rules.most_rounds,
        rules.target or 0,
        fields.round,
    )
    points = [whole_number("points", each, 0, rules.most_points) for each in fields.points]
    state["points"][0, : rules.sides] = points
    earlier = ([code_of(each.move) for each in moves] for moves in fields.earlier_rounds)
    game._past = tuple(np.array(codes, np.int64).tobytes() for codes in earlier)

    view = game.view(fields.seat)
    for name, value in view.as_dict().items():
        if name != "rules" and given.get(name, value) != value:
            raise OspreyError(f"the view's {name} does not fit the rest of it")
    return view


def _start(fields: _Fields, rules: Rules, game_type: type["Game"]) -> "Game":
    """A game that fits the view, as it was before the first move that the history has."""
    moves, size = [each.move for each in fields.history], rules.players * rules.hand_size
    # Cards are dealt in the order of the turns, so each turn from here on can be given a card.
    first, dealer = (
        fields.turn - len(moves),
        whole_number("dealer", fields.dealer, 0, rules.players - 1),
    )
    coming = [move.card for move in moves] + _unplayed(fields, rules)
    if not first:
        table = sorted({*rules.cards} - {*coming})
        return game_type(rules, 0, deck=[*coming[:size], *table, *coming[size:]], dealer=dealer)
    held, undealt = coming[: size - first % size], coming[size - first % size :]
    hands = [
        held[(seat - dealer - 1 - first) % rules.players :: rules.players]
        for seat in range(rules.players)
    ]
    moved = {card for move in moves for card in (move.card, *move.captured)}
    piles = [{*cards_in(rules, "a pile", pile)} - moved for pile in fields.piles]
    table = sorted({*rules.cards}.difference(coming, *piles))
    capturer = None if any(move.captured for move in moves) else fields.last_capturer
    return game_type.from_position(
        rules, hands, table, piles=piles, pack=undealt, dealer=dealer, last_capturer=capturer
    )


def _unplayed(fields: _Fields, rules: Rules) -> list[int]:
    """A card for each turn to come: the viewer's own, or an unseen one that the seat may hold."""
    from scipy.optimize import linear_sum_assignment  # noqa: PLC0415 (It is slow to import.)

    shown = {"the hand": fields.hand, "the table": fields.table}
    shown |= {f"seat {seat}'s pile": pile for seat, pile in enumerate(fields.piles)}
    places = {where: set_of(cards_in(rules, where, cards)) for where, cards in shown.items()}
    seen = all_placed(rules, places) & ~places["the hand"]
    cards = [card for card in rules.cards if not seen >> card & 1]
    if len(cards) != rules.turns - fields.turn:
        raise OspreyError("the view's turn does not fit the rest of it")
    held = sum(moments_of(rules)[fields.turn].hand_sizes) if cards else 0
    misfits = np.zeros((len(cards), len(cards)))
    for place, (column, card) in itertools.product(range(len(cards)), enumerate(cards)):
        seat = (fields.dealer + 1 + fields.turn + place) % rules.players
        is_barred = place < held and NAMES[card][:-1] in fields.barred_ranks[seat]
        is_own = place < held and seat == fields.seat
        misfits[place, column] = is_barred or is_own != bool(places["the hand"] >> card & 1)
    return [cards[column] for column in linear_sum_assignment(misfits)[1]]
