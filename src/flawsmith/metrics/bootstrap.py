"""Intervals from resampling whole groups, since images of one part rise and fall together."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from flawsmith.core.geometry import Floats
from flawsmith.core.seeds import random_stream

RESAMPLES = 1000
TAIL = 0.025


class Estimate(BaseModel):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float


def resampled_weights(groups: Sequence[str]) -> Floats:
    """How often each image is counted: once in the first row, and in each other as its group was drawn."""
    names, membership = np.unique(groups, return_inverse=True)
    draws = random_stream("bootstrap").multinomial(len(names), np.full(len(names), 1 / len(names)), RESAMPLES)
    return np.vstack([np.ones(len(groups)), draws[:, membership]])


def estimate(figures: Floats, groups: int | None = None) -> Estimate | None:
    """From one figure for each row of `resampled_weights`; None if the data cannot give the figure.

    For a share, give the number of groups behind it. Resampling "none of ten" only ever gives none, so
    there the exact binomial limit takes the interval's place.
    """
    value = float(figures[0])
    if np.isnan(value):
        return None
    low, high = np.nanquantile(figures, [TAIL, 1 - TAIL]).tolist()
    if groups and value == 0:
        high = 1 - TAIL ** (1 / groups)
    if groups and value == 1:
        low = TAIL ** (1 / groups)
    return Estimate(value=value, low=low, high=high)
