"""The methods that need no example."""

import cv2
import numpy as np
import pytest

import flawsmith
from flawsmith import Controls, Dataset, FlawsmithError, Generator, Request, Sample
from flawsmith.core.dataset import coverage
from flawsmith.core.images import write_image
from flawsmith.generators.methods import METHODS, SURFACE_KINDS
from flawsmith.generators.procedural.noise import elevation, perlin_noise
from flawsmith.generators.procedural.recipes import described_classes
from flawsmith.generators.procedural.style import Style

DRAWERS = [method.name for method in METHODS if method.draw]
GREY = 120


def plain(pixels):
    return Dataset((Sample("plain.png", pixels, pixels.shape[1], pixels.shape[0]),), ())


PLAIN = plain(np.full((240, 320), GREY, np.uint8))


def drawn(style, method="parametric", count=12, on=PLAIN, **controls):
    style = (
        next(iter(described_classes(style).values())) if isinstance(style, str) else Style().changed(style)
    )
    generator = Generator(on, method, described={"mark": style})
    samples = [generator.make(Request("mark", n, controls=Controls(**controls))).sample for n in range(count)]
    assert all(samples)
    return samples


def defects(samples):
    return [defect for sample in samples for defect in sample.own_defects]


def under(sample, defect):
    return sample.pixels()[defect.window][defect.mask].astype(float)


def sides(defect):
    return np.subtract(defect.box[2:], defect.box[:2])


@pytest.mark.parametrize("examples", [True, False])
@pytest.mark.parametrize("method", DRAWERS)
def test_masks_cover_what_changed_and_no_two_are_alike(steel, method, examples):
    dataset = steel if examples else Dataset(tuple(s for s in steel if s.good), ())
    generator, real = Generator(dataset, method), {sample.name: sample for sample in steel}
    assert generator.classes == list(steel.classes if examples else generator.method.kinds)
    samples = [generator.make(Request(label, n)).sample for label in generator.classes for n in range(3)]
    for sample in samples:
        changed = sample.pixels() != real[next(iter(sample.provenance.sources))].pixels()
        painted = coverage(sample.own_defects, sample.width, sample.height)
        assert not changed[~painted].any() and changed[painted].mean() > 0.6
        assert sample.provenance.method == method
    assert len({sample.digest for sample in samples}) == len(samples)
    again = Generator(dataset, method).make(Request(generator.classes[-1], 2)).sample
    assert again.digest == samples[-1].digest


@pytest.mark.parametrize("method", DRAWERS)
def test_the_shared_controls_hold(method):
    for defect in defects(drawn("scale", method, 5, size=(40, 44), position=(0.25, 0.5))):
        assert 40 <= sides(defect).max() <= 44
        assert np.add(defect.box[:2], defect.box[2:]) / 2 == pytest.approx([80, 120], abs=1.5)
    mask = np.zeros((240, 320), bool)
    mask[50:80, 100:160] = True
    (sample,) = drawn("scale", method, 1, mask=mask)
    assert np.array_equal(coverage(sample.own_defects, 320, 240), mask)


@pytest.mark.parametrize("kind", [*SURFACE_KINDS, "stain"])
def test_each_kind_is_plain_to_see(kind):
    samples = drawn({"shape": kind})
    assert min(np.abs(under(s, d) - GREY).max() for s in samples for d in s.own_defects) >= 6


def test_a_phrase_gives_its_count_tone_width_and_place():
    samples = drawn("two thin dark vertical scratches near the left edge")
    assert {len(sample.own_defects) for sample in samples} == {2}
    for sample in samples:
        for defect in sample.own_defects:
            assert under(sample, defect).mean() < GREY - 8
            assert 4 <= defect.box[0] <= 24
            assert defect.area / sides(defect)[1] < 5


