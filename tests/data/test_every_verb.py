"""A littered folder of mixed files gives, through every verb, what its pixels and boxes give in memory."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import flawsmith
from flawsmith.core.dataset import Dataset
from flawsmith.generators.steel import render_steel

NAMES = {"pit": "<b>x</b>", "scale": "../=1+1 긁힘 é"}


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return exif


def save_shallow(files, stem, pixels, number):
    opaque = np.dstack([pixels, pixels | 255])
    kinds = [(".PNG", opaque), (".v1.BMP", pixels), (".TIF", pixels), (".webp", np.dstack([pixels] * 3))]
    if number % 5 == 4:
        return files.image(f"{stem}.png", np.rot90(pixels), exif=turned())
    return files.image(stem + kinds[number % 5][0], kinds[number % 5][1], lossless=True)


@pytest.fixture(scope="module", params=[8, 12], ids=["mixed 8-bit", "12-bit"])
def plant(request, files_in, tmp_path_factory):
    """The folder, the same in memory, and a split file as a spreadsheet saves it."""
    files, samples, rows = (
        files_in(tmp_path_factory.mktemp("plant") / "강판 é"),
        [],
        ["\ufeffWeek 3;", "Image;Split"],
    )
    for number, label in enumerate([*NAMES, None] * 5):
        sample, stem = render_steel(str(number), label, 0), f"표면 {number:02d}"
        pixels = sample.pixels() if request.param == 8 else sample.pixels().astype(np.uint16) * 16
        if request.param == 8:
            path = save_shallow(files, f"images/{stem}", pixels, number)
            pixels = np.dstack([pixels] * 3) if path.suffix == ".webp" else pixels
        else:
            path = files.image(f"images/{stem}.{['png', 'TIF'][number % 2]}", pixels)
        defects = tuple(replace(defect, label=NAMES[label], mask=None) for defect in sample.defects)
        for defect in defects:
            low, high = np.reshape(defect.box, (2, 2)) / (sample.width, sample.height)
            row = "\t".join(map(str, [3 * list(NAMES).index(label), *(low + high) / 2, *(high - low)]))
            files.text(f"labels/{path.stem}.txt", f"\ufeff{row}\r\n\r\n")
        samples.append(
            replace(sample, name=f"images/{path.name}", source=pixels, defects=defects, group=None)
        )
        rows.append(f"Images\\{path.name};{'Train' if number < 9 else 'Test'}")
    files.text("data.yaml", f"train: D:\\old\r\nnames:\r\n  0: {NAMES['pit']}\r\n  3: {NAMES['scale']}\r\n")
    for name in ("labels/._x.txt", "labels/README.txt", "images/Thumbs.db", "images/._x.png"):
        files.text(name, "\0 litter")
    cut = files.image("images/cut.png", pixels)
    cut.write_bytes(cut.read_bytes()[:500])
    split = files.root.with_name("split.csv")
    split.write_bytes("\r\n".join([*rows, ";"]).encode())
    split.with_name("all.csv").write_bytes("\r\n".join([*rows, "cut.png;train"]).encode())
    return files.root, Dataset(tuple(samples), tuple(NAMES.values())), split


def test_fit_generate_and_score(plant, tiny_backbone, tmp_path, capsys):
    folder, clean, split = plant
    flawsmith.fit(folder, tmp_path / "generator", split=split)
    assert "Good, as YOLO defines it, for having no label file: 6 images" in capsys.readouterr().err
    flawsmith.generate(tmp_path / "generator", tmp_path / "made", 2)
    flawsmith.generate(clean, tmp_path / "clean", 2, split=split)
    made, wanted = (flawsmith.load_dataset(tmp_path / name) for name in ("made", "clean"))
    assert len(made) == 4 and [s.digest for s in made] == [s.digest for s in wanted]
    assert {s.pixels().dtype for s in made} == {clean.samples[0].pixels().dtype}
    found, wanted = (flawsmith.score(made, d, extractor=tiny_backbone, lpips=False) for d in (folder, clean))
    assert list(found.classes) == list(NAMES.values()) and found.classes == wanted.classes
    assert all(np.isfinite(figures.fid) and figures.real == 5 for figures in found.classes.values())


def test_run_train_evaluate_and_inspect(plant, brief, tmp_path):
    folder, clean, split = plant
    flawsmith.run(folder, tmp_path / "run", split=split.with_name("all.csv"), per_class=2, training=brief)
    page = (tmp_path / "run/report.html").read_text("utf-8")
    assert NAMES["scale"] in page and "&lt;b&gt;x" in page and "<b>x</b>" not in page and "cut.png" in page
    models = [
        flawsmith.train(data, tmp_path / str(n), split=split, training=brief)
        for n, data in enumerate((folder, clean))
    ]
    found, wanted = (
        flawsmith.evaluate(model, data, split=split).model_dump_json(exclude={"problems"})
        for model, data in zip(models, (folder, clean), strict=True)
    )
    assert found == wanted and '"images":6' in found
    cut, *answers = flawsmith.inspect(models[0], folder / "images")
    assert cut.verdict == "cannot_inspect"
    assert [a.score for a in answers] == pytest.approx([models[1].inspect(s.pixels()).score for s in clean])


def test_teach_and_classify(plant, tiny_backbone, tmp_path):
    folder, clean, split = plant
    for name, data in (("found", folder), ("wanted", clean)):
        taught = flawsmith.teach(
            data, tmp_path / name, split=split, settings={"encoder": tiny_backbone, "side": 64}
        )
        assert set(taught.classes) == set(NAMES.values())
    cut, *found = flawsmith.classify(tmp_path / "found", folder / "images", unknown=False)
    wanted = flawsmith.Classifier.load(tmp_path / "wanted").classify(
        [s.pixels() for s in clean], unknown=False
    )
    assert cut.reason and [(a.label, a.score) for a in found] == [
        (a.label, pytest.approx(a.score, abs=1e-4)) for a in wanted
    ]


def test_class_folders_are_scored_against_and_plain_folders_stay_backgrounds(
    files, steel, tiny_backbone, tmp_path
):
    for sample in steel:
        if sample.defects:
            files.image(f"real/{sample.defects[0].label}/{sample.name}", sample.pixels())
    for side, sample in zip(("top", "bottom"), steel.samples[-2:], strict=True):
        files.image(f"clean/{side}/a.png", sample.pixels())
    flawsmith.generate(steel, tmp_path / "made", 2, background=files.root / "clean")
    assert set(flawsmith.load_dataset(tmp_path / "made").classes) == set(steel.classes)
    found = flawsmith.score(tmp_path / "made", files.root / "real", extractor=tiny_backbone, lpips=False)
    assert {name: figures.real for name, figures in found.classes.items()} == dict.fromkeys(steel.classes, 3)
