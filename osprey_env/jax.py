"""Osprey as a JAX environment, with the contract of Pgx. See `docs/jax.md`.

JAX calls the engine's kernels on the CPU, and they work in place in XLA's own buffers.
"""
# ruff: noqa: SLF001 (A state's private fields are this module's own.)

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from osprey_env.core.batches.layout import Layout
from osprey_env.core.many_games.jax_bridge import WIDTHS, GameArrays, JaxStepper, StepOutputs
from osprey_env.core.one_game.game import Game
from osprey_env.core.players.adapters import as_player
from osprey_env.core.players.agent import Agent
from osprey_env.core.players.player import Player
from osprey_env.core.ruleset.rules import Rules, need_extended_encoding, rules_from
from osprey_env.envs.opponents import built_in
from osprey_env.support.checks import whole_number, yes_or_no
from osprey_env.support.errors import OspreyError, brief, missing_extra

try:
    import jax
    import jax.numpy as jnp
    from jax.experimental.buffer_callback import buffer_callback

    from osprey_env.support.categorical import categorical
except ImportError:
    raise ImportError(missing_extra("osprey_env.jax", "jax")) from None

__all__ = ["Env", "State", "categorical", "make"]

_Words = tuple[jax.Array, ...]  # These three arrays hold a game, as `WIDTHS` says.
_Work = Callable[
    ..., None
]  # It takes `GameArrays`, `StepOutputs`, and an array for each other argument.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class State:
    """One game, as a pytree. Give a policy only `observation`, `history` and the mask."""

    current_player: jax.Array
    """int32: the seat to move. Against an opponent, it is always 0."""
    observation: jax.Array
    """That seat's observation: int8 with cards as actions, and float32 with moves."""
    rewards: jax.Array
    """float32[players]: what the last step paid each seat."""
    terminated: jax.Array
    """bool: whether the game is over, or with `autoreset`, whether the last step ended one."""
    truncated: jax.Array
    """bool: whether the state was damaged, or you have set this to stop the game."""
    legal_action_mask: jax.Array
    """bool[actions]. In a finished game, every action is allowed and does nothing."""
    history: jax.Array | None
    """int8[104, 3]: this round's moves as tokens, or None without `history=True`."""
    _step_count: jax.Array
    _game: _Words

    @property
    def env_id(self) -> str:
        """The environment's `id`."""
        return Env.id

    def replace(self, **changes: Any) -> "State":
        """A copy with these fields changed."""
        return dataclasses.replace(self, **changes)


def make(
    rules: Rules | Mapping[str, Any] | None = None,
    *,
    actions: str = "cards",
    history: bool = False,
    inputs: str | None = None,
    reward: str = "margin",
    opponent: Agent | str | None = None,
    autoreset: bool = False,
    **settings: Any,
) -> "Env":
    """Make an environment. The arguments that are not listed here are those of `osprey_v0.env`.

    Args:
        opponent: A built-in name, or what `agents.load` gives for one or for an agent file. It
            plays every seat but seat 0. Without it, you move for all the seats.
        autoreset: Whether a finished game is replaced in the same step.
    """
    rules = rules_from(rules, settings)
    layout = Layout(actions, history, need_extended_encoding(rules), inputs)
    player = _checked_opponent(opponent, rules)
    return Env(rules, layout, reward, player, yes_or_no("autoreset", autoreset))


