"""Giving each game that this process meets its row of the engine's DEFINITIONS."""

import functools
import json
import threading
import zlib
from typing import NamedTuple

import numpy as np

from osprey_env.core.ruleset.definition import SWEEPS_ITEM, Definition
from osprey_env.core.ruleset.definition_reader import BUILT_IN
from osprey_env.core.ruleset.mechanics import (
    Deal,
    Mechanics,
    mechanics_of,
    nearest_built_in,
    whole_mechanics,
)
from osprey_env.core.ruleset.worths import BUILT_IN_WORTHS, Worths, derived_worths
from osprey_env.engine.cards import (
    ACES,
    ALL_CARDS,
    CARD_IDS,
    HIGHEST_VALUE,
    NUMBER_CARDS,
    RANKS,
    SET_BITS,
    SUITS,
)
from osprey_env.engine.definitions import DEFINITIONS, MAX_DEFINITIONS, SCORING_SETS, WAYS
from osprey_env.engine.encoding import CODES
from osprey_env.support.errors import OspreyError


class EngineForm(NamedTuple):
    """All that the engine is told of a game. Games that play alike have equal ones."""

    code: int  # An observation shows the game by this number.
    mechanics: Mechanics
    worths: Worths
    cards: int  # The engine may meet only these cards.


Entry = tuple[str | Definition, Deal | None]
"""A built-in game's name with None, since one row serves all its deals; or a definition's deal."""

ENTRIES: list[Entry] = []  # It has the entry of each row.
_ROWS: dict[Entry, int] = {}
_LOCK = threading.Lock()


@functools.lru_cache(maxsize=4096)
def engine_form(variant: str | Definition, deal: Deal | None) -> EngineForm:
    """A definition that plays like a built-in game gets that game's form."""
    if isinstance(variant, str):
        definition = BUILT_IN[variant]
        mechanics, worths = whole_mechanics(definition), BUILT_IN_WORTHS[variant]
        return EngineForm([*BUILT_IN].index(variant), mechanics, worths, definition.known_cards)
    assert deal is not None
    nearest, is_alike = nearest_built_in(variant, deal)
    if is_alike:
        return engine_form(nearest, None)
    mechanics = mechanics_of(variant, deal)
    # Stored networks have seen these codes, so the text that is hashed must not change.
    digest = zlib.crc32(json.dumps([deal.cards, *mechanics]).encode())
    code = len(BUILT_IN) + digest % (CODES - len(BUILT_IN))
    return EngineForm(code, mechanics, derived_worths(mechanics.items, deal.cards), deal.cards)


def row_of(variant: str | Definition, deal: Deal | None) -> int:
    """The game's row, which is filled in if the game is new."""
    entry = variant, None if isinstance(variant, str) else deal
    with _LOCK:
        if entry not in _ROWS:
            if len(ENTRIES) == MAX_DEFINITIONS:
                raise OspreyError(f"one process can play at most {MAX_DEFINITIONS:,} games")
            form, row = engine_form(*entry), DEFINITIONS[len(ENTRIES)]
            _write_rules(form, row)
            _write_worths(form.worths, row)
            _ROWS[entry] = len(ENTRIES)
            ENTRIES.append(entry)
        return _ROWS[entry]


def _write_rules(form: EngineForm, row: np.void) -> None:
    mechanics = form.mechanics
    for name in {*Mechanics._fields} - {"table_limits", "items"}:
        row[name] = getattr(mechanics, name)
    row["code"], row["known_cards"] = form.code, form.cards
    row["is_plain"] = not (mechanics.total or mechanics.clearers)
    row["clearable"] = NUMBER_CARDS | mechanics.clearers
    row["singles_first"] = mechanics.equal_first or mechanics.fewest_cards
    for rank in range(RANKS):
        row["matches"][SUITS * rank : SUITS * (rank + 1)] = _matches_of(rank, mechanics.total)
    row["limit_count"] = len(mechanics.table_limits)
    for number, limit in enumerate(mechanics.table_limits):
        row["limits"][number] = tuple(limit)

    items = (*mechanics.items, SWEEPS_ITEM)
    row["item_points"] = mechanics.item_points
    row["way_starts"] = [sum(item.way < way for item in items) for way in range(len(WAYS) + 1)]
    for record, item in zip(row["items"], items, strict=False):
        for name in ("way", "points", "then", "tie", "least"):
            record[name] = getattr(item, name)
        # The features know the race for the most cards by this set.
        record["cards"] = ALL_CARDS if item.cards == form.cards and not item.order else item.cards
        record["order"][: len(item.order)] = item.order


def _matches_of(rank: int, total: int) -> int:
    if total and rank < HIGHEST_VALUE:
        return ACES << SUITS * (total - rank - 2) & NUMBER_CARDS
    return ACES << SUITS * rank


def _write_worths(worths: Worths, row: np.void) -> None:
    for name, cards in zip(SCORING_SETS, worths.tracked.values(), strict=True):
        row[name] = cards
    row["point_worth"] = worths.point_worth
    ids, prizes = np.arange(CARD_IDS), row["prizes"][:CARD_IDS]
    prizes[:] = 1 << ids
    for number, (cards, worth) in enumerate(worths.terms.items()):
        row["worths"][number] = cards, worth
        prizes += worth * (cards >> ids & 1) << SET_BITS
    has_suit = np.arange(ACES + 1)[:, None] >> np.arange(SUITS) & 1
    row["singles"] = (prizes.reshape(RANKS, 1, SUITS) * has_suit).max(axis=2)


for _name in BUILT_IN:
    row_of(_name, None)
