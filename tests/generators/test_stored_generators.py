"""GANs and drawn generators of every released format must keep making what they made then."""

import json
from pathlib import Path

import numpy as np
import pytest
from stand_ins import frame, restore

import flawsmith
from flawsmith.core.images import write_image

RECORDS = sorted(Path(__file__).with_name("stored").glob("format-*.json"))


def painted(record, folder):
    restore(record, folder)
    write_image(folder / "examples" / "000000.png", frame(0.5))
    write_image(folder / "examples" / "000001.png", frame(0.7))
    generator = flawsmith.load_generator(folder)
    if hasattr(generator.painter, "invent"):  # the stand-in weights alone would give an empty mask
        generator.painter.network.means[:, -1] += 0.5
    samples = [generator.make(flawsmith.Request(label, 0)).sample for label in generator.classes]
    return [[*d.box, d.area, *s.pixels()[d.window].diagonal()[3:9]] for s in samples for d in s.own_defects]


@pytest.mark.parametrize("path", RECORDS, ids=lambda path: path.stem)
def test_a_stored_generator_paints_its_recorded_defects(path, tmp_path, any_paint_will_do):
    record = json.loads(path.read_text())
    assert np.array(painted(record, tmp_path)) == pytest.approx(np.array(record["answers"]), abs=1)
