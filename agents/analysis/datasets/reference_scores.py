"""The returns that a normalised score counts as 0 and as 1, as in D4RL and Minari."""

import itertools

import numpy as np

from agents.players.loading import load_player
from osprey_env.core.many_games.game_loop import GameLoop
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
    rounds = _ROUNDS if others.traits.cost == "quick" else _ROUNDS_AGAINST_A_SEARCH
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
    steps = _ReferenceLoop(tables, Dispatcher([player, others])).run()
    return float(sum(outcomes.rewards[:, 0].sum() for outcomes in steps) / len(tables))


class _ReferenceLoop(GameLoop):
    """Games in which the first player holds seat 0 alone, as a learner does in `Osprey-v0`."""

    def __init__(self, tables: Tables, dispatcher: Dispatcher) -> None:
        super().__init__(tables, dispatcher)
        self._keys = derive_keys(key_of(_SEED, "agents"), np.arange(len(tables)))
        self._turns = itertools.count()

    def _movers(self, where: np.ndarray, seats: np.ndarray) -> np.ndarray:
        return np.minimum(seats, 1, dtype=np.int64)

    def _seeds(self, where: np.ndarray) -> np.ndarray:
        return derive_keys(self._keys[where], next(self._turns))
