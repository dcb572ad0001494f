"""PPO as one jitted loop in JAX, with several seeds under vmap. Each learns against expert."""

import argparse
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import optax

import agents
from osprey_env import feature_names
from osprey_env import jax as osprey_jax

TABLES, TURNS, BATCHES = 128, 16, 4  # An update learns from TABLES * TURNS steps, in BATCHES.
LEARNING_RATE = 3e-3  # It falls linearly to 0.
GAE_LAMBDA = 0.3  # There is no discount.
CLIP = 0.2
ENTROPY_WEIGHT = 0.01
CRITIC_WEIGHT = 30
ESTIMATE_GAIN = 50  # A move's estimated reward, times this, is added to its logit.

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("steps", type=int, nargs="?", default=800_000, help="steps for each seed")
parser.add_argument("--seeds", type=int, default=3, help="how many agents to train at once")
parser.add_argument("--decks", type=int, default=20_000, help="decks against each rival")
options = parser.parse_args()

env = osprey_jax.make(actions="moves", reward="win", opponent="expert", autoreset=True)
FEATURES = len(feature_names(env.rules))
SHARED = feature_names(env.rules).index("won.cards")  # These first features describe the position.
UPDATES = max(options.steps // (TABLES * TURNS), 1)
schedule = optax.linear_schedule(LEARNING_RATE, 0, UPDATES * BATCHES)
optimiser = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(schedule, eps=1e-5))

Layers = list[tuple[jax.Array, jax.Array]]


def new_network(key: jax.Array) -> Layers:
    shapes = itertools.pairwise([FEATURES, 64, 32, 2])
    return [
        (gain * jax.random.normal(own, shape) / shape[0] ** 0.5, jnp.zeros(shape[1]))
        for shape, gain, own in zip(shapes, [1, 1, 0.01], jax.random.split(key, 3), strict=True)
    ]


def score(layers: Layers, position: jax.Array, moves: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return each move's logit, and the estimate of the reward that follows it."""
    (weights, biases), *others = layers
    hidden = position @ weights[:SHARED] + moves @ weights[SHARED:] + biases
    for weights, biases in others:
        hidden = jax.nn.relu(hidden) @ weights + biases
    preferences, estimates = hidden[..., 0], hidden[..., 1]
    return preferences + ESTIMATE_GAIN * jax.lax.stop_gradient(estimates), estimates


def evaluate(layers: Layers, seen: jax.Array, masks: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return the log-probabilities and the estimates of the places on each page of moves."""
    moves = seen[:, SHARED:-1].reshape(*masks.shape, -1)
    logits, estimates = score(layers, seen[:, None, :SHARED], moves)
    return jax.nn.log_softmax(jnp.where(masks, logits, -1e9)), estimates


def taken(by_action: jax.Array, actions: jax.Array) -> jax.Array:
    return jnp.take_along_axis(by_action, actions[:, None], 1)[:, 0]


def rollout(layers: Layers, states: osprey_jax.State, key: jax.Array) -> tuple:
    """Play on. Return the new states, and the steps made, with their advantages by GAE."""

    def turn(states: osprey_jax.State, key: jax.Array) -> tuple:
        seen = states.observation, states.legal_action_mask
        log_probs, estimates = evaluate(layers, *seen)
        actions = osprey_jax.categorical(key, log_probs)
        states, values = (
            jax.vmap(env.step)(states, actions),
            (jnp.exp(log_probs) * estimates).sum(1),
        )
        outcome = values, states.rewards[:, 0], states.terminated
        return states, ((*seen, actions, taken(log_probs, actions)), outcome)

    def go_back(later_returns: jax.Array, outcome: tuple) -> tuple:
        values, rewards, terminated = outcome
        advantages = rewards + later_returns * ~terminated - values
        return values + GAE_LAMBDA * advantages, (advantages, values + advantages)

    states, (steps, outcomes) = jax.lax.scan(turn, states, jax.random.split(key, TURNS))
    log_probs, estimates = evaluate(layers, states.observation, states.legal_action_mask)
    last_values = (jnp.exp(log_probs) * estimates).sum(1)
    _, (advantages, returns) = jax.lax.scan(go_back, last_values, outcomes, reverse=True)
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    return states, (*steps, advantages, returns)


def loss(layers: Layers, batch: tuple) -> jax.Array:
    seen, masks, actions, old_log_probs, advantages, returns = batch
    log_probs, estimates = evaluate(layers, seen, masks)
    ratios = jnp.exp(taken(log_probs, actions) - old_log_probs)
    objective = jnp.minimum(ratios * advantages, ratios.clip(1 - CLIP, 1 + CLIP) * advantages)
    entropy = -(jnp.exp(log_probs) * log_probs).sum(1)
    errors = taken(estimates, actions) - returns
    return (CRITIC_WEIGHT * errors**2 - objective - ENTROPY_WEIGHT * entropy).mean()


def train(key: jax.Array) -> Layers:
    def descend(learner: tuple, batch: tuple) -> tuple:
        layers, moments = learner
        changes, moments = optimiser.update(jax.grad(loss)(layers, batch), moments)
        return (optax.apply_updates(layers, changes), moments), None

    def update(carried: tuple, key: jax.Array) -> tuple:
        learner, states = carried
        states, steps = rollout(learner[0], states, key)
        batches = jax.tree.map(lambda each: each.reshape(BATCHES, -1, *each.shape[2:]), steps)
        return (jax.lax.scan(descend, learner, batches)[0], states), None

    for_network, for_decks, for_updates = jax.random.split(key, 3)
    layers = new_network(for_network)
    start = (
        (layers, optimiser.init(layers)),
        jax.vmap(env.init)(jax.random.split(for_decks, TABLES)),
    )
    ((layers, _), _), _ = jax.lax.scan(update, start, jax.random.split(for_updates, UPDATES))
    return layers


def as_agent(layers: Layers) -> object:
    jitted = jax.jit(lambda rows: score(layers, rows[:, :SHARED], rows[:, SHARED:])[0])

    def logits(features: np.ndarray) -> np.ndarray:
        """JAX compiles anew for each shape, so the rows are padded to a power of two."""
        padding = 2 ** len(features).bit_length() - len(features)
        return np.asarray(jitted(np.pad(features, [(0, padding), (0, 0)])))[: len(features)]

    return agents.from_scorer(logits)


trained = jax.jit(jax.vmap(train))(jax.random.split(jax.random.key(0), options.seeds))

for seed in range(options.seeds):
    agent = as_agent(jax.tree.map(lambda each: each[seed], trained))  # noqa: B023
    for rival in ("random", "expert"):
        played = agents.tournament({"mine": agent, rival: rival}, decks=options.decks, seed=2026)
        mine, low, high = played.score_of(0)
        print(f"Seed {seed} against {rival}: {mine:.3f} ({low:.3f} to {high:.3f})")
