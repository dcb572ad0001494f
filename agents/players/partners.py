"""Several agents as one team."""

import types
from collections.abc import Sequence
from typing import Any

import numpy as np

from osprey_env.core.agent import Agent, BatchAgent, checked_agent, checked_codes, introduce
from osprey_env.core.batches.views import Views
from osprey_env.core.players import remembers
from osprey_env.core.ruleset.rules import Rules
from osprey_env.support.errors import OspreyError

JOINT = "+"
LARGEST_TEAM = 3


def partners(*agents: Agent) -> Agent:
    """One agent that plays each seat of a team as one of these, in the order of the seats."""
    return team_of([checked_agent("a partner", agent) for agent in agents], [None] * len(agents))


def team_of(members: Sequence[Agent], sources: Sequence[str | None]) -> Any:
    """`sources` has what each member was loaded from, if that is known."""
    if not 2 <= len(members) <= LARGEST_TEAM or any(isinstance(m, Team) for m in members):
        raise OspreyError(f"a team is made of 2 or {LARGEST_TEAM} single agents")
    return (_RememberingTeam if any(map(remembers, members)) else Partners)(members, sources)


class Team:
    def __init__(self, members: Sequence[Any], sources: Sequence[str | None]) -> None:
        self.members, self.sources = tuple(members), tuple(sources)
        self.repertoire: Any = types.SimpleNamespace(meet=self._meet)
        hashes = [str(getattr(member, "weights_hash", None) or "") for member in members]
        self.weights_hash = JOINT.join(hashes) if any(hashes) else None

    def _meet(self, rules: Rules, name: str | None = None) -> None:
        self._check_size(rules.players // rules.sides)
        for member, source in zip(self.members, self.sources, strict=True):
            introduce(member, rules, source or name)

    def _check_size(self, size: int) -> None:
        if size != len(self.members):
            name = JOINT.join(source or "an agent" for source in self.sources)
            tables = "--players 4 --teams 2" if len(self.members) == 2 else "--players 6 --teams 2"
            raise OspreyError(f"{name} needs teams of {len(self.members)}, as with {tables}")


class Partners(Team, BatchAgent):
    @property
    def is_quick(self) -> bool:  # type: ignore[override]
        return all(isinstance(member, BatchAgent) and member.is_quick for member in self.members)

    def choose(self, views: Views, keys: np.ndarray) -> np.ndarray:
        for size in np.unique(views.team_sizes()).tolist():
            self._check_size(size)
        codes, places = np.empty(len(views), np.int64), views.places_in_team()
        for place in np.unique(places).tolist():
            own = np.flatnonzero(places == place)
            codes[own] = checked_codes(self.members[place], views.take(own), keys[own])
        return codes


class _RememberingTeam(Team):
    def new_game(self, rules: Rules, seat: int) -> Agent:
        self._check_size(rules.players // rules.sides)
        member = self.members[seat // rules.sides]
        return member.new_game(rules, seat) if remembers(member) else member
