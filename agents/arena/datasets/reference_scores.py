"""The returns that a normalised score counts as 0 and as 1, as in D4RL and Minari."""

import itertools

import numpy as np

from agents.players.loading import load_player
from osprey_env.core.many_games.tables import Tables
from osprey_env.core.players.dispatcher import Dispatcher
from osprey_env.core.players.player import Player
from osprey_env.core.ruleset.rules import Rules
from osprey_env.core.seeds import derive_keys, key_of, seed_for

_ROUNDS, _ROUNDS_AGAINST_A_SEARCH = 20_000, 200
_FEWEST_GAMES = 20
_SEED = seed_for(0, "reference scores")


def reference_scores(rules: Rules, reward: str, opponent: str) -> dict[str, float]:
    """Minari's fields for the mean returns of `random` and `expert` against this opponent.

    There are none in a game where `expert` does no better than `random`.
    """
    others = load_player("the opponent", opponent)
    rounds = _ROUNDS if others.traits.is_quick else _ROUNDS_AGAINST_A_SEARCH
    games = max(rounds // rules.usual_rounds, _FEWEST_GAMES)
    low, high = (
        _mean_return(
            load_player(name, name),
            others,
            Tables(rules, games, _SEED, reward=reward, autoreset=False),
        )
        for name in ("random", "expert")
    )
    scores = {"ref_min_score": low, "ref_max_score": high, "num_episodes_average_score": games}
    return scores if low < high else {}


def _mean_return(player: Player, others: Player, tables: Tables) -> float:
    """The player holds seat 0 alone, as a learner does in `Osprey-v0`. The dealer is random."""
    dispatcher, total = Dispatcher([player, others]), 0.0
    keys = derive_keys(key_of(_SEED, "agents"), np.arange(len(tables)))
    for turn in itertools.count():
        if not len(where := np.flatnonzero(~tables.is_over)):
            break
        movers, seeds = np.minimum(tables.seats[where], 1), derive_keys(keys[where], turn)
        codes = dispatcher.ask(tables.views(where), movers, seeds, where).checked()
        total += tables.play_codes(where, codes).rewards[:, 0].sum()
    return float(total / len(tables))
