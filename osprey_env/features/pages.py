"""The observation of `actions="moves"`: a position, and then each move on one page of its list."""

import numpy as np

from osprey_env.engine.listing import PLACES, list_page
from osprey_env.engine.moves import MAX_MOVES
from osprey_env.engine.state import State, States
from osprey_env.features.card_inputs import CARD_INPUT_COUNT, SHARED_CARD_INPUTS
from osprey_env.features.move_features import (
    FEATURE_COUNT,
    FEATURE_COUNTS,
    POSITION_COUNT,
    describe_move,
    describe_position,
)
from osprey_env.jit.compiler import atomic, inline, kernel
from osprey_env.jit.intrinsics import scratch
from osprey_env.jit.signatures import Bytes

# A page holds the inputs that its moves share, then the other inputs of the move in each place, and
# last n / (n + 1), where n is the number of later pages.
PAGE_SIZES = [POSITION_COUNT + PLACES * (count - POSITION_COUNT) + 1 for count in FEATURE_COUNTS]
CARD_PAGE_SIZE = SHARED_CARD_INPUTS + PLACES * (CARD_INPUT_COUNT - SHARED_CARD_INPUTS) + 1


@inline
def _write_mask(listed: int, later: int, mask: np.ndarray) -> None:
    for place in range(PLACES):
        mask[place] = place < listed or later > 0


@kernel
def describe_page(view: State, page: int, row: np.ndarray, mask: np.ndarray) -> None:
    """Write the observation and mask of a view's page. A seat that is not to move gets zeros."""
    moves, shared = scratch(MAX_MOVES, np.int64), scratch(FEATURE_COUNT, np.float32)
    common = SHARED_CARD_INPUTS if len(row) == CARD_PAGE_SIZE else POSITION_COUNT
    by_move = (len(row) - common - 1) // PLACES
    features = scratch(CARD_INPUT_COUNT, np.float32)[: common + by_move]
    row[:] = 0
    start, listed, later = list_page(view, page, moves)
    _write_mask(listed, later, mask)
    if not listed:
        return
    describe_position(view, shared)
    for place in range(listed):
        describe_move(view, moves[start + place], shared, features)
        entries = row[common + place * by_move :]
        for feature in range(by_move):
            entries[feature] = features[common + feature]
    for feature in range(common):
        row[feature] = features[feature]
    later_pages = (later + PLACES - 3) // (PLACES - 1)
    row[-1] = later_pages / (later_pages + 1)


@kernel
def describe_pages(
    views: np.ndarray, pages: np.ndarray, rows: np.ndarray, masks: np.ndarray
) -> None:
    for index, view in enumerate(views):
        describe_page(view, pages[index], rows[index], masks[index])


@atomic
def mask_of_page(game: States, page: int, mask: Bytes) -> None:
    _, listed, later = list_page(game[0], page, scratch(MAX_MOVES, np.int64))
    _write_mask(listed, later, mask)
