"""A position as a person describes it: what they hold and see, and whatever else they remember."""

import dataclasses
import itertools

import numpy as np

from osprey_env.core.one_game.game import Game, View
from osprey_env.core.one_game.placement import (
    all_placed,
    can_open,
    cards_for_sweeps,
    cards_in,
    checked_sweeps,
    moments_of,
)
from osprey_env.core.ruleset.notation import set_of
from osprey_env.core.ruleset.rules import RuleSettings
from osprey_env.support.errors import OspreyError

Cards = str | list[str]


@dataclasses.dataclass(frozen=True)
class Position(RuleSettings):
    """A position as a person types it. Seats and sides count from that person, who is 0."""

    hand: Cards = ""
    table: Cards = ""
    piles: list[Cards] = dataclasses.field(default_factory=list)
    pack: int | None = None  # This many cards are not dealt yet.
    last_capturer: int | None = None
    round: int = 0
    points: list[int] | None = None
    sweeps: list[int] | None = None

    @property
    def unlisted(self) -> int:
        """How many cards must have been captured besides those in `piles`."""
        return self._turn_and_unlisted()[1]

    def view(self, rng: np.random.Generator) -> View:
        """Sample a view that fits. Unlisted captures are drawn at random and shared out evenly."""
        (hand, table, *piles), (turn, unlisted) = self._places(), self._turn_and_unlisted()
        rules = self.rules()
        rest = sorted({*rules.cards}.difference(hand, table, *piles))
        unseen = iter(rng.permutation(rest).tolist())
        for side, missing in enumerate(self._missing_for_sweeps(piles)):
            max(piles[side :: rules.sides], key=len).extend(itertools.islice(unseen, missing))
            unlisted -= missing
        for _ in range(unlisted // 2):
            min(piles, key=len).extend(itertools.islice(unseen, 2))
        max(piles, key=len).extend(itertools.islice(unseen, unlisted % 2))
        sizes = moments_of(rules)[turn].hand_sizes
        hands = [hand, *(list(itertools.islice(unseen, size)) for size in sizes[1:])]
        known = {
            name: getattr(self, name) for name in ("last_capturer", "round", "points", "sweeps")
        }
        dealer = (-1 - turn) % rules.players
        return Game.from_position(rules, hands, table, piles=piles, dealer=dealer, **known).view()

    def _places(self) -> list[list[int]]:
        """Check and return the card ids of the hand, the table and each seat's pile."""
        players = self.rules().players
        if len(self.piles) > players:
            raise OspreyError(f"there are {len(self.piles)} piles for {players} players")
        piles = itertools.zip_longest(range(players), self.piles, fillvalue="")
        given = {"the hand": self.hand, "the table": self.table}
        given |= {f"seat {seat}'s pile": pile for seat, pile in piles}
        places = {
            where: cards_in(
                self.rules(), where, cards if isinstance(cards, str) else " ".join(cards)
            )
            for where, cards in given.items()
        }
        all_placed(self.rules(), {where: set_of(cards) for where, cards in places.items()})
        held, most = len(places["the hand"]), moments_of(self.rules())[0].hand_sizes[0]
        if not 1 <= held <= most:
            raise OspreyError(f"the hand must hold 1 to {most} cards, not {held}")
        return list(places.values())

    def _missing_for_sweeps(self, piles: list[list[int]]) -> list[int]:
        """Return how many unlisted cards each side must have captured to have made its sweeps."""
        rules = self.rules()
        sweeps = [] if self.sweeps is None else checked_sweeps(rules, self.sweeps)
        return [
            max(cards_for_sweeps(rules, made) - sum(map(len, piles[side :: rules.sides])), 0)
            for side, made in enumerate(sweeps)
        ]

    def _turn_and_unlisted(self) -> tuple[int, int]:
        """Return the earliest turn that fits, and how many captured cards it leaves unlisted."""
        hand, table, *piles = self._places()
        rules, listed = self.rules(), sum(map(len, piles))
        for turn, (sizes, pack) in enumerate(moments_of(rules)):
            captured = len(rules.cards) - pack - sum(sizes) - len(table)
            unlisted = captured - listed
            fits_piles = unlisted >= sum(self._missing_for_sweeps(piles)) and captured != 1
            is_opening = captured == len(piles[-1]) and can_open(
                rules, *map(set_of, (table, piles[-1]))
            )
            if turn == 0 and not is_opening:
                continue
            if fits_piles and sizes[0] == len(hand) and self.pack in (None, pack):
                return turn, unlisted
        in_pack = "" if self.pack is None else f" and {self.pack} in the pack"
        raise OspreyError(
            f"no turn of {rules.players} players has {len(hand)} cards in the hand, "
            f"{len(table)} on the table, {listed} in piles{in_pack}"
        )
