"""The manual's commands, as they stand there, with the server in the light install."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import pytest
from hatchling.build import build_wheel

from flawsmith.core.extras import TRAINING
from flawsmith.core.images import write_image
from flawsmith.generators.steel import render_steel
from flawsmith.workflows import demonstration

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def light(tmp_path_factory):
    """The light wheel's command, in a Python that cannot import what that wheel leaves out."""
    site = tmp_path_factory.mktemp("light")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT / "light")
        shutil.unpack_archive(site / build_wheel(str(site)), site, "zip")
    script = (
        "import sys; sys.path.insert(0, sys.argv.pop(1));"
        f"sys.modules.update(dict.fromkeys({(*TRAINING, 'torchvision', 'skimage', 'ray')}));"
        "from flawsmith.app import cli; assert cli.__file__.startswith(sys.path[0]); cli.main()"
    )
    return [sys.executable, "-c", script, site]


def test_the_light_install_differs_only_by_training():
    full, light = (
        tomllib.loads((home / "pyproject.toml").read_text())["project"] for home in (ROOT, ROOT / "light")
    )
    left_out = set(full["dependencies"]) ^ set(light["dependencies"])
    assert {name.partition(">")[0] for name in left_out} == {
        "huggingface-hub",
        "scikit-learn",
        "timm",
        "torch",
    }
    assert light["optional-dependencies"].items() <= full["optional-dependencies"].items()


def test_the_light_install_inspects_and_says_what_it_cannot_do(light, cli, model, exported, frames, tmp_path):
    def run(*arguments):
        return subprocess.run([*light, *arguments], capture_output=True, text=True)

    assert run("inspect", exported, frames, "--json").stdout == cli("inspect", exported, frames, "--json").out
    for arguments in (["inspect", model, frames], ["train", frames, "-o", tmp_path]):
        refused = run(*arguments)
        assert (refused.returncode, "needs PyTorch" in refused.stderr) == (2, True)


def test_the_manual(light, program, cli, tiny_backbone, monkeypatch, tmp_path):
    manual = (ROOT / "docs/line.md").read_text("utf-8")
    assert all((ROOT / "docs" / picture).is_file() for picture in re.findall(r"!\[.*?]\((.*?)\)", manual))
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FLAWSMITH_TOKEN", raising=False)
    monkeypatch.setattr(demonstration, "IMAGES", {"train": (2, 6), "test": (1, 4)})
    demonstration.write_steel(Path("my-data"), 0)
    Path("station.yaml").write_text(re.search(r"```yaml\n(.*?)```", manual, re.S)[1])
    replies, url = [], None

    def curl(*arguments):
        reply = subprocess.check_output([program("curl"), "--silent", "--noproxy", "*", *arguments])
        return json.loads(reply)

    with ExitStack() as stack:
        for line in "".join(re.findall(r"```sh\n(.*?)```", manual, re.S)).splitlines():
            match shlex.split(line):
                case ["flawsmith", "serve", *options]:
                    server = subprocess.Popen(
                        [*light, "serve", *options, "--port", "0"], stderr=subprocess.PIPE, text=True
                    )
                    stack.enter_context(server)
                    stack.callback(server.terminate)
                    url = re.search(r"http://127\.0\.0\.1:\d+", said := server.stderr.readline())
                    assert url, said + server.stderr.read()
                    for seed in range(3):  # as a person would, on the page
                        write_image(Path("new.png"), render_steel("new", None, seed).pixels())
                        curl("-F", "file=@new.png", "-F", "defects=[]", f"{url[0]}/review/corrections")
                case ["flawsmith", "run", *options]:
                    cli("run", *options, "--steps", 2, "-n", 2, "--backbone", tiny_backbone)
                case ["flawsmith", *arguments]:
                    cli(*arguments)
                case ["curl", *options, address]:
                    replies.append(curl(*options, url[0] + address.removeprefix("http://127.0.0.1:8000")))
                case command:
                    subprocess.run(command, check=True)
    answer, swapped, restored = replies
    assert answer["verdict"] in ("ok", "defect")
    assert answer["model"] == swapped["previous"] == restored["version"] != swapped["version"]
    assert len(Path("measured/frames.csv").read_text("utf-8").splitlines()) == 1 + 8
    assert json.loads(cli("check", "my-data-2", "--json").out)["images"] == 14 + 8 + 3