def test_area_contrast_and_colour_follow_the_style():
    style = {"shape": "stain", "area": 1500, "contrast": 0.3, "tone": "bright", "edge": 0.5, "texture": 0}
    for sample in drawn(style, per_image=1):
        (defect,) = sample.own_defects
        assert defect.area == pytest.approx(1500, rel=0.05)
        assert np.sqrt(np.mean(np.log(under(sample, defect) / GREY) ** 2)) == pytest.approx(0.3, abs=0.03)
    (rusty,) = drawn("a rusty stain", count=1, on=plain(np.full((240, 320, 3), GREY, np.uint8)))
    red, green, blue = under(rusty, rusty.own_defects[0]).mean(axis=0)
    assert red > 1.15 * green > 1.3 * blue


def test_roll_marks_repeat_at_their_pitch_across_the_frame():
    for sample in drawn("a horizontal roll mark 60 px apart"):
        marks = sorted(sample.own_defects, key=lambda defect: defect.box[1])
        assert len(marks) >= 3
        assert {tuple(step) for step in np.diff([mark.box for mark in marks], axis=0)} == {(0, 60, 0, 60)}
        assert all(np.array_equal(mark.mask, marks[0].mask) for mark in marks)


def test_a_band_spans_the_frame_and_a_chip_meets_its_edge():
    assert all(d.box[2] - d.box[0] > 0.8 * 320 for d in defects(drawn("a horizontal band")))
    assert all({0} & {*d.box[:2], 320 - d.box[2], 240 - d.box[3]} for d in defects(drawn("a chip")))


def test_a_number_of_marks_at_a_pitch_is_one_row():
    for sample in drawn("three horizontal roll marks 60 px apart"):
        assert np.diff([mark.box[1] for mark in sample.own_defects]).tolist() == [60, 60]


@pytest.mark.parametrize("phrase", ["a round hole 40 px wide", "a pit 40 px wide"])
def test_a_stated_width_outranks_the_usual_length(phrase):
    assert all(30 <= np.sqrt(d.area / (np.pi / 4)) <= 44 for d in defects(drawn(phrase)))


def test_a_style_is_fitted_to_the_examples(steel):
    generator = Generator(steel, "parametric")
    for label in steel.classes:
        real = [d.area for sample in steel for d in sample.defects if d.label == label]
        made = [d.area for d in defects(generator.make(Request(label, n)).sample for n in range(20))]
        assert 0.5 < np.median(made) / np.median(real) < 2


@pytest.mark.parametrize("ink", [0, 255])
def test_a_stencil_takes_the_users_map_and_travels_with_a_saved_generator(tmp_path, ink):
    ring = cv2.circle(np.full((200, 200), 255 - ink, np.uint8), (100, 100), 70, ink, 30)
    write_image(tmp_path / "ring.png", ring)
    (tmp_path / "recipe.yaml").write_text("ring: {file: ring.png, length: 60, edge: 0, count: 1}")
    flawsmith.fit(PLAIN, tmp_path / "first", method="stencil", recipe=tmp_path / "recipe.yaml")
    (tmp_path / "ring.png").unlink()
    generator = flawsmith.load_generator((tmp_path / "first").rename(tmp_path / "moved"))
    (defect,) = generator.make(Request("ring", 0)).sample.own_defects
    assert sides(defect) == pytest.approx([60, 60], abs=3)
    assert not defect.mask[20:40, 20:40].any() and defect.mask[30, 2:8].all()


def test_perlin_noise_is_zero_on_its_lattice_and_smooth_between():
    noise = perlin_noise(320, 320, 32, np.random.default_rng(0))
    lattice = cv2.blur(noise, (2, 2))[32::32, 32::32]
    assert np.abs(lattice).max() < 0.01
    assert 0.7 < noise.std() < 1.3 and np.abs(np.diff(noise)).max() < 0.3


def test_diamond_square_keeps_its_first_points_and_roughens_as_asked():
    smooth, rough = (elevation(5, roughness, np.random.default_rng(0)) for roughness in (0.3, 0.8))
    assert rough.shape == (33, 33) and rough[16, 16] == 1 and rough[0, 0] == 0
    assert np.abs(np.diff(rough)).mean() > 2 * np.abs(np.diff(smooth)).mean()


def test_a_method_that_needs_examples_refuses_a_description(steel, tmp_path):
    with pytest.raises(FlawsmithError, match="cannot use a description"):
        flawsmith.generate(steel, tmp_path / "out", describe="a dent")
