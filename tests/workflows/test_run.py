import json
import re
from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO

import flawsmith
from flawsmith.core.images import read_image
from flawsmith.metrics.bootstrap import Estimate
from flawsmith.metrics.scorecard import Figures, Judged, Scorecard
from flawsmith.workflows.report.page import render_page
from flawsmith.workflows.report.summary import Report, conclude


def fitted(out):
    folders = (out / name for name in ("model", "control", "synthetic"))
    return {path.relative_to(out): path.read_bytes() for folder in folders for path in folder.rglob("*.*")}


def test_no_test_pixel_reaches_generation_training_or_the_threshold(write_plant, finished, brief, tmp_path):
    """With every test image and label replaced, all that was fitted stays the same to the byte."""
    other = write_plant(tmp_path / "other", test_seed=1)
    report = flawsmith.run(other, tmp_path / "out", split=other / "split.csv", per_class=8, training=brief)
    assert len(fitted(finished)) == 2 + 2 + 17
    assert fitted(tmp_path / "out") == fitted(finished)
    assert report.control != Report.model_validate_json((finished / "report.json").read_bytes()).control


def test_a_report_says_when_neither_inspector_finds_anything(finished):
    report = Report.model_validate_json((finished / "report.json").read_bytes())
    assert report.control.overall.frame_recall.value == report.with_synthetic.overall.frame_recall.value == 0
    assert any("Neither inspector found anything" in problem for problem in report.problems)


def test_without_a_split_file_every_source_is_a_training_image(plant, brief, tmp_path):
    report = flawsmith.run(plant, tmp_path, per_class=8, training=brief)
    sources = {name for s in flawsmith.load_dataset(tmp_path / "synthetic") for name in s.provenance.sources}
    sides = [set(side.images) for side in (report.train, report.calibration, report.test)]
    assert sources <= sides[0]
    assert all(sides)
    assert sum(map(len, sides)) == len(set.union(*sides)) == 24


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
def test_each_written_mask_covers_the_pixels_that_changed(plant, finished):
    coco = COCO(finished / "synthetic/annotations.json")
    assert len(coco.imgs) == 16
    for image in coco.imgs.values():
        background = read_image(plant / next(iter(image["provenance"]["sources"])))
        changed = read_image(finished / "synthetic" / image["file_name"]) != background
        labelled = np.any([coco.annToMask(entry) for entry in coco.imgToAnns[image["id"]]], axis=0)
        assert not changed[~labelled].any()
        assert changed[labelled].mean() > 0.8


def test_evaluate_gives_the_reports_figures(plant, finished):
    report = Report.model_validate_json((finished / "report.json").read_bytes())
    for folder, card in (("model", report.with_synthetic), ("control", report.control)):
        assert flawsmith.evaluate(finished / folder, plant, split=plant / "split.csv").overall == card.overall


def test_evaluate_leaves_out_what_the_model_has_seen(plant, finished):
    evaluation = flawsmith.evaluate(finished / "model", plant)
    assert evaluation.images == 12
    assert "used in training: 12 images" in evaluation.problems[-1]
    with pytest.raises(flawsmith.FlawsmithError, match="no real, labelled image"):
        flawsmith.evaluate(finished / "model", finished / "synthetic")


def test_train_under_a_split_drops_synthetic_images_made_from_the_test_side(plant, brief, tmp_path):
    flawsmith.generate(plant, tmp_path / "all", 20)
    split = plant / "split.csv"
    model = flawsmith.train(
        plant, tmp_path / "model", synthetic=tmp_path / "all", split=split, training=brief
    )
    assert 0 < model.manifest.synthetic_images < 40
    assert set(model.manifest.seen) == {
        s.digest for s in flawsmith.load_dataset(plant) if s.name.startswith("train")
    }


def test_the_page_stands_alone_and_keeps_names_as_text(finished):
    page = (finished / "report.html").read_text("utf-8")
    assert "<b>x</b>" not in page
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert "../=1+1 긁힘 [red]" in page
    assert set(re.findall(r'(?:src|href)="(.{11})', page)) == {"data:image/"}


def test_the_page_shows_the_good_images_behind_the_threshold(finished):
    section = (finished / "report.html").read_text("utf-8").split("What sets the threshold")[1]
    held_out = json.loads((finished / "report.json").read_bytes())["calibration"]["images"]
    assert sorted(re.findall(r'<figure title="(.*?)"', section)) == sorted(held_out) != []


def test_the_page_pictures_every_mistake(plant, finished):
    report = Report.model_validate_json((finished / "report.json").read_bytes())
    alarm = [flawsmith.Defect("<b>x</b>", (5, 5, 30, 30), score=0.9)]
    samples = [sample for sample in flawsmith.load_dataset(plant) if sample.name.startswith("test")]
    judged = [Judged(s, 0.9, s.good, *[alarm * s.good] * 3) for s in samples]
    page = render_page(report, [], [], judged, [], flawsmith.Inspector.load(finished / "model").manifest)
    assert "Missed defects: 6" in page
    assert "False alarms on good frames: 6" in page
    assert sorted(re.findall(r'<figure title="(.*?)"', page)) == sorted(sample.name for sample in samples)


