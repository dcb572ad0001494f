"""A best response by search: `champion`, with one known player as its model of the other sides."""

import dataclasses
import functools

from agents.players.base.trained_player import TrainedPlayer
from agents.players.search.champion import Champion
from agents.players.search.target_model import Target, can_model, target_of
from agents.players.wrappers.team import JOINT
from osprey_env.core.players.player import Player
from osprey_env.core.players.traits import Identity
from osprey_env.core.ruleset.rules import Rules
from osprey_env.support.errors import OspreyError

__all__ = ["SearchResponse", "can_model"]


@dataclasses.dataclass(frozen=True, init=False)
class SearchResponse(Champion):
    """A search that takes every other side to play as `model` does.

    `model` is the target itself, or the `MixedStrategy` of a network that imitates it. The `guide`
    plays and judges for the searcher's own side.
    """

    model: Player = dataclasses.field(init=False)

    def __init__(
        self, model: Player, guide: TrainedPlayer | None = None, worlds: int = 3000
    ) -> None:
        if not can_model(model):
            raise OspreyError("a search can model only random, greedy, expert or a move scorer")
        vars(self).update(model=model)
        super().__init__(worlds, guide)

    @functools.cached_property
    def identity(self) -> Identity:
        own, members = super().identity, [member.identity for member in self.model.members]
        model = JOINT.join(each.weights_hash or each.name for each in members)
        digest = f"{own.weights_hash}@response-to-{model}"
        return dataclasses.replace(own, name="SearchResponse", weights_hash=digest)

    def check_rules(
        self, rules: Rules, name: str | None = None, *, dry_run: bool = False
    ) -> str | None:
        self.model.check_rules(rules, dry_run=True)  # It refuses rules that the model cannot play.
        return super().check_rules(rules, name, dry_run=dry_run)

    def _target_for(self, rules: Rules) -> Target:
        return target_of(self.model, rules)
