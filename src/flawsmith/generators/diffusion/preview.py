"""A sheet that shows how training goes: real tiles, their masks, and a row of samples for each look."""

from pathlib import Path

import cv2
import numpy as np
import torch

from flawsmith.core.geometry import Floats
from flawsmith.core.images import write_image
from flawsmith.generators.diffusion.denoiser import Denoiser
from flawsmith.generators.diffusion.prompts import SURFACE
from flawsmith.generators.diffusion.sampling import sample
from flawsmith.generators.diffusion.training import Lessons

MOST_COLUMNS, SIDE, CAPTION_WIDTH = 6, 144, 110


class Preview:
    def __init__(self, denoiser: Denoiser, lessons: Lessons, path: Path) -> None:
        self.denoiser, self.path = denoiser, path
        labels = [label for label in [*denoiser.prompts, None] if label in lessons.labels][:MOST_COLUMNS]
        chosen = [lessons.labels.index(label) for label in labels]
        self.prompts = [SURFACE if label is None else denoiser.prompts[label] for label in labels]
        self.masks = lessons.masks[chosen] / 255
        outlines = (2 * self.masks - 1).expand(-1, 3, -1, -1).permute(0, 2, 3, 1).numpy()
        self.rows = [row("real", denoiser.base.decode(lessons.latents[chosen])), row("mask", outlines)]
        self._write()

    def look(self, step: int) -> None:
        drawn = [sample(self.denoiser, [prompt], n, self.masks[[n]]) for n, prompt in enumerate(self.prompts)]
        self.rows.append(row(f"step {step}", self.denoiser.base.decode(torch.cat(drawn))))
        self._write()

    def _write(self) -> None:
        write_image(self.path, np.vstack(self.rows))


def row(caption: str, tiles: Floats) -> Floats:
    label = np.full((SIDE, CAPTION_WIDTH, 3), 255, np.uint8)
    cv2.putText(label, caption, (6, SIDE // 2), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
    shown = (cv2.resize(np.rint((tile + 1) * 127.5).astype(np.uint8), (SIDE, SIDE)) for tile in tiles)
    return np.hstack(
        [np.pad(part, ((2, 2), (2, 2), (0, 0)), constant_values=255) for part in (label, *shown)]
    )
