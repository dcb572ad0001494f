"""Several agents as one team."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from osprey_env.core.batches.move_batch import MoveBatch
from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import View
from osprey_env.core.one_game.move import Move
from osprey_env.core.players.adapters import as_player
from osprey_env.core.players.agent import Agent
from osprey_env.core.players.answers import Answers
from osprey_env.core.players.dispatcher import ask_each, finish_for_each
from osprey_env.core.players.player import (
    CompiledForm,
    GameNumbers,
    Player,
    choose_one_by_one,
    member_at,
)
from osprey_env.core.players.player_agent import PlayerAgent
from osprey_env.core.players.traits import Identity, Traits
from osprey_env.core.ruleset.rules import Rules
from osprey_env.support.errors import OspreyError

JOINT = "+"
LARGEST_TEAM = 3


def partners(*agents: Agent) -> Agent:
    """One agent that plays each seat of a team as one of these, in the order of the seats."""
    return PlayerAgent(Team([as_player("a partner", agent) for agent in agents]))


def player_of(members: Sequence[Player]) -> Player:
    """The player that has these `members`."""
    return members[0] if len(members) == 1 else Team(members)


class Team(Player):
    """A player whose members each take one of a team's seats."""

    def __init__(self, members: Sequence[Player]) -> None:
        self._members = tuple(members)
        if not 2 <= len(members) <= LARGEST_TEAM or any(len(m.members) > 1 for m in members):
            raise OspreyError(f"a team is made of 2 or {LARGEST_TEAM} single agents")
        traits = [member.traits for member in members]
        costs, memories = {each.cost for each in traits}, {each.memory for each in traits}
        self.traits = Traits(
            runs_user_code=any(each.runs_user_code for each in traits),
            cost="paid" if "paid" in costs else "slow" if "slow" in costs else "quick",
            takes_batches=all(each.takes_batches for each in traits),
            memory="turns" if "turns" in memories else "ends" if "ends" in memories else None,
            makes_notes=any(each.makes_notes for each in traits),
            reads="history" if any(each.reads == "history" for each in traits) else "deal",
            reads_seat_number=True,
            has_policy=all(each.has_policy for each in traits),
        )
        self.compiled = CompiledForm([k for member in members for k in member.compiled.kernels])
        self.identity = Identity(
            "_RememberingTeam" if self.traits.memory == "turns" else "Partners",
            weights_hash=_joined([member.identity.weights_hash for member in members]),
        )

    @property
    def members(self) -> Sequence[Player]:
        return self._members

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        players: Sequence[Player] = self._members
        if self.traits.memory == "turns":
            players = [
                each if each.traits.makes_notes else _GeneratorPerSeed(each) for each in players
            ]
        return ask_each(players, views, self._places(views), seeds, games)

    def choose_one(self, view: View, rng: np.random.Generator, game: int | None = None) -> Move:
        if self.traits.memory != "turns":
            return super().choose_one(view, rng, game)
        self._check_size(view.rules.players // view.rules.sides)
        return member_at(self, view.rules, view.seat).choose_one(view, rng, game)

    def policy(self, views: Views, moves: MoveBatch) -> np.ndarray:
        probabilities, places = np.empty(len(moves)), self._places(views)
        for place in np.unique(places).tolist():
            own = views.take(np.flatnonzero(places == place))
            rows = places[moves.owners] == place
            probabilities[rows] = self._members[place].policy(own, own.legal_moves())
        return probabilities

    def check_rules(
        self, rules: Rules, name: str | None = None, *, dry_run: bool = False
    ) -> str | None:
        self._check_size(rules.players // rules.sides)
        warnings = [
            member.check_rules(rules, member.identity.source or name, dry_run=dry_run)
            for member in self._members
        ]
        self.identity = dataclasses.replace(  # A program gives these once it has been started.
            self.identity,
            program=_joined([member.identity.program for member in self._members]),
            version=_joined([member.identity.version for member in self._members]),
        )
        return "; ".join(filter(None, warnings)) or None

    def fresh(self) -> Player:
        return Team([member.fresh() for member in self._members])

    def start(self, rules: Rules) -> None:
        for member in self._members:
            member.start(rules)

    def end_game(self, game: int, views: Sequence[View]) -> None:
        finish_for_each(self._members, game, views)

    def close(self) -> None:
        for member in self._members:
            member.close()

    def _places(self, views: Views) -> np.ndarray:
        for size in np.unique(views.team_sizes()).tolist():
            self._check_size(size)
        return views.places_in_team()

    def _check_size(self, size: int) -> None:
        if size != (own := len(self._members)):
            name = JOINT.join(member.identity.source or "an agent" for member in self._members)
            tables = "--players 4 --teams 2" if own == 2 else "--players 6 --teams 2"
            raise OspreyError(f"{name} needs teams of {own}, as with {tables}")


class _GeneratorPerSeed(Player):
    """A member of a team that remembers, which gets a generator for each seed as that team does."""

    def __init__(self, member: Player) -> None:
        self._member = member

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        return choose_one_by_one(self._member, views, seeds, games)


def _joined(texts: Sequence[str | None]) -> str | None:
    return JOINT.join(text or "" for text in texts) if any(texts) else None
