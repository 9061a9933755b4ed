"""`run --method auto` on Magnetic Tile's good training images alone, tested on each split's real defects.

python benchmarks/no_defects.py DATA OUT [--seeds 0 1 2]
"""

import argparse
from pathlib import Path

from sets import sides_of

import flawsmith


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    given = parser.parse_args()
    for seed in given.seeds:
        sides = sides_of(given.data, "magnetic-tile", seed)
        good = sides.train.with_samples(sample for sample in sides.train if sample.good)
        report = flawsmith.run(good, given.out / f"no-defects-{seed}", test=sides.test, method="auto")
        figures = report.with_synthetic.overall
        print(
            f"split {seed}",
            *(f"{name} {getattr(figures, name)}" for name in ("auroc", "frame_recall", "false_alarms")),
            sep=" | ",
            flush=True,
        )


if __name__ == "__main__":
    main()
