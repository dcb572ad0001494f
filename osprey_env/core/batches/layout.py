"""What a policy is shown, and what its actions mean."""

import dataclasses
from typing import Any, TypeAlias

import numpy as np

from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.observation import ACTION_COUNT, OBSERVATION_HIGHS, OBSERVATION_SIZES
from osprey_env.engine import listing
from osprey_env.engine.history import HISTORY_HIGH
from osprey_env.features.move_features import FEATURE_BOUND
from osprey_env.features.pages import CARD_PAGE_SIZE, PAGE_SIZES, describe_pages
from osprey_env.support.checks import one_of, yes_or_no
from osprey_env.support.errors import IllegalMove, OspreyError, brief

Seen: TypeAlias = dict[str, np.ndarray]
MOVE_INPUTS = ("features", "cards")  # A move can be described in these ways.


@dataclasses.dataclass(frozen=True)
class Layout:
    """The form of a policy's observations and actions, as `docs/environment.md` describes it.

    An action is a card, or a place on one page of the list of legal moves. The caller of the policy
    keeps each game's page number, which starts at 0 in every turn.
    """

    actions: str = "cards"
    history: bool = False
    has_extended_encoding: bool = False
    inputs: str | None = None  # A page has features, unless this says otherwise.

    def __post_init__(self) -> None:
        one_of("actions", self.actions, ("cards", "moves"))
        yes_or_no("history", self.history)
        if self.inputs is not None:
            one_of("inputs", self.inputs, MOVE_INPUTS)
            if not self.has_pages:
                raise OspreyError('inputs describe moves, so they need actions="moves"')

    @property
    def has_pages(self) -> bool:
        return self.actions == "moves"

    @property
    def is_plain(self) -> bool:
        return not (self.has_pages or self.history)

    @property
    def action_count(self) -> int:
        return listing.PLACES if self.has_pages else ACTION_COUNT

    @property
    def _page_size(self) -> int:
        return CARD_PAGE_SIZE if self.inputs == "cards" else PAGE_SIZES[self.has_extended_encoding]

    def bounds(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """The lowest and the highest values of each part of an observation."""
        highs = {
            "observation": OBSERVATION_HIGHS[self.has_extended_encoding],
            "action_mask": np.ones(self.action_count, np.int8),
        }
        highs |= {"history": HISTORY_HIGH} if self.history else {}
        bounds = {name: (np.zeros_like(high), high) for name, high in highs.items()}
        if self.has_pages:
            high = np.full(self._page_size, FEATURE_BOUND, np.float32)
            bounds["observation"] = -high, high
        return bounds

    def blank(self, count: int) -> tuple[Any, Any, np.ndarray, Any]:
        """Empty arrays for this many observations, as the `Shown` of `learner_steps.py`."""
        histories = np.empty((count, *HISTORY_HIGH.shape), np.int8) if self.history else None
        if self.actions == "moves":
            rows = np.empty((count, self._page_size), np.float32)
            return None, rows, np.empty((count, listing.PLACES), np.int8), histories
        rows = np.empty((count, OBSERVATION_SIZES[self.has_extended_encoding]), np.int8)
        return rows, None, np.empty((count, ACTION_COUNT), np.int8), histories

    def named(self, shown: tuple[Any, Any, np.ndarray, Any], rows: int | slice) -> Seen:
        """Some rows of the arrays of `blank`, by the names of an observation's parts."""
        observations = shown[1] if shown[0] is None else shown[0]
        seen = {"observation": observations[rows], "action_mask": shown[2][rows]}
        if self.history:
            seen["history"] = shown[3][rows]
        return seen

    def observe(self, views: Views, pages: np.ndarray) -> Seen:
        """The parts of the observation by name, each with a row for each view."""
        if self.has_pages:
            rows = np.empty((len(views), self._page_size), np.float32)
            masks = np.empty((len(views), listing.PLACES), np.int8)
            describe_pages(views.states, pages, rows, masks)
        else:
            rows, masks = views.with_encoding(self.has_extended_encoding).observe()
        seen: Seen = {"observation": rows, "action_mask": masks}
        if self.history:
            seen["history"] = views.history()
        return seen


def read_places(views: Views, pages: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Turn each view's chosen place on its page into the code of the move that stands there.

    The code is NO_MOVE if that place turns the page, and FORFEIT if it is not a legal choice.
    """
    codes = np.empty(len(views), np.int64)
    listing.read_places(views.states, pages, places, codes)
    return codes


def refuse_place(place: object) -> IllegalMove:
    if type(place) is int and 0 <= place < listing.PLACES:
        return IllegalMove(f"place {place} of the list of moves is empty")
    return IllegalMove(f"an action is a place from 0 to {listing.PLACES - 1}, not {brief(place)}")
