"""Time and memory of `run` on 16-bit area frames and on line-scan strips: large_frames.py OUT

The frames are mosaics of rendered steel. There are enough to fill all that training keeps in memory.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from cost import cost_of

from flawsmith import Inspector, Sample
from flawsmith.data import write_labels, write_sample
from flawsmith.generators.steel import HEIGHT, WIDTH, render_steel

FRAMES = {(4096, 3000): 21, (16384, 256): 54}
CLASSES = ["pit", "scratch"]


def frames(width: int, height: int, count: int) -> Iterator[Sample]:
    for number in range(count):
        rng, label = np.random.default_rng(number), CLASSES[number % 2] if number % 3 == 0 else None
        good, flawed = (render_steel(f"{number}.png", kind, 0) for kind in (None, label))
        pixels = np.pad(good.pixels(), [(0, height - HEIGHT), (0, width - WIDTH)], "symmetric")
        left = 2 * WIDTH * int(rng.integers(width // (2 * WIDTH)))
        pixels[:HEIGHT, left : left + WIDTH] = flawed.pixels()
        deep = pixels.astype(np.uint16) * 256 + rng.integers(256, size=pixels.shape, dtype=np.uint16)
        defects = tuple(
            replace(d, box=tuple(np.add(d.box, [left, 0, left, 0]).tolist())) for d in flawed.defects
        )
        yield Sample(flawed.name, deep, width, height, defects, group=flawed.name)


def main(out: Path) -> None:
    for (width, height), count in FRAMES.items():
        data, result = out / f"{width}x{height}", out / f"{width}x{height}-run"
        write_labels(
            data, (write_sample(data, frame) for frame in frames(width, height, count)), CLASSES, "coco"
        )
        cost = cost_of("run", data, "-o", result, "-n", 20, "--steps", 100)
        scale = Inspector.load(result / "model").manifest.view.scale
        print(f"{count} frames of {width}×{height}: {cost}, at scale {scale}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
