"""How a game captures and scores, in a form that is equal for definitions that play alike."""

import functools
import itertools
import operator
from collections.abc import Iterable
from typing import NamedTuple

from osprey_env.core.ruleset.card_sets import SETS
from osprey_env.core.ruleset.definition import Definition, Item, Limit
from osprey_env.core.ruleset.definition_reader import BUILT_IN
from osprey_env.core.ruleset.notation import RANK_NAMES, SUIT_LETTERS, set_of
from osprey_env.core.ruleset.packs import binding_limits
from osprey_env.engine.definitions import PRIME, RUN


class Deal(NamedTuple):
    """The settings that house rules can change."""

    cards: int
    hand_size: int
    table_size: int
    sweep: int


class Mechanics(NamedTuple):
    """The rest of a game, without its names. Its fields are those of a `Definition`."""

    total: int
    equal_first: bool
    fewest_cards: bool
    clearers: int
    last_card_sweeps: bool
    last_deal_sweeps: bool
    opening_sweeps: int
    table_limits: tuple[Limit, ...]
    items: tuple[Item, ...]  # They are in the engine's order.

    @property
    def item_points(self) -> int:
        return sum(item.most_points for item in self.items)


def usual_deal(definition: Definition) -> Deal:
    return Deal(*(getattr(definition, name) for name in Deal._fields))


def whole_mechanics(definition: Definition) -> Mechanics:
    """The mechanics as they are defined, whatever the deal."""
    settings = {name: getattr(definition, name) for name in Mechanics._fields if name != "items"}
    items = (item for _, item in definition.score)
    return Mechanics(**settings, items=_in_order(items))


@functools.lru_cache(maxsize=4096)
def mechanics_of(definition: Definition, deal: Deal) -> Mechanics:
    """The mechanics, without whatever cannot happen under this deal."""
    ranks = sum(SETS[rank] for rank in RANK_NAMES if SETS[rank] & deal.cards)
    clearers = definition.clearers & ranks
    # With no total, an equal card is the smallest group that there can be.
    is_implied = definition.fewest_cards and not (definition.total or clearers)
    limits = binding_limits(definition.table_limits, deal.cards, deal.table_size)
    return Mechanics(
        definition.total,
        definition.equal_first or is_implied,
        definition.fewest_cards,
        clearers,
        definition.last_card_sweeps and deal.sweep > 0,
        definition.last_deal_sweeps or not deal.sweep,
        definition.opening_sweeps if deal.table_size > 1 else 0,
        tuple(sorted(set(limits))),
        _in_order(filter(None, (within(deal.cards, item) for _, item in definition.score))),
    )


def within(pack: int, item: Item) -> Item | None:
    """The item with only the cards of this pack, or None if it cannot score with those."""
    order = tuple(itertools.takewhile(lambda card: pack >> card & 1, item.order))
    cards = set_of(order) if item.way == RUN else item.cards & pack
    count = sum(SETS[suit] & pack > 0 for suit in SUIT_LETTERS) if item.way == PRIME else len(order)
    if not cards or count < item.least:
        return None
    return item._replace(cards=cards, then=item.then & pack, order=order)


@functools.lru_cache(maxsize=4096)
def nearest_built_in(definition: Definition, deal: Deal) -> tuple[str, bool]:
    """The built-in game that is most like this one, and whether it is the same but for its deal."""
    own = mechanics_of(definition, deal)

    def distance(name: str) -> tuple[int, ...]:
        other, usual = mechanics_of(BUILT_IN[name], deal), usual_deal(BUILT_IN[name])
        return (
            bool(deal.cards & ~BUILT_IN[name].known_cards),
            bool(own.total) != bool(other.total),
            sum(map(operator.ne, own, other)) + len({*own.items} ^ {*other.items}),
            sum(map(operator.ne, deal, usual)),
            abs(deal.hand_size - usual.hand_size),
        )

    nearest = min(BUILT_IN, key=distance)
    return nearest, not any(distance(nearest)[:3])


def _in_order(items: Iterable[Item]) -> tuple[Item, ...]:
    """Stored networks and solutions depend on the order of the built-in games' races."""
    return tuple(sorted(items, key=lambda item: (item.way, -item.cards.bit_count(), item)))
