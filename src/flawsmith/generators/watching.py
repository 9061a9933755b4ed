"""Watching a training: its time estimate, and a sheet with a row of tiles for each look."""

import time
from collections.abc import Callable, Iterator
from itertools import islice, pairwise

import cv2
import numpy as np

from flawsmith.core.geometry import Floats
from flawsmith.core.progress import console, duration, track
from flawsmith.generators.fitting import Workshop

TIMED_STEPS = 3
LOOKS, FEWEST_STEPS_FOR_LOOKS = 4, 100
SIDE, CAPTION_WIDTH = 144, 110


def watch(
    steps: Iterator[float], done: int, total: int, workshop: Workshop, look: Callable[[int], None] | None
) -> None:
    """Takes the steps that are left or, in a dry run, only enough to time them."""
    if done:
        console.print(f"Going on from the checkpoint at step {done:,}")
    left = total - done
    times = [time.monotonic(), *(time.monotonic() for _ in islice(steps, TIMED_STEPS))]
    pace = min((after - before for before, after in pairwise(times)), default=0)
    workshop.seconds += pace * left
    if workshop.dry_run:
        return
    if look and left > TIMED_STEPS:
        console.print(f"{left:,} steps will take about {duration(pace * left)}. Preview: {workshop.preview}")
    looks = {total * part // LOOKS for part in range(1, LOOKS + 1)}
    done += len(times) - 1
    for step, _ in enumerate(track(steps, "Training", total - done), done + 1):
        if look and step in looks and total >= FEWEST_STEPS_FOR_LOOKS:
            look(step)


def row(caption: str, tiles: Floats) -> Floats:
    """Of colour tiles from −1 to 1."""
    label = np.full((SIDE, CAPTION_WIDTH, 3), 255, np.uint8)
    cv2.putText(label, caption, (6, SIDE // 2), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
    shown = (cv2.resize(np.rint((tile + 1) * 127.5).astype(np.uint8), (SIDE, SIDE)) for tile in tiles)
    return np.hstack(
        [np.pad(part, ((2, 2), (2, 2), (0, 0)), constant_values=255) for part in (label, *shown)]
    )
