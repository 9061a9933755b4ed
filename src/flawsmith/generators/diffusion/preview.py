"""A sheet that shows how training goes: real tiles, their masks, and a row of samples for each look."""

from pathlib import Path

import numpy as np
import torch

from flawsmith.core.images import write_image
from flawsmith.generators.diffusion.denoiser import Denoiser
from flawsmith.generators.diffusion.prompts import SURFACE
from flawsmith.generators.diffusion.sampling import sample
from flawsmith.generators.diffusion.training import Lessons
from flawsmith.generators.watching import row

MOST_COLUMNS = 6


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
