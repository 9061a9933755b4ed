"""What a learned painter must deliver, shown with painters whose work is known."""

import numpy as np
import pytest

from flawsmith import Controls, FlawsmithError, Generator, Request
from flawsmith.generators.generator import LEARNED_TRIES
from flawsmith.generators.layers import blur
from flawsmith.generators.transplant import transplant
from flawsmith.workflows.generation import write_synthetic


def more_surface(shape, spot, contrast, rng):
    smooth = blur(spot.background)
    return smooth + np.flip(spot.background - smooth)


def learned(steel, painter):
    generator = Generator(steel, "stableidg")
    generator.painter = painter
    return generator


def test_new_grain_alone_is_no_defect(steel, tmp_path):
    generator = learned(steel, more_surface)
    outcome = generator.make(Request("pit", 0))
    assert outcome.sample is None
    assert outcome.rejected["no defect"] + outcome.rejected["invisible"] == LEARNED_TRIES
    with pytest.raises(FlawsmithError, match="more --steps"):
        write_synthetic(generator, tmp_path, ["pit"], 2, Controls(), 0)


@pytest.mark.parametrize("contrast", [1, 0.3])
def test_a_true_defect_is_kept_even_when_it_is_wanted_faint(steel, contrast):
    generator = learned(steel, transplant)
    outcomes = [
        generator.make(Request("pit", seed, controls=Controls(contrast=contrast))) for seed in range(10)
    ]
    assert all(outcome.sample for outcome in outcomes)
    assert sum(outcome.rejected["no defect"] for outcome in outcomes) <= 3
