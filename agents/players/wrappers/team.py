"""Several agents as one team."""

import copy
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
from osprey_env.core.players.player import GameNumbers, Partner, Player, act_in_each, views_to_move
from osprey_env.core.players.traits import Traits
from osprey_env.core.ruleset.rules import Rules
from osprey_env.jit.building import Kernels
from osprey_env.support.errors import OspreyError

JOINT = "+"
LARGEST_TEAM = 3


def partners(*agents: Agent) -> Agent:
    """One agent that plays each seat of a team as one of these, in the order of the seats."""
    return Team([Partner(as_player("a partner", agent), None) for agent in agents])


class Team(Player):
    """Each of its members plays one of the team's seats."""

    def __init__(self, members: Sequence[Partner]) -> None:
        self.partners = tuple(members)
        if not 2 <= len(members) <= LARGEST_TEAM or any(each.partners for each in self._players):
            raise OspreyError(f"a team is made of 2 or {LARGEST_TEAM} single agents")
        self.weights_hash = _joined([player.weights_hash for player in self._players])
        traits = [player.traits for player in self._players]
        self.traits = Traits(
            is_foreign=any(each.is_foreign for each in traits),
            is_costly=any(each.is_costly for each in traits),
            is_quick=all(each.is_quick for each in traits),
            takes_batches=all(each.takes_batches for each in traits),
            remembers=any(each.remembers for each in traits),
            sees_ends=any(each.sees_ends for each in traits),
            makes_notes=any(each.makes_notes for each in traits),
            reads_history=any(each.reads_history for each in traits),
            reads_seat_number=True,
            has_policy=all(each.has_policy for each in traits),
        )

    @property
    def default_name(self) -> str:
        return "_RememberingTeam" if self.traits.remembers else "Partners"

    @property
    def kernels(self) -> Kernels:
        return [kernel for player in self._players for kernel in player.kernels]

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        players = self._players
        if self.traits.remembers:
            players = [each if each.traits.makes_notes else _ByAct(each) for each in players]
        return ask_each(players, views, self._places(views), seeds, games)

    def act_in(self, game: int | None, view: View, rng: np.random.Generator) -> Move:
        if self.traits.remembers:
            return self._member_at(view.rules, view.seat).act_in(game, view, rng)
        return super().act_in(game, view, rng)

    def act(self, view: View, rng: np.random.Generator) -> Move:
        if self.traits.remembers:
            views_to_move(view)
            return self._member_at(view.rules, view.seat).act(view, rng)
        return super().act(view, rng)

    def for_seat(self, rules: Rules, seat: int) -> Agent:
        return self._member_at(rules, seat).for_seat(rules, seat)

    def policy(self, views: Views, moves: MoveBatch) -> np.ndarray:
        probabilities, places = np.empty(len(moves)), self._places(views)
        for place in np.unique(places).tolist():
            own = views.take(np.flatnonzero(places == place))
            rows = places[moves.owners] == place
            probabilities[rows] = self._players[place].policy(own, own.legal_moves())
        return probabilities

    def meet(self, rules: Rules, name: str | None = None) -> None:
        self._check_size(rules.players // rules.sides)
        for player, source in self.partners:
            player.meet(rules, source or name)
        self.program = _joined([player.program for player in self._players])
        self.version = _joined([player.version for player in self._players])

    def caveat(self, rules: Rules, name: str | None = None) -> str | None:
        self._check_size(rules.players // rules.sides)
        caveats = (player.caveat(rules, source or name) for player, source in self.partners)
        return "; ".join(filter(None, caveats)) or None

    def start(self, rules: Rules) -> None:
        for player in self._players:
            player.start(rules)

    def fresh(self) -> Player:
        twin = copy.copy(self)
        twin.partners = tuple(Partner(player.fresh(), source) for player, source in self.partners)
        return twin

    def finish_game(self, game: int, views: Sequence[View]) -> None:
        finish_for_each(self._players, game, views)

    def close(self) -> None:
        for player in self._players:
            player.close()

    @property
    def _players(self) -> list[Player]:
        return [partner.player for partner in self.partners]

    def _member_at(self, rules: Rules, seat: int) -> Player:
        self._check_size(rules.players // rules.sides)
        return self.partners[seat // rules.sides].player

    def _places(self, views: Views) -> np.ndarray:
        for size in np.unique(views.team_sizes()).tolist():
            self._check_size(size)
        return views.places_in_team()

    def _check_size(self, size: int) -> None:
        if size != (own := len(self.partners)):
            name = JOINT.join(partner.source or "an agent" for partner in self.partners)
            tables = "--players 4 --teams 2" if own == 2 else "--players 6 --teams 2"
            raise OspreyError(f"{name} needs teams of {own}, as with {tables}")


class _ByAct(Player):
    """A member of a team that remembers. Like that team, it is asked through `act`."""

    def __init__(self, member: Player) -> None:
        self._member = member

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        return act_in_each(self._member, views, seeds, games)


def _joined(texts: Sequence[str | None]) -> str | None:
    return JOINT.join(text or "" for text in texts) if any(texts) else None
