"""The trained agents that come with Osprey: one network for `Rules()`, and one for the rest."""

import dataclasses
import functools
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

import numpy as np

from agents.players.choices import Choices
from agents.players.networks.agent_file import read_network
from agents.players.networks.forward_pass import Packed, rate_by_network
from agents.players.networks.network import Network, probabilities
from agents.players.rating import RatingAgent
from agents.players.search.champion import rate_as_champion
from agents.players.search.searchers import MAX_EFFORT
from osprey_env.core.rules import Rules
from osprey_env.engine.sampling import WAYS_SHAPE
from osprey_env.engine.state import FORCED
from osprey_env.support.errors import whole_number

WEIGHTS = Path(__file__).parent / "weights"


@functools.cache
def _network(name: str) -> Network:
    return read_network(WEIGHTS / f"{name}.safetensors")


class _Shipped(RatingAgent):
    @property
    def weights_hash(self) -> str:
        digests = _network("duel").digest + _network("general").digest
        return hashlib.sha256(digests.encode()).hexdigest()

    def network_for(self, rules: Rules) -> Network:
        return _network("duel" if rules == Rules() else "general")

    @staticmethod
    def _by_network(choices: Choices) -> Iterator[tuple[Choices, Packed]]:
        views = choices.views
        is_duel = (views["players"] == 2) & (views["capture"] == FORCED) & (views["rounds"] == 1)
        for name, serves in (("duel", is_duel), ("general", ~is_duel)):
            yield (
                choices._replace(asked=choices.asked[serves[choices.asked]]),
                _network(name).packed,
            )


class Ppo(_Shipped):
    """The network alone."""

    unit = "probability"

    def rate(self, choices: Choices) -> None:
        for part, network in self._by_network(choices):
            rate_by_network(part, network, np.empty(len(choices.moves)))

    def estimates(self, choices: Choices) -> np.ndarray:
        return probabilities(super().estimates(choices))


@dataclasses.dataclass(frozen=True)
class Champion(_Shipped):
    """The network guiding a search. `worlds` is for two players and three legal moves."""

    is_quick: ClassVar[bool] = False
    worlds: int = 160

    def __post_init__(self) -> None:
        whole_number("worlds", self.worlds, 1, MAX_EFFORT)

    def rate(self, choices: Choices) -> None:
        for part, network in self._by_network(choices):
            rate_as_champion(part, network, np.empty(WAYS_SHAPE), self.worlds)
