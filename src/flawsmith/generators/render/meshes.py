"""The user's mesh, and what a parallel ray through each pixel meets in it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.extras import require
from flawsmith.core.geometry import Floats
from flawsmith.generators.shape_files import remembered

SUFFIXES = (".stl", ".obj", ".ply")
MOST_BYTES, MOST_TRIANGLES = 50_000_000, 200_000
MOST_TESTS = 2_000_000
"""Of a pixel against a triangle, at a time."""
OFF_CENTRE = (0.5 + 1e-5 * np.sqrt(2), 0.5 + 1e-5 * np.sqrt(3))
"""So that no ray runs exactly along an edge, and meets both of its triangles."""


class Mesh(NamedTuple):
    triangles: Floats
    """Triangles × corners × (x, y, z)."""
    closed: bool


@remembered
def read_mesh(path: Path) -> Mesh:
    require("mesh")
    import trimesh

    if path.suffix.lower() not in SUFFIXES or not path.is_file():
        raise FlawsmithError("there is no such mesh", file=path, fix=f"Give a {', '.join(SUFFIXES)} file")
    fix = f"Export it again, with 1 to {MOST_TRIANGLES:,} triangles"
    if path.stat().st_size > MOST_BYTES:
        raise FlawsmithError(f"the mesh is over {MOST_BYTES // 10**6} MB", file=path, fix=fix)
    try:
        mesh = trimesh.load_mesh(path, skip_materials=True)
        triangles = np.array(mesh.triangles)
    except Exception as error:  # each of trimesh's readers raises its own kinds
        raise FlawsmithError(f"the mesh cannot be read ({error})", file=path, fix=fix) from error
    if not 0 < len(triangles) <= MOST_TRIANGLES or not np.isfinite(triangles).all():
        raise FlawsmithError(f"the mesh has {len(triangles):,} usable triangles", file=path, fix=fix)
    return Mesh(triangles, bool(mesh.is_watertight and mesh.is_winding_consistent))


class Crossings(NamedTuple):
    """Where rays along z pass through triangles."""

    shape: tuple[int, int]
    pixels: Floats
    z: Floats
    facing: Floats
    """1 where the triangle faces the viewer, else −1."""

    def thickness(self) -> Floats:
        """Of a closed mesh: its front faces, less its back faces."""
        total = np.bincount(self.pixels, self.z * self.facing, self.shape[0] * self.shape[1])
        return np.abs(total).reshape(self.shape).astype(np.float32)

    def top(self) -> Floats:
        """Above the mesh's lowest point."""
        highest = np.zeros(self.shape, np.float32)
        np.maximum.at(highest.reshape(-1), self.pixels, self.z)
        return highest


def project(triangles: Floats, length: float) -> Crossings:
    """With the mesh scaled so that its shadow's longer side has this many pixels."""
    points = triangles - triangles.min(axis=(0, 1))
    points *= length / max(points[..., :2].max(), 1e-12)
    points[..., :2] += 1 - np.array(OFF_CENTRE)
    width, height = np.ceil(points[..., :2].max(axis=(0, 1))).astype(int) + 1
    low = np.ceil(points[..., :2].min(axis=1)).astype(int)
    spans = np.ceil(points[..., :2].max(axis=1)).astype(int) - low
    tests = spans.prod(axis=1)
    ends = np.flatnonzero(np.diff(tests.cumsum() // MOST_TESTS)) + 1
    found = []
    for some in np.split(np.arange(len(points)), ends):
        owner = some.repeat(tests[some])
        number = np.arange(len(owner)) - (tests[some].cumsum() - tests[some]).repeat(tests[some])
        row, column = np.divmod(number, spans[owner, 0])
        x, y = low[owner, 0] + column, low[owner, 1] + row
        dx, dy = points[owner, :, 0] - x[:, None], points[owner, :, 1] - y[:, None]
        weights = dx[:, [1, 2, 0]] * dy[:, [2, 0, 1]] - dx[:, [2, 0, 1]] * dy[:, [1, 2, 0]]
        hit = (weights > 0).all(axis=1) | (weights < 0).all(axis=1)
        area = weights[hit].sum(axis=1)
        z = (weights[hit] * points[owner[hit], :, 2]).sum(axis=1) / area
        found.append(((y * width + x)[hit], z, np.sign(area)))
    return Crossings((height, width), *map(np.concatenate, zip(*found, strict=True)))
