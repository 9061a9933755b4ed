"""Generators and bases of every released format must keep drawing what they drew then."""

import json
from pathlib import Path

import numpy as np
import pytest
from stand_ins import frame, restore

import flawsmith
from flawsmith.core.images import write_image
from flawsmith.generators.shapes import drawn_shape
from flawsmith.generators.spot import Spot

RECORDS = sorted(Path(__file__).with_name("stored").glob("format-*.json"))


def painted(record, folder):
    restore(record, folder)
    write_image(folder / "examples" / "000000.png", frame(0.5))
    generator = flawsmith.load_generator(folder)
    shape = drawn_shape(generator.exemplars["pit"][0], np.ones((12, 20), bool))
    spot = Spot(frame(0.7), 255, (slice(30, 50), slice(2, 30)))
    return generator.painter(shape, spot, 1, np.random.default_rng(0))[6:14:3, 6:22:5].ravel()


@pytest.mark.parametrize("path", RECORDS, ids=lambda path: path.stem)
def test_a_stored_generator_paints_its_recorded_pixels(path, tmp_path):
    record = json.loads(path.read_text())
    assert painted(record, tmp_path) == pytest.approx(record["answers"], abs=2e-3)
