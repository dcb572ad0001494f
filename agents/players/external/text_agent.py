"""An agent from any function of a prompt, such as a call to a language model."""

import warnings
from collections.abc import Callable

import numpy as np

from osprey_env.core.batches.views import Views
from osprey_env.core.one_game.game import View
from osprey_env.core.one_game.move import Move, code_of
from osprey_env.core.players.agent import Agent
from osprey_env.core.players.answers import Answers, BadAnswer, Failure, Note, attempt, note_text
from osprey_env.core.players.player import GameNumbers, Player
from osprey_env.core.players.player_agent import PlayerAgent
from osprey_env.core.players.traits import Traits
from osprey_env.support.checks import one_of, whole_number
from osprey_env.support.errors import IllegalMove, OspreyError, brief, one_line
from osprey_env.text.replies import read_reply

MAX_TRIES = 100
_REQUEST = "End your answer with a line that holds only your move, or its number."
_COMPLAINTS = {
    "no move": "names no move",
    "illegal move": "is not one of your moves",
    "several moves": "names more than one move",
}
_RANDOM = "a text agent gave only bad answers, so a random move was made for it"
_QUOTED = 70  # This many of a bad reply's last characters are quoted.


def from_text(ask: Callable[[str], str], tries: int = 2, *, on_failure: str = "forfeit") -> Agent:
    """An agent that is told the game in words, and answers in words. See `docs/own-agents.md`.

    Args:
        ask: From a prompt to a reply. It is called only when there is a choice of moves. If it
            raises, a tournament tries again for 15 seconds, and then stops.
        tries: How often it is asked for one move, if its answers are bad.
        on_failure: What follows the last bad answer: `"forfeit"`, or a `"random"` move.
    """
    if not callable(ask):
        raise OspreyError(f"ask must be a function from a prompt to a reply, not {brief(ask)}")
    plays_on = one_of("on_failure", on_failure, ("forfeit", "random")) == "random"
    return PlayerAgent(TextAgent(ask, whole_number("tries", tries, 1, MAX_TRIES), plays_on))


class TextAgent(Player):
    """A player that puts each view into a prompt, and reads its move from the reply."""

    traits = Traits(
        runs_user_code=True,
        cost="paid",
        makes_notes=True,
        reads="history",
        reads_seat_number=True,
    )

    def __init__(self, ask: Callable[[str], str], tries: int, plays_on: bool) -> None:
        self._ask, self._tries, self._plays_on = ask, tries, plays_on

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
        prompt = f"{view.rules.explain()}\n\n{view.text()}\n\n{_REQUEST}"
        for _ in range(self._tries):
            said.append(self._reply_to(prompt))
            reading = read_reply(said[-1], moves)
            if isinstance(reading, Move):
                return code_of(reading)
            quoted = repr("..." * (len(said[-1]) > _QUOTED) + said[-1][-_QUOTED:])
            bad.append((reading, quoted))
            prompt += f"\n\nYou answered {quoted}, which {_COMPLAINTS[reading]}. {_REQUEST}"
        if not self._plays_on:
            raise IllegalMove(f"its last answer, {quoted}, {_COMPLAINTS[bad[-1][0]]}")
        warnings.warn(_RANDOM, stacklevel=1)
        bad.append(("random move", quoted))
        said[-1] += "\n\n(A random move was played.)"
        return code_of(moves[np.random.default_rng(seed).integers(len(moves))])

    def _reply_to(self, prompt: str) -> str:
        """Some services give None for a reply that has no text."""
        try:
            reply = self._ask(prompt)
        except Exception as error:
            raise Failure(f"ask raised {one_line(error, with_type=True)}", "outage") from error
        if not isinstance(reply, str | None):
            raise OspreyError(f"ask must return a string, not {brief(reply)}")
        return reply or ""
