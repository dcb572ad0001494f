"""The base of players that may have been trained for some games only."""

from osprey_env.core.batches.views import Views
from osprey_env.core.players.player import Player
from osprey_env.core.players.trained_rules import TrainedRules
from osprey_env.core.ruleset.rules import Rules


class TrainedPlayer(Player):
    """A player that checks a game's rules against those that it was trained under, if known."""

    trained_rules: TrainedRules | None = None

    def check_rules(
        self, rules: Rules, name: str | None = None, *, dry_run: bool = False
    ) -> str | None:
        return (
            self.trained_rules.check(rules, name, dry_run=dry_run) if self.trained_rules else None
        )

    def fitted(self, views: Views) -> Views:
        """The views at the width that it was trained on."""
        return self.trained_rules.fitted(views) if self.trained_rules else views
