"""The peers' rates. This runs in an environment of their own, and each imports only its library."""
# ruff: noqa: PLC0415

import random
from typing import Any

from benchmarks.timing import agent_iter_rate, rate, run_named


def pgx_steps(count: int) -> float:
    import jax
    import pgx
    from pgx.experimental import auto_reset

    env = pgx.make("leduc_holdem")
    step = jax.vmap(auto_reset(env.step, env.init))

    @jax.jit
    def advance(state: Any, key: Any) -> tuple[Any, Any]:
        key, for_actions, for_steps = jax.random.split(key, 3)
        actions = jax.random.categorical(for_actions, jax.numpy.log(state.legal_action_mask))
        return step(state, actions, jax.random.split(for_steps, count)), key

    key = jax.random.key(0)
    state = jax.jit(jax.vmap(env.init))(jax.random.split(key, count))

    def ten_steps() -> int:
        nonlocal state, key
        for _ in range(10):
            state, key = advance(state, key)
        state.observation.block_until_ready()
        return 10 * count

    return rate(ten_steps)


def _hearts_game(game: Any, with_tensor: bool) -> tuple[int, int]:
    """Play at random from Python. Return the decisions, and all actions with the deal's."""
    state, decisions = game.new_initial_state(), 0
    while not state.is_terminal():
        if not state.is_chance_node():
            decisions += 1
            if with_tensor:
                state.information_state_tensor()
        state.apply_action(random.choice(state.legal_actions()))
    return decisions, len(state.history())


def openspiel_playouts() -> float:
    """Each card dealt counts as a move too, which favours the peer."""
    import pyspiel

    game, playouts = pyspiel.load_game("hearts"), 1000
    moves = sum(_hearts_game(game, with_tensor=False)[1] for _ in range(playouts))
    evaluator = pyspiel.RandomRolloutEvaluator(playouts, 0)

    def play_out() -> int:
        evaluator.evaluate(game.new_initial_state())
        return moves

    return rate(play_out)


def openspiel_from_python() -> float:
    import pyspiel

    game = pyspiel.load_game("hearts")
    return rate(lambda: _hearts_game(game, with_tensor=True)[0])


def pettingzoo_steps() -> float:
    import pettingzoo

    return agent_iter_rate(pettingzoo.make("aec", "classic/texas_holdem-v4"))


def rlcard_tournament() -> float:
    import rlcard
    from rlcard.agents import RandomAgent
    from rlcard.utils import tournament

    env = rlcard.make("uno", config={"seed": 0})
    env.set_agents([RandomAgent(env.num_actions) for _ in range(env.num_players)])

    def twenty_games() -> int:
        before = env.timestep
        tournament(env, 20)
        return env.timestep - before

    return rate(twenty_games)


def observation_sizes() -> dict[str, str]:
    import pettingzoo
    import pgx
    import pyspiel

    holdem = pettingzoo.make("aec", "classic/texas_holdem-v4").observation_space("player_0")
    return {
        "Pgx leduc_holdem": f"{pgx.make('leduc_holdem').observation_shape[0]} bools",
        "OpenSpiel hearts": f"{pyspiel.load_game('hearts').information_state_tensor_size()} floats",
        "PettingZoo texas_holdem_v4": f"{holdem['observation'].shape[0]} floats",
    }


if __name__ == "__main__":
    run_named(globals())
