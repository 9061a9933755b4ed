"""FID against torchmetrics, on the same 2,048-dimensional features.

python benchmarks/fid_speed.py
"""

import timeit
from functools import partial

import numpy as np
import torch
from torchmetrics.image.fid import FrechetInceptionDistance

from flawsmith.metrics.distributions import Gram, fid

DIMENSIONS = 2048


class Given(torch.nn.Identity):
    num_features = DIMENSIONS


def ours(real: np.ndarray, made: np.ndarray) -> float:
    return fid(Gram.of(real, made))


def theirs(real: np.ndarray, made: np.ndarray) -> float:
    metric = FrechetInceptionDistance(Given())
    metric.update(torch.from_numpy(real), real=True)
    metric.update(torch.from_numpy(made), real=False)
    return metric.compute().item()


def main() -> None:
    rng = np.random.default_rng(0)
    print("| Real, generated | torchmetrics | flawsmith | Times as fast | Relative difference |")
    for counts in ((20, 200), (500, 500)):
        sets = [rng.gamma(shape, 0.3, (n, DIMENSIONS)).astype("float32") for shape, n in enumerate(counts, 1)]
        slow, fast = (min(timeit.repeat(partial(way, *sets), number=1, repeat=2)) for way in (theirs, ours))
        gap = abs(ours(*sets) / theirs(*sets) - 1)
        print(f"| {counts} | {slow * 1000:.0f} ms | {fast * 1000:.1f} ms | {slow / fast:.0f} | {gap:.0e} |")


if __name__ == "__main__":
    main()
