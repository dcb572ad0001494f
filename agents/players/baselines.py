"""The heuristic players. `greedy` is the yardstick, so it never changes."""

from agents.players.choices import Choices
from agents.players.heuristics import rate_expertly, rate_greedily
from agents.players.rating import RatingAgent


class Greedy(RatingAgent):
    """Takes the capture of greatest worth, or else lays the card of least."""

    unit = "worth"

    def rate(self, choices: Choices) -> None:
        rate_greedily(choices)


class Expert(RatingAgent):
    """Counts cards, and looks one move ahead."""

    unit = "net worth"

    def rate(self, choices: Choices) -> None:
        rate_expertly(choices)
