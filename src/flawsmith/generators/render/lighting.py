"""`render`: a height field under a lamp."""

import math
from typing import NamedTuple, Self

import cv2
import numpy as np

from flawsmith.core.geometry import Floats
from flawsmith.core.seeds import random_stream
from flawsmith.generators.layers import blur, smooth_noise
from flawsmith.generators.procedural.parametric import parametric
from flawsmith.generators.procedural.sketch import Extent, Sketch, drawn, finish
from flawsmith.generators.procedural.style import Lamp, Style
from flawsmith.generators.render.meshes import project, read_mesh
from flawsmith.generators.spot import Spot

ELEVATIONS = {"bright field": (65, 85), "dark field": (12, 28), "dome": (90, 90)}
"""Above the surface, in degrees."""
AMBIENT, SHININESS = 0.15, 12
STAINED_SHARE = 0.7
"""Of the contrast: dirt and oxide, which no lamp brings out or hides. A dent has none."""


class Light(NamedTuple):
    lamp: Lamp
    direction: Floats
    """A unit vector towards the lamp; z points at the camera."""
    gloss: float

    @classmethod
    def over(cls, spot: Spot, lamp: Lamp) -> Self:
        """The same for all of a frame's defects."""
        rng = random_stream("lamp", spot.seed)
        elevation = math.radians(rng.uniform(*ELEVATIONS[lamp]))
        direction = np.array([*np.multiply(spot.towards_lamp, math.cos(elevation)), math.sin(elevation)])
        return cls(lamp, direction.astype(np.float32), rng.uniform(0.3, 1.5))

    def radiance(self, normals: Floats) -> Floats:
        """Lambert and Blinn–Phong; under a dome, the share of it that a facet sees."""
        if self.lamp == "dome":
            return (1 + normals[..., 2]) / 2
        halfway = self.direction + np.array([0, 0, 1], np.float32)
        halfway /= np.linalg.norm(halfway)
        shine = (normals @ halfway).clip(0) ** SHININESS
        return AMBIENT + (normals @ self.direction).clip(0) + self.gloss * shine


def shading(height: Floats, light: Light) -> Floats:
    """How bright each pixel is, against a flat surface."""
    down, across = np.gradient(height)
    normals = cv2.merge([-across, -down, np.ones_like(height)]) / np.sqrt(1 + across**2 + down**2)[..., None]
    lit = light.radiance(normals) / light.radiance(np.array([0, 0, 1], np.float32))
    if light.lamp == "dome":  # a hollow's walls hide some of the dome
        lit /= 1 + (blur(height, 3) - height).clip(0) / 2
    return lit


def height_field(extent: Extent, style: Style, rng: np.random.Generator) -> Floats:
    """In widths. A shape's own depth is the style's, and a mesh brings its own."""
    if style.file:
        relief = project(read_mesh(style.file).triangles, extent.length).top() / np.float32(extent.width)
    else:
        relief = blur(np.pad(parametric(extent, style, rng), 2), max(extent.width / 8, 0.5))
    # A random, smooth deformation, so that no two are alike.
    reach = 0.15 * extent.raggedness * min(relief.shape)
    relief = np.pad(relief, math.ceil(2 * reach))
    height, width = relief.shape
    grid = np.stack(np.meshgrid(np.arange(width), np.arange(height)), axis=2)
    origins = (grid + reach * smooth_noise(rng, width, height, 4, 2)).astype(np.float32)
    return cv2.remap(relief, origins, None, cv2.INTER_LINEAR)


def render(sketch: Sketch, spot: Spot, contrast: float, rng: np.random.Generator) -> Floats:
    style = sketch.design.style
    depth = drawn(style.depth, rng)
    depth = math.copysign(1, depth) if style.file else depth
    lamp = style.light or ("dark field" if sketch.sign > 0 else "bright field")
    change = np.log(shading(sketch.relief * np.float32(-depth * sketch.width), Light.over(spot, lamp)))
    if style.shape != "dent" and not style.file:
        change += STAINED_SHARE * sketch.at_contrast(sketch.relief)
    return finish(blur(change, 0.6), sketch, spot, contrast, rng)
