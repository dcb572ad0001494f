"""Getting a player into another process."""

from typing import NamedTuple, TypeAlias

import cloudpickle

from agents.players.loading import load_player
from agents.players.wrappers.team import Team
from osprey_env.core.players.player import Partner, Player
from osprey_env.support.errors import OspreyError, one_line


class _SentTeam(NamedTuple):
    members: list[tuple["Sent", str | None]]  # Each comes with its source.


Sent: TypeAlias = Player | str | _SentTeam


def to_send(player: Player, source: str | None) -> Sent:
    """Another process loads `py:` code for itself, since it may hold what cannot be pickled."""
    if player.partners:
        return _SentTeam([(to_send(*partner), partner.source) for partner in player.partners])
    return source if source and source.startswith("py:") else player


def received(sent: Sent) -> Player:
    if isinstance(sent, _SentTeam):
        return Team([Partner(received(member), source) for member, source in sent.members])
    return load_player("an entrant", sent)


def packed(value: object) -> bytes:
    try:
        return cloudpickle.dumps(value)
    except Exception as error:
        raise OspreyError(f"an entrant cannot be sent to a worker: {one_line(error)}") from None
