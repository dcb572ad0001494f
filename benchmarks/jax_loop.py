"""Random play in one jitted scan, which is the same loop for Osprey and for Pgx."""
# ruff: noqa: PLC0415

import runpy
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp

from benchmarks.timing import rates, serve

_LENGTH = 48
_SAMPLER = "osprey_env/support/categorical.py"  # The peers' environment cannot import Osprey.

_Init = Callable[[jax.Array], Any]
_Step = Callable[[Any, jax.Array, jax.Array], Any]  # It takes a batch of states and one key.


def _environment(name: str, count: int) -> tuple[_Init, _Step]:
    if name == "osprey":
        from osprey_env import jax as osprey_jax

        env = osprey_jax.make(autoreset=True)
        return env.init, lambda state, actions, _: jax.vmap(env.step)(state, actions)
    import pgx
    from pgx.experimental import auto_reset

    game = pgx.make(name)
    step = jax.vmap(auto_reset(game.step, game.init))
    return game.init, lambda state, actions, key: step(state, actions, jax.random.split(key, count))


def _loop(
    name: str, count: int, is_stock: bool = False
) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Return the jitted start and scan. Observations are in its carry, so none is skipped."""
    init, step = _environment(name, count)
    draw = jax.random.categorical if is_stock else runpy.run_path(_SAMPLER)["categorical"]

    def turn(state: Any, key: jax.Array) -> tuple[Any, jax.Array]:
        for_actions, for_steps = jax.random.split(key)
        actions = draw(for_actions, jnp.where(state.legal_action_mask, 0, -jnp.inf))
        state = step(state, actions, for_steps)
        return state, state.observation[0]

    def scan(state: Any, key: jax.Array) -> tuple[Any, jax.Array]:
        return jax.lax.scan(turn, state, jax.random.split(key, _LENGTH))

    return jax.jit(lambda key: jax.vmap(init)(jax.random.split(key, count))), jax.jit(scan)


def steps(name: str, count: int, is_stock: bool = False) -> Iterator[float]:
    """With `is_stock`, actions are drawn by JAX's own sampler."""
    start, scan = _loop(name, count, is_stock)
    state, keys = start(jax.random.key(0)), iter(jax.random.split(jax.random.key(1), 2**16))

    def one_scan() -> int:
        nonlocal state
        state, _ = jax.block_until_ready(scan(state, next(keys)))
        return _LENGTH * count

    return rates(one_scan)


def compilations(name: str) -> Iterator[float]:
    """How often a second the loop can be made, compiled and run once. Each turn starts afresh."""
    while True:
        jax.clear_caches()
        begun = time.perf_counter()
        start, scan = _loop(name, 1024)
        jax.block_until_ready(scan(start(jax.random.key(0)), jax.random.key(1)))
        yield 1 / (time.perf_counter() - begun)


if __name__ == "__main__":
    serve(globals())
