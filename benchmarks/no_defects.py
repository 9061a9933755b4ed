"""An inspector from Magnetic Tile's good training images alone, tested on the split's real defects.

    python benchmarks/no_defects.py DATA OUT [--seeds 0 1 2]

These are the steps of `run --method parametric`, less its control, which would have nothing to learn.
"""

import argparse
from pathlib import Path

from sets import sides_of

import flawsmith
from flawsmith.generators.methods import SURFACE_KINDS
from flawsmith.inspector.calibration import set_aside
from flawsmith.workflows.generation import images_per_class

DESCRIBED = [
    "MT_Blowhole=sharp dark pits",
    "MT_Break=small chips",
    "MT_Crack=cracks",
    "MT_Fray=large sharp smooth dark patches",
    "MT_Uneven=horizontal bands",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    given = parser.parse_args()
    for seed in given.seeds:
        sides = sides_of(given.data, "magnetic-tile", seed)
        good = sides.train.with_samples(sample for sample in sides.train if sample.good)
        for title, phrases in {"undescribed": [], "described": DESCRIBED}.items():
            out = given.out / f"{title}-{seed}"
            made = out / "synthetic"
            per_class = images_per_class(len(phrases or SURFACE_KINDS))
            flawsmith.generate(
                set_aside(good)[0], made, per_class, method="parametric", describe=phrases,
                controls=flawsmith.Controls(mix_classes=True),
            )  # fmt: skip
            figures = flawsmith.evaluate(
                flawsmith.train(good, out / "model", synthetic=made), sides.test
            ).overall
            shown = (f"{name} {getattr(figures, name)}" for name in ("auroc", "frame_recall", "false_alarms"))
            print(f"split {seed}, {title}", *shown, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
