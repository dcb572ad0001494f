"""The peers' rates. This runs in an environment of their own, and each imports only its library."""
# ruff: noqa: PLC0415

import random
from collections.abc import Iterator

from benchmarks.timing import agent_iter_rates, rates, serve


def pgx_steps(count: int) -> Iterator[float]:
    """A step is one jitted, vmapped call, with restarts."""
    import jax
    import pgx
    from pgx.experimental import auto_reset

    env = pgx.make("leduc_holdem")
    step = jax.vmap(auto_reset(env.step, env.init))

    @jax.jit
    def advance(state: pgx.State, key: jax.Array) -> tuple[pgx.State, jax.Array]:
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

    return rates(ten_steps)


def textarena_steps() -> Iterator[float]:
    """Kuhn poker, with the wrappers that it has by default."""
    import textarena

    def one_game() -> int:
        env, steps, done = textarena.make("KuhnPoker-v0"), 0, False
        env.reset(num_players=2)
        while not done:
            env.get_observation()
            legal = list(env.state.game_state["current_legal_action_tree"])
            (done, _), steps = env.step(f"[{random.choice(legal)}]"), steps + 1
        return steps

    return rates(one_game)


def envpool_steps(count: int) -> Iterator[float]:
    """The step that restarts a finished game counts too, which favours the peer.

    Its threads share the one core, which does not suit it. It observes for both players.
    """
    import envpool
    import numpy as np

    games = envpool.make("LeducHoldem-v1", env_type="gymnasium", num_envs=count, num_threads=1)
    masks, rng = games.reset()[1]["legal_action_mask"], np.random.default_rng(0)

    def one_step() -> int:
        nonlocal masks
        masks = games.step((masks * rng.random(masks.shape)).argmax(1))[-1]["legal_action_mask"]
        return count

    return rates(one_step)


def openspiel_playouts() -> Iterator[float]:
    """Each card dealt counts as a move too, which favours the peer."""
    import pyspiel

    game = pyspiel.load_game("hearts")
    bots = [pyspiel.make_uniform_random_bot(seat, seat) for seat in range(game.num_players())]

    def one_game() -> int:
        state = game.new_initial_state()
        pyspiel.evaluate_bots(state, bots, random.getrandbits(30))
        return state.move_number()

    return rates(one_game)


def openspiel_from_python() -> Iterator[float]:
    """Each decision reads the information state, which is the only tensor that Hearts offers."""
    import pyspiel

    game = pyspiel.load_game("hearts")

    def one_game() -> int:
        state, decisions = game.new_initial_state(), 0
        while not state.is_terminal():
            if not state.is_chance_node():
                decisions += 1
                state.information_state_tensor()
            state.apply_action(random.choice(state.legal_actions()))
        return decisions

    return rates(one_game)


def pettingzoo_steps() -> Iterator[float]:
    import pettingzoo

    return agent_iter_rates(pettingzoo.make("aec", "classic/texas_holdem-v4"))


def rlcard_tournament() -> Iterator[float]:
    import rlcard
    from rlcard.agents import RandomAgent
    from rlcard.utils import tournament

    env = rlcard.make("uno", config={"seed": 0})
    env.set_agents([RandomAgent(env.num_actions) for _ in range(env.num_players)])

    def twenty_games() -> int:
        before = env.timestep
        tournament(env, 20)
        return env.timestep - before

    return rates(twenty_games)


if __name__ == "__main__":
    serve(globals())
