"""How large a game is, estimated from its rules alone, so that one too large is refused at once."""

import math
from typing import NamedTuple

import numpy as np

from agents.players.solving.positions import alike_cards, has_prime
from osprey_env.core.ruleset.rules import Rules
from osprey_env.support.errors import OspreyError

MAX_LEAVES = 30_000_000_000  # All the subgames together may have this many.
MAX_SUBGAME_LEAVES = 30_000_000
MAX_POSITIONS = 50_000_000
# The figures below are fitted to the solved games of `docs/solving.md`.
_MOVES_A_CARD, _MOVES_IF_OPTIONAL = 1.08, 1.45
_SHARE_REACHED = 0.4  # An arrangement of the cards has this many positions, on average.
_PRIME_STANDINGS = 3  # A prime multiplies their number by this.
_ALIKE_POWER = 0.8  # Each move's choices shrink by this power of the share of cards that differ.
_ALPHA_BETA_POWER = 0.7  # Alpha-beta search visits this power of a tree's leaves.


class DealSize(NamedTuple):
    """The estimated size of one deal of a game."""

    pack: int  # This many cards are in the pack before the deal.
    positions: float
    leaves: float  # The subgame of each position has this many.


def deal_sizes(rules: Rules, *, merges: bool = True, prunes: bool = True) -> list[DealSize]:
    """With `prunes`, the last deal is searched by alpha-beta."""
    moves = _MOVES_IF_OPTIONAL if rules.capture == "optional" else _MOVES_A_CARD
    arrangements, sizes = _arrangements(rules, merges), list[DealSize]()
    for pack in range(rules.turns, 0, -2 * rules.hand_size):
        cards = min(pack, 2 * rules.hand_size)
        leaves, positions = math.perm(pack, cards) * moves**cards, arrangements[pack]
        if prunes and cards == pack:
            deals = math.comb(cards, cards // 2)
            leaves = deals * (leaves / deals) ** _ALPHA_BETA_POWER
        elif merges and not has_prime(rules):
            leaves *= (_classes_among(pack, rules) / pack) ** (_ALIKE_POWER * cards)
        if not sizes:
            positions = min(positions, math.comb(len(rules.cards), rules.table_size))
        sizes.append(DealSize(pack, max(positions, 1), leaves))
    return sizes


def is_duel_of_one_round(rules: Rules) -> bool:
    return rules.players == 2 and rules.rounds == 1


def refusal_of(rules: Rules, task: str, *, merges: bool = True, prunes: bool = True) -> str | None:
    """Why the game is too large for the task, or None if it is not."""
    if not is_duel_of_one_round(rules):
        return f"{task} needs 2 players and 1 round, not {rules}"
    sizes = deal_sizes(rules, merges=merges, prunes=prunes)
    counts = {
        "leaves": (sum(each.positions * each.leaves for each in sizes), MAX_LEAVES),
        "leaves in one deal": (max(each.leaves for each in sizes), MAX_SUBGAME_LEAVES),
        "positions": (sum(each.positions for each in sizes), MAX_POSITIONS),
    }
    for name, (count, limit) in counts.items():
        if count > limit:
            smaller = "fewer cards" if len(rules.cards) < 30 else "the variant mini, or fewer cards"
            return (
                f"this game is too large for {task}: it has about {count:.0e} {name}, and the "
                f"limit is {limit:.0e}. Try {smaller}"
            )
    return None


def check_size(rules: Rules, task: str) -> None:
    if refusal := refusal_of(rules, task):
        raise OspreyError(refusal)


def _arrangements(rules: Rules, merges: bool) -> np.ndarray:
    """For each size of the pack, roughly how many positions have it."""
    is_prime = has_prime(rules)
    counts, classes = np.ones(1), [len(suits) for _, suits in alike_cards(rules)]
    for alike in classes if merges and not is_prime else [1] * len(rules.cards):
        # Each card is in the pack, on the table or in a pile, and exact keys tell the piles apart.
        counts = np.convolve(counts, np.arange(alike + 1, 0, -1) if merges else [3, 1])
    if merges and is_prime:
        counts *= _PRIME_STANDINGS / math.prod(map(math.factorial, classes))
    return _SHARE_REACHED * counts


def _classes_among(count: int, rules: Rules) -> float:
    """How many classes of alike cards occur among this many random cards, on average."""
    cards = len(rules.cards)
    absent = (math.comb(cards - len(suits), count) for _, suits in alike_cards(rules))
    return sum(1 - ways / math.comb(cards, count) for ways in absent)