class Env:
    """The JAX environment, from `make`. Its methods are pure, for `jit`, `vmap` and `scan`.

    A state is never changed, so an old one can be stepped again. The decks from a JAX key are never
    those of a tournament. Pgx's `auto_reset` wrapper works on an environment without `autoreset`.
    There is no `to_svg`: show `to_game(state)` in a notebook.

    A state is not a stored format, and has a checksum. One whose private arrays were changed, or
    that comes from other rules or actions, comes back `truncated`, with an observation of zeros and
    rewards of NaN. So does one with a traced `seat` that the game lacks.
    """

    id: str = "osprey"
    """The environment's name, whatever its rules."""
    version: str = "v0"
    """The version of its observations and actions, as in `osprey_v0`."""

    def __init__(
        self, rules: Rules, layout: Layout, reward: str, opponent: Player | None, autoreset: bool
    ) -> None:
        self._stepper = JaxStepper(rules, layout, reward, opponent, autoreset)
        self._has_history, self._restarts = layout.history, autoreset
        highs = {name: high for name, (_, high) in layout.bounds().items()}
        self.rules: Rules = rules
        """The game's settings."""
        self.num_players: int = rules.players
        """How many seats there are."""
        self.num_actions: int = layout.action_count
        """52 with cards as actions, and 8 with moves."""
        self.observation_shape: tuple[int, ...] = highs["observation"].shape
        """The shape of one observation."""
        shaped = jax.ShapeDtypeStruct
        # Each call returns a game's words, and then an array for each field of `StepOutputs`.
        self._results = [
            *(shaped((width,), np.uint32) for width in WIDTHS),
            shaped((), np.int32),
            shaped(self.observation_shape, highs["observation"].dtype),
            shaped((self.num_actions,), np.bool_),
            shaped(highs["history"].shape if layout.history else (1,), np.int8),
            shaped((rules.players,), np.float32),
            *[shaped((), np.bool_)] * 2,
        ]
        self._call = jax.jit(self._traced_call, static_argnums=0)
        self._arguments = rules, layout, reward, opponent, autoreset

    def __reduce__(self) -> tuple[type["Env"], tuple[object, ...]]:
        return Env, self._arguments

    def __repr__(self) -> str:
        return f"<JAX environment of {self.rules}>"

    def init(self, key: jax.Array) -> State:
        """A new game. The key settles its dealer and decks, and those of the games after it."""
        return self._state(*self._call(self._stepper.deal, (), _bits_of(key)))

    def step(self, state: State, action: jax.Array | int, key: jax.Array | None = None) -> State:
        """The state after an action. An illegal one forfeits the game.

        A key is never needed. If there is one, it seeds the opponent's moves and the next games.

        The key is mixed with the game's own seed, so a batch may share one. A finished game stays
        as it is, and so does one on which you set `truncated` or `terminated`. With `autoreset`,
        the step that ends a game has its `rewards` and `terminated`, but the next game's
        observation and mask. A truncated game is then replaced by the next step, which ignores its
        action.
        """
        game, action = self._game_in(state), _checked_number("an action", action)
        is_idle = self._is_stopped(state)
        keys = () if key is None else (_bits_of(key),)
        new = self._state(*self._call(self._stepper.step, game, action, is_idle, *keys))
        if self._restarts:
            is_new = new.terminated | is_idle
            return new.replace(_step_count=jnp.where(is_new, 0, state._step_count + 1))
        count = state._step_count + jnp.int32(~is_idle)
        return self._with_flags(new, state).replace(_step_count=count)

    def resample(self, state: State, seat: jax.Array | int, key: jax.Array) -> State:
        """A state that `seat` cannot tell from this one, drawn uniformly from all such.

        The other hands, the pack and the later rounds' decks are new, so a search cannot cheat.
        """
        game, seat = self._game_in(state), self._checked_seat(seat)
        new = self._state(*self._call(self._stepper.resample, game, seat, _bits_of(key)))
        fits = jnp.shape(state.rewards) == new.rewards.shape  # If not, it is a damaged state.
        rewards = jnp.where(new.truncated, new.rewards, state.rewards) if fits else new.rewards
        return self._with_flags(new, state).replace(rewards=rewards, _step_count=state._step_count)

    def observe(self, state: State, player_id: jax.Array | int | None = None) -> jax.Array:
        """The observation of any seat. By default it is that of `current_player`."""
        game = self._game_in(state)
        seat = self._checked_seat(state.current_player if player_id is None else player_id)
        return self._state(*self._call(self._stepper.observe, game, seat)).observation

    def from_game(self, game: Game) -> State:
        """The state of a `Game`, such as one from `view.sample`. It cannot be traced.

        To search from it, make the environment with no `opponent`, which would move at once.
        """
        if not isinstance(game, Game):
            raise OspreyError(f"expected a Game, not {brief(game)}")
        arrays = [np.zeros(each.shape, each.dtype) for each in self._results]
        self._stepper.adopt(*self._as_arrays(arrays), game)
        return self._state(*map(jnp.asarray, arrays))

    def to_game(self, state: State) -> Game:
        """One state as a `Game`, to look at or to play on. It cannot be traced."""
        return self._stepper.game(GameArrays.over(*map(np.array, self._game_in(state))))

    def _state(self, *arrays: jax.Array) -> State:
        seats, observations, masks, histories, rewards, is_over, is_damaged = arrays[len(WIDTHS) :]
        return State(
            current_player=seats,
            observation=observations,
            rewards=rewards,
            terminated=is_over,
            truncated=is_damaged,
            legal_action_mask=masks,
            history=histories if self._has_history else None,
            _step_count=jnp.zeros_like(seats),
            _game=arrays[: len(WIDTHS)],
        )

    def _is_stopped(self, state: State) -> jax.Array:
        """With `autoreset`, `terminated` is about the game before this one."""
        return state.truncated if self._restarts else state.terminated | state.truncated

    def _with_flags(self, new: State, old: State) -> State:
        """A game that the caller has stopped stays stopped, and allows every action."""
        return new.replace(
            terminated=new.terminated | old.terminated,
            truncated=new.truncated | old.truncated,
            legal_action_mask=new.legal_action_mask | self._is_stopped(old),
        )

    def _traced_call(self, work: _Work, game: _Words, *given: jax.Array) -> Sequence[jax.Array]:
        """Run `work` on the CPU, on a copy of the game, once for a whole batch of any depth."""
        run = functools.partial(self._run, work, len(game))

        def in_place(_: object, results: Sequence[object], *arguments: object) -> None:
            run([*map(np.asarray, results)], [*map(np.asarray, arguments)])

        def on_copies(*arguments: jax.Array) -> list[np.ndarray]:
            batch = arguments[0].shape[:-1]
            results = [np.zeros((*batch, *each.shape), each.dtype) for each in self._results]
            for copy, words in zip(results, arguments[: len(game)], strict=False):
                copy[...] = words
            run(results, [*map(np.asarray, arguments)])
            return results

        shapes, aliases = self._results, {place: place for place in range(len(game))}
        arrays = jax.lax.platform_dependent(
            *game,
            *given,
            cpu=buffer_callback(
                in_place, shapes, vmap_method="broadcast_all", input_output_aliases=aliases
            ),
            default=functools.partial(
                jax.pure_callback, on_copies, shapes, vmap_method="broadcast_all"
            ),
        )
        # Under `shard_map`, JAX takes a callback's results to be equal on all devices.
        axes = {
            axis for each in (*game, *given) for axis in jax.typeof(each).manual_axis_type.varying
        }
        return jax.lax.pcast(arrays, tuple(sorted(axes, key=str)), to="varying")

    def _run(
        self, work: _Work, skipped: int, results: list[np.ndarray], arguments: list[np.ndarray]
    ) -> None:
        """Flatten the batch, and join the two words of each key into one number."""
        if results[0].size:
            flat = (each.reshape(-1) for each in arguments[skipped:])
            given = (each.view(np.int64) if each.dtype == np.uint32 else each for each in flat)
            work(*self._as_arrays(results), *given)

    def _as_arrays(self, arrays: Sequence[np.ndarray]) -> tuple[GameArrays, StepOutputs]:
        pairs = zip(arrays, self._results, strict=True)
        rows = [array.reshape(-1, *each.shape) for array, each in pairs]
        return GameArrays.over(*rows[: len(WIDTHS)]), StepOutputs(*rows[len(WIDTHS) :])

    def _game_in(self, state: object) -> _Words:
        """The state's game, once its arrays have the shapes and types that the kernels expect."""
        if not isinstance(state, State):
            raise OspreyError(f"expected a State, as from env.init, not {brief(state)}")
        found = [*map(_form_of, [*jax.tree.leaves(state._game), state.terminated, state.truncated])]
        if found != [*map(_form_of, self._results[: len(WIDTHS)]), *[((), np.bool_)] * 2]:
            raise OspreyError(
                "this state has other shapes or types than one game's; for a batch, use jax.vmap"
            )
        return tuple(jax.tree.leaves(state._game))

    def _checked_seat(self, seat: object) -> jax.Array:
        number = _checked_number("a seat", seat)
        if not isinstance(seat, jax.core.Tracer):
            whole_number("the seat", np.asarray(seat).item(), 0, self.num_players - 1)
        return number


