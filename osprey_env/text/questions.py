"""A position as a prompt, and asking until the answer is good."""

import dataclasses

import numpy as np

from osprey_env.core.one_game.game import View
from osprey_env.core.one_game.move import Move
from osprey_env.core.one_game.view_text import tell_moves, tell_position
from osprey_env.core.players.answers import BadAnswer
from osprey_env.core.players.player import check_to_move
from osprey_env.core.seeds import checked_rng
from osprey_env.support.checks import one_of, whole_number
from osprey_env.text.replies import read_reply

MAX_TRIES = 100
REQUEST = 'End your reply with the line "Final answer: N", where N is the number of your move.'
_COMPLAINTS = {
    "no move": "does not end with a move",
    "illegal move": "is not one of your moves",
    "several moves": "names more than one move",
}
_QUOTED = 70  # This many of a bad reply's last characters are quoted.


@dataclasses.dataclass(frozen=True)
class Question:
    """A request for one move. It comes from `question`."""

    prompt: str
    """The rules, all that the seat knows, its numbered moves, and how to answer."""
    moves: list[Move]
    """The legal moves, in the order shown. The first has the number 1."""

    def read(self, reply: str | None) -> Move | BadAnswer:
        """The reply's move, or `"no move"`, `"illegal move"` or `"several moves"`."""
        return read_reply(reply, self.moves)


def question(view: View, rng: np.random.Generator | None = None) -> Question:
    """Ask the seat to move for its move. `rng` shuffles the moves, and None keeps their order."""
    check_to_move(view)
    return question_after(f"{view.rules.explain()}\n\n{tell_position(view)}", view, rng)


def question_after(text: str, view: View, rng: np.random.Generator | None) -> Question:
    """The question whose prompt starts with this text."""
    moves = view.legal_moves()
    if rng is not None:
        checked_rng(rng).shuffle(moves)
    return Question(f"{text}\n{tell_moves(moves)}\n\n{REQUEST}", moves)


@dataclasses.dataclass(frozen=True)
class Retries:
    """How often a question is asked, and what follows the last bad answer."""

    tries: int
    on_failure: str

    def __post_init__(self) -> None:
        whole_number("tries", self.tries, 1, MAX_TRIES)
        one_of("on_failure", self.on_failure, ("forfeit", "random"))


class Exchange:
    """One question, with the bad answers that it has had."""

    def __init__(self, asked: Question, retries: Retries, rng: np.random.Generator) -> None:
        self.question, self._retries, self._rng = asked, retries, rng
        self.bad_answers: list[tuple[BadAnswer, str]] = []  # Each comes with the reply's end.

    def answer(self, reply: str | None) -> Move | None:
        """The move to make, which may be a random one after the last try, or else None."""
        if isinstance(reading := self.question.read(reply), Move):
            return reading
        said = reply or ""
        quoted = repr("..." * (len(said) > _QUOTED) + said[-_QUOTED:])
        self.bad_answers.append((reading, quoted))
        if not self.has_failed or self._retries.on_failure == "forfeit":
            return None
        self.bad_answers.append(("random move", quoted))
        return self.question.moves[self._rng.integers(len(self.question.moves))]

    @property
    def has_failed(self) -> bool:
        return len(self.bad_answers) >= self._retries.tries

    @property
    def cause_of_forfeit(self) -> str:
        kind, quoted = self.bad_answers[-1]
        return f"its last answer, {quoted}, {_COMPLAINTS[kind]}"

    @property
    def complaints(self) -> list[str]:
        """What was wrong with each bad answer, with the request to answer again."""
        return [
            f"You answered {quoted}, which {_COMPLAINTS[kind]}. {REQUEST}"
            for kind, quoted in self.bad_answers
        ]

    @property
    def whole_prompt(self) -> str:
        """The prompt for a model that remembers nothing."""
        return "\n\n".join([self.question.prompt, *self.complaints])
