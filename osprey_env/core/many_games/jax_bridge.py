"""GameArrays that live in a caller's arrays, and that are played there in place, as JAX needs."""

from typing import NamedTuple

import numpy as np

from osprey_env.core.batches.layout import Layout
from osprey_env.core.batches.views import Views, view_states
from osprey_env.core.one_game.game import Game
from osprey_env.core.one_game.public_state import copy_states, states_of
from osprey_env.core.players.player import Player
from osprey_env.core.ruleset.rules import Rules, blank_states, reward_number
from osprey_env.core.seeds import derive_keys, key_of
from osprey_env.engine import batch, checksums
from osprey_env.engine.batch import SHARED, SLOT
from osprey_env.engine.checksums import TRAILER
from osprey_env.engine.history import encode_histories
from osprey_env.engine.sampling import empty_world_counts
from osprey_env.engine.state import MAX_TURNS, NO_MOVE, NOBODY, STATE
from osprey_env.features.pages import describe_pages
from osprey_env.support.errors import OspreyError

LEARNER = 0  # Against an opponent, the learner always has this seat. The dealer is drawn.
_RECORDS = STATE, SLOT, TRAILER
WIDTHS = tuple(record.itemsize // 4 for record in _RECORDS)  # These count words of 32 bits.
# No seed deals these decks, so a test on any seed is fair to an agent that was trained here.
# The two texts are hashed into the keys, so they must not change.
_DECKS, _MOVES = key_of(0, "lent decks"), key_of(0, "lent moves")


class GameArrays(NamedTuple):
    """The engine's records for a batch of games, in memory that the caller owns."""

    states: np.ndarray
    slots: np.ndarray
    trailers: np.ndarray

    @classmethod
    def over(cls, *words: np.ndarray) -> "GameArrays":
        """The records in three arrays of `WIDTHS`. They are not copied."""
        pairs = zip(words, _RECORDS, strict=True)
        return cls(*(np.frombuffer(array, record) for array, record in pairs))


class StepOutputs(NamedTuple):
    """The arrays that each call fills, with a row for each game."""

    seats: np.ndarray
    observations: np.ndarray
    masks: np.ndarray  # A finished game allows every action.
    histories: np.ndarray
    rewards: np.ndarray
    is_over: np.ndarray
    is_damaged: np.ndarray


class JaxStepper:
    """The NumPy side of the JAX environment, which deals and plays games in the given arrays.

    It keeps nothing between calls, so any thread may call it. A damaged game stays damaged: it
    shows nothing, and its rewards are NaN.
    """

    def __init__(
        self, rules: Rules, layout: Layout, reward: str, opponent: Player | None, restarts: bool
    ) -> None:
        self._rules, self._layout, self._opponent = rules, layout, opponent
        self._restarts, self._salt = restarts, key_of(0, f"{rules.key} {layout.actions}")
        # With an opponent, `step` restarts a game only once that has made its last moves.
        stride = 1 if restarts and not opponent else 0
        self._shared = np.array([(_DECKS, stride, reward_number(reward), 0)], SHARED)
        (finished := Game(rules, 0)).forfeit()
        self._stand_in = states_of([finished])

    def deal(self, games: GameArrays, outputs: StepOutputs, keys: np.ndarray) -> None:
        """Start a game from each key, whatever the arrays held."""
        count = len(keys)
        batch.gather(blank_states(self._rules), np.zeros(count, np.int64), games.states)
        games.trailers["page"], outputs.is_damaged[:], outputs.is_over[:] = 0, False, False
        self._restart(games, np.arange(count), derive_keys(keys, 0))
        self._finish(games, outputs, np.zeros(outputs.rewards.shape))

    def adopt(self, games: GameArrays, outputs: StepOutputs, game: Game) -> None:
        """Make the one game in the arrays a copy of this one."""
        if game.rules != self._rules:
            raise OspreyError(
                f"this environment plays {self._rules}, not {game.rules.beside(self._rules)}"
            )
        game = game.at_start_of_turn() if self._layout.has_pages else game
        batch.gather(states_of([game]), np.zeros(1, np.int64), games.states)
        batch.refresh(games.states, games.slots)
        games.slots["deck_number"] = derive_keys(0, _hashes(games.states))
        games.trailers["page"] = 0
        rewards, outputs.is_damaged[:] = np.zeros(outputs.rewards.shape), False
        self._play_others(games, rewards)
        outputs.is_over[:] = games.slots["legal"] == 0
        self._finish(games, outputs, rewards)

    def step(
        self,
        games: GameArrays,
        outputs: StepOutputs,
        actions: np.ndarray,
        is_idle: np.ndarray,
        keys: np.ndarray | None = None,
    ) -> None:
        """Take an action in each game that is not idle. If games restart, the idle ones do too."""
        self._verify(games, outputs.is_damaged)
        if keys is not None:  # The old seed stays in the mix, as all the games may get one key.
            seeds = games.slots["deck_number"]
            np.copyto(seeds, derive_keys(keys, seeds), where=~is_idle)
        choices, has_pages = actions.astype(np.int64), self._layout.has_pages
        checksums.read_actions(has_pages, *games, is_idle.copy(), choices)
        # If nothing comes between the action and the observation, one pass does both. That saves
        # 4% of a step at 1,024 games.
        is_fused = not (has_pages or self._opponent)
        rewards, finished = self._advance(games, has_pages, choices, outputs if is_fused else None)
        self._play_others(games, rewards)
        is_over = games.slots["legal"] == 0
        outputs.is_over[:] = finished | is_over
        ended = np.flatnonzero((is_over | is_idle) & ~outputs.is_damaged)
        if self._restarts and len(ended):
            self._restart(games, ended, games.slots["deck_number"][ended] + 1)
            is_fused = False
        self._finish(games, outputs, rewards, is_observed=is_fused)

    def resample(
        self, games: GameArrays, outputs: StepOutputs, seats: np.ndarray, keys: np.ndarray
    ) -> None:
        """Draw afresh all that each of `seats` does not know."""
        views = self._views_of(games, seats, outputs.is_damaged).states
        games.trailers["page"] *= views["viewer"] == views["seat"]  # Only the mover knows its page.
        world_keys = derive_keys(keys, 1)[:, None]
        batch.sample_worlds(views, empty_world_counts(views), world_keys, games.states)
        batch.refresh(games.states, games.slots)
        # All the games may get one key, and the old seed is a secret, so the view tells them apart.
        games.slots["deck_number"] = derive_keys(keys, _hashes(views))
        outputs.is_over[:] = games.slots["legal"] == 0
        self._finish(games, outputs, np.zeros(outputs.rewards.shape))

    def observe(self, games: GameArrays, outputs: StepOutputs, seats: np.ndarray) -> None:
        """Fill in only the observations, as `seats` have them."""
        views = self._views_of(games, seats, outputs.is_damaged)
        seen = self._layout.observe(views, games.trailers["page"].copy())
        outputs.observations[:] = seen["observation"] * ~outputs.is_damaged[:, None]

    def game(self, games: GameArrays) -> Game:
        """A copy of the first game. It lacks the moves of earlier rounds."""
        self._verify(games, is_damaged := np.empty(len(games.states), np.bool_))
        if is_damaged[0]:
            raise OspreyError("that state is damaged, or is from another environment")
        past = (b"",) * games.states["round"].item(0)
        return Game._resume(copy_states(games.states[:1]), past)

    def _verify(self, games: GameArrays, is_damaged: np.ndarray) -> None:
        checksums.verify(self._salt, self._stand_in, *games, is_damaged)

    def _views_of(self, games: GameArrays, seats: np.ndarray, is_damaged: np.ndarray) -> Views:
        """A seat that the game lacks counts as damage."""
        self._verify(games, is_damaged)
        is_damaged |= (seats < 0) | (seats >= self._rules.players)
        return self._views(games, np.arange(len(seats)), np.where(is_damaged, 0, seats))

    def _views(self, games: GameArrays, which: np.ndarray, seats: np.ndarray) -> Views:
        views = view_states(games.states, which, seats.astype(np.int64))
        return Views(views, has_extended_encoding=self._layout.has_extended_encoding)

    def _restart(self, games: GameArrays, which: np.ndarray, deck_numbers: np.ndarray) -> None:
        batch.restart(self._shared, games.states, games.slots, which, deck_numbers)
        self._play_others(games, np.zeros((len(games.states), self._rules.players)))

    def _advance(
        self,
        games: GameArrays,
        are_moves: bool,
        choices: np.ndarray,
        outputs: StepOutputs | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        count = len(choices)
        rewards, finished = np.empty((count, self._rules.players)), np.empty(count, np.bool_)
        unkept = np.empty(count, np.bool_), np.empty((count, MAX_TURNS), np.int64)
        arguments = self._shared, are_moves, games.states, games.slots, choices, rewards, finished
        if outputs is None:
            batch.advance(*arguments, *unkept)
        else:
            movers, viewers = np.full(count, NOBODY, np.int8), np.empty(count, np.int64)
            seen = outputs.observations, outputs.masks.view(np.int8), viewers
            batch.advance_and_observe(*arguments, *unkept, movers, *seen)
            outputs.seats[:] = viewers
        return rewards, finished

    def _play_others(self, games: GameArrays, rewards: np.ndarray) -> None:
        states, slots = games.states, games.slots
        while self._opponent:
            waiting = np.flatnonzero((states["seat"] != LEARNER) & (slots["legal"] != 0))
            if not len(waiting):
                return
            views = self._views(games, waiting, states["seat"][waiting])
            turns = views.states["round"].astype(np.int64) * MAX_TURNS + views.states["turn"]
            seeds = derive_keys(derive_keys(_MOVES, slots["deck_number"][waiting]), turns)
            choices = np.full(len(states), NO_MOVE)
            choices[waiting] = self._opponent.choose(views, seeds).checked()
            rewards += self._advance(games, True, choices)[0]

    def _finish(
        self,
        games: GameArrays,
        outputs: StepOutputs,
        rewards: np.ndarray,
        *,
        is_observed: bool = False,
    ) -> None:
        """Fill in the rest of the outputs, and write the games' checksums."""
        states, masks = games.states, outputs.masks.view(np.int8)
        seats = np.full(len(states), LEARNER if self._opponent else NOBODY, np.int8)
        if self._layout.has_pages:
            describe_pages(states, games.trailers["page"].copy(), outputs.observations, masks)
            outputs.seats[:] = LEARNER if self._opponent else states["seat"]
        elif not is_observed:
            viewers = np.empty(len(states), np.int64)
            batch.observe(states, games.slots, seats, outputs.observations, masks, viewers)
            outputs.seats[:] = viewers
        if self._layout.history:
            encode_histories(states, seats, outputs.histories)
        outputs.rewards[:] = rewards
        masks[np.flatnonzero(games.slots["legal"] == 0)] = 1
        checksums.write(self._salt, *games)
        if len(damaged := np.flatnonzero(outputs.is_damaged)):
            games.trailers["checksum"][damaged] += 1
            outputs.observations[damaged], outputs.histories[damaged] = 0, 0
            outputs.rewards[damaged], outputs.is_over[damaged], masks[damaged] = np.nan, False, 1


def _hashes(states: np.ndarray) -> np.ndarray:
    hashed = np.zeros(len(states), TRAILER)
    checksums.write(0, states, np.zeros(len(states), SLOT), hashed)
    return hashed["checksum"]
