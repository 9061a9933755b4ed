"""Features on disk, found again by the pixels and the weights that they came from."""

import hashlib
import io
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import batched
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path
from torch import nn

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.geometry import Floats
from flawsmith.core.images import write_file

BATCH = 8


def weights_digest(network: nn.Module) -> str:
    digest = hashlib.sha256()
    for tensor in network.state_dict().values():
        digest.update(tensor.flatten()[:256].cpu().numpy().tobytes())
    return digest.hexdigest()[:20]


def cached(images: Iterable[Floats], compute: Callable[[Floats], Floats], name: str) -> Iterator[Floats]:
    """`compute` takes a stack of images, and `name` must tell it from every other computation."""
    folder = Path(os.environ.get("FLAWSMITH_CACHE") or user_cache_path("flawsmith")) / name
    for batch in batched(images, BATCH, strict=False):
        paths = [folder / f"{hashlib.sha256(image.tobytes()).hexdigest()[:32]}.npy" for image in batch]
        found = {}
        for index, path in enumerate(paths):
            with suppress(OSError, ValueError, EOFError):  # what is missing or damaged is computed again
                found[index] = np.load(path)
        if missing := [index for index in range(len(batch)) if index not in found]:
            for index, features in zip(missing, compute(np.stack([batch[i] for i in missing])), strict=True):
                found[index] = features
                np.save(content := io.BytesIO(), features)
                with suppress(FlawsmithError):  # a read-only or full disk only costs time
                    write_file(paths[index], content.getvalue())
        yield from (found[index] for index in range(len(batch)))
