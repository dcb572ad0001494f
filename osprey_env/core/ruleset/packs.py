"""Which packs and first tables a variant allows."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from osprey_env.core.ruleset.notation import NAMES, NotACard, distinct_ids, ids_in, names_of, set_of
from osprey_env.engine.cards import CLUBS, FACE_CARDS, SUITS
from osprey_env.engine.variants import PRIME, SWEEPS, Item, Variant, items_of
from osprey_env.support.errors import OspreyError, brief


@contextlib.contextmanager
def advising_on(variant: Variant, pack: int) -> Iterator[None]:
    """If a card's name is refused inside, advise on the names that this pack has."""
    try:
        yield
    except NotACard as refusal:
        first, *_, last = (NAMES[card] for card in ids_in(pack))
        advice = f"write a rank and a suit, like {first} or {last}"
        if not variant.known_cards & FACE_CARDS:
            advice += (
                ". Coins are d, cups h, swords s and clubs c, and the jack, knight and king are 8, "
                "9 and 10"
            )
        raise NotACard(refusal.name, advice) from None


def checked_pack(variant: Variant, given: Any) -> int:
    """Read a pack from names, ids or one string of either. None gives the variant's own pack."""
    if given is None:
        return variant.cards
    if isinstance(given, int | bytes) or (isinstance(given, str) and given.strip().isdecimal()):
        raise OspreyError(f"cards must name each card of the pack, not {brief(given)}")
    if isinstance(given, str):
        words = re.findall(r"[^\s,;]+", given)
        given = [int(word) if re.fullmatch("[0-9]{1,3}", word) else word for word in words]
    with advising_on(variant, variant.cards):
        pack = set_of(distinct_ids("the pack", given))
    check_in_pack(variant, variant.known_cards, "cards", pack)
    return pack


def check_in_pack(variant: Variant, pack: int, where: str, cards: int) -> None:
    if not (outside := cards & ~pack):
        return
    if faces := outside & FACE_CARDS & ~variant.known_cards:
        raise OspreyError(
            f"{where} has {NAMES[ids_in(faces)[0]]}, but {variant.title} has a pack of 40, whose "
            "jack, knight and king are named by their values: 8, 9 and 10"
        )
    raise OspreyError(f"{where} has {NAMES[ids_in(outside)[0]]}, which is not in this game's pack")


def check_dealable(
    variant: Variant, pack: int, players: int, hand_size: int, table_size: int
) -> None:
    """Refuse a pack that is too small for the first deal, or whose every table is dealt again."""
    if pack.bit_count() < (needed := players * hand_size + table_size):
        raise OspreyError(
            f"a pack of {pack.bit_count()} is too small: {players} hands of {hand_size} and a "
            f"table of {table_size} need {needed} cards"
        )
    limits = variant.table_limits.values()
    unfit = sum(max((pack & limit.cards).bit_count() - limit.most, 0) for limit in limits)
    if pack.bit_count() - unfit < table_size:
        raise OspreyError(
            f"this pack can give no fit table of {table_size}: {redeal_rule(variant)}"
        )


def check_fit(variant: Variant, table: int) -> None:
    if not is_fit(variant, table):
        raise OspreyError(f"the table {names_of(ids_in(table))} is unfit: {redeal_rule(variant)}")


def is_fit(variant: Variant, table: int) -> bool:
    """Whether a round may start with this table. If it may not, the cards are dealt again."""
    return all((table & cards).bit_count() <= most for cards, most in variant.table_limits.values())


def redeal_rule(variant: Variant) -> str:
    """The variant's rule on first tables, in words."""
    limits = variant.table_limits.items()
    unfit = (f"more than {most} {name}" if most else f"any {name}" for name, (_, most) in limits)
    return f"{variant.title} deals again if the first table has {' or '.join(unfit)}"


def scoring_items(variant: Variant, pack: int, sweep: int) -> dict[int, tuple[str, Item]]:
    """The name and the item of all that can score with this pack, keyed by the engine's number."""
    numbered = enumerate(items_of(variant).items())
    return {
        number: (name, item) for number, (name, item) in numbered if _can_score(item, pack, sweep)
    }


def _can_score(item: Item, pack: int, sweep: int) -> bool:
    if item.way == PRIME:
        return all(pack & CLUBS << suit for suit in range(SUITS))
    return bool(sweep if item.way == SWEEPS else item.cards & pack)
