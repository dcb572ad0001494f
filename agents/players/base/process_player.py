"""The base of players that move in processes of their own."""

from osprey_env.core.players.player import Player


class ProcessPlayer(Player):
    """A player whose moves can be given up when they are late."""

    def limited(self, seconds: float | None, concurrency: int) -> Player:
        """A fresh player that has this long for a move, and takes that many calls at once."""
        raise NotImplementedError
