"""Classifiers of every released format must keep giving the answers that they gave then."""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from stand_ins import frame, restore

from flawsmith import Classifier

RECORDS = sorted(Path(__file__).with_name("stored").glob("format-*.json"))


def scores(record, folder):
    restore(record, folder)
    (path,) = folder.glob("arrays-*")
    arrays = safetensors.numpy.load_file(path)
    safetensors.numpy.save_file(arrays | {"labels": np.array(record["labels"])}, path)
    return [answer.scores["a"] for answer in Classifier.load(folder).classify([frame(0.3), frame(0.9) // 3])]


@pytest.mark.parametrize("path", RECORDS, ids=lambda path: path.stem)
def test_a_stored_classifier_gives_its_recorded_scores(path, tmp_path):
    record = json.loads(path.read_text())
    assert scores(record, tmp_path) == pytest.approx(record["answers"], abs=2e-4)
