from collections import Counter
from dataclasses import replace

import cv2
import numpy as np
import pytest

from flawsmith.core.dataset import Dataset, Defect, Sample, coverage
from flawsmith.core.errors import FlawsmithError
from flawsmith.generators.generator import Generator
from flawsmith.generators.layers import blur, quilt
from flawsmith.generators.request import Controls, Request


@pytest.fixture(scope="module")
def generator(steel):
    return Generator(steel)


def made(generator, label, count=15, background=None, **controls):
    requests = [
        Request(label, seed, controls=Controls(**controls), background=background) for seed in range(count)
    ]
    samples = [outcome.sample for outcome in generator.generate(requests)]
    assert all(samples)
    return samples


def own(samples):
    return [defect for sample in samples for defect in sample.own_defects]


def background_of(sample, dataset):
    return next(real for real in dataset if real.name == next(iter(sample.provenance.sources)))


def repainted(dataset, change):
    return dataset.with_samples(
        replace(s, source=change(s.pixels(), index)) for index, s in enumerate(dataset)
    )


def as_boxes(dataset):
    def loosened(defect):
        return Defect(defect.label, tuple(np.add(defect.box, [-3, -3, 3, 3]).tolist()))

    return dataset.with_samples(replace(s, defects=tuple(map(loosened, s.defects))) for s in dataset)


def tinted(pixels):
    return (pixels[..., None] * [1, 0.8, 0.5]).astype(np.uint8)


KINDS = {
    "masks": lambda steel: steel,
    "boxes": as_boxes,
    "no good images": lambda steel: steel.with_samples(s for s in steel if s.defects),
    "12 bits in 16": lambda steel: repainted(steel, lambda pixels, _: pixels.astype(np.uint16) * 16),
    "grey and colour": lambda steel: repainted(steel, lambda pixels, i: tinted(pixels) if i % 3 else pixels),
    "one image": lambda steel: Dataset(steel.samples[1:2], ("pit",)),
}


@pytest.mark.parametrize("method", ["transplant", "paste"])
@pytest.mark.parametrize("kind", KINDS)
def test_masks_cover_exactly_what_changed_and_old_labels_stay(steel, kind, method):
    dataset = KINDS[kind](steel)
    generator = Generator(dataset, method)
    for sample in (s for label in dataset.classes for s in made(generator, label, 6, mix_classes=True)):
        background = background_of(sample, dataset)
        before, after = background.pixels(), sample.pixels()
        assert (after.shape, after.dtype) == (before.shape, before.dtype)
        changed = np.atleast_3d(before != after).any(axis=2)
        painted = coverage(sample.own_defects, sample.width, sample.height)
        assert not changed[~painted].any()
        assert changed[painted].mean() > 0.6
        assert sample.defects[: len(background.defects)] == background.defects
        assert not painted[coverage(background.defects, sample.width, sample.height)].any()


def test_twelve_bit_images_keep_their_range_and_their_fine_levels(steel):
    samples = made(Generator(KINDS["12 bits in 16"](steel)), "scale")
    assert all(255 < sample.pixels().max() <= 4095 and (sample.pixels() % 16).any() for sample in samples)


def test_an_image_depends_on_its_own_request_alone(steel, generator):
    requests = [Request("scratch", seed) for seed in range(4)]
    forwards = [outcome.sample.pixels() for outcome in generator.generate(requests)]
    backwards = [outcome.sample.pixels() for outcome in Generator(steel).generate(requests[::-1])]
    assert np.array_equal(forwards, backwards[::-1])
    assert not np.array_equal(forwards[0], forwards[1])


def test_edge_classes_stay_on_the_edge_and_all_stay_on_the_part(steel, generator):
    for label in steel.classes:
        for sample in made(generator, label):
            rows = np.flatnonzero(background_of(sample, steel).pixels().mean(axis=1) > 25)
            for defect in sample.own_defects:
                gaps = defect.box[1] - rows[0], rows[-1] + 1 - defect.box[3]
                assert min(gaps) >= -3
                assert label != "edge chip" or min(gaps) <= 3


