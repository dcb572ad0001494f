"""Which packs and first tables a game allows."""

import contextlib
import functools
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn

from osprey_env.core.ruleset.card_sets import SETS, listed, nouns_of
from osprey_env.core.ruleset.definition import Definition, Limit
from osprey_env.core.ruleset.notation import NAMES, NotACard, distinct_ids, ids_in, names_of, set_of
from osprey_env.engine.cards import FACE_CARDS
from osprey_env.support.errors import OspreyError, brief

RAREST_FIT_TABLE = 10_000  # At least one first table in this many must be fit, or dealing is slow.
_MOST_STEPS = 100_000  # Counting the fit tables may take this many steps.


@contextlib.contextmanager
def advising_on(definition: Definition, pack: int) -> Iterator[None]:
    """If a card's name is refused inside, advise on the names that this pack has."""
    try:
        yield
    except NotACard as refusal:
        first, *_, last = (NAMES[card] for card in ids_in(pack))
        advice = f"write a rank and a suit, like {first} or {last}"
        if not definition.known_cards & FACE_CARDS:
            advice += (
                ". Coins are d, cups h, swords s and clubs c, and the jack, knight and king are 8, "
                "9 and 10"
            )
        raise NotACard(refusal.name, advice) from None


def checked_pack(definition: Definition, given: Any) -> int:
    """Read a pack from names, ids or one string of either. None gives the definition's own pack."""
    if given is None:
        return definition.cards
    if isinstance(given, int | bytes) or (isinstance(given, str) and given.strip().isdecimal()):
        raise OspreyError(f"cards must name each card of the pack, not {brief(given)}")
    if isinstance(given, str):
        words = re.findall(r"[^\s,;]+", given)
        given = [int(word) if re.fullmatch("[0-9]{1,3}", word) else word for word in words]
    with advising_on(definition, definition.cards):
        pack = set_of(distinct_ids("the pack", given))
    check_in_pack(definition, definition.known_cards, "cards", pack)
    return pack


def check_in_pack(definition: Definition, pack: int, where: str, cards: int) -> None:
    if outside := cards & ~pack:
        first = ids_in(outside & ~definition.known_cards or outside)[0]
        refuse_outside_pack(definition, where, NAMES[first])


def refuse_outside_pack(definition: Definition, where: str, word: str) -> NoReturn:
    if not SETS[word] & definition.known_cards:
        raise OspreyError(
            f"{where} has {word}, but {definition.title} has a pack of 40, whose jack, knight and "
            "king are named by their values: 8, 9 and 10"
        )
    raise OspreyError(f"{where} has {word}, which is not in this game's pack")


def check_dealable(
    definition: Definition, pack: int, players: int, hand_size: int, table_size: int
) -> None:
    """Refuse a pack that is too small for the first deal, or whose tables are seldom fit."""
    if pack.bit_count() < (needed := players * hand_size + table_size):
        raise OspreyError(
            f"a pack of {pack.bit_count()} is too small: {players} hands of {hand_size} and a "
            f"table of {table_size} need {needed} cards"
        )
    fit = count_fit_tables(definition.table_limits, pack, table_size)
    if fit * RAREST_FIT_TABLE < math.comb(pack.bit_count(), table_size):
        tables = f"a fit table of {table_size} less than once in {RAREST_FIT_TABLE:,} deals"
        raise OspreyError(
            f"this pack can give {tables if fit else f'no fit table of {table_size}'}: "
            f"{redeal_rule(definition, pack, table_size)}"
        )


def check_fit(definition: Definition, pack: int, table: int) -> None:
    if not is_fit(definition, table):
        rule = redeal_rule(definition, pack, table.bit_count())
        raise OspreyError(f"the table {names_of(ids_in(table))} is unfit: {rule}")


def is_fit(definition: Definition, table: int) -> bool:
    """Whether a round may start with this table. If it may not, the cards are dealt again."""
    return all((table & cards).bit_count() <= most for cards, most in definition.table_limits)


def binding_limits(limits: Iterable[Limit], pack: int, table_size: int) -> tuple[Limit, ...]:
    """The limits that a table from this pack could break, with only the pack's cards."""
    own = (Limit(cards & pack, most) for cards, most in limits)
    return tuple(limit for limit in own if limit.most < min(limit.cards.bit_count(), table_size))


@functools.lru_cache(maxsize=4096)
def count_fit_tables(table_limits: tuple[Limit, ...], pack: int, table_size: int) -> int:
    """In how many ways this many cards can be drawn from `pack` within the limits."""

    @functools.cache
    def count(limits: tuple[Limit, ...], cards: int, wanted: int) -> int:
        if not limits:
            return math.comb(cards.bit_count(), wanted)
        if count.cache_info().misses > _MOST_STEPS:
            raise OspreyError("the sets of table_limits overlap in too many ways; give fewer")
        # The cards that are in exactly the same sets as this one are drawn together.
        card, alike = limits[0].cards & -limits[0].cards, cards
        for limit in limits:
            alike &= limit.cards if limit.cards & card else ~limit.cards
        most = min(wanted, alike.bit_count(), *(each.most for each in limits if each.cards & card))
        ways, rest = 0, cards & ~alike
        for drawn in range(most + 1):
            left = (Limit(own, allowed - drawn * (own & card > 0)) for own, allowed in limits)
            others = count(binding_limits(left, rest, wanted - drawn), rest, wanted - drawn)
            ways += math.comb(alike.bit_count(), drawn) * others
        return ways

    smallest_first = sorted(table_limits, key=lambda limit: limit.cards.bit_count())
    return count(binding_limits(smallest_first, pack, table_size), pack, table_size)


def redeal_rule(definition: Definition, pack: int, table_size: int) -> str:
    """The rule on first tables in words, or nothing if every table from this pack is fit."""
    unfit = []
    for limit in definition.table_limits:
        if binding_limits([limit], pack, table_size):
            nouns = nouns_of(limit.cards, definition.known_cards, pack, plural=True)
            cards = nouns[0] if len(nouns) == 1 else f"of the {listed(nouns, 'and')}"
            unfit.append(f"more than {limit.most} {cards}" if limit.most else f"any {cards}")
    rule = f"{definition.title} deals again if the first table has {' or '.join(unfit)}"
    return rule if unfit else ""
