"""`xray`: a void, projected into a radiograph by the Beer–Lambert law."""

import numpy as np
from scipy.spatial.transform import Rotation

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.geometry import Floats
from flawsmith.core.intensity import to_log
from flawsmith.generators.layers import per_pixel
from flawsmith.generators.procedural.parametric import parametric
from flawsmith.generators.procedural.sketch import Extent, Sketch
from flawsmith.generators.procedural.style import LINES, Style
from flawsmith.generators.render.meshes import project, read_mesh
from flawsmith.generators.spot import Spot


def chord(extent: Extent, style: Style, rng: np.random.Generator) -> Floats:
    """How far each ray runs through the void, in widths."""
    if style.file:
        if not (mesh := read_mesh(style.file)).closed:
            raise FlawsmithError("the mesh is not closed", file=style.file, fix="Export it as a solid")
        tumbled = mesh.triangles @ Rotation.from_quat(rng.standard_normal(4)).as_matrix()
        return project(tumbled, extent.length).thickness() / np.float32(extent.width)
    if style.shape in LINES:  # a slit that is seen edge on
        return parametric(extent, style, rng)
    width, height = extent.pixels
    across, down = (np.arange(n, dtype=np.float32) - (n - 1) / 2 for n in (width, height))
    # An ellipsoid, or a smaller one among bubbles. The longest chord stands for their union.
    shrunk = 1 - 0.5 * extent.raggedness
    path = ellipsoid(across / (extent.length / 2), down / (extent.width / 2), shrunk)
    for _ in range(rng.poisson(14 * extent.raggedness)):
        radius, turn = rng.uniform(0.2, 0.5), rng.uniform(0, 2 * np.pi)
        x, y = (1 - radius) * np.cos(turn), (1 - radius) * np.sin(turn)
        path = np.maximum(
            path, ellipsoid(across * 2 / extent.length - x, down * 2 / extent.width - y, radius)
        )
    return path


def ellipsoid(x: Floats, y: Floats, radius: float) -> Floats:
    return np.sqrt((radius**2 - x**2 - y[:, None] ** 2).clip(0), dtype=np.float32)


def radiograph(sketch: Sketch, spot: Spot, contrast: float, rng: np.random.Generator) -> Floats:
    """I = I₀ exp(μ L), since the rays cross L less of the material. A dark tone is for negatives."""
    if attenuation := sketch.design.style.attenuation:
        gain = sketch.relief * np.float32(sketch.sign * attenuation * sketch.width)
    else:
        gain = sketch.at_contrast(sketch.relief)
    crop = spot.frame[spot.window]
    return to_log(crop * per_pixel(np.exp((gain * np.float32(contrast)).clip(-20, 20)), crop), spot.white)
