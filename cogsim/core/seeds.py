"""Keyed random streams, so that no result depends on the order of execution."""

from hashlib import blake2b

import numpy as np

from cogsim.core.errors import validate_integer

MAX_SEED = 2**63 - 1


def derive_seed(seed: int, *key: object) -> int:
    """Hash `seed` and `key`, such as (task, subject, purpose), to an independent seed."""
    text = "\x1f".join(map(str, (validate_integer("seed", seed, 0, MAX_SEED), *key)))
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest()) & MAX_SEED


def build_rng(seed: int, *key: object) -> np.random.Generator:
    """Build a numpy generator that is seeded with `derive_seed(seed, *key)`."""
    return np.random.Generator(np.random.PCG64(derive_seed(seed, *key)))
