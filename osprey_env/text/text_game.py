"""A whole game as prompts and replies."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import Game, View
from osprey_env.core.one_game.move import Move, move_from
from osprey_env.core.players.agent import Agent
from osprey_env.core.players.answers import BadAnswer
from osprey_env.core.ruleset.notation import names_of
from osprey_env.core.ruleset.rules import Rules, rules_from
from osprey_env.core.seeds import derive_keys, key_of, keys_of_games
from osprey_env.envs.opponents import GivenOpposition
from osprey_env.rendering.commentary import play_and_tell, tell_forfeit, tell_opening, tell_result
from osprey_env.support.checks import whole_number, yes_or_no
from osprey_env.support.errors import ForfeitWarning, OspreyError
from osprey_env.text.questions import Exchange, Question, Retries, question, question_after

_ZERO = np.zeros(1, np.int64)  # Adding this makes a number into a batch of one.


class Turn(NamedTuple):
    """What a `TextGame` says next."""

    seat: int
    """The seat that must reply. Once the game is done, it is the seat that was asked last."""
    prompt: str
    """What that seat is told. The last one says who won and why, and takes no reply."""
    done: bool
    """Whether the game is over. It can be so from the start, if no turn offers a choice."""
    rewards: tuple[float, ...]
    """By seat, its side's share of the win. All are 0 until the game is done."""
    moves: list[Move]
    """The legal moves, in the order shown."""
    bad_answer: BadAnswer | None = None
    """What was wrong with the last reply, if anything was."""


