"""Rendered brushed steel with scratches, pits, scale and chipped edges: a dataset that needs no download."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from flawsmith.core.dataset import Defect, Sample
from flawsmith.core.geometry import Floats
from flawsmith.core.seeds import random_stream
from flawsmith.generators.layers import blur, smooth_noise

WIDTH, HEIGHT = 288, 224


class Flaw(NamedTuple):
    cover: Floats
    """How much of each pixel it takes up."""
    depth: float
    darkening: float


class Strip(NamedTuple):
    """The rows between which the steel lies."""

    top: int
    bottom: int

    def point(self, rng: np.random.Generator, margin: int = 30) -> Floats:
        return rng.uniform((margin, self.top + margin), (WIDTH - margin, self.bottom - margin))


def render_steel(name: str, label: str | None, seed: int) -> Sample:
    """A frame of strip under a slanting light, with one defect of the class, or none."""
    rng = random_stream("steel", seed, name)
    strip = Strip(int(rng.integers(6, 18)), HEIGHT - int(rng.integers(6, 18)))
    on_strip = np.zeros((HEIGHT, WIDTH), np.float32)
    on_strip[strip.top : strip.bottom] = 1
    relief = rng.uniform(0.05, 0.11) * noise(rng, 14, 0.6) + 0.03 * noise(rng, 0.7, 0.7)
    albedo = 1 + 0.03 * noise(rng, 40, 3) + 0.025 * noise(rng, 5, 5)
    for _ in range(rng.integers(0, 4)):  # water marks and dust, which are harmless
        albedo *= 1 - rng.uniform(0.04, 0.1) * blur(blob(rng, strip.point(rng), rng.uniform(6, 22, 2)), 3)
        albedo *= 1 - rng.uniform(0.1, 0.25) * blob(rng, strip.point(rng), rng.uniform(0.7, 1.4, 2))

    defects = []
    if label is not None:
        flaw = FLAWS[label](rng, strip)
        cover = flaw.cover * on_strip
        relief = relief * (1 - 0.7 * cover) - flaw.depth * blur(cover, 1) + 0.06 * cover * noise(rng, 1, 1)
        albedo *= 1 - flaw.darkening * cover
        defects.append(Defect.from_mask(label, cover > 0.3))

    slope_y, slope_x = np.gradient(relief)
    azimuth = rng.normal(1.2, 0.3)
    shading = (1 - slope_x * np.cos(azimuth) - slope_y * np.sin(azimuth)) / np.sqrt(
        1 + slope_x**2 + slope_y**2
    )
    light = rng.uniform(95, 165) * np.exp(0.1 * smooth_noise(rng, WIDTH, HEIGHT, 3))
    image = light * (0.06 + 0.94 * blur(on_strip, 0.8) * albedo * shading) + rng.normal(0, 1.5, light.shape)
    return Sample(
        name, image.clip(0, 255).round().astype(np.uint8), WIDTH, HEIGHT, tuple(defects), group=name
    )


def noise(rng: np.random.Generator, along: float, across: float) -> Floats:
    field = cv2.GaussianBlur(
        rng.standard_normal((HEIGHT, WIDTH), dtype=np.float32), (0, 0), along, sigmaY=across
    )
    return field / field.std()


def blob(rng: np.random.Generator, centre: Floats, radii: Floats, raggedness: float = 0.12) -> Floats:
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    wobble = sum(
        rng.normal(0, raggedness / np.sqrt(k)) * np.cos(k * angles + rng.uniform(0, 7)) for k in range(2, 9)
    )
    rim = centre + radii * np.exp(wobble)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return cv2.fillPoly(blank(), [fixed_point(rim)], 255, cv2.LINE_AA, shift=4).astype(np.float32) / 255


def blank() -> Floats:
    return np.zeros((HEIGHT, WIDTH), np.uint8)


def fixed_point(points: Floats) -> Floats:
    return (points * 16).astype(np.int32)


def scratch(rng: np.random.Generator, strip: Strip) -> Flaw:
    headings = rng.uniform(0, np.pi) + np.linspace(0, rng.normal(0, 0.4), 20)
    path = np.column_stack([np.cos(headings), np.sin(headings)]).cumsum(axis=0) * rng.uniform(1.8, 4.5)
    path += strip.point(rng, 50) - path.mean(axis=0)
    line = cv2.polylines(
        blank(), [fixed_point(path)], False, 255, int(rng.integers(1, 3)), cv2.LINE_AA, shift=4
    )
    return Flaw(line.astype(np.float32) / 255, rng.uniform(0.3, 0.8), -rng.uniform(0.1, 0.4))


def pit(rng: np.random.Generator, strip: Strip) -> Flaw:
    return Flaw(
        blob(rng, strip.point(rng), rng.uniform(2.5, 6.5, 2)), rng.uniform(0.6, 1.5), rng.uniform(0.2, 0.55)
    )


def scale(rng: np.random.Generator, strip: Strip) -> Flaw:
    radii = rng.uniform((12, 6), (34, 15))
    return Flaw(blur(blob(rng, strip.point(rng), radii, 0.22), 1), -0.2, rng.uniform(0.15, 0.4))


def edge_chip(rng: np.random.Generator, strip: Strip) -> Flaw:
    centre = np.array([strip.point(rng)[0], rng.choice(strip)])
    return Flaw(blob(rng, centre, rng.uniform((7, 5), (18, 13)), 0.18), 1.5, rng.uniform(0.35, 0.7))


FLAWS: dict[str, Callable[[np.random.Generator, Strip], Flaw]] = {
    "edge chip": edge_chip,
    "pit": pit,
    "scale": scale,
    "scratch": scratch,
}
