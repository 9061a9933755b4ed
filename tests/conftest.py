import json
import math
import os
import sys

import pytest

from flawsmith.app.cli import main
from flawsmith.core.dataset import Dataset
from flawsmith.generators.steel import FLAWS, render_steel

if "PYTEST_XDIST_WORKER" in os.environ:  # or the processes would fight over the cores
    os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(scope="session")
def steel():
    """Three rendered images of each class, and nine good ones."""
    labels = [*FLAWS] * 3 + [None] * 9
    return Dataset(
        tuple(render_steel(f"{n:02d}.png", label, 0) for n, label in enumerate(labels)), tuple(FLAWS)
    )


@pytest.fixture(scope="session")
def tiny_backbone(tmp_path_factory):
    """A folder with a very small, untrained ConvNeXt, so that tests need no download."""
    import safetensors.torch
    import timm
    import torch

    folder = tmp_path_factory.mktemp("backbone")
    torch.manual_seed(0)
    model = timm.create_model("test_convnext")
    safetensors.torch.save_file(model.state_dict(), folder / "model.safetensors")
    config = {"architecture": "test_convnext", "pretrained_cfg": {"num_classes": 1000}}
    (folder / "config.json").write_text(json.dumps(config))
    return str(folder)


@pytest.fixture(scope="session")
def brief(tiny_backbone):
    """Training that goes through the motions."""
    from flawsmith.inspector.settings import Training

    return Training(steps=3, backbone=tiny_backbone)


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FLAWSMITH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True, scope="session")
def no_unasked_workers():
    """They would not see a test's patches, and whether they start depends on the machine's speed."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("flawsmith.workflows.distribution.WORTH_WORKERS", math.inf)
        yield


@pytest.fixture
def cli(monkeypatch, capsys):
    def call(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["flawsmith", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert ended.value.code == status, printed.err
        return printed

    return call


@pytest.fixture
def any_paint_will_do(monkeypatch):
    """An untrained model paints no defect, and would rightly have all its tries thrown away."""
    monkeypatch.setattr("flawsmith.generators.generator.Generator.fault", lambda *_: None)
