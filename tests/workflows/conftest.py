from dataclasses import replace

import pytest
from plates import BOXED, OUTLINED, plate

from flawsmith.data import write_coco, write_sample
from flawsmith.generators.steel import render_steel

NAMES = {"pit": "<b>x</b>", "scale": "../=1+1 긁힘 [red]"}
"""Class names that would do harm if they were not kept as text."""


@pytest.fixture(scope="session")
def write_plant():
    def write(folder, test_seed=0):
        """A COCO set with a split file. `test_seed` changes the test images and nothing else."""
        samples, rows = [], ["image,split"]
        for side, seed in (("train", 0), ("test", test_seed)):
            for number, label in enumerate([*NAMES] * 3 + [None] * 6):
                sample = render_steel(f"{side}/{number}.png", label, seed)
                defects = tuple(replace(defect, label=NAMES[label]) for defect in sample.defects)
                samples.append(write_sample(folder, replace(sample, defects=defects)))
                rows.append(f"{sample.name},{side}")
        write_coco(folder, samples, list(NAMES.values()))
        (folder / "split.csv").write_text("\n".join(rows))
        return folder

    return write


@pytest.fixture(scope="session")
def plant(write_plant, tmp_path_factory):
    return write_plant(tmp_path_factory.mktemp("plant") / "강판 images")


@pytest.fixture(scope="session")
def finished(plant, brief, tmp_path_factory):
    """The folder of a run."""
    import flawsmith

    out = tmp_path_factory.mktemp("run")
    flawsmith.run(plant, out, split=plant / "split.csv", per_class=8, training=brief)
    return out


@pytest.fixture(scope="session")
def small_plant(tmp_path_factory):
    """As few and as small images as the main job can do with."""
    folder, samples, rows = tmp_path_factory.mktemp("small"), [], ["image,split"]
    for number, side in enumerate(["train"] * 6 + ["test"] * 2):
        samples.append(write_sample(folder, plate(number, defective=number in (0, 1, 6))))
        rows.append(f"{number}.png,{side}")
    write_coco(folder, samples, [OUTLINED, BOXED])
    (folder / "split.csv").write_text("\n".join(rows))
    return folder