def _form_of(array: Any) -> tuple[tuple[int, ...], np.dtype]:
    return jnp.shape(array), jnp.result_type(array)


def _bits_of(key: Any) -> jax.Array:
    try:
        return jax.random.bits(key, (2,), np.uint32)
    except (TypeError, ValueError):
        raise OspreyError(
            f"expected one key, as from jax.random.key(0), not {brief(key)}; for many, use jax.vmap"
        ) from None


def _checked_number(name: str, number: Any) -> jax.Array:
    """An int32. A number that is too large for one stays too large for an action or a seat."""
    array = number if isinstance(number, jax.Array) else np.asarray(number)
    if array.shape or not jnp.issubdtype(array.dtype, np.integer):
        raise OspreyError(f"{name} is one whole number, not {brief(number)}")
    return jnp.asarray(array.clip(max(np.iinfo(array.dtype).min, -1), 127), np.int32)


def _checked_opponent(agent: Agent | str | None, rules: Rules) -> Player | None:
    if agent is None:
        return None
    player = as_player("opponent", built_in("opponent", agent) if isinstance(agent, str) else agent)
    if player.traits.runs_user_code:
        raise OspreyError(
            "a step must be pure, so opponent must be a built-in agent or an agent file; "
            "to play against any other player, leave it out, and move for every seat yourself"
        )
    player.check_rules(rules)
    return player
