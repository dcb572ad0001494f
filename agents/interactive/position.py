"""A position as a person describes it: what they hold and see, and whatever else they remember."""

import dataclasses
import itertools

import numpy as np

from osprey_env.core.game import Game, View
from osprey_env.core.notation import distinct_ids, ids_in, set_of
from osprey_env.core.placement import all_placed, hand_sizes_at
from osprey_env.core.table_options import TableOptions
from osprey_env.engine.cards import ALL_CARDS
from osprey_env.engine.state import HAND_SIZE, TABLE_SIZE, TURNS
from osprey_env.support.errors import OspreyError

Cards = str | list[str]


@dataclasses.dataclass(frozen=True)
class Position(TableOptions):
    """Seats and sides are counted from the person to move, who is 0."""

    hand: Cards = ""
    table: Cards = ""
    piles: list[Cards] = dataclasses.field(default_factory=list)
    pack: int | None = None  # How many cards are not dealt yet.
    last_capturer: int | None = None
    round: int = 0
    points: list[int] | None = None

    @property
    def unlisted(self) -> int:
        """How many cards must have been captured besides those in `piles`."""
        return self._moment()[1]

    def view(self, rng: np.random.Generator) -> View:
        """A view that fits, with the unlisted captures drawn at random and shared out evenly."""
        (hand, table, *piles), (turn, unlisted) = self._places(), self._moment()
        rest = ids_in(ALL_CARDS & ~set_of(itertools.chain(hand, table, *piles)))
        unseen = iter(rng.permutation(rest).tolist())
        for _ in range(unlisted // 2):
            min(piles, key=len).extend(itertools.islice(unseen, 2))
        max(piles, key=len).extend(itertools.islice(unseen, unlisted % 2))
        sizes = np.roll(hand_sizes_at(turn, self.players)[0], -turn)
        hands = [hand, *(list(itertools.islice(unseen, size)) for size in sizes[1:])]
        known = {name: getattr(self, name) for name in ("last_capturer", "round", "points")}
        dealer = (-1 - turn) % self.players
        return Game.from_position(
            self.rules(), hands, table, piles=piles, dealer=dealer, **known
        ).view()

    def _places(self) -> list[list[int]]:
        """The hand, the table and each seat's pile."""
        players = self.rules().players
        if len(self.piles) > players:
            raise OspreyError(f"there are {len(self.piles)} piles for {players} players")
        piles = itertools.zip_longest(range(players), self.piles, fillvalue="")
        given = {"the hand": self.hand, "the table": self.table}
        given |= {f"seat {seat}'s pile": pile for seat, pile in piles}
        places = {
            where: distinct_ids(where, cards if isinstance(cards, str) else " ".join(cards))
            for where, cards in given.items()
        }
        all_placed({where: set_of(cards) for where, cards in places.items()})
        if not 1 <= len(places["the hand"]) <= HAND_SIZE:
            raise OspreyError(f"the hand must hold 1 to 4 cards, not {len(places['the hand'])}")
        return list(places.values())

    def _moment(self) -> tuple[int, int]:
        """The earliest turn that fits, and how many captured cards it leaves unlisted."""
        hand, table, *piles = self._places()
        listed = sum(map(len, piles))
        for turn in range(TURNS):
            sizes, pack = hand_sizes_at(turn, self.players)
            unlisted = TABLE_SIZE + turn - len(table) - listed
            captured = listed + unlisted
            fits_piles = unlisted >= 0 and captured != 1 and (turn > 0 or captured == 0)
            if fits_piles and sizes[turn % self.players] == len(hand) and self.pack in (None, pack):
                return turn, unlisted
        in_pack = "" if self.pack is None else f" and {self.pack} in the pack"
        raise OspreyError(
            f"no turn of {self.players} players has {len(hand)} cards in the hand, "
            f"{len(table)} on the table, {listed} in piles{in_pack}"
        )
