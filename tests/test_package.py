import inspect
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hatchling.build import build_wheel

import flawsmith

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("name", flawsmith.__all__)
def test_signatures_can_be_read_as_notebooks_and_mocks_do(name):
    public = getattr(flawsmith, name)
    members = [getattr(public, key, None) for key in vars(public)] if inspect.isclass(public) else [public]
    for function in members:
        if inspect.isfunction(function) or inspect.ismethod(function):
            assert str(inspect.signature(function)).startswith("(")


def test_a_built_wheel_runs_the_demo_outside_the_checkout(tmp_path, monkeypatch, tiny_backbone):
    monkeypatch.chdir(ROOT)
    wheel, site = tmp_path / build_wheel(str(tmp_path)), tmp_path / "site"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, wheel], check=True
    )
    script = (
        "import sys, flawsmith; flawsmith.demo(training=flawsmith.Training(1, backbone=sys.argv[1]));"
        "print(flawsmith.__file__)"
    )
    environment = os.environ | {"PYTHONPATH": str(site)}
    printed = subprocess.check_output(
        [sys.executable, "-c", script, tiny_backbone], cwd=tmp_path, env=environment
    )
    assert Path(printed.decode().strip()).parent == site / "flawsmith"
    assert (site / "flawsmith/py.typed").exists()
    assert "Every mistake" in (tmp_path / "flawsmith-demo/report.html").read_text("utf-8")


def test_a_command_that_ends_early_has_printed_all_and_cleaned_up():
    program = (
        "import atexit, flawsmith.app.cli as cli\n"
        "cli.app.command('tidy')(lambda: atexit.register(print, 'cleaned up') and print('done'))\n"
        "cli.launch()"
    )
    ended = subprocess.run([sys.executable, "-c", program, "tidy"], capture_output=True, text=True)
    assert (ended.returncode, ended.stdout) == (0, "done\ncleaned up\n")
