"""`parametric` and `stencil`: shapes from geometry."""

from pathlib import Path

import cv2
import numpy as np

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.geometry import Floats
from flawsmith.core.images import read_image
from flawsmith.core.intensity import as_grey
from flawsmith.generators.layers import smooth_noise
from flawsmith.generators.procedural.noise import fractal_noise
from flawsmith.generators.procedural.sketch import Extent
from flawsmith.generators.procedural.style import Style
from flawsmith.generators.shape_files import remembered

HARMONICS = np.arange(2, 9)[:, None]
AROUND = np.linspace(0, 2 * np.pi, 48, endpoint=False)
MOST_LAYERS = 4


def parametric(extent: Extent, style: Style, rng: np.random.Generator) -> Floats:
    width, height = extent.pixels
    match style.shape:
        case "scratch":
            return scratch(extent, rng)
        case "crack":
            return crack(extent, rng)
        case "pit" | "void":
            return np.sqrt(mound(extent, rng))
        case "dent":
            return mound(extent, rng) ** 1.5
        case "inclusion":  # drawn out by rolling, so it tapers and is streaked along its length
            streaks = cv2.resize(smooth_noise(rng, 6, height, 6), (width, height))
            return (2 * mound(extent, rng)).clip(0, 1) * (1 + 0.25 * streaks).clip(0)
        case "scale" | "chip":
            flakes = fractal_noise(width, height, max(0.7 * height, 4), rng) * 0.45 * extent.raggedness
            inward = 1 - extent.radius_squared()
            return (8 * np.minimum(inward - 0.35 * extent.raggedness + flakes, inward + 0.1)).clip(0, 1)
        case "band":  # it ends sharply on one side, and fades towards the other
            fading = np.linspace(1, rng.uniform(0.2, 1), height, dtype=np.float32)[:, None]
            return (12 * mound(extent._replace(squareness=1.5), rng)).clip(0, 1) * fading
        case "stain" | "roll mark":
            return (2.5 * mound(extent, rng)).clip(0, 1)


def mound(extent: Extent, rng: np.random.Generator) -> Floats:
    """One in the middle, and zero from an uneven, roughly elliptic rim outwards."""
    width, height = extent.pixels
    wobble = 1 + np.float32(0.55 * extent.raggedness) * np.abs(smooth_noise(rng, width, height, 6))
    return (1 - extent.radius_squared() * wobble**2).clip(0)


def strokes(paths: list[tuple[Floats, Floats, Floats]], length: int) -> Floats:
    """Each path gives, for every x, its y, its width and its strength."""
    top = min((y - widths).min() for y, widths, _ in paths) - 1
    rows = np.arange(top, max((y + widths).max() for y, widths, _ in paths) + 2)[:, None]
    relief = np.zeros((len(rows), length), np.float32)
    for y, widths, strength in paths:
        across = np.abs(rows - y) / np.hypot(1, np.gradient(y))
        np.maximum(relief, (widths / 2 + 0.5 - across).clip(0, 1) * strength, out=relief)
    return relief


def wave(length: int, knots: int, rng: np.random.Generator) -> Floats:
    return np.interp(np.linspace(0, knots - 1, length), np.arange(knots), rng.standard_normal(knots))


def scratch(extent: Extent, rng: np.random.Generator) -> Floats:
    length = extent.pixels[0]
    along = np.linspace(-1, 1, length)
    bow = rng.normal(0, 0.15) * extent.raggedness * length * along**2
    taper = (1.05 - along**4) ** 0.5
    return strokes(
        [(bow, extent.width * taper, (taper * (1 + 0.2 * wave(length, 9, rng))).clip(0.3))], length
    )


def crack(extent: Extent, rng: np.random.Generator) -> Floats:
    length = extent.pixels[0]
    along = np.linspace(0, 1, length)

    def wandering() -> Floats:
        kinks = wave(length, 4, rng) * 0.1 * length + wave(length, length // 8 + 2, rng) * 2.5
        return extent.raggedness * kinks

    trunk = wandering()
    trunk -= along * (trunk[-1] - trunk[0])  # so that it runs at the angle asked for
    widths = extent.width * np.sin(np.pi * (0.08 + 0.84 * along)) ** 0.6 * np.exp(0.25 * wave(length, 9, rng))
    paths = [(trunk, widths, (0.9 + 0.15 * wave(length, 12, rng)).clip(0.4))]
    for _ in range(rng.poisson(extent.raggedness)):
        fork, reach = rng.uniform(0.2, 0.7), rng.uniform(0.1, 0.3)
        grown = ((along - fork) / reach).clip(0, 1)
        aside = grown * (reach * length * rng.choice((-0.6, 0.6)) + 0.5 * wandering())
        paths.append((trunk + aside, widths * (0.8 - 0.5 * grown), 0.8 * ((grown > 0) & (grown < 1))))
    return strokes(paths, length)


def stencil(extent: Extent, style: Style, rng: np.random.Generator) -> Floats:
    """Ever smaller templates, one inside the other, each of which deepens the defect."""
    width, height = extent.pixels
    if style.file:
        template = read_template(style.file)
        zoom = extent.length / max(template.shape)
        size = [max(round(side * zoom), 1) for side in template.shape[::-1]]
        return cv2.resize(template, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
    layers, half = int(rng.integers(2, MOST_LAYERS + 1)), np.array([width - 1, height - 1]) / 2
    relief, centre = np.zeros((height, width), np.float32), half
    for layer in range(layers):
        share = 1 - layer / layers
        ripples = rng.normal(0, 0.35, HARMONICS.shape) / HARMONICS**0.7 * extent.raggedness * rng.integers(2)
        radius = np.exp(
            (ripples * np.cos(HARMONICS * AROUND + rng.uniform(0, 7, HARMONICS.shape))).sum(axis=0)
        )
        rim = centre + share * half * (radius / radius.max())[:, None] * np.c_[np.cos(AROUND), np.sin(AROUND)]
        cut = cv2.fillPoly(np.zeros_like(relief, np.uint8), [(rim * 16).astype(np.int32)], 1, shift=4)
        relief += cut * (relief > 0 if layer else 2) / np.float32(layers + 1)
        centre = centre + half * rng.uniform(-0.5, 0.5, 2) / layers
    return relief


@remembered
def read_template(path: Path) -> Floats:
    """What differs from the map's border, cut to its box."""
    grey = as_grey(read_image(path)).astype(np.float32)
    figure = grey > (grey.min() + grey.max()) / 2
    if np.concatenate([figure[0], figure[-1], figure[:, 0], figure[:, -1]]).mean() > 0.5:
        figure = ~figure
    if not figure.any():
        raise FlawsmithError("the map is blank", file=path, fix="Draw the defect in white on black")
    x, y, width, height = cv2.boundingRect(figure.view(np.uint8))
    return figure[y : y + height, x : x + width].astype(np.float32)
