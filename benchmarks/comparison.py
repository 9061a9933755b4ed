"""`compare` with every method on split 0, at budgets that two cores can afford.

python benchmarks/comparison.py DATA OUT magnetic-tile|neu-det [--methods NAMES] [--workers N]
"""

import argparse
from pathlib import Path

from sets import compact_base, groups_file, split_file

import flawsmith
from flawsmith.generators.methods import BASE, METHODS, mixture_named
from flawsmith.workflows.comparison import contenders

INSPECTOR_STEPS, PER_CLASS, BASE_STEPS = 400, 40, 1600
FIT_STEPS = {method.name: 300 for method in METHODS if method.needs == BASE} | {"ddpm": 1000}
EXTRACTOR = "convnext_atto.d2_in1k"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("name", choices=["magnetic-tile", "neu-det"])
    parser.add_argument("--methods", default="all")
    parser.add_argument("--workers", type=int)
    given = parser.parse_args()
    split, groups = split_file(given.data, given.name), groups_file(given.data, given.name)
    used = {method for name in contenders(given.methods) for method in mixture_named(name)}
    needs_base = any(method.needs == BASE for method in used)
    base = compact_base(given.data, given.out, given.name, BASE_STEPS) if needs_base else None
    comparison = flawsmith.compare(
        given.data / given.name, given.out / f"comparison-{given.name}", given.methods,
        split=split, groups=groups, base=base,
        settings={f"{m.name}.steps": FIT_STEPS[m.name] for m in used if m.name in FIT_STEPS},
        per_class=PER_CLASS, training=flawsmith.Training(INSPECTOR_STEPS), extractor=EXTRACTOR,
        workers=given.workers,
    )  # fmt: skip
    for row in comparison.methods:  # other work on the machine does not stretch processor time
        row.cost = row.processor_cost
    header, rows = comparison.table()
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
