"""A trained denoiser as a painter of planned defects."""

import numpy as np
import torch

from flawsmith.core.dataset import Defect
from flawsmith.core.geometry import Floats
from flawsmith.core.intensity import to_log
from flawsmith.generators.diffusion.denoiser import Denoiser
from flawsmith.generators.diffusion.sampling import sample
from flawsmith.generators.diffusion.tiles import GAIN, Framing, inside
from flawsmith.generators.layers import like
from flawsmith.generators.shapes import Shape
from flawsmith.generators.spot import Spot


class DiffusionPainter:
    def __init__(self, denoiser: Denoiser) -> None:
        self.denoiser = denoiser

    def __call__(self, shape: Shape, spot: Spot, contrast: float, rng: np.random.Generator) -> Floats:
        """Paints one tile around the shape, so the cost does not grow with the frame."""
        denoiser, base, (rows, columns) = self.denoiser, self.denoiser.base, spot.window
        planned = Defect.from_mask(shape.exemplar.label, shape.alpha > 0, columns.start, rows.start)
        # The whole window must be in the tile, and a box label's window may be wider than what is painted.
        box = columns.start, rows.start, columns.stop, rows.stop
        framing = Framing.around(box, (spot.frame.shape[1], spot.frame.shape[0]), denoiser.optics)
        mask = framing.mask([planned])
        # The surface under the mask is still clean, so its light can be read there too.
        before = framing.flattened(to_log(spot.frame[framing.window], spot.white), 0 * mask, denoiser.optics)
        known = base.encode([before])
        prompt, hint = denoiser.prompts[planned.label], torch.from_numpy(mask)[None, None]
        after = base.decode(sample(denoiser, [prompt], int(rng.integers(2**48)), hint, known))[0]
        change = framing.to_crop(np.ascontiguousarray(after - before))[inside(spot.window, framing.window)]
        return spot.background + like(change, spot.background) * np.float32(contrast / GAIN)

    def whole_tile(self, label: str, rng: np.random.Generator) -> Floats:
        """The log contrast of a tile drawn from the prompt alone, with no mask and no background."""
        latents = sample(self.denoiser, [self.denoiser.prompts[label]], int(rng.integers(2**48)))
        return np.ascontiguousarray(self.denoiser.base.decode(latents)[0]) / np.float32(GAIN)
