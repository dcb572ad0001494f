"""The rules that a network was trained under, and its warning or refusal under others."""

import dataclasses
import warnings
from collections.abc import Sequence

from osprey_env.core.batches.views import Views
from osprey_env.core.ruleset.rules import CLASSIC, Rules, listed_rules, need_extended_encoding
from osprey_env.support.errors import OspreyError


@dataclasses.dataclass
class TrainedRules:
    """The rules that a network was trained under.

    Only the variant and its house rules count, so any seating, capture or length is accepted.
    """

    trained_on: Sequence[Rules]  # It is empty if the rules are not known.
    has_extended_encoding: bool
    refusal: str | None = None  # This says why it can play no other game, if that is so.
    name: str = "a network"
    given: Sequence[Rules] = ()  # A person's network has its exact rules here, tables included.

    @classmethod
    def of(
        cls, trained_on: Sequence[Rules], has_extended_encoding: bool, reads_observations: bool
    ) -> "TrainedRules":
        """A network on classic observations refuses other games, since those do not show it."""
        is_blind = reads_observations and not has_extended_encoding
        refusal = "whose observations it cannot read" if is_blind else None
        return cls(trained_on, has_extended_encoding, refusal, given=trained_on)

    def __post_init__(self) -> None:
        self.trained_on = self.trained_on if self.has_extended_encoding else [CLASSIC]
        self._games = {rules.game for rules in self.trained_on}
        self._warned_of: set[tuple[object, ...]] = set()

    def check(self, rules: Rules, name: str | None = None, *, dry_run: bool = False) -> str | None:
        """`Player.check_rules` for the network."""
        if not self.trained_on or rules.game in self._games:
            return None
        games = dict.fromkeys(each.game_name for each in self.trained_on)
        other = "this version of it" if rules.game_name in games else rules.game_name
        *firsts, last = games
        known = f"{', '.join(firsts)} and {last}" if firsts else last
        news = f"{name or self.name} was trained for {known}, not for {other}"
        if self.refusal:
            raise OspreyError(f"{news}, {self.refusal}")
        warning = f"{news}, so it may play badly"
        if not dry_run and rules.game not in self._warned_of:
            warnings.warn(warning, stacklevel=1)
            self._warned_of.add(rules.game)
        return warning

    def fitted(self, views: Views) -> Views:
        """The views in the network's encoding, once their rules have been checked."""
        if not (views.has_extended_encoding or self.has_extended_encoding):
            return views
        for rules in views.games():
            self.check(rules)
        return views.with_encoding(self.has_extended_encoding)


def trained_rules_for(
    rules: Rules | Sequence[Rules] | None, *, reads_observations: bool = False
) -> TrainedRules | None:
    """The rules that a person says their function was trained under, if they have given any."""
    if rules is None:
        return None
    return TrainedRules.of(listed_rules(rules), need_extended_encoding(rules), reads_observations)
