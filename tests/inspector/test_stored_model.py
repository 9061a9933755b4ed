"""Models of every released format must keep giving the answers that they gave then."""

import json
from pathlib import Path

import numpy as np
import pytest
from stand_ins import wave, write_weights

from flawsmith.inspector.model import Inspector

RECORDS = sorted(Path(__file__).with_name("stored").glob("format-*.json"))


def restore(record, folder):
    write_weights(record["tensors"], folder / "inspector.safetensors", record.get("strength", 2))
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
