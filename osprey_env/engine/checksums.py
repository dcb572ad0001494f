"""Checksums for games that are kept in someone else's arrays, where anything may happen to them.

Kernels check no bounds, so a game must pass `verify` before any other kernel sees it.
"""

from typing import Annotated

import numpy as np

from osprey_env.engine.actions import NO_ACTION
from osprey_env.engine.batch import FORFEIT, Slots, allows, fetch_ahead
from osprey_env.engine.listing import move_at
from osprey_env.engine.state import NO_MOVE, STATE, States, start_of
from osprey_env.jit.compiler import kernel
from osprey_env.jit.intrinsics import as_record, copy
from osprey_env.jit.signatures import ArrayOf, Bools, Ints, Record

# Each game has a trailer: its checksum, and the page of its moves that is being shown.
TRAILER = np.dtype([("checksum", np.int64), ("page", np.int64)])
Trailers = Annotated[np.ndarray, ArrayOf(TRAILER)]

_STATE_BYTES = STATE.itemsize
_COUNT = _STATE_BYTES // 4
_WORDS = np.dtype([("words", np.uint32, (_COUNT,))])
_WEIGHTS = np.random.default_rng(0).integers(2**32, size=_COUNT, dtype=np.uint32) | 1
_VARIANT_WEIGHT = int(_WEIGHTS[start_of("variant") // 4])
_OTHER_WEIGHTS = tuple((np.random.default_rng(1).integers(2**62, size=3) | 1).tolist())


@kernel
def _checksum(salt: int, states: States, game: int, slot: Record, page: int) -> int:
    """A multilinear hash. It always notices a change to one word, and nearly always any other.

    It leaves out `variant`, which may differ between two processes that play the same game.
    """
    words, total = as_record(states[game:], _WORDS).words, np.uint64(0)
    for place in range(_COUNT):
        total += np.uint64(words[place]) * np.uint64(_WEIGHTS[place])
    salt -= states[game].variant * _VARIANT_WEIGHT
    first, second, third = _OTHER_WEIGHTS
    return salt + np.int64(total) + first * slot.legal + second * slot.deck_number + third * page


@kernel
def write(salt: int, states: States, slots: Slots, trailers: Trailers) -> None:
    """`salt` stands for the rules and the layout, so that a game of other ones fails too."""
    for game, own in enumerate(trailers):
        own.checksum = _checksum(salt, states, game, slots[game], own.page)


@kernel
def verify(
    salt: int, stand_in: States, states: States, slots: Slots, trailers: Trailers, is_damaged: Bools
) -> None:
    """Replace each damaged game by `stand_in[0]`, which must be a finished one."""
    for game, own in enumerate(trailers):
        fetch_ahead(states, game, _STATE_BYTES)
        is_damaged[game] = own.checksum != _checksum(salt, states, game, slots[game], own.page)
        states[game].variant = stand_in[0].variant
        if is_damaged[game]:
            copy(states[game], stand_in[0])
            slots[game].legal = own.page = 0


@kernel
def read_actions(
    has_pages: bool, states: States, slots: Slots, trailers: Trailers, is_idle: Bools, choices: Ints
) -> None:
    """Turn any numbers in `choices` into what `advance` takes. An illegal action forfeits."""
    for game, action in enumerate(choices):
        if is_idle[game] or not slots[game].legal:
            choices[game] = NO_ACTION
        elif has_pages:
            choices[game] = move_at(states[game], trailers[game].page, action)
            trailers[game].page = trailers[game].page + 1 if choices[game] == NO_MOVE else 0
        elif not allows(slots[game].legal, action):
            choices[game] = FORFEIT
