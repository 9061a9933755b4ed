"""Models of every released format must keep giving the answers that they gave then."""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from flawsmith.inspector.model import Inspector

RECORDS = sorted(Path(__file__).with_name("stored").glob("format-*.json"))


def wave(count, pitch):
    """Stands in for weights, which are too large to keep here, and depends on no random generator."""
    return np.sin(np.arange(1, count + 1) ** 2 % 10007 * pitch)


def restore(record, folder):
    weights = {}
    for index, (name, shape) in enumerate(record["tensors"].items()):
        values = wave(int(np.prod(shape)), 1 + index).reshape(shape)
        values = (
            values * 2 / np.sqrt(values[0].size)
            if len(shape) > 1
            else values / 4 + 0.3 * ("bias" not in name)
        )
        weights[name] = np.asarray(values, np.int64 if "num_batches" in name else np.float32)
    safetensors.numpy.save_file(weights, folder / "inspector.safetensors")
    (folder / "inspector.json").write_text(json.dumps(record["manifest"]))
    return Inspector.load(folder)


def strongest_findings(inspector):
    frame = (120 + 30 * wave(100 * 140, 0.5).reshape(100, 140)).astype(np.uint8)
    frame[30:60, 50:90] //= 3
    findings = inspector.inspect(frame, min_score=0).defects
    return [next(found for found in findings if (found.mask is None) == boxed) for boxed in (False, True)]


@pytest.mark.parametrize("path", RECORDS, ids=lambda path: path.stem)
def test_a_stored_model_gives_its_recorded_answers(path, tmp_path):
    record = json.loads(path.read_text())
    for found, (label, score, box) in zip(
        strongest_findings(restore(record, tmp_path)), record["answers"], strict=True
    ):
        assert (found.label, found.score) == (label, pytest.approx(score, abs=2e-4))
        assert found.box == pytest.approx(box, abs=1)
