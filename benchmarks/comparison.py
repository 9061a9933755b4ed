"""`compare` with every method on split 0, at budgets that two cores can afford.

python benchmarks/comparison.py DATA OUT magnetic-tile|neu-det [--methods NAMES]
"""

import argparse
from pathlib import Path

from sets import groups_file, split_file

import flawsmith
from flawsmith.generators.methods import BASE, METHODS, mixture_named
from flawsmith.workflows.comparison import contenders

BUDGETS = {"magnetic-tile": (400, 40), "neu-det": (200, 20)}
"""The inspector's steps, and the synthetic images of each class."""
FIT_STEPS = {method.name: 300 for method in METHODS if method.needs == BASE} | {"ddpm": 1000}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("name", choices=BUDGETS)
    parser.add_argument("--methods", default="all")
    parser.add_argument("--workers", type=int)
    given = parser.parse_args()
    steps, per_class = BUDGETS[given.name]
    used = {method for name in contenders(given.methods) for method in mixture_named(name)}
    comparison = flawsmith.compare(
        given.data / given.name, given.out / f"comparison-{given.name}", given.methods,
        split=split_file(given.data, given.name), groups=groups_file(given.data, given.name),
        base="compact" if any(method.needs == BASE for method in used) else None,
        settings={f"{m.name}.steps": FIT_STEPS[m.name] for m in used if m.name in FIT_STEPS},
        per_class=per_class, training=flawsmith.Training(steps), workers=given.workers,
    )  # fmt: skip
    for row in comparison.methods:  # other work on the machine does not stretch processor time
        row.cost = row.processor_cost
    header, rows = comparison.table()
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
