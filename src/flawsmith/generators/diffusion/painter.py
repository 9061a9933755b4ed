"""A trained denoiser as a painter of planned defects."""

import numpy as np
import torch

from flawsmith.core.geometry import Floats
from flawsmith.generators.diffusion.denoiser import Denoiser
from flawsmith.generators.diffusion.sampling import sample
from flawsmith.generators.shapes import Shape
from flawsmith.generators.spot import Spot
from flawsmith.generators.tiles import GAIN, painted_in_tile


class DiffusionPainter:
    def __init__(self, denoiser: Denoiser) -> None:
        self.denoiser = denoiser

    def __call__(self, shape: Shape, spot: Spot, contrast: float, rng: np.random.Generator) -> Floats:
        denoiser, base = self.denoiser, self.denoiser.base

        def change(before: Floats, mask: Floats) -> Floats:
            prompt, hint = denoiser.prompts[shape.exemplar.label], torch.from_numpy(mask)[None, None]
            latents = sample(denoiser, [prompt], int(rng.integers(2**48)), hint, base.encode([before]))
            return base.decode(latents)[0] - before

        return painted_in_tile(shape, spot, denoiser.optics, change, contrast)

    def whole_tile(self, label: str, rng: np.random.Generator) -> Floats:
        """The log contrast of a tile drawn from the prompt alone, with no mask and no background."""
        latents = sample(self.denoiser, [self.denoiser.prompts[label]], int(rng.integers(2**48)))
        return np.ascontiguousarray(self.denoiser.base.decode(latents)[0]) / np.float32(GAIN)
