"""`compare` with every method on split 0, less its unlabelled images.

python benchmarks/comparison.py DATA OUT magnetic-tile|neu-det [--methods NAMES] [--workers N]
"""

import argparse
from pathlib import Path

from sets import sides_of

import flawsmith
from flawsmith.generators.methods import BASE, mixture_named
from flawsmith.workflows.comparison import contenders

PER_CLASS = 40
EXTRACTOR = "convnext_atto.d2_in1k"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("name", choices=["magnetic-tile", "neu-det"])
    parser.add_argument("--methods", default="all")
    parser.add_argument("--workers", type=int)
    given = parser.parse_args()
    sides = sides_of(given.data, given.name)
    used = {method for name in contenders(given.methods) for method in mixture_named(name)}
    comparison = flawsmith.compare(
        sides.train, given.out / f"comparison-{given.name}", given.methods, test=sides.test,
        base="compact" if any(method.needs == BASE for method in used) else None,
        per_class=PER_CLASS, extractor=EXTRACTOR, workers=given.workers,
    )  # fmt: skip
    header, rows = comparison.table()
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
