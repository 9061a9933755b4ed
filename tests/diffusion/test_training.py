import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import safetensors.torch
import torch

import flawsmith
from flawsmith import FlawsmithError
from flawsmith.data import write_coco, write_sample
from flawsmith.generators.diffusion import training
from flawsmith.generators.diffusion.base import Base
from flawsmith.generators.diffusion.compact import train_autoencoder
from flawsmith.generators.views import draw_views, surface_subjects
from flawsmith.nets import checkpoint
from flawsmith.nets.muon import orthogonalised

pytestmark = pytest.mark.usefixtures("any_paint_will_do")


def weights_in(folder):
    return safetensors.torch.load_file(folder / "weights.safetensors")


@pytest.mark.parametrize(
    ("method", "settings", "learns"),
    [
        ("lora", {}, {"lora"}),
        ("dreambooth", {"prior": 2}, {"unet"}),
        ("textual-inversion", {}, {"text_encoder"}),
        ("controlnet", {}, {"lora", "controlnet"}),
        ("stableidg", {"prompt_noise": 0.1, "precision": "bf16"}, {"lora", "unet"}),
        ("stableidg", {"rank": 0, "identifier": False, "mask": "none"}, set()),
    ],
)
def test_each_recipe_learns_its_own_parts_and_paints(
    steel, tiny_sd, quick, tmp_path, method, settings, learns
):
    flawsmith.fit(steel, tmp_path, method=method, base=tiny_sd, steps=2, settings=quick | settings)
    assert {"lora" if "lora" in name else name.split(".")[0] for name in weights_in(tmp_path)} == learns
    assert all(tensor.dtype == torch.float32 for tensor in weights_in(tmp_path).values())
    sample = flawsmith.load_generator(tmp_path).make(flawsmith.Request("scale", 0)).sample
    assert (sample.provenance.method, sample.own_defects[0].label) == (method, "scale")


@pytest.mark.parametrize("method", ["stableidg", "ddpm"])
def test_a_broken_fit_resumes_to_the_same_weights(steel, compact, quick, tmp_path, monkeypatch, method):
    options = {"method": method, "steps": 6, "settings": quick, "base": compact if method != "ddpm" else None}
    flawsmith.fit(steel, tmp_path / "whole", **options)
    monkeypatch.setattr(checkpoint, "INTERVAL_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "PATIENCE", 0)
    calls, batch_loss = [], training.batch_loss

    def counted(*arguments):
        calls.append(1)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return batch_loss(*arguments)

    monkeypatch.setattr(training, "batch_loss", counted)
    with pytest.raises(KeyboardInterrupt):
        flawsmith.fit(steel, tmp_path / "broken", **options)
    flawsmith.fit(steel, tmp_path / "broken", **options)
    assert len(calls) == 7
    torch.testing.assert_close(
        weights_in(tmp_path / "broken"), weights_in(tmp_path / "whole"), atol=0, rtol=0
    )
    assert not (tmp_path / "broken" / ".progress").exists()


def test_two_processes_learn_what_one_does(steel, compact, fitted, tmp_path):
    write_coco(
        tmp_path / "data", [write_sample(tmp_path / "data", sample) for sample in steel], steel.classes
    )
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [
        sys.executable, "-m", "flawsmith", "fit", tmp_path / "data", "-o", tmp_path / "out",
        "--method", "stableidg", "--base", compact, "--steps", "4",
        "--set", "batch=2", "--set", "sampling-steps=2", "--json",
    ]  # fmt: skip
    cluster = {
        "WORLD_SIZE": "2",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(port),
        "OMP_NUM_THREADS": "1",
    }
    cluster |= {"LOCAL_WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    processes = [
        subprocess.Popen(
            command, env=os.environ | cluster | {"RANK": rank, "LOCAL_RANK": rank}, stdout=subprocess.PIPE
        )
        for rank in "01"
    ]
    first, second = (process.communicate(timeout=300)[0] for process in processes)
    assert (json.loads(first)["steps"], second) == (4, b"")
    shared, alone = (
        torch.cat([t.flatten() for t in weights_in(f).values()]) for f in (tmp_path / "out", fitted)
    )
    assert (shared - alone).abs().mean() < 1e-5


def test_a_loss_that_is_not_finite_stops_the_fit(steel, compact, quick, tmp_path):
    with pytest.raises(FlawsmithError, match=r"loss stopped being finite at step \d.*lower rate"):
        flawsmith.fit(steel, tmp_path, method="lora", base=compact, steps=9, settings=quick | {"rate": 1e30})
    assert not (tmp_path / "generator.json").exists()


def test_a_dry_run_estimates_and_previews_and_leaves_the_folder_free(steel, compact, quick, tmp_path):
    options = {"method": "stableidg", "base": compact, "settings": quick | {"views": 8}}
    plan = flawsmith.fit(steel, tmp_path, steps=1_000_000, dry_run=True, **options)
    assert plan.seconds > 600
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [plan.preview]
    assert flawsmith.fit(steel, tmp_path, steps=1, **options).preview == tmp_path / "preview.png"


def test_the_compact_autoencoder_keeps_the_grain(steel, compact):
    base = Base.load(str(compact))
    tiles = [view.tile for view in draw_views(surface_subjects(steel.samples, 32, 0), base.optics(32), 0)]
    train_autoencoder(base, tiles, 300, 0)
    latents = base.encode(tiles)
    assert latents.std().item() == pytest.approx(1, rel=0.01)
    assert np.std(base.decode(latents) - tiles) < 0.4 * np.std(tiles)


@pytest.mark.parametrize("shape", [(16, 90), (70, 20)])
def test_muon_evens_out_singular_values(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * torch.linspace(0.1, 3, shape[1])
    values = torch.linalg.svdvals(orthogonalised(matrix))
    assert 0.6 < values.min() <= values.max() < 1.25
