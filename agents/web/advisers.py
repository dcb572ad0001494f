"""Who can advise on a game, who does so by default, and what the page must warn of."""

import functools
from collections.abc import Mapping

from agents.interactive.advice import gives_figures
from agents.interactive.walkthrough import Walkthrough
from agents.players.loading import load_player
from agents.players.search.champion import Champion
from agents.players.solving.solution_player import SolutionPlayer
from osprey_env.core.players.player import Player
from osprey_env.core.players.traits import EXPECTED_SCORE
from osprey_env.core.ruleset.rules import Rules
from osprey_env.support.errors import OspreyError, one_line

_MINI = Rules(variant="mini")
_CHAMPION = Champion()
_nash = functools.cache(lambda: load_player("nash", "nash"))


def advisers_on(walkthrough: Walkthrough, offered: Mapping[str, Player]) -> dict[str, Player]:
    """A kept review, the agents on offer, and `champion` and `nash` even if they are not.

    `nash` comes first in the one game that it plays.
    """
    is_solved = walkthrough.steps[0].game.rules == _MINI
    exact = {"nash": offered.get("nash") or _nash()} if is_solved else {}
    return (
        walkthrough.reviewers
        | exact
        | {**offered}
        | {"champion": offered.get("champion", _CHAMPION)}
    )


def usual_adviser(walkthrough: Walkthrough, advisers: Mapping[str, Player]) -> str:
    """A kept review, or else the first that is fit for the game, with expected scores if any.

    It is never one that gives no figures, which would be asked many times about every move.
    """
    rules = walkthrough.steps[0].game.rules
    fit = [
        n for n, each in advisers.items() if gives_figures(each) and not warning_of(n, each, rules)
    ]
    scoring = [name for name in fit if advisers[name].traits.unit == EXPECTED_SCORE]
    return [*walkthrough.reviewers, *scoring, *fit, "champion"][0]


def solves_another_game(player: Player, rules: Rules) -> bool:
    """The page does not offer such a player. Any other is offered, and may refuse a game later."""
    return isinstance(player, SolutionPlayer) and bool(warning_of("it", player, rules))


def warning_of(name: str, player: Player, rules: Rules) -> str | None:
    """Why the player may play badly under these rules, or cannot play."""
    try:
        return player.check_rules(rules, name, dry_run=True)
    except OspreyError as refusal:
        return one_line(refusal)
