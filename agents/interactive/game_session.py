"""One game among people and agents, with a commentary that gives away no hidden card."""

import copy
import dataclasses
from collections.abc import Sequence

import numpy as np

from agents.interactive.walkthrough import Mover, Walkthrough
from osprey_env.core.one_game.game import Game
from osprey_env.core.one_game.move import Move, move_from
from osprey_env.core.players.answers import Failure, Note, warning_of
from osprey_env.core.players.dispatcher import Dispatcher
from osprey_env.core.players.player import Player, member_at
from osprey_env.core.players.random_player import RandomAgent
from osprey_env.core.ruleset.rules import Rules
from osprey_env.core.seeds import seed_for
from osprey_env.data.records import Record, SeatAgent, kept_notes
from osprey_env.rendering.commentary import (
    play_and_tell,
    tell_forfeit,
    tell_opening,
    tell_result,
    told_apart,
)
from osprey_env.support.errors import OspreyError, one_line

PERSON = "You"


def fill_seats(given: Sequence[str], rules: Rules, person: int | None) -> list[str | None]:
    """The agent named for each seat, and None for the person's. One name fills every seat."""
    needed = rules.players - (person is not None)
    if len(given) not in (1, needed):
        raise OspreyError(f"name one agent, or {needed} for the seats in order, not {len(given)}")
    seats: list[str | None] = [*given] * (needed // len(given))
    if person is not None:
        seats.insert(person, None)
    return seats


class GameSession:
    """One game in play among people and agents, with its walkthrough so far.

    `seats` has each seat's name and agent, or None for a person.
    """

    def __init__(
        self, rules: Rules, seats: Sequence[tuple[str, Player] | None], seed: int | None
    ) -> None:
        self.game = Game(rules, seed)
        self.players = [seat and seat[1] for seat in seats]
        names = [seat[0] if seat else PERSON for seat in seats]
        # The dispatcher is never asked about a person's seat, so any player can stand there.
        self._dispatcher = Dispatcher([player or RandomAgent() for player in self.players])
        for name, player in zip(names, self._dispatcher.players, strict=True):
            player.check_rules(rules, name)
        movers = [
            _mover_at(seat, names[seat], player, rules) if player else None
            for seat, player in enumerate(self.players)
        ]
        self._agents = tuple(
            SeatAgent(each.name, each.name, each.player.identity.weights_hash) if each else None
            for each in movers
        )
        self.names = told_apart([each.name if each else PERSON for each in movers])
        self.walkthrough = Walkthrough(self.names, movers)
        self.walkthrough.add(self.game, None, tell_opening(self.game, self.names))
        self._rng = np.random.default_rng(seed_for(seed, "other seats"))

    @property
    def turns(self) -> int:
        return len(self.walkthrough.steps) - 1

    @property
    def is_agents_turn(self) -> bool:
        return not self.game.is_over and self.players[self.game.seat] is not None

    def play(self, move: Move) -> list[str]:
        """Make a move, and return what there is to say about it."""
        return self._say(move, play_and_tell(self.game, move, self.names))

    def advance(self) -> list[str]:
        """Let the agent to move play. If it fails to, it forfeits."""
        assert self.is_agents_turn
        rng = copy.deepcopy(self._rng)
        try:
            move = self._agents_move()
            lines = play_and_tell(self.game, move, self.names)
        except (Exception, SystemExit) as error:
            self.game.forfeit()
            # The cause may name the agent's cards, which is harmless only because the game is over.
            cause = self.walkthrough.cause_of_forfeit = _cause_of(error)
            forfeit = tell_forfeit(self.game, self.names, cause)
            return self._say(None, [forfeit, tell_result(self.game, self.names)])
        return self._say(move, lines, rng)

    def leave(self) -> None:
        """Tell the agents' players that the game has ended, or is left unfinished."""
        with warning_of("an agent's end_game failed"):
            self._dispatcher.finish([0], lambda _: self.game)
        self._dispatcher.close()

    def record(self) -> Record:
        notes = kept_notes([*self.walkthrough.notes.items()])
        return dataclasses.replace(
            Record.of(self.game, self.names), notes=notes, agents=self._agents
        )

    def _agents_move(self) -> Move:
        seat, view = self.game.seat, self.game.view()
        if not self._dispatcher.players[seat].traits.makes_notes:
            return self._dispatcher.act(seat, view, self._rng)
        answers = self._dispatcher.answer(seat, view, self._rng)
        if text := answers.notes.get(0, Note()).text:
            self.walkthrough.notes[self.turns] = text
        return move_from(answers.checked().item())

    def _say(
        self, move: Move | None, lines: list[str], rng: np.random.Generator | None = None
    ) -> list[str]:
        self.walkthrough.add(self.game, move, lines, rng)
        if self.game.is_over:
            self.leave()
        return lines


def _mover_at(seat: int, name: str, player: Player, rules: Rules) -> Mover:
    member = member_at(player, rules, seat)
    return Mover(name if member is player else member.identity.source or name, member)


def _cause_of(error: BaseException) -> str:
    return str(error) if isinstance(error, Failure) else one_line(error, with_type=True)
