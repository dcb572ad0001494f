"""The trained agents that come with Osprey: one network for `Rules()`, and one for the rest."""

import functools
import hashlib
from collections.abc import Iterator
from pathlib import Path

from agents.players.choices import Choices
from agents.players.networks.agent_file import read_network
from agents.players.networks.forward_pass import Packed, evaluate_by_network
from agents.players.networks.network import Network
from agents.players.repertoire import Repertoire
from agents.players.value_agent import FixedValueAgent, ValueAgent
from osprey_env.core.rules import CLASSIC, Rules
from osprey_env.core.views import Views

WEIGHTS = Path(__file__).parent / "weights"


@functools.cache
def _network(name: str) -> Network:
    return read_network(WEIGHTS / f"{name}.safetensors")


class ShippedAgent(ValueAgent):
    @functools.cached_property
    def repertoire(self) -> Repertoire:
        return Repertoire([CLASSIC], is_wide=False)

    @property
    def weights_hash(self) -> str:
        digests = _network("duel").digest + _network("general").digest
        return hashlib.sha256(digests.encode()).hexdigest()

    def network_for(self, rules: Rules) -> Network:
        return _network("duel" if rules == CLASSIC else "general")

    @staticmethod
    def _by_network(choices: Choices) -> Iterator[tuple[Choices, Packed]]:
        is_duel = Views(choices.views, is_wide=False).are_under(CLASSIC)[choices.asked]
        for name, serves in (("duel", is_duel), ("general", ~is_duel)):
            yield choices._replace(asked=choices.asked[serves]), _network(name).packed


class Ppo(ShippedAgent, FixedValueAgent):
    """The network alone."""

    unit = "probability"
    logits = FixedValueAgent.values

    def evaluate(self, choices: Choices) -> None:
        for part, network in self._by_network(choices):
            evaluate_by_network(part, network)
