"""The legal moves of many games, as flat arrays for a network."""

import functools
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from osprey_env.core.one_game.move import Move, move_from
from osprey_env.core.ruleset.notation import RANK_NAMES
from osprey_env.core.ruleset.rules import Rules, listed_rules, need_extended_encoding
from osprey_env.core.seeds import MAX_KEY, derive_keys
from osprey_env.core.unpickling import attributes_of, restore
from osprey_env.engine import listing
from osprey_env.engine.cards import CARD_IDS, RANKS, SET_BITS
from osprey_env.engine.definitions import SCORING_SETS
from osprey_env.engine.moves import MAX_MOVES
from osprey_env.features.card_inputs import CARD_INPUT_COUNT
from osprey_env.features.move_features import (
    EXTENDED_FEATURES,
    FEATURE_COUNTS,
    FEATURES,
    describe_any_moves,
    describer_for,
)
from osprey_env.support.checks import output_array
from osprey_env.support.errors import OspreyError, brief
from osprey_env.support.threads import share

_USUAL_MOVES = 4  # The first buffer holds this many moves for each game, and doubles as needed.


class MoveBatch:
    """The legal moves of many games, a row for each. It comes from `legal_moves()` of `Tables`.

    A game's rows are in the order of its `legal_moves()`, and a finished game has none. A batch
    holds no hidden card, and stays as it is when the games go on. `moves[row]` is a `Move`.
    """

    offsets: np.ndarray
    """int64[games + 1]: game i owns the rows `offsets[i]:offsets[i + 1]`."""
    __getstate__, __setstate__ = attributes_of, restore

    def __init__(self, views: np.ndarray, has_extended_encoding: bool, threads: int = 1) -> None:
        self._views, self._threads = views, threads
        self._has_extended_encoding = has_extended_encoding
        codes = np.empty(MAX_MOVES + _USUAL_MOVES * len(views), np.int64)
        offsets, done = np.zeros(len(views) + 1, np.int64), 0
        while True:
            done += listing.list_all(views[done:], True, codes, offsets[done:])
            if done == len(views):
                break
            codes = np.concatenate([codes, np.empty_like(codes)])
        self.offsets, self.codes = _read_only(offsets), _read_only(codes[: offsets[-1]])

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: int) -> Move:
        return move_from(self.codes.item(operator.index(row)))

    @functools.cached_property
    def owners(self) -> np.ndarray:
        """int64[rows]: the game of each row."""
        counts = self.offsets[1:] - self.offsets[:-1]
        return _read_only(np.arange(len(counts)).repeat(counts))

    @property
    def cards(self) -> np.ndarray:
        """int64[rows]: the id of each row's played card."""
        return self.codes >> SET_BITS

    @property
    def captured(self) -> np.ndarray:
        """int8[rows, 52]: 1 for each card that the move captures."""
        flags = np.empty((len(self), CARD_IDS), np.int8)
        listing.write_captured(self.codes, flags)
        return flags

    def features(self, out: np.ndarray | None = None) -> np.ndarray:
        """float32[rows, 122], or 152 in other games, with the columns of `feature_names`."""
        kernel = describer_for(self._views, self._has_extended_encoding)
        return self._described(kernel, FEATURE_COUNTS[self._has_extended_encoding], out)

    def card_inputs(self, out: np.ndarray | None = None) -> np.ndarray:
        """float32[rows, 436]: where the cards lie after each move, with no hand-made feature.

        A set of cards is 69 columns: 52 by id, 13 by rank and 4 by suit. Each card adds to its own
        column, its rank's and its suit's, by the three amounts given here. "Next" means the next
        seat or its side. The first 228 columns are the same for all of a position's moves.

        - 69: the unseen cards, at 0.05, 0.4 and 0.1.
        - 138: the mover's side's pile and the next one's, before the move, at 0.1, 0.02 and 0.2.
        - 13: each rank's share of the unseen cards that are not barred to the next seat, times 1.5
          times its number of cards.
        - 4: the pack's size over 20, whether it is empty, the next seat's cards over 2, and
          `lateness`.
        - 4: the two sides' points over 10, up to 64, and then their sweeps over 2.
        - 138: the hand and the table after the move, at 0.1, 1 and 0.3.
        - 69: the cards that the move wins, at 0.5 each.
        - 1: after the move, 1 if the mover's side captured last, -1 if another did, and else 0.
        """
        return self._described(describe_any_moves, CARD_INPUT_COUNT, out)

    def inputs(self, kind: str, out: np.ndarray | None = None) -> np.ndarray:
        return self.card_inputs(out) if kind == "cards" else self.features(out)

    def _described(self, kernel: Callable[..., None], width: int, out: object) -> np.ndarray:
        rows = output_array("out", out, (len(self), width), np.float32)
        share(self._threads, functools.partial(kernel, self._views), self.codes, self.owners, rows)
        return rows

    def best(self, scores: ArrayLike) -> np.ndarray:
        """int64[games]: each game's first move of highest score, for `choose`; or -1 for none."""
        numbers = np.empty(len(self._views), np.int64)
        listing.find_best(self.checked(scores), self.offsets, numbers)
        return numbers

    def best_codes(self, scores: ArrayLike) -> np.ndarray:
        """The code of each game's first move of highest score. No game may be over."""
        return self.codes[self.offsets[:-1] + self.best(scores)]

    def drawn_codes(self, logits: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Draw each game's move by the Gumbel-max trick, so each row needs only its own seed."""
        uniforms = (self.row_seeds(keys) + 0.5) / (MAX_KEY + 2**11)
        return self.best_codes(logits - np.log(-np.log(uniforms)))

    def row_seeds(self, keys: np.ndarray) -> np.ndarray:
        """A seed for each row, from its game's key and its number in that game."""
        return derive_keys(keys[self.owners], np.arange(len(self)) - self.offsets[self.owners])

    def certain(self, codes: np.ndarray) -> np.ndarray:
        """Probabilities that are 1 for each game's move in `codes`, and 0 for its other moves."""
        return 1.0 * (self.codes == codes[self.owners])

    def normalised(self, weights: np.ndarray) -> np.ndarray:
        """Divide each row's weight by the sum of its game's weights."""
        return weights / np.bincount(self.owners, weights)[self.owners]

    def softmax(self, logits: np.ndarray) -> np.ndarray:
        """Each row's probability within its game."""
        return self.normalised(np.exp(self.below_best(logits)))

    def below_best(self, scores: np.ndarray) -> np.ndarray:
        """Subtract from each row's score the highest score of its game."""
        return scores - scores[(self.offsets[:-1] + self.best(scores))[self.owners]]

    def checked(self, scores: Any) -> np.ndarray:
        """Return a list, an array or a tensor of scores as float64[rows], and refuse any NaN."""
        try:
            if hasattr(scores, "detach"):
                scores = scores.detach().cpu().double().numpy()
            values = np.array(scores, float)
        except (TypeError, ValueError, OverflowError):
            raise OspreyError(f"scores must be numbers, not {brief(scores)}") from None
        if values.shape not in ((len(self),), (len(self), 1)):
            raise OspreyError(
                f"{len(self)} moves need as many scores, not the shape {values.shape}"
            )
        if np.isnan(values).any():
            raise OspreyError(f"the score of row {np.isnan(values).argmax()} is NaN")
        return values.ravel()


def feature_names(rules: Rules | Sequence[Rules] | None = None) -> list[str]:
    """The name of each column of `MoveBatch.features`. `docs/features.md` says what each means."""
    fields, names = EXTENDED_FEATURES if need_extended_encoding(rules) else FEATURES, []
    for name in fields.names or ():
        kind = fields[name]
        parts = kind.names or (RANK_NAMES if kind.shape == (RANKS,) else range(sum(kind.shape)))
        names += [f"{name}.{part}" for part in parts] or [name]
    own_sets = listed_rules(rules)[0].engine_form.worths.tracked
    own_words = dict(zip(SCORING_SETS, own_sets, strict=True))
    pattern = rf"\b({'|'.join(SCORING_SETS)})(?=$|_race)"
    return [re.sub(pattern, lambda found: own_words[found[0]], name) for name in names]


def _read_only(array: np.ndarray) -> np.ndarray:
    """Lock an array that kernels index by. They check no bounds, so an edit could crash them."""
    array.flags.writeable = False
    return array
