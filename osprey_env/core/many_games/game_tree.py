"""The whole tree of a round for two players, a batch of nodes at a time."""

import dataclasses
import functools
import itertools
import math

import numpy as np

from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import Views, gather_states, view_states
from osprey_env.core.one_game.game import Game
from osprey_env.core.one_game.placement import moments_of
from osprey_env.core.one_game.public_state import states_of
from osprey_env.core.ruleset.notation import set_of
from osprey_env.core.ruleset.packs import is_fit
from osprey_env.core.ruleset.rules import Rules
from osprey_env.engine import batch
from osprey_env.engine.state import empty_states

_PROBES = 16  # This many random games estimate the size of a tree.


@dataclasses.dataclass(frozen=True)
class TreeNodes:
    """Whole games, all at the same turn. While `awaits_deal`, their hands are placeholders."""

    rules: Rules
    states: np.ndarray
    awaits_deal: bool

    @classmethod
    def first_tables(cls, rules: Rules, dealer: int) -> "TreeNodes":
        """Make a world for each table on which a round can open. All are equally likely."""
        games, dealt = [], rules.players * rules.hand_size
        for table in itertools.combinations(rules.cards, rules.table_size):
            if is_fit(rules.definition, set_of(table)):
                rest = [card for card in rules.cards if card not in table]
                games.append(
                    Game(rules, 0, deck=[*rest[:dealt], *table, *rest[dealt:]], dealer=dealer)
                )
        return cls(rules, states_of(games), awaits_deal=True)

    def __len__(self) -> int:
        return len(self.states)

    @property
    def is_over(self) -> bool:
        return self.states["is_over"].item(0)

    @property
    def seat(self) -> int:
        return self.states["seat"].item(0)

    def take(self, rows: np.ndarray) -> "TreeNodes":
        return dataclasses.replace(self, states=gather_states(self.states, rows))

    def positions(self) -> list[tuple[int, ...]]:
        """Return a key for each world between deals. It leaves out only the order of the moves."""
        states = self.states
        by_seat = (*states["piles"].T[:2], *states["sweeps"].T[:2])
        columns = states["table"], states["last_capturer"], states["turn"], *by_seat
        return list(zip(*(column.tolist() for column in columns), strict=True))

    def deals(self) -> np.ndarray:
        """Return every possible deal's hands as [world, deal, seat]. All are equally likely."""
        states = self.states
        undealt = states["cards"] & ~(
            states["table"] | states["piles"][:, 0] | states["piles"][:, 1]
        )
        cards = 1 << np.array(self.rules.cards)
        pools = np.broadcast_to(cards, (len(self), len(cards)))[undealt[:, None] & cards > 0]
        pools = pools.reshape(len(self), -1)
        masks = _deal_masks(pools.shape[1], *states["hand_sizes"][0, :2].tolist())
        return (pools @ masks).reshape(len(self), -1, 2)

    def after_deals(self, parents: np.ndarray, hands: np.ndarray) -> "TreeNodes":
        states = gather_states(self.states, parents)
        states["hands"][:, :2] = hands
        return TreeNodes(self.rules, states, awaits_deal=False)

    def legal_moves(self) -> MoveBatch:
        """List every world's legal moves. They hold hidden cards, so no agent may be given them."""
        return MoveBatch(self.states, has_extended_encoding=False)

    def after_moves(self, parents: np.ndarray, codes: np.ndarray) -> "TreeNodes":
        states = empty_states(len(parents))
        batch.branch(self.states, parents, codes, states)
        return TreeNodes(self.rules, states, states["pack"][0] < self.states["pack"][0])

    def views(self, rows: np.ndarray) -> Views:
        """Return the view of the seat to move in each of these worlds."""
        states = view_states(self.states, rows, np.full(len(rows), self.seat))
        return Views(states, has_extended_encoding=not self.rules.is_classic)

    def scores(self, side: int) -> np.ndarray:
        shares = np.zeros((len(self), 2))
        batch.shares_of_win(self.states, shares)
        return shares[:, side]


@functools.cache
def _deal_masks(pool: int, first: int, second: int) -> np.ndarray:
    """Return a 0-1 matrix with a row for each undealt card, and a column per hand of each deal."""
    columns = []
    for own in itertools.combinations(range(pool), first):
        for other in itertools.combinations(sorted({*range(pool)} - {*own}), second):
            columns += [[place in hand for place in range(pool)] for hand in (own, other)]
    return np.array(columns, np.int64).T


def has_more_leaves(rules: Rules, limit: int) -> bool:
    """Whether a round's tree has more than `limit` leaves, by estimate.

    The opening table and one hand alone often pass the limit, which spares compiling a `Game`.
    """
    openings = math.comb(len(rules.cards), rules.table_size + rules.hand_size)
    return openings > limit or estimated_leaves(rules) > limit


@functools.lru_cache(maxsize=64)
def estimated_leaves(rules: Rules) -> float:
    """Estimate the number of leaves in a round's tree, for one dealer.

    This is Knuth's estimator: the mean, over random games, of the product of the branching factors.
    """
    deals, pool = math.comb(len(rules.cards), rules.table_size), rules.turns
    for moment in moments_of(rules)[:: rules.players * rules.hand_size]:
        for size in moment.hand_sizes:
            deals, pool = deals * math.comb(pool, size), pool - size
    rng, branchings = np.random.default_rng(0), np.ones(_PROBES)
    for probe in range(_PROBES):
        game = Game(rules, probe)
        for _ in range(rules.turns):
            moves = game.legal_moves()
            branchings[probe] *= len(moves)
            game.play(moves[rng.integers(len(moves))])
    return deals * branchings.mean()