@pytest.mark.parametrize(
    ("low", "high", "parts", "outcome"),
    [
        (0.01, 0.2, 12, "gain"),
        (0.01, 0.2, 4, "too little evidence"),
        (-0.1, 0.2, 12, "too little evidence"),
        (-0.02, 0.01, 12, "no gain"),
        (-0.2, -0.01, 12, "worse"),
    ],
)
def test_the_verdict_claims_no_more_than_the_interval(steel, low, high, parts, outcome):
    change = Estimate(value=(low + high) / 2, low=low, high=high)
    figures = Figures(**dict.fromkeys(Figures.model_fields) | {"map50": change})
    test = steel.with_samples(replace(sample, group=str(n % parts)) for n, sample in enumerate(steel))
    assert conclude(Scorecard(overall=figures, classes={}), test, steel.classes).outcome == outcome


@pytest.mark.parametrize(
    ("map50", "other", "change", "outcome", "ending"),
    [
        (0.1, "frame_recall", -0.2, "mixed", "better: mAP@50. Clearly worse: Defective frames stopped."),
        (0.1, "false_alarms", 0.2, "mixed", "Clearly better: mAP@50. Clearly worse: False alarms."),
        (-0.1, "missed_frames", -0.2, "mixed", "better: Missed at equal alarms. Clearly worse: mAP@50."),
        (0.1, "false_alarms", -0.2, "gain", "Clearly better: False alarms, mAP@50."),
        (0.1, "frame_recall", -0.01, "gain", "Clearly better: mAP@50."),
        (0, "frame_recall", 0.2, "too little evidence", "Clearly better: Defective frames stopped."),
    ],
)
def test_the_verdict_takes_no_side_against_a_clear_figure(steel, map50, other, change, outcome, ending):
    changes = {
        key: Estimate(value=value, low=value - 0.05, high=value + 0.05)
        for key, value in {"map50": map50, other: change}.items()
    }
    figures = Figures(**dict.fromkeys(Figures.model_fields) | changes)
    verdict = conclude(Scorecard(overall=figures, classes={}), steel, steel.classes)
    assert verdict.outcome == outcome
    assert verdict.explanation.endswith(ending)


def test_boxes_only_and_no_good_images(steel, brief, tmp_path):
    def boxed(sample):
        return replace(sample, defects=tuple(replace(defect, mask=None) for defect in sample.defects))

    report = flawsmith.run(
        steel.with_samples(boxed(s) for s in steel if s.defects), tmp_path, per_class=3, training=brief
    )
    assert report.with_synthetic.overall.auroc is None
    assert any("promises no false-alarm rate" in problem for problem in report.problems)
    assert json.loads((tmp_path / "model/inspector.json").read_text())["outlined"] == []


def test_evaluate_knows_copies_and_other_shots_of_training_parts(plant, finished):
    samples = {sample.name: sample for sample in flawsmith.load_dataset(plant)}
    trained = samples["train/0.png"]
    copy = replace(trained, name="copy", source=np.dstack([trained.pixels()] * 3), group="part")
    chosen = copy, replace(samples["test/0.png"], group="part"), samples["test/1.png"]
    assert flawsmith.evaluate(finished / "model", flawsmith.Dataset(chosen, ())).images == 1


def test_backgrounds_keep_the_datasets_labels_and_respect_its_split(plant, tmp_path):
    flawsmith.generate(plant, tmp_path / "one", 1, classes="<b>x</b>", background=plant / "train/1.png")
    (sample,) = flawsmith.load_dataset(tmp_path / "one")
    assert len(sample.defects) == len(sample.own_defects) + 1

    flawsmith.generate(plant, tmp_path / "all", 15, background=plant, split=plant / "split.csv")
    sources = {
        name for sample in flawsmith.load_dataset(tmp_path / "all") for name in sample.provenance.sources
    }
    assert {name.split("/")[0] for name in sources} == {"train"}


def test_backgrounds_from_elsewhere_are_trained_on_under_a_split(plant, steel, brief, tmp_path):
    split, elsewhere = plant / "split.csv", steel.with_samples(sample for sample in steel if sample.good)
    flawsmith.generate(plant, tmp_path / "made", 2, background=elsewhere, split=split)
    model = flawsmith.train(
        plant, tmp_path / "model", synthetic=tmp_path / "made", split=split, training=brief
    )
    assert model.manifest.synthetic_images == 4


def test_a_run_that_can_generate_nothing_stops_before_training(steel, brief, tmp_path):
    whole = (flawsmith.Defect("pit", (0, 0, 288, 224)),)
    dataset = steel.with_samples(replace(sample, defects=whole) for sample in steel.samples[:6])
    with pytest.raises(flawsmith.FlawsmithError, match="nothing could be generated"):
        flawsmith.run(dataset, tmp_path, training=brief)


def test_a_tilde_means_the_home_folder(plant, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    flawsmith.generate(plant, "~/made", 1)
    assert (tmp_path / "made/annotations.json").exists()
