"""The user's maps and meshes are read once, and again if they change."""

from collections.abc import Callable
from functools import lru_cache, wraps
from pathlib import Path

from flawsmith.core.images import stamp


def remembered[Content](read: Callable[[Path], Content]) -> Callable[[Path], Content]:
    cached = lru_cache(64)(lambda path, _: read(path))
    return wraps(read)(lambda path: cached(path, stamp(path)))
