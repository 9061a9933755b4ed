import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
from plates import BOXED, OUTLINED, plate

import flawsmith
from flawsmith import Classifier, Dataset, FlawsmithError, Inspector
from flawsmith.inspector.exporting import exported_inspector
from flawsmith.inspector.tiling import steady_maps
from flawsmith.portable.file import OnnxFile

RUNTIMES = "onnxruntime", "openvino"
IN_TENSORRT = {
    "Abs", "Add", "And", "AveragePool", "Cast", "Ceil", "Clip", "Concat", "Constant", "ConstantOfShape",
    "Conv", "DepthToSpace", "DequantizeLinear", "Div", "Equal", "Erf", "Exp", "Expand", "Flatten", "Floor",
    "Gather", "Gemm", "GlobalAveragePool", "Greater", "GreaterOrEqual", "Identity", "LayerNormalization",
    "Less", "Log", "MatMul", "Max", "Min", "Mul", "Neg", "Pad", "Pow", "QuantizeLinear", "Range", "ReduceL1",
    "ReduceL2", "ReduceLogSumExp", "ReduceMax", "ReduceMean",
    "ReduceMin", "ReduceSum", "Relu", "Reshape", "Resize",
    "Round", "ScatterElements", "Shape", "Sigmoid", "Slice", "Softmax", "Sqrt", "Sub", "Tanh", "TopK",
    "Transpose", "Unsqueeze", "Where",
}  # fmt: skip
"""Those of its parser's table of operators that the graphs may use."""


def check_portable(path):
    onnx.checker.check_model(model := onnx.load(path), full_check=True)
    assert {node.op_type for node in model.graph.node} <= IN_TENSORRT
    assert [given.name for given in model.graph.input] == ["pixels"]


def test_the_file_stands_alone(exported, model):
    check_portable(exported)
    metadata = OnnxFile.read(exported).metadata
    assert json.loads(metadata["classes"]) == {"masks": [OUTLINED], "boxes": [BOXED]}
    assert float(metadata["threshold"]) == Inspector.load(model).threshold
    assert json.loads(metadata["tiling"]).items() >= {"tile": 1280, "margin": 128, "multiple": 16}.items()


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_it_answers_as_the_model_does_on_whole_and_tiled_frames(exported, model, runtime):
    native, ours = Inspector.load(model), Inspector.load(exported, runtime)
    wide = np.hstack([plate(seed, seed % 5 == 0).pixels() for seed in range(9)])[:-5, :-3]
    for pixels in (plate(100).pixels(), plate(101, False).pixels(), wide, wide * 0):
        theirs, answer = native.inspect(pixels), ours.inspect(pixels)
        assert (answer.verdict, answer.score) == (theirs.verdict, pytest.approx(theirs.score, abs=1e-4))
        assert [found.label for found in answer.defects] == [found.label for found in theirs.defects]
        for found, expected in zip(answer.defects, theirs.defects, strict=True):
            assert found.box == pytest.approx(expected.box, abs=1)


