"""`run` on Magnetic Tile's good training images alone, tested on the split's real defects.

python benchmarks/no_defects.py DATA OUT [--seeds 0 1 2]
"""

import argparse
from pathlib import Path

from sets import sides_of

import flawsmith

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
            report = flawsmith.run(good, out, test=sides.test, method="auto", describe=phrases)
            figures = report.with_synthetic.overall
            shown = (f"{name} {getattr(figures, name)}" for name in ("auroc", "frame_recall", "false_alarms"))
            print(f"split {seed}, {title}", *shown, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
