import json
import shutil

import pytest

import flawsmith
from flawsmith import FlawsmithError
from flawsmith.core import extras
from flawsmith.generators.diffusion import storage

pytestmark = pytest.mark.usefixtures("any_paint_will_do")
QUICK = {"batch": 2, "sampling_steps": 2}


@pytest.fixture(scope="module")
def base(plant, tmp_path_factory):
    out = tmp_path_factory.mktemp("base")
    flawsmith.pretrain(plant, out, steps=8, settings={"batch": 4, "tile": 32}, split=plant / "split.csv")
    return out


@pytest.fixture(scope="module")
def generator(plant, base, tmp_path_factory):
    out = tmp_path_factory.mktemp("generator")
    flawsmith.fit(
        plant, out, method="stableidg", base=base, steps=2, settings=QUICK, split=plant / "split.csv"
    )
    return out


def files_in(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*.*") if p.name != "flawsmith.json"}


def digests(plant, side):
    return {sample.digest for sample in flawsmith.load_dataset(plant) if sample.name.startswith(side)}


def test_a_saved_transplant_makes_what_its_data_would(cli, plant, tmp_path):
    cli("fit", plant, "-o", tmp_path / "generator")
    shutil.move(tmp_path / "generator", tmp_path / "moved")
    cli("generate", tmp_path / "moved", "-o", tmp_path / "stored", "-n", 3)
    cli("generate", plant, "-o", tmp_path / "direct", "-n", 3)
    assert files_in(tmp_path / "stored") == files_in(tmp_path / "direct")


def test_a_background_from_the_fitted_data_keeps_its_labels(plant, tmp_path):
    flawsmith.fit(plant, tmp_path / "generator")
    flawsmith.generate(tmp_path / "generator", tmp_path / "out", 1, background=plant / "train" / "0.png")
    assert all(len(s.defects) > len(s.own_defects) for s in flawsmith.load_dataset(tmp_path / "out"))


def test_plain_images_to_labelled_defects_from_the_command_line(cli, plant, tmp_path):
    quick = "--steps", 2, "--set", "batch=2", "--set", "Sampling-Steps = 2"
    assert "Learned the surface from" in cli("pretrain", plant / "train", "-o", tmp_path / "base", *quick).out
    cli(
        "fit",
        plant,
        "-o",
        tmp_path / "generator",
        "--method",
        "stableidg",
        "--base",
        tmp_path / "base",
        *quick,
    )
    shutil.rmtree(tmp_path / "base")  # a compact base is copied into the generator
    made = json.loads(cli("generate", tmp_path / "generator", "-o", tmp_path / "out", "-n", 2, "--json").out)
    assert (made["method"], list(made["images"].values())) == ("stableidg", [2, 2])


def test_run_fits_on_the_training_side_alone(plant, brief, tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "PRETRAINING", storage.PRETRAINING.changed({"steps": 8, "batch": 4}))
    report = flawsmith.run(
        plant, tmp_path, split=plant / "split.csv", method="stableidg", base="compact", fit_steps=2,
        settings=QUICK, per_class=2, training=brief,
    )  # fmt: skip
    assert (report.generation.method, report.generation.defects) == ("stableidg", 4)
    learned = set(json.loads((tmp_path / "generator" / "generator.json").read_bytes())["learned_from"])
    assert learned
    assert (
        learned <= set(flawsmith.Inspector.load(tmp_path / "model").manifest.seen) <= digests(plant, "train")
    )


def test_what_a_base_has_seen_is_never_tested_on(plant, brief, tmp_path):
    split = plant / "split.csv"
    flawsmith.pretrain(plant / "test", tmp_path / "base", steps=6, settings={"batch": 2, "tile": 32})
    fitting = {"method": "lora", "base": tmp_path / "base", "settings": QUICK}
    with pytest.raises(FlawsmithError, match="pretrained on 12 test images"):
        flawsmith.run(plant, tmp_path / "run", split=split, training=brief, **fitting)
    with pytest.raises(FlawsmithError, match="pretrained on 12 test images"):
        flawsmith.fit(plant, tmp_path / "refused", split=split, **fitting)

    whole = flawsmith.load_dataset(plant)
    training = whole.with_samples(sample for sample in whole if sample.name.startswith("train"))
    flawsmith.fit(training, tmp_path / "generator", steps=1, **fitting)
    flawsmith.generate(tmp_path / "generator", tmp_path / "made", 2)
    options = {"synthetic": tmp_path / "made", "training": brief}
    assert flawsmith.train(plant, tmp_path / "split", split=split, **options).manifest.synthetic_images == 0
    flawsmith.train(training, tmp_path / "model", **options)
    with pytest.raises(FlawsmithError, match="not trained on"):
        flawsmith.evaluate(tmp_path / "model", plant)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["generate", "DATA", "--method", "lora"], "lora must be fitted first"),
        (["generate", "GEN", "--method", "lora"], "is a stableidg, and not a lora"),
        (["generate", "GEN", "--set", "rank=2"], "settled when the generator was fitted"),
        (["generate", "GEN", "--split", "x.csv"], "Give fit the split"),
        (["fit", "DATA", "--steps", "5"], "transplant needs no training"),
        (["fit", "DATA", "--method", "lora", "--set", "rnak=2"], "no setting named rnak. Choose from rank"),
        (["fit", "DATA", "--method", "lora", "--set", "rate=nan"], "the setting rate is nan"),
        (["fit", "DATA", "--method", "lora", "--set", "rank"], "Give a name and a value"),
        (["fit", "DATA", "--method", "lora", "--preset", "paper"], "lora has no preset"),
        (["fit", "DATA", "--method", "lora", "--base", "DATA"], "cannot use the base"),
        (["fit", "DATA", "--method", "lora", "--base", "BASE", "--set", "tile=50"], "a multiple of 8"),
        (["fit", "DATA", "--method", "ddpm", "--base", "BASE"], "Leave out --base"),
        (["pretrain", "DATA", "--steps", "0"], "the setting steps is 0"),
        (["pretrain", "DATA", "--set", "mask=channel"], "trained whole"),
    ],
)
def test_mistakes_are_named(cli, plant, base, generator, tmp_path, arguments, message):
    given = ({"DATA": plant, "GEN": generator, "BASE": base}.get(word, word) for word in arguments)
    assert message in cli(*given, "-o", tmp_path / "out", status=2).err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("generator.json", b'{"format_version": 99}', "newer than this flawsmith"),
        ("generator.json", b"{", "generator is damaged"),
        ("weights.safetensors", b"half", "generator is damaged"),
        ("examples/000000.png", b"half", "generator is damaged"),
        ("base/flawsmith-base.json", b'{"format_version": 99}', "newer than this flawsmith"),
        ("base/unet/diffusion_pytorch_model.safetensors", b"half", "the base is damaged"),
    ],
)
def test_a_damaged_or_newer_generator_is_refused(generator, tmp_path, file, content, message):
    shutil.copytree(generator, tmp_path, dirs_exist_ok=True)
    (tmp_path / file).write_bytes(content)
    with pytest.raises(FlawsmithError, match=message):
        flawsmith.load_generator(tmp_path)


def test_another_base_is_refused(plant, generator, tmp_path):
    flawsmith.pretrain(plant, tmp_path, steps=1, settings={"batch": 1, "tile": 32}, seed=1)
    with pytest.raises(FlawsmithError, match="not fitted on the base"):
        flawsmith.load_generator(generator, base=tmp_path)


def test_a_missing_extra_names_its_install_command(cli, plant, tmp_path, monkeypatch):
    monkeypatch.setitem(extras.MODULES, "diffusion", ("no_such_module",))
    assert 'pip install "flawsmith[diffusion]"' in cli("pretrain", plant, "-o", tmp_path, status=2).err