@pytest.mark.parametrize(
    ("runtime", "second_look", "changes"),
    [
        ("onnxruntime", "for masks", {"scale": 0.5}),
        ("onnxruntime", "never", {"scale": 0.81, "colour": True, "bits": 12, "dtypes": ["uint16"]}),
        ("openvino", "always", {"scale": 0.37, "bits": 12, "dtypes": ["uint16"]}),
    ],
)
def test_the_graph_prepares_raw_pixels_as_the_model_does(model, runtime, second_look, changes):
    native = Inspector.load(model)
    view = native.manifest.view.model_copy(update=changes)
    layout = native.manifest.layout.model_copy(update={"second_look": second_look})
    native = replace(native, manifest=native.manifest.model_copy(update={"view": view, "layout": layout}))
    run = exported_inspector(native, Path("unsaved.onnx")).session(runtime)
    grey = plate(100).pixels() * np.linspace(0.6, 1, 160) * (2**view.bits / 256)
    for frame in (grey, grey[:17, :131], np.dstack([grey, grey * 0.9, grey[::-1]])[:115]):
        pixels = frame.astype(view.dtypes[0])
        outputs = run(np.atleast_3d(pixels)[None])
        maps = steady_maps(native.network, view.prepare(pixels), native.manifest.turn)
        assert outputs["masks"][0] == pytest.approx(maps.masks, abs=0.05)
        assert outputs["boxes"][0] == pytest.approx(maps.boxes, abs=0.05, rel=0.01)
        assert outputs["score"][0] == pytest.approx(native.inspect(pixels).score, abs=2e-3)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_the_graph_passes_no_frame_in_which_nothing_can_be_seen(exported, runtime):
    run, inspector = OnnxFile.read(exported).session(runtime), Inspector.load(exported)
    good = np.tile(plate(101, False).pixels(), (2, 3))
    refused = good // 8, good | 252, good * 0 + 120, good[:15], np.dstack([good, good // 2, good])
    for expected, frames in ((1, (good, good // 3, np.dstack([good] * 3))), (0, refused)):
        for pixels in frames:
            outputs, answer = run(np.atleast_3d(pixels)[None]), inspector.inspect(pixels)
            assert outputs["inspectable"] == expected == (answer.verdict != "cannot_inspect")
            assert outputs["score"][0] == pytest.approx(answer.score, abs=2e-3)


@pytest.mark.parametrize(
    ("settings", "pool"), [({}, 0), ({}, 30), ({"network": True, "epochs": 2, "features": "pooled"}, 8)]
)
def test_a_classifier_answers_as_it_did(tiny_backbone, steel, settings, pool, tmp_path):
    crops = [plate(seed).pixels()[seed : seed + 64, 2 * seed : 2 * seed + 80] for seed in range(pool)]
    paths = [tmp_path / f"{number}.png" for number in range(pool)]
    for path, crop in zip(paths, crops, strict=True):
        cv2.imwrite(path, crop)
    settings = settings | {"encoder": tiny_backbone, "side": 64}
    flawsmith.teach(steel, tmp_path / "taught", settings=settings, unlabelled=paths or None)
    report = flawsmith.export(tmp_path / "taught", file := tmp_path / "taught.onnx")
    check_portable(file)
    assert [(name, run.changed) for name, run in report.runs.items()][1:] == [(name, 0) for name in RUNTIMES]

    frame = steel.samples[0].pixels()  # it shrinks, grows, and does one of each
    images = [frame, frame[:30, :41], frame[:40], np.dstack([frame, frame // 2, frame]), frame * 0]
    native = Classifier.load(tmp_path / "taught").classify(images)
    for theirs, ours in zip(
        native, flawsmith.workflows.models.open_namer(file).classify(images), strict=True
    ):
        assert (ours.label, ours.reason) == (theirs.label, theirs.reason)
        assert ours.scores == pytest.approx(theirs.scores, abs=1e-3)
        assert [near.image for near in ours.nearest[:1]] == [near.image for near in theirs.nearest[:1]]


def test_int8_says_what_it_costs(cli, model, exported, tmp_path):
    fresh = Dataset(tuple(plate(seed, seed % 2) for seed in range(200, 212)), (OUTLINED, BOXED))
    report = flawsmith.export(model, file := tmp_path / "int8.onnx", frames=fresh, int8=True)
    check_portable(file)
    assert report.frames == 6  # the other six set the ranges
    assert report.runs["model"].accuracy == 1
    assert all(1e-5 < report.runs[name].difference < 0.2 for name in RUNTIMES)
    assert file.stat().st_size < exported.stat().st_size * 0.7
    assert "need frames" in cli("export", model, "-o", file, "--int8", status=2).err


def test_export_checks_on_the_training_data_or_says_that_it_did_not(cli, model, plates, tmp_path):
    assert f"8 frames of {plates}" in cli("export", model, "-o", tmp_path / "a.onnx").out
    shutil.copytree(model, tmp_path / "moved", ignore=shutil.ignore_patterns("flawsmith.json"))
    assert "Give --frames" in cli("export", tmp_path / "moved", "-o", tmp_path / "a.onnx").err


def test_a_classifier_is_checked_on_the_images_that_it_was_taught(cli, tiny_backbone, plates, tmp_path):
    flawsmith.teach(plates, tmp_path / "taught", settings={"encoder": tiny_backbone, "side": 64})
    assert f"8 frames of {plates}" in cli("export", tmp_path / "taught", "-o", tmp_path / "a.onnx").out


def test_a_graph_that_disagrees_is_not_written(model, monkeypatch, tmp_path):
    monkeypatch.setattr("flawsmith.inspector.exporting.TEMPERATURE", 30)
    with pytest.raises(FlawsmithError, match="would differ"):
        flawsmith.export(model, tmp_path / "model.onnx")
    assert not any(tmp_path.iterdir())


def test_mistakes_are_named_and_harm_nothing(cli, model, exported, frames, tmp_path):
    (other := tmp_path / "other.onnx").write_bytes(b"the user's own")
    (cut := tmp_path / "cut.onnx").write_bytes(exported.read_bytes()[:5000])
    newer = OnnxFile.read(exported)
    onnx.helper.set_model_props(newer.model, newer.metadata | {"format_version": "99"})
    newer.write(tmp_path / "newer.onnx")
    for arguments, message in [
        (["export", model, "-o", other], "in the way"),
        (["export", model, "-o", tmp_path], "not an .onnx file"),
        (["export", exported, "-o", tmp_path / "again.onnx"], "is a folder"),
        (["inspect", cut, frames], "damaged"),
        (["inspect", tmp_path / "newer.onnx", frames], "Upgrade flawsmith"),
        (["inspect", exported, frames, "--runtime", "tpu"], "onnxruntime, openvino"),
        (["inspect", model, frames, "--runtime", "openvino"], "Export it first"),
        (["classify", exported, frames], "Use it with inspect"),
        (["inspect", tmp_path / "lost.onnx", frames], "no such file"),
        (["classify", tmp_path / "lost.onnx", frames], "no such file"),
    ]:
        assert message in cli(*arguments, status=2).err
    assert other.read_bytes() == b"the user's own"


def test_the_cpp_example_reproduces_the_reference(program, exported, classifier, tmp_path):
    openvino, built = Path(find_spec("openvino").origin).parent, tmp_path / "reference"
    source, libraries = Path(__file__).parents[2] / "examples/reference.cpp", openvino / "libs"
    linking = *libraries.glob("libopenvino.so.*"), f"-Wl,-rpath,{libraries}"
    subprocess.run(
        [program("g++"), "-std=c++17", source, "-I", openvino / "include", *linking, "-o", built], check=True
    )
    case = shutil.copytree(exported.with_suffix(".reference") / "0", tmp_path / "case")
    printed = subprocess.check_output([built, exported, case], text=True)
    assert printed.startswith(json.loads((case / "answer.json").read_bytes())["verdict"] + ",")
    assert printed.count("as the reference") == 4

    np.save(case / "masks.npy", np.load(case / "masks.npy") + 0.5)
    assert subprocess.run([built, exported, case], capture_output=True).returncode == 1
    np.save(case / "pixels.npy", np.load(case / "pixels.npy") * 0)
    assert subprocess.run([built, exported, case], capture_output=True).stdout.startswith(b"cannot_inspect")
    named = flawsmith.export(classifier, tmp_path / "classifier.onnx")
    assert subprocess.check_output([built, named.file, named.reference / "0"]).count(b"as the reference") == 3


def test_neither_runtime_reports_home(exported, tmp_path):
    """The switches must be set at the moment of import, which is refused here if they are not."""
    script = f"""
import os, sys
class Watch:
    def find_spec(self, name, *_):
        switch = {{"onnxruntime": "ORT_DISABLE_TELEMETRY", "openvino": "OPENVINO_TELEMETRY_OPTOUT"}}.get(name)
        assert not switch or os.environ.get(switch) == "1", switch
sys.meta_path.insert(0, Watch())
import flawsmith
for runtime in {RUNTIMES}:
    flawsmith.Inspector.load(sys.argv[1], runtime)
import openvino_telemetry
assert openvino_telemetry.Telemetry().consent is False
"""
    plain = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name and name != "CI"}
    subprocess.run([sys.executable, "-c", script, exported], env=plain | {"HOME": str(tmp_path)}, check=True)
    assert not any(tmp_path.iterdir())
