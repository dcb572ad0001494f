"""Pickling the engine's arrays, so that they mean the same to the process that loads them.

A state names its game by a row that is this process's own, so the definitions go with it.

An unpickled array also gets the engine's own dtype object back. Numba remembers the first dtype
object that it meets. On every call, it compares an equal copy with that object one field at a time,
which takes longer than a move does. Pickling makes such copies, and so does `np.concatenate`.
"""

from typing import Any

import numpy as np

from osprey_env.core.ruleset import registry
from osprey_env.core.ruleset.definition import Definition
from osprey_env.core.ruleset.definition_reader import BUILT_IN, from_json
from osprey_env.core.ruleset.mechanics import Deal
from osprey_env.engine import single
from osprey_env.engine.batch import SHARED, SLOT
from osprey_env.engine.cards import ALL_CARDS, CARD_IDS, SET_BITS
from osprey_env.engine.state import CLASSIC_GAME, NO_MOVE, STATE, TURN_BITS

_Attributes = dict[str, object]
_OWN = {dtype: dtype for dtype in (STATE, SLOT, SHARED)}
_DEFINITIONS = "definitions by row"
# Pickles of 0.3.0 and earlier have these names for a field of STATE and for slots of `Game`.
_RENAMED = {
    "is_wide": "has_extended_encoding",
    "_is_wide": "_has_extended_encoding",
    "_just_scored": "just_scored",
}


def attributes_of(instance: object) -> _Attributes:
    """A `__getstate__` for a class that holds the engine's records, with or without slots."""
    attributes, definitions = _merged(object.__getstate__(instance)), {}
    for value in attributes.values():
        if isinstance(value, np.ndarray) and value.dtype == STATE:
            for row in set(value["variant"].tolist()).difference(range(len(BUILT_IN))):
                definition, deal = registry.ENTRIES[row]
                assert isinstance(definition, Definition) and deal
                definitions[row] = definition.text, tuple(deal)
    return attributes | ({_DEFINITIONS: definitions} if definitions else {})


def restore(instance: object, state: object) -> None:
    """The `__setstate__` that goes with `attributes_of`."""
    attributes = _merged(state)
    if "_past_moves" in attributes:
        attributes = _from_first_game(attributes)
    definitions: Any = attributes.pop(_DEFINITIONS, {})
    rows = {
        old: registry.row_of(from_json(text), Deal(*deal))
        for old, (text, deal) in definitions.items()
    }
    for name, value in attributes.items():
        if isinstance(value, np.ndarray) and value.dtype.names:
            value = with_own_dtype(value)
            if value.dtype == STATE and any(old != new for old, new in rows.items()):
                value = value.copy()  # Another object of the same pickle may share the array.
                value["variant"] = [rows.get(row, row) for row in value["variant"].tolist()]
        object.__setattr__(instance, _RENAMED.get(name, name), value)


def _merged(state: Any) -> _Attributes:
    return dict(state) if isinstance(state, dict) else (state[0] or {}) | state[1]


def with_own_dtype(old: np.ndarray) -> np.ndarray:
    """The records with the engine's dtype. States of 0.3.0 and earlier have another layout."""
    names = set(old.dtype.names or ())
    if not names & {"sum_capturers", "history"}:
        return old.view(_OWN.get(old.dtype) or old.dtype)
    states = np.zeros(len(old), STATE)
    if "history" in names:
        _from_first_states(old, states)
        names -= {"history", "deck"}
    for name in names - {"spare", "sum_capturers"}:
        states[_RENAMED.get(name, name)] = old[name]
    for index, table in enumerate(states["table"].tolist()):
        single.lay_out(states[index:], table)
    return states


def _from_first_states(old: np.ndarray, states: np.ndarray) -> None:
    """Fill in the fields that 0.1.0 lacked. It had only the classic game, and listed its moves."""
    states[["cards", "variant", "hand_size", "table_size", "sweep"]] = CLASSIC_GAME
    states["deck"] = old["deck"][:, :CARD_IDS]
    states["turns"] = turns = old["history"].shape[1]
    states["played"] = NO_MOVE
    states["played"][:, :turns] = old["history"] >> SET_BITS
    captured = np.where(old["history"] == NO_MOVE, 0, old["history"] & ALL_CARDS)
    marks = np.arange(1, turns + 1)[:, None] >> np.arange(TURN_BITS) & 1
    states["captured_on"] = captured @ marks  # No card is captured twice, so a sum is a union.


def _from_first_game(old: dict[str, Any]) -> _Attributes:
    """A `Game` of 0.1.0 knew the moves of earlier rounds only if it knew their decks."""
    state = old["_state"][0]
    past = tuple(np.array(codes).tobytes() for codes in old.pop("_past_moves"))
    return old | {
        "_past": past or (b"",) * state["round"].item(),
        "_moves": [code for code in state["history"].tolist() if code != NO_MOVE],
        "_has_extended_encoding": False,
    }
