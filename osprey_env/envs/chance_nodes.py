"""A game in which each card dealt is a chance node with known probabilities, as solvers need.

The last seat deals first, so that seat 0 leads. A round's table is dealt first, and then each
seat's hand. Each is dealt in rising order, so that the tree holds a deal only once.
"""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from osprey_env.core.one_game.game import Game, View
from osprey_env.core.one_game.move import Move
from osprey_env.core.ruleset.definition import Limit
from osprey_env.core.ruleset.notation import NAMES, names_of, set_of
from osprey_env.core.ruleset.packs import count_fit_tables
from osprey_env.core.ruleset.rules import Rules
from osprey_env.support.errors import IllegalMove, OspreyError

TABLE = -1  # This is the recipient of a card that is dealt to the table.


@dataclasses.dataclass(frozen=True, slots=True)
class Node:
    """A node of the game tree. It is immutable, so copies of a state can share it."""

    game: Game  # During a deal, its new cards are placeholders for those that chance will pick.
    memories: tuple[str, ...]  # Each seat has a text of all that it has seen.
    recipients: tuple[int, ...] = ()  # During a deal, each card goes to a seat or to TABLE.
    dealt: tuple[int, ...] = ()  # These cards of the current deal have been dealt so far.

    @classmethod
    def root(cls, rules: Rules) -> "Node":
        game = Game(rules, seed=0, dealer=rules.players - 1)
        return cls(game, tuple(f"seat {seat}" for seat in range(rules.players)), _recipients(game))

    def __deepcopy__(self, _: object) -> "Node":
        return self

    @property
    def is_chance(self) -> bool:
        return bool(self.recipients)

    def cards_dealt_to(self, recipient: int) -> list[int]:
        return [
            card for card, to in zip(self.dealt, self.recipients, strict=False) if to == recipient
        ]

    def outcomes(self) -> list[tuple[int, float]]:
        """List each card that can come next, with a probability that makes deals equally likely."""
        recipient, game = self.recipients[len(self.dealt)], self.game
        own = self.cards_dealt_to(recipient)
        pool = game.rules.cards if not game.turn else itertools.chain(game.undealt, *game.hands)
        higher = sorted(c for c in pool if c not in self.dealt and c > max(own, default=-1))
        wanted = self.recipients.count(recipient) - len(own) - 1
        if recipient == TABLE:
            ways = [
                _count_opening_tables(game.rules, [*own, card], higher[at + 1 :], wanted)
                for at, card in enumerate(higher)
            ]
        else:
            ways = [math.comb(len(higher) - at - 1, wanted) for at in range(len(higher))]
        total = sum(ways)
        return [(card, count / total) for card, count in zip(higher, ways, strict=True) if count]

    def after(self, action: int) -> "Node":
        if self.recipients:
            return self._after_card(action)
        game, seat = self.game.clone(), self.game.seat
        move = game.step(action)
        if move is None:
            return Node(game, self.memories)
        has_new_hands = not game.is_over and game.pack_size != self.game.pack_size
        is_dealing = has_new_hands or game.round != self.game.round
        memories = tuple(f"{memory}\n{seat}: {move}" for memory in self.memories)
        return Node(game, memories, _recipients(game) if is_dealing else ())

    def knowledge_of(self, seat: int) -> str:
        """Return the seat's information state as a string."""
        if self.recipients:
            return self.memories[seat] + self._deal_seen_by(seat)
        named = self.game.view(seat).named
        return self.memories[seat] + (f"\nnamed: {names_of(named)}" if named else "")

    def _after_card(self, card: int) -> "Node":
        if card not in dict(self.outcomes()):
            raise IllegalMove(
                f"chance cannot deal {NAMES[card] if 0 <= card < len(NAMES) else card} now"
            )
        node = Node(self.game, self.memories, self.recipients, (*self.dealt, card))
        return node if len(node.dealt) < len(node.recipients) else node._completed()

    def _completed(self) -> "Node":
        game, seats = self.game.clone(), range(len(self.memories))
        hands = [self.cards_dealt_to(seat) for seat in seats]
        if not game.turn:
            table, held = self.cards_dealt_to(TABLE), [*itertools.chain(*hands)]
            game.deal_again([*held, *table, *sorted({*game.rules.cards} - {*self.dealt})])
        game.replace_hands(hands)
        return Node(game, tuple(self.memories[seat] + self._deal_seen_by(seat) for seat in seats))

    def _deal_seen_by(self, seat: int) -> str:
        table = f"\ntable: {names_of(self.cards_dealt_to(TABLE))}" * (TABLE in self.recipients)
        return f"{table}\nhand: {names_of(self.cards_dealt_to(seat))}"


def _recipients(game: Game) -> tuple[int, ...]:
    table = (TABLE,) * (0 if game.turn else game.rules.table_size)
    return table + tuple(seat for seat, size in enumerate(game.hand_sizes) for _ in range(size))


def _count_opening_tables(rules: Rules, chosen: list[int], others: list[int], wanted: int) -> int:
    """Count the ways to add `wanted` of the `others` to `chosen` within the table's limits."""
    limits = tuple(
        Limit(cards, most - (set_of(chosen) & cards).bit_count())
        for cards, most in rules.definition.table_limits
    )
    is_fit = all(limit.most >= 0 for limit in limits)
    return count_fit_tables(limits, set_of(others), wanted) if is_fit else 0


def first_dealer(view: View) -> int:
    return (view.dealer - view.round) % view.rules.players


def actions_to(view: View, rng: np.random.Generator) -> Iterator[int]:
    """Yield the actions from the root to a node that fits the view, with hidden cards resampled.

    The seats are renumbered so that the first dealer is the last seat.
    """
    rules, world = view.rules, view.sample(rng)
    rounds = [*view.earlier_rounds, view.history]
    if list(map(len, rounds)) != [rules.turns] * view.round + [view.turn]:
        raise OspreyError("OpenSpiel needs all the game's moves, and this one began in mid-round")
    for number, moves in enumerate(rounds):
        # List a card for each turn: first those played, then those still held, in any order.
        cards = [move.card for move in moves]
        undealt = world.undealt if number == view.round else ()
        if number == view.round:
            hands = [
                world.hands[(view.to_move + at) % rules.players] for at in range(rules.players)
            ]
            cards += [
                card for row in itertools.zip_longest(*hands) for card in row if card is not None
            ]
        yield from _actions_of_round(rules, number, cards, undealt, moves)
    yield from sorted(view.named, key=lambda card: (card not in view.hand, -card))


def _actions_of_round(
    rules: Rules, number: int, cards: list[int], undealt: Sequence[int], moves: Sequence[Move]
) -> Iterator[int]:
    players, size = rules.players, rules.players * rules.hand_size
    table = sorted({*rules.cards}.difference(cards, undealt))
    held, rest = cards[:size], [*cards[size:], *undealt]
    game = Game(rules, 0, deck=[*held, *table, *rest], dealer=(number - 1) % players)
    yield from table
    for turn in range(len(moves) + 1):
        if turn % size == 0 and turn < rules.turns:
            hands = [
                sorted(cards[turn : turn + size][(seat - number) % players :: players])
                for seat in range(players)
            ]
            yield from itertools.chain(*hands)
        if turn < len(moves):
            yield from game.spell(moves[turn])
            game.play(moves[turn])
