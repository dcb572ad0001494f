"""Who can advise on a game, who does so by default, and what the page must warn of."""

from collections.abc import Mapping

from agents.interactive.walkthrough import Walkthrough
from agents.players.search.champion import Champion
from osprey_env.core.players.player import Player
from osprey_env.core.players.traits import EXPECTED_SCORE
from osprey_env.core.ruleset.rules import Rules
from osprey_env.support.errors import OspreyError, one_line

_CHAMPION = Champion()


def advisers_on(walkthrough: Walkthrough, offered: Mapping[str, Player]) -> dict[str, Player]:
    """A kept review, the agents on offer, and `champion` whether it is on offer or not."""
    return walkthrough.reviewers | {**offered} | {"champion": offered.get("champion", _CHAMPION)}


def usual_adviser(walkthrough: Walkthrough, advisers: Mapping[str, Player]) -> str:
    """A kept review, or else the first that is fit for the game, with expected scores if any."""
    rules = walkthrough.steps[0].game.rules
    fit = [name for name, player in advisers.items() if not warning_of(name, player, rules)]
    scoring = [name for name in fit if advisers[name].traits.unit == EXPECTED_SCORE]
    return [*walkthrough.reviewers, *scoring, *fit, "champion"][0]


def warning_of(name: str, player: Player, rules: Rules) -> str | None:
    """Why the player may play badly under these rules, or cannot play."""
    try:
        return player.check_rules(rules, name, dry_run=True)
    except OspreyError as refusal:
        return one_line(refusal)
