"""The heuristic players, `greedy` and `expert`."""

from agents.players.base.choices import Choices
from agents.players.base.value_player import ValuePlayer
from agents.players.baseline_kernels import evaluate_expertly, evaluate_greedily
from agents.players.compiled_dispatcher import lineup_for
from osprey_env.core.players.player import CompiledForm
from osprey_env.core.players.traits import Traits


class Greedy(ValuePlayer):
    """The player that takes the capture of greatest worth, or else lays the card of least."""

    traits = Traits(
        cost="quick", takes_batches=True, reads="position", has_policy=True, unit="worth"
    )
    compiled = CompiledForm((evaluate_greedily,), "greedy", lineup_for=lineup_for)

    def evaluate(self, choices: Choices) -> None:
        evaluate_greedily(choices)


class Expert(ValuePlayer):
    """The player that counts cards, and looks one move ahead."""

    traits = Traits(
        cost="quick", takes_batches=True, reads="position", has_policy=True, unit="net worth"
    )
    compiled = CompiledForm((evaluate_expertly,), "expert", lineup_for=lineup_for)

    def evaluate(self, choices: Choices) -> None:
        evaluate_expertly(choices)
