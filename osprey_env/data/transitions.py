"""Records as arrays, for offline RL and imitation."""

import os
from collections.abc import Iterable

from osprey_env.core.many_games.replays import Replay, Transitions
from osprey_env.core.ruleset.rules import reward_number
from osprey_env.data.records import Record, as_records, read_records


def records_to_arrays(
    records: Iterable[Record] | str | os.PathLike[str], reward: str = "margin"
) -> Transitions:
    """What the environments would have shown and paid, from records or a file of them."""
    reward_number(reward)
    if isinstance(records, str | os.PathLike):
        records = read_records(records)
    replay = Replay.of_games([record.replay() for record in as_records(records)])
    return replay.in_order_of_play(reward)
