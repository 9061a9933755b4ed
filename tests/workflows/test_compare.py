import json

import numpy as np
import pytest
import safetensors.torch
import timm
import torch

import flawsmith
from flawsmith import Dataset, FlawsmithError, Generator, Request
from flawsmith.core.images import read_image, write_image
from flawsmith.generators.procedural.recipes import described_classes
from flawsmith.generators.steel import render_steel
from flawsmith.inspector.frame_classes import Trunk, frames_right

GAN = {"tile": 16, "width": 8, "batch": 4}


@pytest.fixture(scope="module")
def compare(plant, brief):
    def call(out, methods, data=plant, **options):
        networks = {"extractor": brief.backbone, "frame_network": brief.backbone}
        options = {"per_class": 3, "training": brief, **networks, **options}
        return flawsmith.compare(data, out, methods, split=data / "split.csv", **options)

    return call


def stages(out):
    return {path: path.stat().st_mtime_ns for path in out.glob("work/*/*/result.json")}


def test_methods_are_ranked_against_both_controls_and_finished_work_is_reused(compare, tmp_path):
    first = compare(tmp_path, "transplant")
    rows = {row.method: row for row in first.methods}
    assert set(rows) == {"none", "paste", "transplant"} and first.ranked_by == "map50"
    ranked = [row.figures["map50"].value for row in first.methods]
    assert ranked == sorted(ranked, reverse=True)
    ours = rows["transplant"]
    for gains, control in ((ours.gain_over_real, rows["none"]), (ours.gain_over_paste, rows["paste"])):
        for name in ("auroc", "frame_accuracy"):
            difference = ours.figures[name].value - control.figures[name].value
            assert gains[name].value == pytest.approx(difference, abs=2e-4)
    assert ours.quality["fid"] > 0 and ours.cost.seconds_per_image > 0 and ours.cost.fit_seconds == 0
    assert {flawsmith.Inspector.load(tmp_path / row.model).manifest.steps for row in first.methods} == {3}
    page = (tmp_path / "comparison.html").read_text()
    assert "&lt;b&gt;x&lt;/b&gt;" in page and "<b>x</b>" not in page
    height, done = len(read_image(tmp_path / "sheet.png")), stages(tmp_path)

    second = compare(tmp_path, "transplant, Perlin+render")
    assert done.items() < stages(tmp_path).items()
    assert {row.method: row for row in second.methods}.items() > rows.items()
    assert len(read_image(tmp_path / "sheet.png")) == height * 4 / 3
    assert len(json.loads((tmp_path / "comparison.json").read_text())["methods"]) == 4


def test_a_map_that_is_redrawn_is_tried_again(compare, small_plant, tmp_path):
    def synthetic(width):
        write_image(tmp_path / "map.png", np.pad(np.full((20, width), 255, np.uint8), 4))
        comparison = compare(
            tmp_path / "out", "stencil", small_plant, settings={"file": tmp_path / "map.png"}
        )
        (folder,) = (row.synthetic for row in comparison.methods if row.method == "stencil")
        return (tmp_path / "out" / folder / "annotations.json").read_bytes()

    assert synthetic(20) != synthetic(8)


def test_a_failing_method_ends_no_other(compare, tmp_path):
    comparison = compare(tmp_path, "xray", settings={"file": tmp_path / "missing.stl"})
    assert [(row.method, bool(row.failure)) for row in comparison.methods][-1] == ("xray", True)
    assert "missing.stl" in (tmp_path / "comparison.html").read_text()
    assert all(row.figures for row in comparison.methods[:-1])


def test_a_gan_is_fitted_once_on_the_training_side(compare, plant, tmp_path, any_paint_will_do):
    comparison = compare(tmp_path, "dcgan,dcgan+transplant", fit_steps=2, settings=GAN)
    (manifest,) = tmp_path.glob("work/*/generator-*/generator.json")
    tested = {s.digest for s in flawsmith.load_dataset(plant) if s.name.startswith("test")}
    learned_from = json.loads(manifest.read_text())["learned_from"]
    assert learned_from and tested.isdisjoint(learned_from)
    assert len({row.cost.fit_seconds for row in comparison.methods if "dcgan" in row.method} - {0}) == 1


@pytest.mark.parametrize(
    ("methods", "options", "message"),
    [
        ("perlin,perlim", {}, "no method named perlim"),
        (" , ", {}, "no method was named"),
        ("perlin", {"fit_steps": 5}, "needs no training"),
        ("perlin", {"settings": {"dcgan.rate": 1}}, "method that is not used"),
    ],
)
def test_a_mistake_is_refused_before_any_work(compare, tmp_path, methods, options, message):
    with pytest.raises(FlawsmithError, match=message):
        compare(tmp_path / "out", methods, **options)
    assert not (tmp_path / "out").exists()


def test_the_frame_classifier_learns_a_class_from_synthetic_frames_alone(tmp_path):
    torch.manual_seed(0)  # an untrained ResNet passes brightness on, which an untrained ConvNeXt does not
    safetensors.torch.save_file(timm.create_model("test_resnet").state_dict(), tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps({"architecture": "test_resnet", "pretrained_cfg": {}}))

    def frames(numbers):
        good = [render_steel(f"{n}.png", None, 0) for n in numbers]
        generator = Generator(
            Dataset(tuple(good), ()), "parametric", described=described_classes("a large deep patch")
        )
        return good, [generator.make(Request("scale", n)).sample for n in numbers]

    (good, synthetic), (new_good, new_defective) = frames(range(30)), frames(range(30, 40))
    trunk, test = Trunk(str(tmp_path)), new_good + new_defective
    assert frames_right(trunk, good, [], test, 100, 0) == [True] * 10 + [False] * 10
    assert sum(frames_right(trunk, good, synthetic, test, 100, 0)) >= 18
