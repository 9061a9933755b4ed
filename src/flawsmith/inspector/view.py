"""How a model sees a frame: one fixed mapping, recorded with the model, for training and for the line."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np
from pydantic import BaseModel, Field

from flawsmith.core.dataset import Dataset, Defect
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.geometry import Floats
from flawsmith.core.images import Pixels
from flawsmith.core.intensity import as_colour, as_grey, to_log, used_bits, white_level
from flawsmith.inspector.lighting import Lighting
from flawsmith.inspector.maps import STRIDE

LIGHT_CELL = 16
LIGHT_SIGMA_CELLS = 3
LIGHT_REMOVED = 0.7
"""Most of the lighting is divided out. The rest tells a dark defect that fills the view from bright steel."""
GAIN = 4.0
EDGE_FADE = 24
LARGEST_DEFECT = 160
THINNEST_DEFECT = 6
SNUG_LATITUDE = 0.03
SMALLEST_FRAME = 16
EXPOSURE_LATITUDE = 5
"""A frame this many times darker or more burnt out than any in training is not inspected."""
SAMPLED_SIDE, PEAK_SHARE = 100, 0.99
BURNT, TOO_DEEP = 0.98, 1.5
"""As shares of white: of a pixel, and of a frame's mean."""
PLAINLY_COLOURED, FLAT = 0.1, 2


def sampled(pixels: Pixels) -> Pixels:
    step = max(round(np.sqrt(pixels.shape[0] * pixels.shape[1]) / SAMPLED_SIDE), 1)
    return pixels[::step].take(np.arange(0, pixels.shape[1], step), axis=1)


def planes(pixels: Pixels) -> Pixels:
    """A row for each channel, along which NumPy is many times quicker."""
    return np.ascontiguousarray(pixels.reshape(pixels.shape[0] * pixels.shape[1], -1).T)


class Exposure(NamedTuple):
    peak: float
    """The value that 99% of the pixels stay under."""
    chroma: float
    values: Floats

    @classmethod
    def of(cls, pixels: Pixels) -> Self:
        values = sampled(pixels)
        chroma = float(np.ptp(planes(values), axis=0).mean()) if values.ndim == 3 else 0
        ordered = np.sort(values, axis=None, kind="stable")  # a radix sort, and quicker than np.quantile
        return cls(float(ordered[int(PEAK_SHARE * (values.size - 1))]), chroma, values)

    @property
    def coloured(self) -> bool:
        return self.chroma > 0.03 * self.peak

    def unburnt(self, white: int) -> float:
        return float(np.mean(self.values < BURNT * max(white, self.peak)))


