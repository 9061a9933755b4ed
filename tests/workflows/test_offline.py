"""With the weights at hand, nothing asks the network; `gather` brings them to hand."""

import os
import shutil
import subprocess
import sys

import pytest
from huggingface_hub import constants

import flawsmith
from flawsmith import FlawsmithError
from flawsmith.workflows import gathering

NAME, COMMIT = "test_convnext.r160_in1k", "1" * 40

WITH_NO_NETWORK = """
import os, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        print(event, arguments, file=sys.stderr)
        os._exit(9)

sys.addaudithook(watch)
import flawsmith

data, backbone, folder = sys.argv[1:]
training = flawsmith.Training(1, backbone=backbone)
flawsmith.run(data, "run", split=f"{data}/split.csv", per_class=1, training=training)
flawsmith.score("run/synthetic", data, extractor=folder, lpips=False)
print(len(list(flawsmith.inspect(flawsmith.export("run/model", "model.onnx").file, data))))
"""


@pytest.fixture
def cached(tiny_backbone, tmp_path, monkeypatch):
    """The hub's cache, as it is after one download."""
    home = tmp_path / "hub" / f"models--timm--{NAME}"
    shutil.copytree(tiny_backbone, home / "snapshots" / COMMIT)
    (home / "refs").mkdir()
    (home / "refs/main").write_text(COMMIT)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(home.parent))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)


def test_gathered_weights_serve_a_whole_job_with_no_network(
    cached, cli, small_plant, tiny_backbone, tmp_path
):
    assert NAME in cli("gather", "-o", tmp_path / "gathered", "--only", NAME).out
    carried = (tmp_path / "gathered").rename(tmp_path / "carried")
    assert not any(path.is_symlink() for path in carried.rglob("*"))
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    printed = subprocess.check_output(
        [sys.executable, "-c", WITH_NO_NETWORK, small_plant, NAME, tiny_backbone],
        cwd=tmp_path,
        env=environment | {"HF_HUB_CACHE": str(carried)},
    )
    assert printed.split() == [b"8"]


def test_by_default_every_model_is_gathered(tmp_path, monkeypatch):
    monkeypatch.setattr(gathering, "bring", lambda *_: 1)
    names = " ".join(flawsmith.gather(tmp_path).models)
    for part in ("convnext_atto", "dinov2", "inception_v3", "vgg16", "resnet", "bert", "stable-diffusion"):
        assert part in names


@pytest.mark.parametrize(("only", "message"), [("inspecter", "no weights named"), ("score", "cannot fetch")])
def test_what_cannot_be_had_is_named(cached, tmp_path, only, message):
    with pytest.raises(FlawsmithError, match=message):
        flawsmith.gather(tmp_path / "out", only)
    assert not (tmp_path / "out").exists()
