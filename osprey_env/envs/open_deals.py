"""A game in which each card dealt is an event with a known chance, as game-tree solvers need.

The last seat deals first, so that seat 0 leads. A round's table comes first, and then each seat's
hand. The cards of each come in rising order, or the tree would grow by their permutations.
"""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from osprey_env.core.one_game.game import Game, View
from osprey_env.core.one_game.move import Move
from osprey_env.core.ruleset.notation import NAMES, names_of, set_of
from osprey_env.core.ruleset.rules import Rules
from osprey_env.support.errors import IllegalMove, OspreyError

TABLE = -1  # In place of the seat that gets a card.


@dataclasses.dataclass(frozen=True, slots=True)
class Node:
    """A point of the game. It never changes, so copies can share it."""

    game: Game  # During a deal, the engine has put cards of its own where the real ones will go.
    memories: tuple[str, ...]  # By seat: all that it has seen.
    takers: tuple[int, ...] = ()  # Who gets each card of the deal under way.
    dealt: tuple[int, ...] = ()  # Its cards so far.

    @classmethod
    def root(cls, rules: Rules) -> "Node":
        game = Game(rules, seed=0, dealer=rules.players - 1)
        return cls(game, tuple(f"seat {seat}" for seat in range(rules.players)), _takers(game))

    def __deepcopy__(self, _: Any) -> "Node":
        return self

    @property
    def is_chance(self) -> bool:
        return bool(self.takers)

    def cards_dealt_to(self, taker: int) -> list[int]:
        return [card for card, to in zip(self.dealt, self.takers, strict=False) if to == taker]

    def outcomes(self) -> list[tuple[int, float]]:
        """Each card that can come next, by the share of the deals that it leaves open."""
        taker, game = self.takers[len(self.dealt)], self.game
        own = self.cards_dealt_to(taker)
        pool = game.rules.cards if not game.turn else itertools.chain(game.undealt, *game.hands)
        higher = sorted(c for c in pool if c not in self.dealt and c > max(own, default=-1))
        wanted = self.takers.count(taker) - len(own) - 1
        if taker == TABLE:
            ways = [
                _fit_tables(game.rules, [*own, card], higher[at + 1 :], wanted)
                for at, card in enumerate(higher)
            ]
        else:
            ways = [math.comb(len(higher) - at - 1, wanted) for at in range(len(higher))]
        total = sum(ways)
        return [(card, count / total) for card, count in zip(higher, ways, strict=True) if count]

    def after(self, action: int) -> "Node":
        if self.takers:
            return self._after_card(action)
        game, seat = self.game.clone(), self.game.seat
        move = game.step(action)
        if move is None:
            return Node(game, self.memories)
        is_dealing = (
            not game.is_over and game.pack_size != self.game.pack_size
        ) or game.round != self.game.round
        memories = tuple(f"{memory}\n{seat}: {move}" for memory in self.memories)
        return Node(game, memories, _takers(game) if is_dealing else ())

    def knowledge_of(self, seat: int) -> str:
        """Its information state."""
        if self.takers:
            return self.memories[seat] + self._told_to(seat)
        named = self.game.view(seat).named
        return self.memories[seat] + (f"\nnamed: {names_of(named)}" if named else "")

    def _after_card(self, card: int) -> "Node":
        if card not in dict(self.outcomes()):
            raise IllegalMove(
                f"chance cannot deal {NAMES[card] if 0 <= card < len(NAMES) else card} now"
            )
        node = Node(self.game, self.memories, self.takers, (*self.dealt, card))
        return node if len(node.dealt) < len(node.takers) else node._completed()

    def _completed(self) -> "Node":
        game, seats = self.game.clone(), range(len(self.memories))
        hands = [self.cards_dealt_to(seat) for seat in seats]
        if not game.turn:
            table, held = self.cards_dealt_to(TABLE), [*itertools.chain(*hands)]
            game.deal_again([*held, *table, *sorted({*game.rules.cards} - {*self.dealt})])
        game.replace_hands(hands)
        return Node(game, tuple(self.memories[seat] + self._told_to(seat) for seat in seats))

    def _told_to(self, seat: int) -> str:
        table = f"\ntable: {names_of(self.cards_dealt_to(TABLE))}" * (TABLE in self.takers)
        return f"{table}\nhand: {names_of(self.cards_dealt_to(seat))}"


def _takers(game: Game) -> tuple[int, ...]:
    table = (TABLE,) * (0 if game.turn else game.rules.table_size)
    return table + tuple(seat for seat, size in enumerate(game.hand_sizes) for _ in range(size))


def _fit_tables(rules: Rules, chosen: list[int], others: list[int], wanted: int) -> int:
    """In how many ways `wanted` of the `others` make a fit table with the `chosen`."""
    taken, free, ways = set_of(chosen), set_of(others), [1]  # By the number of limited cards.
    for cards, most in rules.preset.table_limits.values():
        room, count = most - (taken & cards).bit_count(), (free & cards).bit_count()
        if room < 0:
            return 0
        ways = np.convolve(ways, [math.comb(count, more) for more in range(room + 1)]).tolist()
        free &= ~cards
    return sum(
        n * math.comb(free.bit_count(), wanted - used) for used, n in enumerate(ways[: wanted + 1])
    )


def first_dealer(view: View) -> int:
    return (view.dealer - view.round) % view.rules.players


def actions_to(view: View, rng: np.random.Generator) -> Iterator[int]:
    """From the root to a node that fits the view, with the hidden cards drawn afresh.

    Seats are turned so that the first dealer is the last.
    """
    rules, world = view.rules, view.sample(rng)
    rounds = [*view.earlier_rounds, view.history]
    if list(map(len, rounds)) != [rules.turns] * view.round + [view.turn]:
        raise OspreyError("OpenSpiel needs all the game's moves, and this one began in mid-round")
    for number, moves in enumerate(rounds):
        # Each turn's card, as far as the cards are dealt. Later hands are in any order.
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
