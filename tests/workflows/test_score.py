import json
from dataclasses import replace

import numpy as np
import pytest

import flawsmith
from flawsmith.nets.embedding import Embedder


@pytest.fixture(scope="module")
def made(plant, tmp_path_factory):
    out = tmp_path_factory.mktemp("made")
    flawsmith.generate(plant, out, 6, split=plant / "split.csv")
    return out


def test_the_command_gives_every_figure_for_frames_and_crops(cli, made, plant, tiny_backbone):
    arguments = "score", made, "--real", plant, "--extractor", tiny_backbone, "--no-lpips"
    found = json.loads(cli(*arguments, "--json").out)
    assert set(found["classes"]) == {"<b>x</b>", "../=1+1 긁힘 [red]"}
    for frames in found["classes"].values():
        assert (frames["generated"], frames["real"]) == (6, 6)
        assert frames["paired_with"] == {"source": 6, "nearest": 0}
        # A frame is mostly its background, which is why crops are scored too.
        assert frames["psnr"] > frames["crops"]["psnr"]
        for view in (frames, frames["crops"]):
            assert [name for name, value in view.items() if value is None] == ["lpips"]
            assert view["intervals"]["kid"][0] < view["kid"] < view["intervals"]["kid"][1]
            assert set(view["floor"]) == {"fid", "kid", "mmd_rbf", "mmd_linear", "one_nn", "diversity"}
    assert "../=1+1 긁힘 [red]: " in cli(*arguments).out


def test_the_real_images_themselves_are_all_copies(plant, tiny_backbone):
    for found in flawsmith.score(plant, plant, extractor=tiny_backbone, lpips=False).classes.values():
        assert found.fid == pytest.approx(0, abs=1e-4)
        assert (found.copying_rate, found.one_nn, found.psnr) == (1, 0, 100)
        assert found.paired_with == {"source": 0, "nearest": 6}


def test_a_split_compares_with_its_test_side_and_seeks_copies_in_training(plant, tiny_backbone):
    dataset = flawsmith.load_dataset(plant)
    training = dataset.with_samples(sample for sample in dataset if sample.name.startswith("train"))
    found = flawsmith.score(training, plant, extractor=tiny_backbone, lpips=False, split=plant / "split.csv")
    for figures in found.classes.values():
        assert (figures.real, figures.copying_rate) == (3, 1)
        assert figures.fid > 1e-4


def test_one_real_image_gives_no_distance(made, plant, tiny_backbone):
    dataset = flawsmith.load_dataset(plant)
    lone = dataset.with_samples([next(sample for sample in dataset if sample.defects)])
    found = flawsmith.score(made, lone, extractor=tiny_backbone, lpips=False)
    (figures,) = found.classes.values()
    assert (figures.fid, figures.copying_rate, figures.floor) == (None, None, {})
    assert "Not scored" in found.problems[0]


def test_sets_without_a_common_class_are_refused(made, steel):
    with pytest.raises(flawsmith.FlawsmithError, match="no class is in both"):
        flawsmith.score(made, steel)


def test_sixteen_bit_copies_score_as_their_originals(steel, tiny_backbone):
    deep = steel.with_samples(replace(s, source=s.pixels().astype(np.uint16) * 16) for s in steel)
    for found in flawsmith.score(deep, deep, extractor=tiny_backbone, lpips=False).classes.values():
        assert found.diversity == pytest.approx(1)
    eight, twelve = (
        flawsmith.score(d.with_samples(d.samples[:8]), d, extractor=tiny_backbone, lpips=False)
        for d in (steel, deep)
    )
    assert twelve.classes["pit"].fid == pytest.approx(eight.classes["pit"].fid, rel=0.1)


def test_an_image_is_embedded_once(tiny_backbone, monkeypatch, tmp_path):
    monkeypatch.setenv("FLAWSMITH_CACHE", str(tmp_path))
    images = np.random.default_rng(0).random((3, 40, 40), np.float32)
    first = Embedder(tiny_backbone).embed(images)
    sorted(tmp_path.rglob("*.npy"))[0].write_bytes(b"damaged")
    again, computed = Embedder(tiny_backbone), []
    pooled = again._pooled
    monkeypatch.setattr(again, "_pooled", lambda stack: computed.append(len(stack)) or pooled(stack))
    np.testing.assert_allclose(again.embed(images[::-1]), first[::-1], atol=1e-5)
    assert computed == [1]


def test_real_images_beside_generated_ones_are_not_scored_and_a_leak_is_named(plant, tiny_backbone, tmp_path):
    flawsmith.generate(plant, tmp_path, 6)
    whole = flawsmith.load_dataset(plant)
    mixed = whole.with_samples([*flawsmith.load_dataset(tmp_path), *whole])
    found = flawsmith.score(mixed, plant, extractor=tiny_backbone, lpips=False, split=plant / "split.csv")
    assert [figures.generated for figures in found.classes.values()] == [6, 6]
    assert "came from the test side" in found.problems[0]
