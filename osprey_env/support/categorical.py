"""A sampler for JAX. It imports nothing else, so that the benchmark can give it to a peer too."""

import jax
import jax.numpy as jnp

_EXACT_BITS = 24  # A float32 holds every whole number of this many bits.


def categorical(key: jax.Array, logits: jax.Array) -> jax.Array:
    """Draw an action along the last axis, as `jax.random.categorical` does, but much faster.

    It draws one random number for a game, and not one for each action. Give an illegal action the
    logit -inf, and it is never drawn. Of 52 actions, each one's probability is right to 0.0001,
    so one whose logit is 14 below the best is never drawn either.
    """
    # A NaN or +inf counts as the highest logit, as it does for JAX's own sampler.
    logits = jnp.fmin(jnp.asarray(logits, jnp.float32), jnp.finfo(jnp.float32).max)
    count = logits.shape[-1]
    # The weights are whole numbers, so their sums are exact and cannot let in an illegal action.
    scale = 2.0 ** (_EXACT_BITS - count.bit_length())
    weights = jnp.round(scale * jnp.exp(logits - logits.max(-1, keepdims=True)))
    # On a CPU, this product is several times quicker than `cumsum`.
    totals = jnp.matmul(
        weights, jnp.triu(jnp.ones((count, count), jnp.float32)), precision="highest"
    )
    drawn = jax.random.uniform(key, (*logits.shape[:-1], 1), jnp.float32) * totals[..., -1:]
    return (totals <= drawn).sum(-1, dtype=jnp.int32)
