"""After a kill or a full disk, the same command goes on, and ends with the same bytes."""

import json
import re
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from itertools import count

import pytest
from faults import contents, disk_full_after, remains_of_kills

import flawsmith
from flawsmith import FlawsmithError
from flawsmith.core.images import read_image, write_image
from flawsmith.generators.generator import Generator
from flawsmith.inspector.crops import Crops
from flawsmith.nets import checkpoint
from flawsmith.workflows import main_job
from flawsmith.workflows.report.summary import Choice


@pytest.fixture(autouse=True)
def checkpoint_at_every_step(monkeypatch):
    monkeypatch.setattr(checkpoint, "INTERVAL_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "PATIENCE", 0)


@pytest.fixture
def jobs(small_plant, brief, any_paint_will_do):
    data, split, training = small_plant, small_plant / "split.csv", replace(brief, steps=2)
    gan = {"batch": 2}
    return {
        "generate": lambda out: flawsmith.generate(data, out, 3, method="transplant+perlin"),
        "generate yolo": lambda out: flawsmith.generate(data, out, 1, format="yolo"),
        "fit": lambda out: flawsmith.fit(data, out, split=split),
        "fit a GAN": lambda out: flawsmith.fit(data, out, method="dcgan", steps=2, settings=gan, split=split),
        "train": lambda out: flawsmith.train(data, out, split=split, training=training),
        "run": lambda out: flawsmith.run(data, out, split=split, per_class=1, training=training),
    }


def result(out):
    """All but the time that it took."""
    files = contents(out)
    if "report.json" in files:
        files["report.json"] = json.loads(files["report.json"]) | {"seconds": 0}
        files["report.html"] = re.sub(rb"\d+ (s|min)\b", b"", files["report.html"])
    return files


STRIDES = {"generate": 1, "generate yolo": 1, "fit": 1, "fit a GAN": 5, "train": 2, "run": 4}
"""Of the writes of a slow job, every so many are tried."""


@pytest.mark.parametrize("name", STRIDES)
def test_a_kill_at_any_write(jobs, name, tmp_path):
    copies = remains_of_kills(jobs[name], tmp_path / "out")
    assert len(copies) > 12
    for killed in copies[:: STRIDES[name]]:
        jobs[name](killed)
        assert result(killed) == result(tmp_path / "out"), killed.name


@pytest.mark.parametrize("name", STRIDES)
def test_a_disk_that_fills_at_any_write(jobs, name, tmp_path):
    jobs[name](tmp_path / "whole")
    for writes in count(0, STRIDES[name]):
        out = tmp_path / str(writes)
        try:
            with disk_full_after(writes, out):
                jobs[name](out)
            break
        except FlawsmithError as error:
            assert "No space left on device). Free some space" in str(error)
        assert {path.name for path in out.glob("[!.]*")} <= {"flawsmith.json"}
        jobs[name](out)
        assert result(out) == result(tmp_path / "whole"), writes
    assert writes > 6


def counting(monkeypatch, owner, name, stop_at=None):
    calls, real = [], getattr(owner, name)

    def counted(*arguments, **options):
        calls.append(1)
        if len(calls) == stop_at:
            raise KeyboardInterrupt
        return real(*arguments, **options)

    monkeypatch.setattr(owner, name, counted)
    return calls


def cut_short(job):
    with pytest.raises(KeyboardInterrupt):
        job()


def test_a_run_repeats_no_fit_no_image_and_no_step(
    small_plant, brief, any_paint_will_do, tmp_path, monkeypatch
):
    def run(out):
        flawsmith.run(
            small_plant, tmp_path / out, split=small_plant / "split.csv", method="dcgan", fit_steps=2,
            settings={"batch": 2}, per_class=2, training=brief,
        )  # fmt: skip

    run("whole")
    steps = counting(monkeypatch, Crops, "batch", stop_at=4)
    fits, images = counting(monkeypatch, main_job, "save_fitted"), counting(monkeypatch, Generator, "make")
    cut_short(lambda: run("out"))
    run("out")
    assert (len(fits), len(images), len(steps)) == (1, 4, 2 * brief.steps + 1)
    assert result(tmp_path / "out") == result(tmp_path / "whole")


def test_a_resumed_run_keeps_its_choice(small_plant, brief, tmp_path, monkeypatch):
    choices = (Choice(method=name, trials={name: [0.5]}) for name in ("transplant+paste", "transplant"))
    monkeypatch.setattr(main_job, "choose", lambda *_: next(choices))
    counting(monkeypatch, Generator, "make", stop_at=1)
    options = {"split": small_plant / "split.csv", "method": "auto", "per_class": 1, "training": brief}
    cut_short(lambda: flawsmith.run(small_plant, tmp_path, **options))
    report = flawsmith.run(small_plant, tmp_path, **options)
    assert report.choice.method == report.generation.method == "transplant+paste"


@pytest.mark.parametrize("change", ["a torn line", "an emptied image", "an input's pixels", "a label"])
def test_generate_keeps_only_what_is_still_right(small_plant, tmp_path, monkeypatch, change):
    data, out = shutil.copytree(small_plant, tmp_path / "data"), tmp_path / "out"
    requests = counting(monkeypatch, Generator, "make")
    with monkeypatch.context() as patch:
        patch.setattr("flawsmith.workflows.synthesis.summary_of", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            flawsmith.generate(data, out, 4)
    assert len(requests) == 8
    (staging,) = out.glob(".partial-*")
    if change == "a torn line":
        (staging / ".journal-2").write_bytes((staging / ".journal-2").read_bytes()[:-1])
    elif change == "an emptied image":
        (staging / "images/01-000002.png").write_bytes(b"")
    elif change == "an input's pixels":
        write_image(data / "0.png", read_image(data / "0.png") // 2)
    else:
        labels = json.loads((data / "annotations.json").read_bytes())
        (data / "annotations.json").write_text(
            json.dumps(labels | {"annotations": labels["annotations"][1:]})
        )
    flawsmith.generate(data, out, 4)
    assert len(requests) - 8 == {"a torn line": 1, "an emptied image": 2}.get(change, 8)
    flawsmith.generate(data, tmp_path / "whole", 4)
    assert result(out) == result(tmp_path / "whole")


def kill_when(out, pattern, *arguments, prelude="pass"):
    script = f"{prelude}; from flawsmith.app.cli import main; main()"
    with subprocess.Popen([sys.executable, "-c", script, *map(str, arguments), "-o", out]) as process:
        while not any(out.glob(pattern)):
            assert process.poll() is None
            time.sleep(0.005)
        process.kill()
    assert [path.name for path in out.glob("[!.]*")] == ["flawsmith.json"]


def test_real_kills_of_generate_and_its_workers(cli, small_plant, tmp_path):
    command = "generate", small_plant, "-n", 200
    kill_when(tmp_path / "out", ".partial-*/.journal-1", *command)
    kill_when(tmp_path / "out", ".partial-*/.journal-2", *command, "--workers", 2)
    assert "Going on from image 2" in cli(*command, "-o", tmp_path / "out").err
    cli(*command, "-o", tmp_path / "whole")
    assert result(tmp_path / "out") == result(tmp_path / "whole")


def test_a_real_kill_of_run(cli, small_plant, tiny_backbone, tmp_path):
    split = small_plant / "split.csv"
    command = "run", small_plant, "--split", split, "-n", 2, "--steps", 6, "--backbone", tiny_backbone
    prelude = "from flawsmith.nets import checkpoint; checkpoint.INTERVAL_SECONDS = 0"
    kill_when(tmp_path / "out", ".partial-*/.checkpoint-1", *command, prelude=prelude)
    assert "Going on from image 4" in cli(*command, "-o", tmp_path / "out").err
    cli(*command, "-o", tmp_path / "whole")
    assert result(tmp_path / "out") == result(tmp_path / "whole")
