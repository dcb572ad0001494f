"""Which packs and first tables a variant allows."""

import re
from typing import Any

from osprey_env.core.ruleset.notation import NAMES, distinct_ids, ids_in, names_of, set_of
from osprey_env.engine.cards import CLUBS, FACE_CARDS, SUITS
from osprey_env.engine.variants import PRIME, SWEEPS, Item, Variant
from osprey_env.support.errors import OspreyError, brief


def checked_pack(variant: Variant, given: Any) -> int:
    """From names or ids, which may also come as one string."""
    if given is None:
        return variant.cards
    if isinstance(given, int | bytes) or (isinstance(given, str) and given.strip().isdecimal()):
        raise OspreyError(f"cards must name each card of the pack, not {brief(given)}")
    if isinstance(given, str):
        words = re.findall(r"[^\s,;]+", given)
        given = [int(word) if re.fullmatch("[0-9]{1,3}", word) else word for word in words]
    pack = set_of(distinct_ids("the pack", given))
    check_in_pack(variant, variant.known_cards, "cards", pack)
    return pack


def check_in_pack(variant: Variant, pack: int, where: str, cards: int) -> None:
    if not (outside := cards & ~pack):
        return
    if foreign := outside & FACE_CARDS & ~variant.known_cards:
        raise OspreyError(
            f"{where} has {NAMES[ids_in(foreign)[0]]}, but {variant.title} has a pack of 40, whose "
            "jack, knight and king are named by their values: 8, 9 and 10"
        )
    raise OspreyError(f"{where} has {NAMES[ids_in(outside)[0]]}, which is not in this game's pack")


def check_dealable(
    variant: Variant, pack: int, players: int, hand_size: int, table_size: int
) -> None:
    if pack.bit_count() < (needed := players * hand_size + table_size):
        raise OspreyError(
            f"a pack of {pack.bit_count()} is too small: {players} hands of {hand_size} and a "
            f"table of {table_size} need {needed} cards"
        )
    limits = variant.table_limits.values()
    unfit = sum(max((pack & limit.cards).bit_count() - limit.most, 0) for limit in limits)
    if pack.bit_count() - unfit < table_size:
        raise OspreyError(f"this pack can give no fit table of {table_size}: {fitness(variant)}")


def check_fit(variant: Variant, table: int) -> None:
    if not is_fit(variant, table):
        raise OspreyError(f"the table {names_of(ids_in(table))} is unfit: {fitness(variant)}")


def is_fit(variant: Variant, table: int) -> bool:
    return all((table & cards).bit_count() <= most for cards, most in variant.table_limits.values())


def fitness(variant: Variant) -> str:
    limits = variant.table_limits.items()
    unfit = (f"more than {most} {name}" if most else f"any {name}" for name, (_, most) in limits)
    return f"{variant.title} deals again if the first table has {' or '.join(unfit)}"


def can_score(item: Item, pack: int, sweep: int) -> bool:
    if item.way == PRIME:
        return all(pack & CLUBS << suit for suit in range(SUITS))
    return bool(sweep if item.way == SWEEPS else item.cards & pack)