def direction(defect):
    moments = cv2.moments(defect.mask.astype(np.uint8))
    return np.degrees(np.arctan2(-2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2)


def test_a_class_keeps_its_direction_and_varies_about_its_size(steel, generator):
    real = np.median([d.mask.sum() for s in steel for d in s.defects if d.label == "scale"])
    defects = own(made(generator, "scale", 30))
    areas = [defect.mask.sum() for defect in defects]
    assert 0.6 * real < np.median(areas) < 1.5 * real
    assert len(set(areas)) > 0.8 * len(areas)
    assert np.median(np.abs([direction(defect) for defect in defects])) < 20


def flat(name, level, grain, defects=(), seed=0):
    pixels = level * (1 + grain * np.random.default_rng(seed).standard_normal((160, 160)))
    for defect in defects:
        pixels[defect.frame_mask(160, 160)] *= 0.6
    return Sample(name, pixels.round().astype(np.uint8), 160, 160, tuple(defects))


def disc(radius, centre=(80, 80)):
    return cv2.circle(np.zeros((160, 160), np.uint8), centre, radius, 1, -1) > 0


def core(sample):
    mask = sample.own_defects[0].frame_mask(160, 160)
    return sample.pixels()[cv2.erode(mask.astype(np.uint8), np.ones((11, 11), np.uint8)) > 0]


STAIN = flat("donor", 200, 0.01, [Defect.from_mask("stain", disc(20))])


def test_a_transplant_takes_the_light_and_grain_of_its_background_and_a_paste_does_not():
    dataset = Dataset((STAIN, flat("dim and coarse", 80, 0.06, seed=1)), ("stain",))
    cores = {
        method: np.concatenate(
            [core(s) for s in made(Generator(dataset, method), "stain", per_image=(1, 1), contrast=(1, 1))]
        )
        for method in ("transplant", "paste")
    }
    assert cores["transplant"].mean() == pytest.approx(0.6 * 80, rel=0.07)
    assert cores["transplant"].std() / cores["transplant"].mean() == pytest.approx(0.06, rel=0.25)
    assert cores["paste"].mean() == pytest.approx(0.6 * 200, rel=0.02)


def test_contrast_scales_the_defect():
    generator = Generator(Dataset((STAIN, flat("good", 200, 0.01, seed=1)), ("stain",)))
    (sample,) = made(generator, "stain", 1, per_image=(1, 1), contrast=(0.5, 0.5))
    assert core(sample).mean() == pytest.approx(200 * 0.6**0.5, rel=0.03)


def test_an_outline_is_found_inside_a_box():
    boxed = replace(STAIN, defects=(Defect("stain", (50, 50, 110, 110)),))
    (exemplar,) = Generator(Dataset((boxed,), ("stain",))).exemplars["stain"]
    assert exemplar.outline == "derived"
    assert 20 <= exemplar.radius <= 25


def test_a_defect_that_fills_its_box_keeps_its_tone():
    donor = flat("donor", 200, 0.01, [Defect("stain", (50, 50, 110, 110))])
    generator = Generator(Dataset((donor, flat("good", 200, 0.01, seed=1)), ("stain",)))
    (sample,) = made(generator, "stain", 1, per_image=(1, 1), contrast=(1, 1))
    assert core(sample).mean() == pytest.approx(120, rel=0.05)


def test_a_texture_without_an_outline_is_made_anew():
    rng = np.random.default_rng(0)
    pixels = flat("donor", 120, 0.01).pixels().astype(float)
    pixels[40:120, 40:120] += 60 * blur(rng.standard_normal((80, 80)), 1)
    donor = Sample("donor", pixels.astype(np.uint8), 160, 160, (Defect("rough", (40, 40, 120, 120)),))
    generator = Generator(Dataset((donor, flat("good", 120, 0.01, seed=1)), ("rough",)))
    assert generator.exemplars["rough"][0].outline == "none"
    for sample in made(generator, "rough", 5, per_image=(1, 1), contrast=(1, 1), size=(70, 90)):
        assert core(sample).std() == pytest.approx(pixels[40:120, 40:120].std(), rel=0.3)


def test_quilting_keeps_strength_and_direction():
    stripes = np.tile(np.random.default_rng(0).standard_normal(60).astype(np.float32), (60, 1))
    texture = quilt(stripes, 300, 200, np.random.default_rng(1))
    assert texture.shape == (200, 300)
    assert texture.std() == pytest.approx(stripes.std(), rel=0.1)
    assert np.diff(texture, axis=0).std() < 0.1 * np.diff(texture, axis=1).std()


def test_invisible_results_are_rejected_and_counted(generator):
    outcome = generator.make(Request("scale", 0, controls=Controls(contrast=(0.01, 0.01))))
    assert outcome.sample is None
    assert outcome.rejected["invisible"] > 10


def test_near_copies_are_rejected_and_counted():
    twin = replace(flat("twin", 200, 0.01), name="the donor's own surface")
    generator = Generator(Dataset((STAIN, twin), ("stain",)), "paste")
    outcomes = generator.generate(
        Request("stain", seed, controls=Controls((1, 1), position=(0.505, 0.505))) for seed in range(20)
    )
    assert sum((outcome.rejected for outcome in outcomes), Counter())["near-copy"] > 0
    elsewhere = generator.make(Request("stain", 0, controls=Controls((1, 1), position=(0.3, 0.3))))
    assert elsewhere.sample and not elsewhere.rejected


def test_count_per_image(generator):
    assert {len(sample.own_defects) for sample in made(generator, "pit", 30, per_image=(4, 5))} == {4, 5}


@pytest.mark.parametrize("label", ["pit", "scratch", "scale", "edge chip"])
def test_size(generator, label):
    sides = [max(defect.mask.shape) for defect in own(made(generator, label, size=(30, 36)))]
    assert 30 <= min(sides) < max(sides) <= 36


@pytest.mark.parametrize("degrees", [-60, 0, 30])
def test_angle(generator, degrees):
    angles = [direction(defect) for defect in own(made(generator, "scratch", angle=(degrees, degrees)))]
    assert angles == pytest.approx([degrees] * len(angles), abs=6)


def test_position(generator):
    for sample in made(generator, "pit", position=(0.25, 0.5)):
        (defect,) = sample.own_defects
        assert np.add(defect.box[:2], defect.box[2:]) / 2 == pytest.approx((72, 112), abs=1)

    def from_border(defect):
        return min(defect.box[0], defect.box[1], 288 - defect.box[2], 224 - defect.box[3])

    assert max(map(from_border, own(made(generator, "pit", position="edge")))) <= 18
    assert min(map(from_border, own(made(generator, "edge chip", position="interior")))) > 6


@pytest.mark.parametrize("method", ["transplant", "paste"])
def test_the_users_own_mask_and_background(steel, method):
    background, mask = flat("mine", 220, 0.02), disc(15, (40, 100)) | disc(4, (156, 3))
    (sample,) = made(Generator(steel, method), "pit", 1, background, mask=mask)
    assert len(sample.own_defects) == 2
    assert np.array_equal(coverage(sample.own_defects, 160, 160), mask)
    assert np.array_equal(sample.pixels()[~mask], background.pixels()[~mask])
    assert sample.pixels()[mask].mean() < 0.85 * 220


def test_several_classes_in_one_image_only_when_asked(generator):
    def most_classes(**controls):
        return max(
            len({d.label for d in s.own_defects})
            for s in made(generator, "pit", per_image=(3, 3), **controls)
        )

    assert most_classes() == 1
    assert most_classes(mix_classes=True) == 3


@pytest.mark.parametrize(
    ("controls", "message"),
    [
        ({"size": (9, 3)}, "size is 9 to 3"),
        ({"per_image": (0, 2)}, "per_image is 0 to 2"),
        ({"contrast": (float("nan"), 1)}, "contrast is nan"),
        ({"position": (3, 0.5)}, "position"),
        ({"mask": np.zeros((9, 9), bool)}, "mask is empty"),
        ({"mask": np.ones((9, 9), bool)}, "white or transparent all round"),
        ({"position": (0.5, 0.5), "per_image": 2}, "cannot share one position"),
        ({"mask": np.eye(9), "size": (3, 4)}, "already fixes"),
        ({"mask": np.eye(9)}, "mask is 9×9, and no background is"),
    ],
)
def test_bad_controls_are_named(generator, controls, message):
    with pytest.raises(FlawsmithError, match=message):
        made(generator, "pit", **controls)


def test_only_good_images_is_an_error(steel):
    with pytest.raises(FlawsmithError, match="no labelled defect"):
        Generator(steel.with_samples(sample for sample in steel if sample.good))


def test_an_unreadable_image_is_named_and_the_rest_are_used(steel, tmp_path):
    (tmp_path / "cut.png").write_bytes(b"cut")
    generator = Generator(steel.with_samples([*steel, Sample("cut.png", tmp_path / "cut.png", 288, 224)]))
    assert len(generator.stock.backgrounds) == 9
    assert ["cut.png" in problem for problem in generator.problems] == [True]


def test_bending_never_folds_or_thickens_a_line():
    line = cv2.line(np.zeros((160, 160), np.uint8), (80, 30), (80, 130), 1, 2) > 0
    donor = flat("donor", 200, 0.01, [Defect.from_mask("scratch", line)])
    defects = own(
        made(Generator(Dataset((donor, flat("good", 200, 0.01, seed=1)), ("scratch",))), "scratch", 30)
    )
    for defect in defects:
        widths = defect.mask.sum(axis=1)[3:-3]
        assert widths.min() >= 1
        assert np.abs(widths - np.median(widths)).max() <= 1


def test_a_box_may_cover_the_whole_frame(steel):
    whole = (Defect("scale", (0, 0, 288, 224)),)
    dataset = steel.with_samples(replace(s, defects=whole) if s.defects else s for s in steel)
    for defect in own(made(Generator(dataset), "scale", 3)):
        assert defect.mask.shape == pytest.approx((205, 288), abs=12)  # all of the strip


def test_a_count_that_cannot_fit_is_given_up_after_few_tries(generator):
    outcome = generator.make(Request("edge chip", 0, controls=Controls(per_image=100)))
    assert outcome.sample is None
    assert outcome.rejected.total() < 1500
