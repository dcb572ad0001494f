"""Many played games at once, as an episode for each seat."""

from typing import NamedTuple

import numpy as np

from osprey_env.core.many_games.tables import Tables
from osprey_env.core.one_game.observation import ACTION_COUNT, OBSERVATION_SIZES
from osprey_env.core.ruleset.rules import Rules, reward_number
from osprey_env.engine.transcript import count_actions, write_episodes


class SeatEpisodes(NamedTuple):
    """Episodes come by game and then by seat. The first five have a row for each action."""

    observations: np.ndarray
    masks: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray  # All that the seat earned from this action up to its next.
    terminals: np.ndarray
    final_observations: np.ndarray
    lengths: np.ndarray


ROWS_BY_ACTION = SeatEpisodes._fields[:5]


class Replay:
    """`choices` has, by turn and game, each move's place in `legal_moves()`. All games must end."""

    def __init__(self, rules: Rules, seed: int, decks: np.ndarray, choices: np.ndarray) -> None:
        self._tables = Tables(rules, len(decks), seed, autoreset=False)
        self._tables.restart(np.arange(len(decks)), decks)
        self._moves = np.array(choices.T, np.int64, order="C")
        self._lengths = np.zeros((len(decks), rules.players), np.int64)
        self._tables.run_kernel(count_actions, self._moves, self._lengths)
        self.actions = int(self._lengths.sum())

    def episodes(self, reward: str) -> SeatEpisodes:
        rows, lengths, width = self.actions, self._lengths, OBSERVATION_SIZES[self._tables.is_wide]
        steps = (
            np.empty((rows, width), np.int8),
            np.empty((rows, ACTION_COUNT), np.int8),
            np.empty(rows, np.int64),
            np.empty(rows, np.float64),
        )
        finals, terminals = np.empty((*lengths.shape, width), np.int8), np.zeros(rows, bool)
        ends = lengths.cumsum().reshape(lengths.shape)
        terminals[ends - 1] = True
        self._tables.run_kernel(
            write_episodes, self._moves, reward_number(reward), ends - lengths, *steps, finals
        )
        return SeatEpisodes(*steps, terminals, finals.reshape(-1, width), lengths.ravel())
