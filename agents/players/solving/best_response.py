"""The exact best response to an agent, by whichever method can take that agent."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from agents.players.loading import Source, load_player
from agents.players.solving.deal_response import scores_by_deals
from agents.players.solving.size import is_duel_of_one_round, refusal_of
from agents.players.solving.tree_response import scores_by_tree, tree_refusal
from osprey_env.core.batches.views import Views
from osprey_env.core.players.player import Player
from osprey_env.core.players.player_policy import PlayerPolicy
from osprey_env.core.players.traits import Traits
from osprey_env.core.ruleset.rules import Rules, checked_rules
from osprey_env.support.checks import one_of
from osprey_env.support.errors import OspreyError
from osprey_env.support.threads import USABLE_CORES


class BestResponse(NamedTuple):
    """The best response's scores in each seat."""

    leader: float
    dealer: float
    assumption: str | None  # This says what had to be assumed of the agent.

    @property
    def score(self) -> float:
        return (self.leader + self.dealer) / 2


class _UserCodePolicy(PlayerPolicy):
    """A person's agent as a policy. One that gives no probabilities must not play at random."""

    def __call__(self, views: Views, draw: int = 0) -> np.ndarray:
        probabilities = super().__call__(views, draw)
        if self.assumption and not np.allclose(probabilities, super().__call__(views, draw + 1)):
            raise OspreyError(
                "the agent made two different moves in one view, so an exact best response needs "
                "its probabilities; give those, or make its move depend on the view alone"
            )
        return probabilities


def best_response_score(agent: Source, rules: Rules, seat: str | None = None) -> float:
    """The score of the best possible opponent that sees only its own view.

    The game must have two players, one round and a small pack. See `docs/exploitability.md`.

    An agent of your own with no `probabilities` is asked twice in each view, with different seeds,
    and is refused if its moves differ.

    Args:
        seat: Where that opponent sits: `"leader"` or `"dealer"`. By default it is the mean of both.
    """
    rules = checked_rules(rules)
    field = "score" if seat is None else one_of("seat", seat, ("leader", "dealer"))
    response = best_response(load_player("agent", agent), rules)
    if response.assumption:
        warnings.warn(response.assumption, stacklevel=2)
    return getattr(response, field)


def _refusal_by_deals(traits: Traits, rules: Rules) -> str | None:
    return refusal_of(
        rules, "an exact best response", merges=traits.reads == "position", prunes=False
    )


def goes_by_deals(traits: Traits, rules: Rules) -> bool:
    """Whether the response is found deal by deal, and not over the whole tree."""
    return not (traits.reads == "history" or _refusal_by_deals(traits, rules))


def check_reach(traits: Traits, rules: Rules) -> None:
    """Refuse a game in which neither method can respond to such a player."""
    if goes_by_deals(traits, rules) or (is_duel_of_one_round(rules) and not tree_refusal(rules)):
        return
    if refusal := _refusal_by_deals(traits, rules):
        raise OspreyError(refusal)
    advice = ", or give your agent reads_history = False if it reads no earlier deal"
    raise OspreyError(
        f"{tree_refusal(rules)}{advice * (traits.runs_user_code and traits.memory != 'turns')}"
    )


def best_response(
    player: Player,
    rules: Rules,
    threads: int = USABLE_CORES,
    progress: Callable[[int, int], None] = lambda *_: None,
) -> BestResponse:
    traits, scores = player.traits, []
    # A text agent's moves are shuffled by the seed, and it has no way to give probabilities.
    must_repeat = traits.runs_user_code and traits.cost != "paid"
    policy = _UserCodePolicy(player) if must_repeat else PlayerPolicy(player)
    check_reach(traits, rules)
    player.check_rules(rules)
    threads = 1 if traits.runs_user_code else threads
    for dealer in (0, 1) if traits.reads_seat_number else (1,):
        if goes_by_deals(traits, rules):
            scores.append(scores_by_deals(policy, rules, dealer, threads, progress))
        else:
            scores.append(scores_by_tree(policy, rules, dealer))
    leader, dealer_score = np.mean(scores, axis=0).tolist()
    is_checked = must_repeat and traits.memory != "turns"
    return BestResponse(leader, dealer_score, None if is_checked else policy.assumption)
