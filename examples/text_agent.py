"""An agent from any function of a prompt, such as a call to a language model.

No model is called here: `stand_in` is a few lines of plain Python that read the prompt.
"""

import argparse
import re

import agents


def stand_in(prompt: str) -> str:
    """Picks the listed move that captures most, counting clubs double and 2c and 10d far more."""

    def preference(move: str) -> int:
        won = move.split() if "takes" in move else []
        return sum(1 + word.endswith("c") + 6 * (word in ("2c", "10d")) for word in won)

    moves = re.findall(r"^\d+\. (.+)", prompt.partition("Your moves:")[2], re.M)
    return f"I compared {len(moves)} moves.\nFinal answer: {max(moves, key=preference)}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decks", type=int, default=1000, help="decks against random")
    agent, decks = agents.from_text(stand_in), parser.parse_args().decks
    results = agents.tournament({"mine": agent, "random": "random"}, decks=decks, seed=2026)
    mine = results["mine"]
    print(f"Against random: {mine.score:.3f} ({mine.score_low:.3f} to {mine.score_high:.3f})")
    print(f"Bad answers: {sum(each['count'] for each in results.bad_answers)}")
