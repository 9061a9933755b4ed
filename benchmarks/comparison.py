"""`compare` with every method on split 0, at budgets that two cores can afford.

python benchmarks/comparison.py DATA OUT magnetic-tile|neu-det [--methods NAMES] [--workers N]
"""

import argparse
from pathlib import Path

from sets import groups_file, split_file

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
    data, base = given.data / given.name, given.out / f"short-base-{given.name}"
    split, groups = split_file(given.data, given.name), groups_file(given.data, given.name)
    used = {method for name in contenders(given.methods) for method in mixture_named(name)}
    needs_base = any(method.needs == BASE for method in used)
    if needs_base and not (base / "model_index.json").exists():
        flawsmith.pretrain(data, base, split=split, steps=BASE_STEPS)
    comparison = flawsmith.compare(
        data, given.out / f"comparison-{given.name}", given.methods, split=split, groups=groups,
        base=base if needs_base else None,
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
