"""Mixtures, `auto`, and runs with no real defect."""

from collections import Counter

import pytest

import flawsmith
from flawsmith import FlawsmithError
from flawsmith.generators.methods import mixture_named
from flawsmith.workflows import choosing


def test_a_mixture_shares_its_images_by_weight_and_marks_each(steel, tmp_path):
    flawsmith.generate(steel, tmp_path, 120, method="transplant:3+perlin", classes=["pit"])
    counts = Counter(sample.provenance.method for sample in flawsmith.load_dataset(tmp_path))
    assert counts.keys() == {"transplant", "perlin"} and 18 <= counts["perlin"] <= 42


@pytest.mark.parametrize("text", ["perlin:0", "perlin:-1", "perlin:much", "perlin+", "perlin:nan"])
def test_a_faulty_mixture_is_refused(text):
    with pytest.raises(FlawsmithError):
        mixture_named(text)


def test_a_described_class_is_learned_beside_the_photographed_ones(plant, brief, tmp_path):
    options = {"split": plant / "split.csv", "per_class": 3, "training": brief}
    report = flawsmith.run(plant, tmp_path, method="transplant+render", describe="ding=a dent", **options)
    assert len(report.generation.images) == 3 and report.generation.images["ding"] == 3
    assert "ding" in flawsmith.Inspector.load(tmp_path / "model").classes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"describe": "Pit=pits"}, "the data has pit"),
        ({"describe": "scratches=scratches"}, "the data has scratch"),
        ({"settings": {"light": "dome"}}, "no use for `light`"),
        ({"settings": {"file": "pore.stl"}}, "no use for `file`"),
    ],
)
def test_what_would_be_misread_or_ignored_is_refused(steel, tmp_path, options, message):
    with pytest.raises(FlawsmithError, match=message):
        flawsmith.generate(steel, tmp_path, 1, method="transplant+parametric", **options)


def test_auto_with_no_real_defect_draws_its_own_and_is_judged_by_frames(plant, brief, tmp_path):
    whole = flawsmith.load_dataset(plant)
    good = whole.with_samples(s for s in whole if s.good and s.name.startswith("train"))
    test = whole.with_samples(s for s in whole if s.name.startswith("test"))
    report = flawsmith.run(good, tmp_path, test=test, method="auto", per_class=2, training=brief)
    assert report.choice.method == choosing.WITHOUT_EXAMPLES and not report.train.defects
    assert "scratch" in flawsmith.Inspector.load(tmp_path / "model").classes
    assert "AUROC" in report.verdict.explanation


def test_auto_chooses_without_the_test_images(write_plant, brief, tmp_path, monkeypatch):
    monkeypatch.setattr(choosing, "FOLDS", 2)
    monkeypatch.setattr(choosing, "TRIAL_IMAGES", 2)
    judged, judge = set(), choosing.judge
    monkeypatch.setattr(choosing, "judge", lambda model, some: judged.update(some) or judge(model, some))
    plant = write_plant(tmp_path / "plant")
    options = {"split": plant / "split.csv", "per_class": 2, "training": brief}
    report = flawsmith.run(plant, tmp_path / "out", method="auto", **options)
    assert {name: len(figures) for name, figures in report.choice.trials.items()} == dict.fromkeys(
        choosing.CANDIDATES, 2
    )
    assert judged and all(sample.name.startswith("train") for sample in judged)
    assert report.generation.method == report.choice.method
    assert "transplant+paste 0." in (tmp_path / "out/report.html").read_text()


def test_auto_keeps_the_default_when_time_runs_out(plant, brief, tmp_path, capsys):
    options = {"split": plant / "split.csv", "per_class": 2, "training": brief}
    report = flawsmith.run(plant, tmp_path, method="auto", budget=1e-9, **options)
    assert (report.choice.method, report.choice.trials) == ("transplant", {})
    assert "The budget ran out" in capsys.readouterr().err


def test_auto_leaves_the_default_only_for_a_clear_gain_on_the_same_folds():
    assert choosing.best_of({"usual": [0.5, 0.3], "other": [0.505, 0.305]}, "usual") == "usual"
    assert choosing.best_of({"usual": [0.5, 0.3], "other": [0.49]}, "usual") == "usual"
    assert choosing.best_of({"usual": [0.5, 0.3], "other": [0.55, 0.36]}, "usual") == "other"