class View(BaseModel, frozen=True):
    bits: int = Field(ge=8, le=16)
    """The depth that the training images really use: 12 for 12-bit data in 16-bit files."""
    dtypes: list[str]
    colour: bool
    grey: bool
    """Whether it was trained on colour images, on grey ones, or both."""
    scale: float = Field(gt=0, le=1)
    """The same in x and y, and for every frame."""
    dimmest: float
    least_unburnt: float
    """The extremes of exposure in training, as shares of white and of the frame."""
    lighting: Lighting | None = None

    @classmethod
    def fit(cls, dataset: Dataset, outlined: Collection[str]) -> Self:
        if all(min(sample.width, sample.height) < SMALLEST_FRAME for sample in dataset):
            cause = f"the images are under {SMALLEST_FRAME} pixels a side"
            raise FlawsmithError(cause, file=dataset.root, fix="Use whole frames, not crops of defects")
        bits, exposures = 8, []
        for sample in dataset:
            pixels = sample.pixels()
            bits = max(bits, used_bits(pixels))
            exposures.append(Exposure.of(pixels))
        whites = [white_level(exposure.values.dtype, bits) for exposure in exposures]
        return cls(
            bits=bits,
            dtypes=sorted({exposure.values.dtype.name for exposure in exposures}),
            colour=any(exposure.coloured for exposure in exposures),
            grey=not all(exposure.coloured for exposure in exposures),
            scale=snug(scale_for([d for sample in dataset for d in sample.defects], outlined), dataset),
            dimmest=min(
                exposure.values.mean() / white for exposure, white in zip(exposures, whites, strict=True)
            ),
            least_unburnt=min(
                exposure.unburnt(white) for exposure, white in zip(exposures, whites, strict=True)
            ),
            lighting=Lighting.of(e.values / white for e, white in zip(exposures, whites, strict=True)),
        )

    def check(self, pixels: Pixels) -> None:
        """Refuses a frame that would look flawless only because nothing can be seen in it."""
        if pixels.shape[2:] not in ((), (3,)) or pixels.ndim < 2:
            raise FlawsmithError(f"its shape is {pixels.shape}, not that of a grey or RGB frame")
        if min(pixels.shape[:2]) < SMALLEST_FRAME:
            raise FlawsmithError(f"it is under {SMALLEST_FRAME} pixels a side")
        if pixels.dtype.name not in self.dtypes:
            raise FlawsmithError(
                f"its pixels are {pixels.dtype.name}, and the model was trained on {self.dtypes[0]}"
            )
        exposure, white = Exposure.of(pixels), white_level(pixels.dtype, self.bits)
        if (level := exposure.values.mean() / white) <= self.dimmest / EXPOSURE_LATITUDE:
            raise FlawsmithError("it is black, or far darker than any training image")
        if level > TOO_DEEP:
            raise FlawsmithError(f"its values exceed the {self.bits} bits that the model was trained on")
        if exposure.unburnt(white) <= self.least_unburnt / EXPOSURE_LATITUDE:
            raise FlawsmithError("it is saturated")
        if (not exposure.chroma and not self.grey) or (
            exposure.chroma > PLAINLY_COLOURED * exposure.peak and not self.colour
        ):
            raise FlawsmithError(
                f"the model was trained on {'colour' if self.colour else 'grey'} images only"
            )
        if all(np.ptp(planes(values), axis=1).max() <= FLAT for values in (exposure.values, pixels)):
            raise FlawsmithError("all its pixels are the same, or nearly")

    def drift(self, pixels: Pixels) -> str | None:
        lighting = self.lighting or Lighting(level=(self.dimmest, None))
        return lighting.drift(sampled(pixels) / white_level(pixels.dtype, self.bits))

    def prepare(self, pixels: Pixels) -> Floats:
        """Log intensity relative to the local light, and a last channel of nearness to the border."""
        white = white_level(pixels.dtype, self.bits)
        pixels = as_colour(pixels) if self.colour else as_grey(pixels)
        height, width = (max(round(length * self.scale), 1) for length in pixels.shape[:2])
        signal = to_log(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA), white)
        cells = -(-width // LIGHT_CELL), -(-height // LIGHT_CELL)
        light = cv2.GaussianBlur(
            cv2.resize(signal, cells, interpolation=cv2.INTER_AREA), (0, 0), LIGHT_SIGMA_CELLS
        )
        signal -= cv2.resize(
            (light - np.float32(np.log(0.5))) * LIGHT_REMOVED + np.float32(np.log(0.5)), (width, height)
        )
        signal *= GAIN
        # Without this channel, the border of a crop or a tile would pass for the frame's.
        return cv2.merge([signal, np.maximum(end_nearness(width), end_nearness(height)[:, None])])


def scale_for(defects: Sequence[Defect], outlined: Collection[str]) -> float:
    """Shrink until the large defects fit the network's field of view, unless the thin ones would vanish."""
    if not defects:
        return 1.0
    large_fit = LARGEST_DEFECT / great_length(defects)
    thin_survive = THINNEST_DEFECT / np.quantile([thickness(d, d.label in outlined) for d in defects], 0.1)
    return round(min(1.0, max(large_fit, thin_survive, 0.01)), 2)


def great_length(defects: Sequence[Defect]) -> float:
    """Nine in ten are no longer."""
    return float(np.quantile([max(d.box[2] - d.box[0], d.box[3] - d.box[1]) for d in defects] or [0], 0.9))


def snug(scale: float, dataset: Dataset) -> float:
    """If frames are shrunk anyway, a little more may save a row of padding, which costs time and misleads."""
    size = np.median([(sample.width, sample.height) for sample in dataset], axis=0)

    def padding(scale: float) -> float:
        shrunk = np.maximum(np.round(size * scale), 1)
        return float(np.prod(1 + -shrunk % STRIDE / shrunk))

    choices = [round(scale - less / 100, 2) for less in range(int(100 * scale * SNUG_LATITUDE) + 1)]
    return scale if scale == 1 else min(choices, key=padding)


def end_nearness(length: int) -> Floats:
    steps = np.arange(length, dtype=np.float32)
    return np.maximum(1 - np.minimum(steps, steps[::-1]) / (2 * EDGE_FADE), 0) ** 2


def thickness(defect: Defect, by_mask: bool) -> float:
    """For a mask, its area over its length; else its box's shorter side."""
    short, long = sorted([defect.box[2] - defect.box[0], defect.box[3] - defect.box[1]])
    return float(defect.mask.sum() / long) if by_mask and defect.mask is not None else short
