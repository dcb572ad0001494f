"""From a user's seed to the engine's keys."""

import hashlib
import secrets

import numpy as np

from osprey_env.engine import batch
from osprey_env.support.checks import whole_number
from osprey_env.support.errors import OspreyError, brief

MAX_SEED = 2**128 - 1
MAX_KEY = 2**63 - 1  # Keys that agents get are not negative, so that they can seed NumPy.
MAX_DECK_NUMBER = 2**62


def key_of(seed: int | None, purpose: str = "decks") -> int:
    """Hash the seed one way, so that one purpose's key reveals neither the seed nor another key.

    If `seed` is None, a fresh random one is drawn.
    """
    if seed is None:
        seed = secrets.randbits(128)
    text = f"{purpose} {whole_number('seed', seed, 0, MAX_SEED)}"
    digest = hashlib.blake2b(text.encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def seed_for(seed: int | None, purpose: str) -> int:
    """Derive a separate seed for each purpose, unrelated to any that a person would type."""
    return key_of(seed, purpose) % 2**64


TEST_SEED = seed_for(0, "test")  # No seed that a person would type deals these decks.


def checked_rng(rng: object) -> np.random.Generator:
    if not isinstance(rng, np.random.Generator):
        raise OspreyError(f"rng must be a NumPy Generator, from default_rng(), not {brief(rng)}")
    return rng


def draw_key(rng: np.random.Generator) -> int:
    return int(checked_rng(rng).bit_generator.random_raw()) & MAX_KEY


def keys_of_games(seed: int | None, games: np.ndarray | int) -> np.ndarray:
    """The key of each numbered game, from which the seed of each of its turns is derived."""
    return derive_keys(key_of(seed, "agents"), games)


def derive_keys(keys: np.ndarray | int, indices: np.ndarray | int) -> np.ndarray:
    """Derive a non-negative seed from each key and index. Either argument may be one number."""
    children = np.empty(np.broadcast(keys, indices).shape, np.int64)
    parents = np.empty_like(children)
    parents[:], children[:] = keys, indices
    batch.derive_keys(parents, children)
    return children & MAX_KEY
