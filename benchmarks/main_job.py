"""`flawsmith run` with its defaults on the benchmark splits: accuracy, time and peak memory.

    python benchmarks/main_job.py DATA OUT [--sets NAME ...] [--seeds 0 1 2]

Runs that are already finished in OUT are not repeated. Needs Linux, for the memory figure.
"""

import argparse
import json
import statistics
from pathlib import Path

from cost import cost_of
from sets import options_of

SETS = {
    "neu-det": ["map50", "map50_95", "recall"],
    "magnetic-tile": ["iou", "map50", "auroc", "missed_frames", "frame_recall", "false_alarms"],
    "ball-screws": ["auroc", "iou", "map50", "missed_frames", "frame_recall", "false_alarms"],
}


def measured(*arguments: object) -> dict[str, float]:
    cost = cost_of(*arguments)
    return {"minutes": cost.seconds / 60, "gigabytes": cost.peak_bytes / 1e9}


def result_of(out: Path, *arguments: object) -> dict:
    cost = out.with_suffix(".json")
    if not cost.exists():
        cost.write_text(json.dumps(measured(*arguments, "-o", out)))
    return json.loads((out / "report.json").read_bytes()) | json.loads(cost.read_bytes())


def run(data: Path, out: Path, name: str, seed: int) -> dict:
    return result_of(out / f"{name}-{seed}", "run", data / name, *options_of(data, name, seed))


def summary(values: list[float]) -> str:
    return f"{statistics.mean(values):.3f} ({', '.join(f'{value:.3f}' for value in values)})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--sets", nargs="+", choices=[*SETS, "demo"], default=[*SETS, "demo"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    given = parser.parse_args()
    for name in given.sets:
        if name == "demo":
            results = [result_of(given.out / "demo", "demo")]
        else:
            results = [run(given.data, given.out, name, seed) for seed in given.seeds]
            for figure in SETS[name]:
                arms = (
                    [r[arm]["overall"][figure]["value"] for r in results]
                    for arm in ("control", "with_synthetic")
                )
                print("|", " | ".join([name, figure, *map(summary, arms)]), "|")
        minutes, gigabytes = (max(result[key] for result in results) for key in ("minutes", "gigabytes"))
        verdicts = ", ".join(result["verdict"]["outcome"] for result in results)
        print(f"{name}: at most {minutes:.1f} min and {gigabytes:.1f} GB; {verdicts}", flush=True)


if __name__ == "__main__":
    main()
