"""The trained agents that come with Osprey. Each has networks for different rules."""

import functools
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from agents.players.base.choices import Choices
from agents.players.networks.agent_file import read_network
from agents.players.networks.forward_pass import Packed, evaluate_by_network
from agents.players.networks.network import Network
from agents.players.repertoire import Repertoire
from agents.players.value_agent import FixedValueAgent, ValueAgent
from osprey_env.core.batches.views import Views
from osprey_env.core.ruleset.rules import CLASSIC, Rules

WEIGHTS = Path(__file__).parent / "weights"
_VARIANTS = ("mini", "scopa", "scopone", "escoba", "pasur")  # That have a network of their own.


@functools.cache
def read_shipped(name: str) -> Network:
    return read_network(WEIGHTS / f"{name}.safetensors")


class ShippedAgent(ValueAgent):
    """Its first network is for `Rules()`, and its second for any game that has none of its own."""

    networks: ClassVar[tuple[str, ...]] = ("duel", "general", *_VARIANTS)

    @functools.cached_property
    def repertoire(self) -> Repertoire:
        games = [CLASSIC, *(Rules(variant=name) for name in self.networks[2:])]
        return Repertoire(games, is_wide=True, name="the built-in network")

    @property
    def weights_hash(self) -> str:
        digests = "".join(read_shipped(name).digest for name in self.networks)
        return hashlib.sha256(digests.encode()).hexdigest()

    def network_for(self, rules: Rules) -> Network:
        has_own = rules.variant in self.networks
        return read_shipped(rules.variant if has_own else self.networks[rules != CLASSIC])

    def _by_network(self, choices: Choices) -> Iterator[tuple[Choices, Packed]]:
        all_rules, numbers = Views(choices.views, is_wide=False).distinct_rules()
        for number, rules in enumerate(all_rules):
            asked = choices.asked[numbers[choices.asked] == number]
            yield choices._replace(asked=asked), self.network_for(rules).packed


class Ppo(ShippedAgent, FixedValueAgent):
    """The best network that there is for each game, alone."""

    networks = ("distilled", *ShippedAgent.networks[1:])  # `duel` is quicker inside a search.
    unit = "probability"
    logits = FixedValueAgent.values

    def evaluate(self, choices: Choices) -> None:
        for part, network in self._by_network(choices):
            evaluate_by_network(part, network)


class FirstPpo(Ppo):
    """A yardstick, so it never changes, and it plays only the game that it knows."""

    networks = ("duel-1", "general-1")

    @functools.cached_property
    def repertoire(self) -> Repertoire:
        return Repertoire([CLASSIC], False, "and a yardstick plays no other game", "ppo-1")
