"""`render` and `xray` against closed forms."""

import numpy as np
import pytest
import trimesh

from flawsmith import Dataset, FlawsmithError, Generator, Request, Sample
from flawsmith.generators.procedural.style import Style
from flawsmith.generators.render.lighting import AMBIENT, Light, shading
from flawsmith.generators.render.meshes import project, read_mesh

LEVEL = 8400
FLAT = Dataset((Sample("flat.png", np.full((160, 160), LEVEL, np.uint16), 160, 160),), ())


def made(method, seed=0, **style):
    style = Style().changed({"count": 1, "edge": 0, "raggedness": 0, "texture": 0, **style})
    return Generator(FLAT, method, described={"mark": style}).make(Request("mark", seed)).sample


def plane(degrees):
    """Its normal leans towards +x."""
    return np.tile(-np.tan(np.radians(degrees)) * np.arange(60, dtype=np.float32), (60, 1))


@pytest.mark.parametrize("tilt", [-40, -10, 0, 25])
@pytest.mark.parametrize("zenith", [10, 70])
def test_a_tilted_plane_follows_lamberts_law(tilt, zenith):
    towards = np.array([np.sin(np.radians(zenith)), 0, np.cos(np.radians(zenith))], np.float32)
    lit, flat = (AMBIENT + max(np.cos(np.radians(zenith - angle)), 0) for angle in (tilt, 0))
    assert shading(plane(tilt), Light("dark field", towards, 0)) == pytest.approx(lit / flat, rel=1e-3)


def test_under_a_dome_a_tilted_plane_sees_its_share_of_the_sky():
    lit = shading(plane(30), Light("dome", np.array([0, 0, 1.0]), 1))
    assert lit[20:40, 20:40] == pytest.approx((1 + np.cos(np.radians(30))) / 2, rel=1e-3)


def test_a_dent_is_dark_in_bright_field_and_glints_in_dark_field_from_a_varying_side():
    dents = {
        light: [
            made("render", n, shape="dent", length=50, width=50, depth=0.25, light=light) for n in range(6)
        ]
        for light in ("bright field", "dark field")
    }
    assert all(s.pixels().mean() < LEVEL and s.pixels().max() < 1.3 * LEVEL for s in dents["bright field"])
    assert all(s.pixels().max() > 1.6 * LEVEL for s in dents["dark field"])
    crops = [s.pixels()[s.defects[0].window] for s in dents["dark field"]]
    assert np.std([np.unravel_index(crop.argmax(), crop.shape) for crop in crops], axis=0).min() > 3


def test_a_meshs_thickness_is_a_spheres_chord():
    crossings = project(np.array(trimesh.creation.icosphere(4).triangles), 60)
    y, x = np.indices(crossings.shape) - 30.5
    inside = np.hypot(x, y) < 28
    half = np.sqrt(30**2 - (x**2 + y**2)[inside])
    assert crossings.thickness()[inside] == pytest.approx(2 * half, abs=0.25)
    assert crossings.top()[inside] == pytest.approx(30 + half, abs=0.15)
    assert not crossings.thickness()[np.hypot(x, y) > 30].any()


@pytest.mark.parametrize("source", ["primitive", "stl"])
def test_a_spherical_void_follows_beer_and_lambert(source, tmp_path):
    trimesh.creation.icosphere(4).export(file := tmp_path / "sphere.stl")
    given = {"file": file} if source == "stl" else {}
    sample = made("xray", shape="void", length=60, width=60, attenuation=0.01, **given)
    path = np.log(sample.pixels() / LEVEL) / 0.01
    y, x = np.indices(path.shape)
    distance = np.hypot(x - np.average(x, weights=path), y - np.average(y, weights=path))
    assert path[distance < 26] == pytest.approx(2 * np.sqrt(30**2 - distance[distance < 26] ** 2), abs=0.6)
    assert sample.defects[0].area == pytest.approx(np.pi * 30**2, rel=0.06)


def test_the_users_mesh_is_rendered_at_the_length_asked(tmp_path):
    trimesh.creation.cone(1, 0.5).export(tmp_path / "cone.obj")
    sample = made("render", file=tmp_path / "cone.obj", length=60, light="dark field", depth=1)
    assert sample.defects[0].area == pytest.approx(np.pi * (0.85 * 30) ** 2, rel=0.1)
    assert sample.pixels().min() < 0.6 * LEVEL < 1.4 * LEVEL < sample.pixels().max()


def test_a_bad_mesh_is_refused_by_name(tmp_path):
    box = trimesh.creation.box()
    trimesh.Trimesh(box.vertices, box.faces[2:]).export(tmp_path / "open.stl")
    with pytest.raises(FlawsmithError, match=r"open\.stl.*not closed"):
        made("xray", file=tmp_path / "open.stl")
    (tmp_path / "text.stl").write_text("no mesh")
    for name in ("text.stl", "missing.stl"):
        with pytest.raises(FlawsmithError, match=name):
            read_mesh(tmp_path / name)
