"""The trained agents that come with Osprey. Each has networks for different rules."""

import functools
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from agents.players.base.choices import Choices
from agents.players.base.value_player import ValuePlayer
from agents.players.compiled_dispatcher import lineup_for
from agents.players.networks.agent_file import read_network
from agents.players.networks.forward_pass import evaluate_by_network
from agents.players.networks.network import Network, ScorerAgent
from osprey_env.core.batches.views import Views
from osprey_env.core.players.player import CompiledForm
from osprey_env.core.players.trained_rules import TrainedRules
from osprey_env.core.players.traits import Identity
from osprey_env.core.ruleset.rules import CLASSIC, Rules

WEIGHTS = Path(__file__).parent / "weights"
_VARIANTS = ("mini", "scopa", "scopone", "escoba", "pasur")  # Each has a network of its own.


@functools.cache
def read_pretrained(name: str) -> Network:
    network = read_network(WEIGHTS / f"{name}.safetensors")
    assert isinstance(network, Network)
    return network


class PretrainedPlayer(ValuePlayer):
    """The base of players that use the networks that come with Osprey.

    The first of `networks` is for `Rules()`, and the second for any game that has none of its own.
    """

    networks: ClassVar[tuple[str, ...]] = ("duel", "general", *_VARIANTS)

    @functools.cached_property
    def trained_rules(self) -> TrainedRules:  # type: ignore[override]
        games = [CLASSIC, *(Rules(variant=name) for name in self.networks[2:])]
        return TrainedRules(games, has_extended_encoding=True, name="the built-in network")

    @functools.cached_property
    def identity(self) -> Identity:
        digests = "".join(read_pretrained(name).digest for name in self.networks)
        digest = hashlib.sha256(digests.encode()).hexdigest()
        return Identity(type(self).__name__, weights_hash=digest)

    def network_for(self, rules: Rules) -> Network:
        name = rules.nearest_built_in
        return read_pretrained(name if name in self.networks else self.networks[rules != CLASSIC])

    def fitted(self, views: Views) -> Views:
        """Its kernels read any width, and `_by_rules` checks the rules as it groups the views."""
        return views

    def _by_rules(self, choices: Choices) -> Iterator[tuple[Choices, Rules]]:
        all_rules, numbers = Views(choices.views, has_extended_encoding=False).distinct_rules()
        for number, rules in enumerate(all_rules):
            self.check_rules(rules)
            asked = choices.asked[numbers[choices.asked] == number]
            yield choices._replace(asked=asked), rules


class Ppo(PretrainedPlayer):
    """`ppo`: the best network that there is for each game, with no search."""

    networks = ("distilled", *PretrainedPlayer.networks[1:])  # `duel` is quicker inside a search.
    traits = ScorerAgent.traits

    @functools.cached_property
    def compiled(self) -> CompiledForm:
        return CompiledForm((evaluate_by_network,), "network", self.network_for, lineup_for)

    def evaluate(self, choices: Choices) -> None:
        for part, rules in self._by_rules(choices):
            evaluate_by_network(part, self.network_for(rules).packed)


class FirstPpo(Ppo):
    """`ppo-1`: the first networks. It is a yardstick, so it never changes or plays another game."""

    networks = ("duel-1", "general-1")
    trained_rules = TrainedRules([CLASSIC], False, "and a yardstick plays no other game", "ppo-1")
