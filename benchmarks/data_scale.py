"""Time and memory of `check` and `generate` on 10,000 and 100,000 images: data_scale.py OUT [COUNT ...]

The set is YOLO with 64×64 images. One image in a hundred is a darker, shifted, mirrored JPEG of another.
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
from cost import cost_of

SIDE, COPY_EVERY = 64, 100


def surface(seed: int) -> np.ndarray:
    grain = np.random.default_rng(seed).standard_normal((SIDE + 2, SIDE + 2), np.float32)
    return np.clip(120 + 60 * cv2.GaussianBlur(grain, (0, 0), 1), 0, 255).astype(np.uint8)


def write_set(folder: Path, count: int) -> set[tuple[str, ...]]:
    """Returns the pairs of an image and its copy."""
    pairs = set()
    for kind in ("images", "labels"):
        (folder / kind).mkdir(parents=True, exist_ok=True)
    for number in range(count):
        is_copy, original = number % COPY_EVERY == 0, (number + count // 2 + 1) % count
        name = f"images/{number:06d}.{'jpg' if is_copy else 'png'}"
        if is_copy:
            pairs.add(tuple(sorted([name, f"images/{original:06d}.png"])))
        if not (folder / name).exists():
            pixels = surface(original)[2:, 2:][:, ::-1] // 2 if is_copy else surface(number)[:SIDE, :SIDE]
            cv2.imwrite(str(folder / name), pixels, [cv2.IMWRITE_JPEG_QUALITY, 90] if is_copy else [])
            (folder / f"labels/{number:06d}.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    return pairs


def main(out: Path, counts: list[int]) -> None:
    for count in counts:
        data = out / str(count)
        pairs, cost = write_set(data, count), cost_of("check", data, "--json")
        found = set(map(tuple, json.loads(cost.printed)["near_duplicates"]))
        copies = f"{len(found & pairs)} of {len(pairs)} copies found, {len(found - pairs)} false"
        print(f"check, {count:,} images: {cost}; {copies}", flush=True)
        cost = cost_of("generate", data, "-o", out / f"{count}-generated", "-n", count)
        print(f"generate, {count:,} images from those: {cost}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), [int(count) for count in sys.argv[2:]] or [10_000, 100_000])