class TextGame:
    """A game that is played in words, one game at a time. See `docs/language-models.md`.

    A seat's first prompt has the rules and the position, and its later ones only what is new. So
    keep each seat's prompts and replies as a chat of its own. A turn with one legal move is not
    asked. Other arguments are those of `Rules`.

    Args:
        opponent: The agent in the other seats, or a built-in name. With None, every seat is asked.
        partner: The agent in the seats of the model's partners. By default it is `opponent`.
        seat: The model's seat against an opponent. By default it is drawn for each game.
        tries: How often one move is asked for, if the answers are bad.
        on_failure: What follows the last bad answer: `"forfeit"`, or a `"random"` move.
        whole_positions: Make every prompt a whole `question`, for a model that keeps no chat.
    """

    def __init__(
        self,
        rules: Rules | Mapping[str, Any] | None = None,
        opponent: Agent | str | None = None,
        *,
        partner: Agent | str | None = None,
        seat: int | None = None,
        tries: int = 2,
        on_failure: str = "forfeit",
        whole_positions: bool = False,
        **settings: Any,
    ) -> None:
        self.rules = rules = rules_from(rules, settings)
        if opponent is None and (partner is not None or seat is not None):
            raise OspreyError("a partner or a seat needs an opponent; without one, all are asked")
        if partner is not None and not rules.teams:
            raise OspreyError("a partner needs teams")
        self._others = None if opponent is None else GivenOpposition(opponent, partner)
        for player in self._others.dispatcher.players if self._others else ():
            player.check_rules(rules)
        self._fixed_seat = (
            None if seat is None else whole_number("seat", seat, 0, rules.players - 1)
        )
        self._retries = Retries(tries, on_failure)
        self._is_whole = yes_or_no("whole_positions", whole_positions)
        self._names = [f"Seat {number}" for number in range(rules.players)]
        self._seed: int | None = None
        self._next_deck = 0
        self._game: Game | None = None
        self._exchange: Exchange | None = None

    @property
    def game(self) -> Game:
        """The live game, hidden cards included. Read it; move only through `step`."""
        if self._game is None:
            raise OspreyError("call reset() first")
        return self._game

    def reset(
        self,
        seed: int | None = None,
        *,
        deck: Iterable[int | str] | None = None,
        dealer: int | None = None,
    ) -> Turn:
        """Start a game. `seed`, `deck` and `dealer` are as in `Game`.

        With no seed it takes the last seed's next deck, or a fresh one if there has been none.
        """
        seed, number = (self._seed, self._next_deck) if seed is None else (seed, 0)
        game = Game(self.rules, seed, deck=deck, dealer=dealer, deck_number=number)
        self._finish()
        self._game, self._seed, self._next_deck = game, seed, number + 1
        self._seat = self._fixed_seat or 0
        if self._others and self._fixed_seat is None:
            self._seat = (
                derive_keys(key_of(seed, "seats"), _ZERO + number).item() % self.rules.players
            )
        # A tournament of two entrants gives the same key to the game of this deck and side.
        side = self.rules.side_of(self._seat)
        self._key = keys_of_games(seed, _ZERO + number * self.rules.sides + side)
        self._news: list[str] = []  # It tells of the whole game, and names no hidden card.
        self._told: dict[int, int] = {}  # Each seat that has been asked knows this much of it.
        return self._play_on(None)

    def step(self, reply: str | None) -> Turn:
        """Answer the last prompt. After a bad answer, the same seat is asked again."""
        if self.game.is_over:
            raise OspreyError("the game is over; call reset()")
        if (exchange := self._exchange) is None:
            raise OspreyError("the game was left when its opponent raised; call reset()")
        earlier, move = len(exchange.bad_answers), exchange.answer(reply)
        fault = exchange.bad_answers[-1][0] if len(exchange.bad_answers) > earlier else None
        if move is None and not exchange.has_failed:
            prompt = exchange.whole_prompt if self._is_whole else exchange.complaints[-1]
            return self._turn(prompt, exchange.question.moves, fault)
        if move is None:
            self._forfeit(exchange.cause_of_forfeit)
        else:
            if fault:
                self._news.append(f"Seat {self._seat} gave no good answer, so it moves at random.")
            self._play(move)
        return self._play_on(fault)

    def close(self) -> None:
        """End any processes that the opponent has started."""
        self._finish()
        if self._others:
            self._others.dispatcher.close()

    def _play_on(self, fault: BadAnswer | None) -> Turn:
        """Make the moves that are not asked for, up to the next question or the end."""
        game, self._exchange = self.game, None
        while not game.is_over:
            if self._others and game.seat != self._seat:
                self._play_for(self._others)
            elif len(moves := game.legal_moves()) == 1:
                self._play(moves[0])
            else:
                self._seat, rng = game.seat, np.random.default_rng(self._seed_of_turn().item())
                asked = self._question(game.view(), rng)
                self._exchange = Exchange(asked, self._retries, rng)
                return self._turn(asked.prompt, asked.moves, fault)
        self._finish()
        return self._turn("\n".join(self._news[self._told.get(self._seat, 0) :]), [], fault)

    def _question(self, view: View, rng: np.random.Generator) -> Question:
        told, self._told[view.seat] = self._told.get(view.seat), len(self._news)
        if told is None or self._is_whole:
            return question(view, rng)
        table = names_of(view.table) or "nothing"
        lines = [*self._news[told:], f"Your hand: {names_of(view.hand)}", f"On the table: {table}"]
        return question_after("\n".join(lines), view, rng)

    def _play_for(self, others: GivenOpposition) -> None:
        """A fault forfeits, as in a tournament, but a service's outage is raised."""
        is_partner = self.rules.side_of(self.game.seat) == self.rules.side_of(self._seat)
        movers = np.array([(others.partner or 0) if is_partner else 0])
        views, seeds = Views.of([self.game.view()]), self._seed_of_turn()
        answers = others.dispatcher.ask(views, movers, seeds, _ZERO)
        if (fault := answers.faults.get(0)) and fault.kind != "outage":
            warnings.warn(
                f"the model's opponent or partner forfeits: {fault.message}",
                ForfeitWarning,
                stacklevel=1,
            )
            self._forfeit(fault.message)
        else:
            self._play(move_from(answers.checked().item()))

    def _forfeit(self, cause: str) -> None:
        self._news.append(tell_forfeit(self.game, self._names, cause))
        self.game.forfeit()
        self._news.append(tell_result(self.game, self._names))

    def _seed_of_turn(self) -> np.ndarray:
        """It depends on the turn's number, and so on nothing that a seat cannot see."""
        return derive_keys(self._key, self.game.round * self.rules.turns + self.game.turn)

    def _play(self, move: Move) -> None:
        game = self.game
        self._news += play_and_tell(game, move, self._names)
        if game.just_scored and not game.is_over:
            self._news.insert(
                len(self._news) - len(tell_opening(game, self._names)),
                f"Round {game.round + 1} begins. Seat {game.dealer} is the dealer, and the table "
                f"has {names_of(game.table) or 'nothing'}.",
            )

    def _turn(self, prompt: str, moves: list[Move], fault: BadAnswer | None) -> Turn:
        game, sides = self.game, self.rules.sides
        scores = game.scores if game.is_over else (0.0,) * sides
        rewards = tuple(scores[seat % sides] for seat in range(self.rules.players))
        return Turn(self._seat, prompt, game.is_over, rewards, list(moves), fault)

    def _finish(self) -> None:
        if self._others:
            self._others.dispatcher.finish([0], lambda _: self.game)
