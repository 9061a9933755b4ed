"""A real defect, lifted from its background."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from flawsmith.core.dataset import Defect, coverage
from flawsmith.core.geometry import Floats, Mask, grow, window_of
from flawsmith.core.images import Pixels
from flawsmith.core.intensity import as_grey, to_log
from flawsmith.generators.layers import blur, fill, spread
from flawsmith.generators.surface import Surface

CONTEXT = 12
EDGE_REACH = 6
"""A defect this near to an end of the part, in pixels, belongs to that edge; a large one, from further."""
RIM_STEEPNESS = 1.8
"""An outline's slope, against that of the surface at large."""
LONGEST_RIM = 1.2
"""An outline's length, against its box's perimeter."""
THIN = 10
"""A defect of a smaller radius holds no grain that could be bent into swirls."""
HALO = 3
"""Added around an outline that was found in a box, to take in its faint rim."""

Outline = Literal["labelled", "derived", "none"]


@dataclass(frozen=True, eq=False)
class Exemplar:
    """The maps cover the defect and a little context. `tone` and `detail` sum to its log contrast."""

    label: str
    surface: Surface
    outline: Outline
    box: Floats
    """Its label's box, in the maps."""
    corner: tuple[int, int]
    """Where the maps start in its frame."""
    pixels: Floats
    """As photographed, in log intensity."""
    tone: Floats
    detail: Floats
    depth: Floats
    """The distance to its outline, positive inside."""
    radius: float
    """Half its thickness."""
    grain_inside: float
    grain_around: float
    moments: tuple[float, float, float]
    """The second moments of its outline: xx, yy and xy."""
    gaps: Floats
    """To the part's left, top, right and bottom edge; NaN where it does not belong to that edge."""
    place: Floats
    """Its centre, as shares of its frame's width and height."""
    surroundings: Floats

    @property
    def defect(self) -> Defect:
        """In its frame, with the outline that was labelled or found."""
        return Defect.from_mask(self.label, self.depth > 0, *self.corner)

    @property
    def log_size(self) -> float:
        return float(np.log(self.size.prod()) / 2)

    @property
    def size(self) -> Floats:
        return self.box[2:] - self.box[:2]

    def axis(self, across: float = 1, down: float = 1) -> complex:
        """Its long axis when stretched: twice its angle, and a length from 0 (disc) to 1 (line)."""
        xx, yy, xy = np.multiply(self.moments, (across**2, down**2, across * down))
        return complex(xx - yy, -2 * xy) / (xx + yy + 1e-6)

    @property
    def supple(self) -> bool:
        """Whether it may be bent and turned."""
        return self.outline == "labelled" and self.radius <= THIN

    @property
    def on_edge(self) -> bool:
        return not np.isnan(self.gaps).all()


def lift(defect: Defect, surface: Surface, pixels: Pixels) -> Exemplar:
    sample = surface.sample
    rows, columns = window = window_of(grow(defect.box, CONTEXT, sample.width, sample.height))
    signal = to_log(pixels[window], surface.white)
    smooth = blur(signal)
    mask = defect.frame_mask(sample.width, sample.height)[window]
    others = coverage(sample.defects, sample.width, sample.height)[window]
    y, x = np.mgrid[window]
    on_part = surface.at(surface.part, np.stack([x, y], axis=2)) > 0.9
    clean = on_part & ~dilate(others, 2 if defect.mask is not None else 0)
    if clean.mean() < 0.02:
        clean = np.ones_like(clean)
    tone = smooth - fill(signal, clean)

    outline: Outline = "labelled"
    if defect.mask is None:
        derived = derive_outline(as_grey(tone), as_grey(smooth), mask)
        outline, mask = ("none", mask) if derived is None else ("derived", derived)
    if outline == "none":
        # Without an outline, what is broad is the light and what is left is the defect.
        tone = smooth - blur(smooth, 8)

    depth = signed_depth(mask)
    moments = cv2.moments(mask.view(np.uint8))
    box = np.array(defect.box, float)
    gaps = surface.gaps(box)
    detail = signal - smooth
    return Exemplar(
        label=defect.label,
        surface=surface,
        outline=outline,
        box=box - [columns.start, rows.start, columns.start, rows.start],
        corner=(columns.start, rows.start),
        pixels=signal,
        tone=tone,
        detail=detail,
        depth=depth,
        radius=float(depth.max()),
        grain_inside=spread(detail, mask),
        grain_around=spread(detail, clean),
        moments=(moments["mu20"], moments["mu02"], moments["mu11"]),
        gaps=np.where(
            gaps <= np.clip((box[2:] - box[:2]).max() / 3, EDGE_REACH, 2 * EDGE_REACH), gaps, np.nan
        ),
        place=(box[:2] + box[2:]) / 2 / (sample.width, sample.height),
        surroundings=surface.surroundings(box[None, :2], box[2:] - box[:2])[0],
    )


def derive_outline(tone: Floats, smooth: Floats, box: Mask) -> Mask | None:
    """The dark or bright regions of a box, or None unless they have a short, steep rim."""
    low, high = np.quantile(tone[box], [0.03, 0.97])
    contrast, peak = (tone, high) if high > -low else (-tone, -low)
    found = box & (contrast > 0.35 * peak)
    # Texture and uneven light make regions too, but one has a winding rim and the other a gentle one.
    rim = found & dilate(~found, 1)
    perimeter = 2 * sum(cv2.boundingRect(box.view(np.uint8))[2:])
    slope = cv2.magnitude(cv2.Sobel(smooth, cv2.CV_32F, 1, 0), cv2.Sobel(smooth, cv2.CV_32F, 0, 1))
    if not 0 < rim.sum() < LONGEST_RIM * perimeter or np.median(slope[rim]) < RIM_STEEPNESS * np.median(
        slope
    ):
        return None
    _, regions, stats, _ = cv2.connectedComponentsWithStats(found.view(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    return dilate(np.append(False, areas >= 0.03 * areas.max())[regions], HALO) & box


def typical(exemplars: list[Exemplar]) -> list[Exemplar]:
    """A class has outlines or it has none: in the boxes that disagree with most, the search went wrong."""
    kinds = [exemplar.outline for exemplar in exemplars]
    odd = "none" if kinds.count("derived") > kinds.count("none") else "derived"
    return [exemplar for exemplar in exemplars if exemplar.outline != odd]


def dilate(mask: Mask, radius: int) -> Mask:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))
    return cv2.dilate(mask.view(np.uint8), disc) > 0


def signed_depth(mask: Mask) -> Floats:
    inside = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3)
    outside = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3)
    return np.where(mask, np.minimum(inside, max(mask.shape)) - 0.5, 0.5 - outside).astype(np.float32)
