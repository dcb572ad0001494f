"""An agent from any function of a prompt, such as a call to a language model.

No model is called here: `stand_in` is a few lines of plain Python that read the prompt.
"""

import argparse
import contextlib
import re
from collections.abc import Callable

import numpy as np

import agents
from osprey_env import Move, OspreyError, View

REQUEST = "End your answer with a line that holds only your move, or its number."


class TextAgent:
    """Asks again after a bad answer. After `tries` of them, it plays at random."""

    def __init__(self, ask: Callable[[str], str], tries: int = 2) -> None:
        self.ask, self.tries = ask, tries
        self.bad_answers = 0

    def act(self, view: View, rng: np.random.Generator) -> Move:
        moves = view.legal_moves()
        if len(moves) == 1:
            return moves[0]
        prompt = f"{view.rules.explain()}\n\n{view.text()}\n\n{REQUEST}"
        for _ in range(self.tries):
            answer = self.ask(prompt)
            if move := read_answer(answer, moves):
                return move
            self.bad_answers += 1
            prompt += f"\n\nYou answered {answer!r}, which is not one of your moves. {REQUEST}"
        return moves[rng.integers(len(moves))]


def read_answer(answer: str, moves: list[Move]) -> Move | None:
    """Return the legal move in the last line, which may be `2`, `lay Jd` or `2. lay Jd`."""
    line = answer.strip().rpartition("\n")[2].strip(" *`.")
    # `view.text()` numbers the moves from 1.
    numbered = {str(number): move for number, move in enumerate(moves, 1)}
    with contextlib.suppress(OspreyError):
        move = numbered.get(line) or Move.parse(line)
        if move in moves:
            return move
    return None


def stand_in(prompt: str) -> str:
    """Picks the listed move that captures most, counting clubs double and 2c and 10d far more."""

    def preference(move: str) -> int:
        won = move.split() if "takes" in move else []
        return sum(1 + word.endswith("c") + 6 * (word in ("2c", "10d")) for word in won)

    return max(re.findall(r"^\d+\. (.+)", prompt.partition("Your moves:")[2], re.M), key=preference)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decks", type=int, default=1000, help="decks against random")
    agent, decks = TextAgent(stand_in), parser.parse_args().decks
    results = agents.tournament({"mine": agent, "random": "random"}, decks=decks, seed=2026)
    mine = results["mine"]
    print(f"Against random: {mine.score:.3f} ({mine.score_low:.3f} to {mine.score_high:.3f})")
    print(f"Bad answers: {agent.bad_answers}")
