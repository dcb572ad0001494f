"""The games that a network was trained for, and what it says when it meets another."""

import dataclasses
import warnings
from collections.abc import Sequence

from osprey_env.core.batches.views import Views
from osprey_env.core.ruleset.rules import CLASSIC, GAME_SETTINGS, Rules, are_wide, listed_rules
from osprey_env.support.errors import OspreyError


@dataclasses.dataclass
class Repertoire:
    """A game is a variant with its house rules. A network is trusted at any table of its games."""

    trained_on: Sequence[Rules]  # It is empty if the rules are not known.
    is_wide: bool
    refusal: str | None = None  # This says why it can play no other game, if that is so.
    name: str = "a network"
    given: Sequence[Rules] = ()  # A person's network has its exact rules here, tables included.

    @classmethod
    def of(
        cls, trained_on: Sequence[Rules], is_wide: bool, reads_observations: bool
    ) -> "Repertoire":
        """A network on classic observations refuses other games, since those do not show it."""
        is_blind = reads_observations and not is_wide
        refusal = "whose observations it cannot read" if is_blind else None
        return cls(trained_on, is_wide, refusal, given=trained_on)

    def __post_init__(self) -> None:
        self.trained_on = self.trained_on if self.is_wide else [CLASSIC]
        self._games = set(map(_game_of, self.trained_on))
        self._met: set[tuple[object, ...]] = set()  # It has warned of these games.

    def check(self, rules: Rules, name: str | None = None, *, dry_run: bool = False) -> str | None:
        """`Player.check_rules` for the network."""
        warning = self._warning_for(rules, name)
        if warning and not dry_run and _game_of(rules) not in self._met:
            warnings.warn(warning, stacklevel=1)
            self._met.add(_game_of(rules))
        return warning

    def _warning_for(self, rules: Rules, name: str | None) -> str | None:
        if not self.trained_on or _game_of(rules) in self._games:
            return None
        games = dict.fromkeys(each.game_name for each in self.trained_on)
        other = "this pack" if rules.game_name in games else rules.game_name
        *firsts, last = games
        known = f"{', '.join(firsts)} and {last}" if firsts else last
        news = f"{name or self.name} was trained for {known}, not for {other}"
        if self.refusal:
            raise OspreyError(f"{news}, {self.refusal}")
        return f"{news}, so it may play badly"

    def fitted(self, views: Views) -> Views:
        """The views at the network's width, once it has met their games."""
        for rules in views.games() if views.is_wide or self.is_wide else ():
            self.check(rules)
        return views if views.is_wide == self.is_wide else views.with_width(self.is_wide)


def repertoire_for(
    rules: Rules | Sequence[Rules] | None, *, reads_observations: bool = False
) -> Repertoire | None:
    """The repertoire of a person's function, if they have said under which rules it trained."""
    return (
        None
        if rules is None
        else Repertoire.of(listed_rules(rules), are_wide(rules), reads_observations)
    )


def _game_of(rules: Rules) -> tuple[object, ...]:
    return tuple(getattr(rules, name) for name in GAME_SETTINGS)
