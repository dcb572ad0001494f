"""The table of game definitions that kernels read. A state's `variant` is the number of its row.

`core/ruleset/registry.py` fills the rows. The built-in games come first. The others follow in the
order in which the process meets them, so their numbers mean nothing to another process.
"""

import numpy as np

from osprey_env.engine.cards import ACES, CARD_IDS, RANKS
from osprey_env.jit.compiler import inline
from osprey_env.jit.intrinsics import NO_CARD
from osprey_env.jit.shared_table import new_shared_table, shared_row
from osprey_env.jit.signatures import Record

# These are the ways in which an item scores. A row lists its items in this order.
MOST, PRIME, RUN, EACH, SWEEPS = WAYS = range(5)
MAX_DEFINITIONS = 10_000
MAX_ITEMS = 8
MAX_LIMITS = 20
WORTH_TERMS = 6
SCORING_SETS = "suit", "first_bonus", "second_bonus"


def _numbers(*names: str) -> list[tuple[str, type]]:
    return [(name, np.int64) for name in names]


# `order` has a run's cards. Its spare entries keep the record's size a multiple of 8.
_ITEM = np.dtype(
    [*_numbers("way", "cards", "points", "then", "tie", "least"), ("order", np.int8, (NO_CARD,))]
)
DEFINITION = np.dtype(
    [
        # `docs/own-games.md` explains the fields that are keys of a definition.
        *_numbers("total", "equal_first", "fewest_cards", "clearers"),
        # With no total and no clearer, a table's sums are its capturers, which is quicker.
        ("is_plain", np.int64),
        ("clearable", np.int64),  # A clearer takes these cards.
        ("singles_first", np.int64),  # If set, a card that can take one card may not take a sum.
        *_numbers("last_card_sweeps", "last_deal_sweeps", "opening_sweeps", "known_cards"),
        ("code", np.int64),  # An observation shows the game by this number.
        ("matches", np.int64, (CARD_IDS,)),  # Each card can capture any one of these cards alone.
        ("limit_count", np.int64),
        ("limits", _numbers("cards", "most"), (MAX_LIMITS,)),
        ("item_points", np.int64),  # The items give at most this in a round, without the sweeps.
        ("way_starts", np.int64, (len(WAYS) + 1,)),  # The items of each way start at this index.
        ("items", _ITEM, (MAX_ITEMS + 1,)),
        # The rest serves the baselines and the features. See `features/worth.py`.
        *_numbers(*SCORING_SETS),
        ("point_worth", np.float64),
        ("worths", _numbers("cards", "worth"), (WORTH_TERMS,)),
        ("prizes", np.int64, (NO_CARD + 1,)),
        # singles[rank, suits] is the best prize of one card, among those of that rank and suits.
        # With it in place of a loop, `expert` gains 8%.
        ("singles", np.int64, (RANKS, ACES + 1)),
    ]
)
DEFINITIONS = new_shared_table(MAX_DEFINITIONS, DEFINITION)
_CLASSIC = DEFINITIONS[:1]


@inline
def definition_of(state: Record) -> Record:
    return shared_row(_CLASSIC, state.variant)


@inline
def items_of(state: Record, way: int) -> range:
    """The numbers of the game's items that score in this way."""
    starts = definition_of(state).way_starts
    return range(starts[way], starts[way + 1])


@inline
def item_of(state: Record, number: int) -> Record:
    return definition_of(state).items[number]
