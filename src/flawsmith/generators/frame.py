"""A background while defects are added to it."""

from typing import NamedTuple

import cv2
import numpy as np

from flawsmith.core.dataset import Defect, Provenance, Sample
from flawsmith.core.geometry import Box, Floats, Window, grow, window_of
from flawsmith.core.images import Pixels
from flawsmith.core.intensity import from_log, to_log
from flawsmith.generators.layers import per_pixel
from flawsmith.generators.methods import Painter
from flawsmith.generators.request import Request
from flawsmith.generators.shapes import RIM, Footprint
from flawsmith.generators.spot import Spot
from flawsmith.generators.surface import Surface


class Painted(NamedTuple):
    """A defect that is blended in, and not yet kept."""

    box: Box
    window: Window
    crop: Pixels
    mask: Floats
    before: Floats
    after: Floats
    """In log intensity."""


class Frame:
    def __init__(self, surface: Surface, pixels: Pixels, seed: int) -> None:
        self.surface, self.pixels, self.seed, self.taken = surface, pixels, seed, surface.taken
        self.added: list[Defect] = []
        self.planned = 0
        """A row of roll marks is several defects, and one plan."""
        self.sources = [surface.sample]

    def paint(
        self, painter: Painter, shape: Footprint, box: Floats, contrast: float, rng: np.random.Generator
    ) -> Painted:
        height, width = self.pixels.shape[:2]
        rows, columns = window = window_of(grow(tuple(box), RIM, width, height))
        top, left = rows.start - box[1] + RIM, columns.start - box[0] + RIM
        crop = self.pixels[window]
        shape = shape.cut((slice(top, top + crop.shape[0]), slice(left, left + crop.shape[1])))
        white, mask = self.surface.white, shape.alpha > 0
        spot = Spot(self.pixels, white, window, self.seed)
        before = spot.background
        painted = painter(shape, spot, contrast, rng)
        blended = from_log(before + (painted - before) * per_pixel(shape.alpha, before), white)
        result = cv2.copyTo(
            np.rint(blended.clip(0, max(white, crop.max()))).astype(crop.dtype),
            mask.view(np.uint8),
            crop.copy(),
        )
        return Painted(tuple(box.tolist()), window, result, mask, before, to_log(result, white))

    def keep(self, painted: Painted, label: str, source: Surface | None) -> None:
        if not self.added:
            self.pixels = self.pixels.copy()
        (x0, y0, x1, y1), (rows, columns) = map(int, painted.box), painted.window
        own = painted.mask[y0 - rows.start : y1 - rows.start, x0 - columns.start : x1 - columns.start]
        self.pixels[painted.window] = painted.crop
        self.added.append(Defect(label, painted.box, own))
        self.sources += [source.sample] if source else []
        self.taken = np.concatenate([self.taken, [painted.box]])

    def finish(self, request: Request, method: str, learned_from: tuple[str, ...]) -> Sample:
        background = self.surface.sample
        sources = {sample.name: sample.digest for sample in self.sources}
        return Sample(
            name=request.name,
            source=self.pixels,
            width=background.width,
            height=background.height,
            defects=(*background.defects, *self.added),
            group=background.group,
            provenance=Provenance(method, request.seed, sources, len(self.added), learned_from),
        )
