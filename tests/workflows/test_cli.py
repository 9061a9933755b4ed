import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from pycocotools import mask as coco_mask

import flawsmith
from flawsmith.core.images import write_image


def test_check(cli, plant):
    audit = json.loads(cli("check", plant, "--json").out)
    assert (audit["images"], audit["good"], audit["unlabelled"], audit["problems"]) == (24, 12, 0, [])
    assert audit["classes"]["<b>x</b>"]["defects"] == 6
    assert "[red]" in cli("check", plant).out


def test_methods(cli):
    names = [method["name"] for method in json.loads(cli("methods", "--json").out)]
    drawn = ["perlin", "diamond-square", "stencil", "sponge", "parametric", "render", "xray"]
    gans = ["dcgan", "stylegan", "pix2pix", "cyclegan"]
    diffusion = ["stableidg", "lora", "dreambooth", "textual-inversion", "controlnet", "ddpm"]
    assert names == ["transplant", "paste", *drawn, *gans, *diffusion]


def test_the_steps_singly(cli, plant, tiny_backbone, tmp_path):
    split = "--split", plant / "split.csv"
    cli("generate", plant, "-o", tmp_path / "synthetic", "-n", 6, *split)
    training = "--synthetic", tmp_path / "synthetic", "--steps", 2, "--backbone", tiny_backbone
    assert "Learned" in cli("train", plant, "-o", tmp_path / "model", *training, *split).out
    assert json.loads(cli("evaluate", tmp_path / "model", plant, "--json", *split).out)["images"] == 12
    assert "Frame AUROC" in cli("evaluate", tmp_path / "model", plant, *split).out


def test_demo(cli, tiny_backbone, tmp_path):
    printed = cli("demo", "-o", tmp_path, "--steps", 2, "--backbone", tiny_backbone)
    assert str(tmp_path / "report.html") in printed.out
    assert json.loads((tmp_path / "report.json").read_bytes())["train"]["defects"]["scratch"] == 4


def test_run_with_a_test_set_prints_only_json(cli, plant, write_plant, tiny_backbone, tmp_path):
    test = write_plant(tmp_path / "test", test_seed=2)
    quick = "-n", 3, "--steps", 2, "--backbone", tiny_backbone, "--method", "paste"
    report = json.loads(cli("run", plant, "--test", test, "-o", tmp_path / "out", *quick, "--json").out)
    assert report["generation"]["method"] == "paste"
    assert (
        len(report["train"]["images"] + report["calibration"]["images"]) == 12
    )  # the rest are in the test set too


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
def test_inspect_answers_for_every_file(cli, plant, finished, tmp_path):
    shutil.copy(plant / "test/0.png", tmp_path / "a.PNG")
    (tmp_path / "b.jpg").write_bytes(b"not an image")
    write_image(tmp_path / "c.png", np.zeros((64, 64), np.uint8))
    lines = cli("inspect", finished / "model", tmp_path, "--json", "--min-score", 0).out.splitlines()
    first, *rest = map(json.loads, lines)
    assert [answer["verdict"] for answer in rest] == ["cannot_inspect"] * 2
    assert list(first) == ["image", "verdict", "score", "defects"]
    assert first["score"] == first["defects"][0]["score"]
    x, y, width, height = coco_mask.toBbox(first["defects"][0]["mask"])
    assert first["defects"][0]["box"] == [x, y, x + width, y + height]


def test_generate_takes_controls_a_mask_and_a_background(cli, plant, tmp_path):
    controls = (
        "--class",
        "<b>x</b>",
        "--per-image",
        2,
        "--size",
        "20-24",
        "--angle",
        "-10:10",
        "--contrast",
        1.2,
    )
    cli("generate", plant, "-o", tmp_path / "sized", "-n", 3, *controls)
    sides = [
        max(d.mask.shape) for sample in flawsmith.load_dataset(tmp_path / "sized") for d in sample.defects
    ]
    assert len(sides) == 6
    assert all(20 <= side <= 24 for side in sides)

    mask = np.zeros((224, 288), np.uint8)
    mask[100:120, 30:90] = 1
    write_image(tmp_path / "mask.png", mask)
    own = "--mask", tmp_path / "mask.png", "--background", plant / "test/11.png"
    cli("generate", plant, "-o", tmp_path / "drawn", "-n", 1, *own)
    drawn = flawsmith.load_dataset(tmp_path / "drawn")
    assert [defect.box for sample in drawn for defect in sample.defects] == [(30, 100, 90, 120)] * 2
    assert {next(iter(sample.provenance.sources)) for sample in drawn} == {"test/11.png"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["generate", "--method", "magic"], "Choose from transplant, paste"),
        (["generate", "--class", "dent"], "no example of the class dent"),
        (["generate", "--size", "1,5"], "--size is '1,5'"),
        (["generate", "--size", "5000"], "Made 0 of the 100 images"),
        (["generate", "--position", "top"], "--position is 'top'"),
        (["generate", "-n", "0"], "0 images per class"),
        (["train", "--false-alarms", "5"], "0.05 for 5%"),
        (["run", "--steps", "0"], "steps is 0"),
        (["run", "--split", "missing.csv"], "missing.csv"),
    ],
)
def test_a_mistake_exits_2_and_leaves_nothing(cli, plant, tmp_path, arguments, message):
    printed = cli(arguments[0], plant, "-o", tmp_path / "out", *arguments[1:], status=2)
    assert message in printed.err
    assert not printed.out
    assert not (tmp_path / "out").exists()


def test_a_run_folder_is_not_a_model(cli, plant, finished):
    assert f"Try {finished / 'model'}" in cli("inspect", finished, plant, status=2).err


def test_check_and_generate_import_no_torch(plant, tmp_path):
    script = (
        "import sys, flawsmith as f; f.check(sys.argv[1]); f.generate(*sys.argv[1:], 1);"
        "print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, plant, tmp_path], text=True) == "False\n"


def test_every_public_name_exists():
    assert all(callable(getattr(flawsmith, name)) for name in flawsmith.__all__)
