"""An agent from any function of a prompt, such as a call to a language model."""

import warnings
from collections.abc import Callable

import numpy as np

from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import View
from osprey_env.core.one_game.move import code_of
from osprey_env.core.players.agent import Agent
from osprey_env.core.players.answers import Answers, BadAnswer, Failure, Note, attempt, note_text
from osprey_env.core.players.player import GameNumbers, Player
from osprey_env.core.players.player_agent import PlayerAgent
from osprey_env.core.players.traits import Traits
from osprey_env.support.errors import IllegalMove, OspreyError, brief, one_line
from osprey_env.text.questions import Exchange, Retries, question

_RANDOM = "a text agent gave only bad answers, so a random move was made for it"


def from_text(ask: Callable[[str], str], tries: int = 2, *, on_failure: str = "forfeit") -> Agent:
    """An agent that is told the game in words, and answers in words.

    Each prompt is a `text.question`, with its moves shuffled. See `docs/language-models.md`.

    Args:
        ask: From a prompt to a reply. It is called only when there is a choice of moves. If it
            raises, a tournament tries again for 15 seconds, and then stops.
        tries: How often it is asked for one move, if its answers are bad.
        on_failure: What follows the last bad answer: `"forfeit"`, or a `"random"` move.
    """
    if not callable(ask):
        raise OspreyError(f"ask must be a function from a prompt to a reply, not {brief(ask)}")
    return PlayerAgent(TextAgent(ask, Retries(tries, on_failure)))


class TextAgent(Player):
    """A player that puts each view into a prompt, and reads its move from the reply."""

    traits = Traits(
        runs_user_code=True,
        cost="paid",
        makes_notes=True,
        reads="history",
        reads_seat_number=True,
    )

    def __init__(self, ask: Callable[[str], str], retries: Retries) -> None:
        self._ask, self._retries = ask, retries

    def choose(self, views: Views, seeds: np.ndarray, games: GameNumbers = None) -> Answers:
        replies, notes = [], {}
        for row, (view, seed) in enumerate(zip(views, seeds.tolist(), strict=True)):
            said: list[str] = []
            bad: list[tuple[BadAnswer, str]] = []
            replies.append(attempt(self._code, view, seed, said, bad))
            if said:
                notes[row] = Note(note_text("\n\nAsked again: ".join(said)), bad_answers=bad)
        return Answers.judged(views, replies, notes)

    def _code(
        self, view: View, seed: int, said: list[str], bad: list[tuple[BadAnswer, str]]
    ) -> int:
        """The code of its move. Its replies are added to `said`, and the bad ones to `bad` too."""
        moves = view.legal_moves()
        if len(moves) == 1:
            return code_of(moves[0])
        rng, move = np.random.default_rng(seed), None
        exchange = Exchange(question(view, rng), self._retries, rng)
        try:
            while move is None and not exchange.has_failed:
                said.append(self._reply_to(exchange.whole_prompt))
                move = exchange.answer(said[-1])
        finally:
            bad += exchange.bad_answers
        if move is None:
            raise IllegalMove(exchange.cause_of_forfeit)
        if exchange.has_failed:
            warnings.warn(_RANDOM, stacklevel=1)
            said[-1] += "\n\n(A random move was played.)"
        return code_of(move)

    def _reply_to(self, prompt: str) -> str:
        """Some services give None for a reply that has no text."""
        try:
            reply = self._ask(prompt)
        except Exception as error:
            raise Failure(f"ask raised {one_line(error, with_type=True)}", "outage") from error
        if not isinstance(reply, str | None):
            raise OspreyError(f"ask must return a string, not {brief(reply)}")
        return reply or ""
