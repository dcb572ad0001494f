"""The observation of `actions="moves"`: a position, and then each move on one page of its list."""

import numpy as np

from osprey_env.engine.listing import PLACES, list_page
from osprey_env.engine.moves import MAX_MOVES
from osprey_env.features.move_features import (
    FEATURE_COUNT,
    POSITION_COUNT,
    describe_move,
    describe_position,
)
from osprey_env.jit.compiler import kernel
from osprey_env.jit.intrinsics import as_record, clear, scratch

_MOVE_COUNT = FEATURE_COUNT - POSITION_COUNT
PAGE = np.dtype(
    [
        ("position", np.float32, (POSITION_COUNT,)),
        ("moves", np.float32, (PLACES, _MOVE_COUNT)),
        ("later_pages", np.float32),  # Their number n, as n / (n + 1).
    ]
)
PAGE_SIZE = PAGE.itemsize // 4
FEATURE_BOUND = 64  # No feature is further from 0. A threat comes nearest.


@kernel
def describe_pages(
    views: np.ndarray, pages: np.ndarray, rows: np.ndarray, masks: np.ndarray
) -> None:
    """A seat that is not to move gets zeros."""
    moves = scratch(MAX_MOVES, np.int64)
    shared, own = scratch(FEATURE_COUNT, np.float32), scratch(FEATURE_COUNT, np.float32)
    for index, view in enumerate(views):
        page = as_record(rows[index], PAGE)
        clear(page)
        start, listed, later = list_page(view, pages[index], moves)
        for place in range(PLACES):
            masks[index, place] = place < listed or later > 0
        if not listed:
            continue
        describe_position(view, shared)
        for feature in range(POSITION_COUNT):
            page.position[feature] = shared[feature]
        for place in range(listed):
            describe_move(view, moves[start + place], shared, own)
            for feature in range(_MOVE_COUNT):
                page.moves[place, feature] = own[POSITION_COUNT + feature]
        later_pages = (later + PLACES - 3) // (PLACES - 1)
        page.later_pages = later_pages / (later_pages + 1)
