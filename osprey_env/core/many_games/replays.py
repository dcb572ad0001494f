"""Many played games at once, as arrays with a row for each action."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from osprey_env.core.many_games.tables import Tables
from osprey_env.core.one_game.game import Game
from osprey_env.core.one_game.move import code_of
from osprey_env.core.one_game.observation import ACTION_COUNT, OBSERVATION_SIZES
from osprey_env.core.one_game.public_state import states_of
from osprey_env.core.ruleset.rules import Rules, reward_number
from osprey_env.engine.batch import FORFEIT
from osprey_env.engine.state import DECK_END
from osprey_env.engine.transcript import count_actions, write_actions


class Transitions(NamedTuple):
    """Arrays with a row for each action, in the order of play."""

    observations: np.ndarray
    """int8[rows, 594], or 662 in other games."""
    masks: np.ndarray
    """int8[rows, 52]: the legal actions."""
    actions: np.ndarray
    """int64[rows]: the card that was named."""
    rewards: np.ndarray
    """float64[rows]: all that the seat earned from this action up to its next."""
    terminals: np.ndarray
    """bool[rows]: whether this was the seat's last action in a finished game."""
    seats: np.ndarray
    """int64[rows]: the seat that acted."""
    games: np.ndarray
    """int64[rows]: the record's place among those given."""


class SeatEpisodes(NamedTuple):
    """Episodes, ordered by game and then by seat.

    The first five fields have a row for each action, and the last two have one for each episode.
    """

    observations: np.ndarray
    masks: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray  # Each is all that the seat earned from this action up to its next.
    terminals: np.ndarray
    final_observations: np.ndarray
    lengths: np.ndarray


ROWS_BY_ACTION = SeatEpisodes._fields[:5]


class Replay:
    """Games whose moves are known to be legal. `engine/transcript.py` describes the arguments."""

    def __init__(
        self,
        starts: np.ndarray,
        moves: np.ndarray,
        bounds: np.ndarray,
        decks: np.ndarray,
        *,
        are_choices: bool,
    ) -> None:
        self._games = starts, moves, bounds, decks
        self._width = OBSERVATION_SIZES[bool(starts["has_extended_encoding"].any())]
        self._lengths = np.zeros((len(starts), starts["players"].max(initial=1)), np.int64)
        count_actions(*self._games, are_choices, self._lengths)
        self.actions = int(self._lengths.sum())

    @classmethod
    def of_choices(
        cls, rules: Rules, seed: int, deck_numbers: np.ndarray, choices: np.ndarray
    ) -> "Replay":
        """Replay decks of one seed. `choices[turn, game]` is a move's index in `legal_moves`."""
        tables = Tables(rules, len(deck_numbers), seed, autoreset=False)
        tables.restart(np.arange(len(deck_numbers)), deck_numbers)
        moves = np.array(choices.T, np.int64, order="C").ravel()
        bounds = np.arange(len(deck_numbers) + 1, dtype=np.int64) * len(choices)
        return cls(tables._states, moves, bounds, _deck_rows([]), are_choices=True)

    @classmethod
    def of_games(cls, games: Sequence[Game]) -> "Replay":
        """Replay games that were played from their start, finished or not, under any rules."""
        starts, moves, bounds = [], [], [0]
        for game in games:
            starts.append(Game(game.rules, 0, deck=game.decks[0], dealer=game.first_dealer))
            moves += [*map(code_of, game.all_moves), *[FORFEIT] * (game.forfeiter is not None)]
            bounds.append(len(moves))
        return cls(
            states_of(starts),
            np.array(moves, np.int64),
            np.array(bounds, np.int64),
            _deck_rows([deck for game in games for deck in game.decks[1:]]),
            are_choices=False,
        )

    def episodes(self, reward: str) -> SeatEpisodes:
        """Return an episode for each seat of each game. All must have the same number of seats."""
        rows, finals = self._write(reward, by_seat=True)
        return SeatEpisodes(*rows[:5], finals.reshape(-1, self._width), self._lengths.ravel())

    def in_order_of_play(self, reward: str) -> Transitions:
        """Return the actions in the order of play, game after game."""
        return self._write(reward, by_seat=False)[0]

    def _write(self, reward: str, *, by_seat: bool) -> tuple[Transitions, np.ndarray]:
        count, lengths = self.actions, self._lengths
        rows = Transitions(
            observations=np.empty((count, self._width), np.int8),
            masks=np.empty((count, ACTION_COUNT), np.int8),
            actions=np.empty(count, np.int64),
            rewards=np.zeros(count, np.float64),
            terminals=np.zeros(count, bool),
            seats=np.empty(count, np.int64),
            games=np.arange(len(lengths), dtype=np.int64).repeat(lengths.sum(axis=1)),
        )
        finals = np.empty((*lengths.shape, self._width), np.int8)
        first_rows = lengths.cumsum().reshape(lengths.shape) - lengths
        write_actions(*self._games, reward_number(reward), by_seat, first_rows, *rows[:-1], finals)
        return rows, finals


def _deck_rows(decks: Sequence[Sequence[int]]) -> np.ndarray:
    """Put each deck at the end of a row of its own, as the engine's state holds it."""
    rows = np.zeros((len(decks), DECK_END), np.int8)
    for row, deck in zip(rows, decks, strict=True):
        row[DECK_END - len(deck) :] = deck
    return rows
