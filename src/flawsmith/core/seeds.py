"""Random streams named by their purpose, so that no result depends on the order of the work."""

import hashlib

import numpy as np


def derive_seed(*key: int | str) -> int:
    """A 48-bit seed, which JSON readers in every language hold exactly."""
    return int.from_bytes(hashlib.blake2b(repr(key).encode(), digest_size=6).digest())


def random_stream(*key: int | str) -> np.random.Generator:
    return np.random.default_rng(derive_seed(*key))
