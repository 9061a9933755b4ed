"""The benchmark splits."""

from pathlib import Path

import flawsmith
from flawsmith.data import Split, split_dataset

SHOTS = {"neu-det": 20, "magnetic-tile": 5, "ball-screws": 5}


def split_file(data: Path, name: str, seed: int = 0) -> Path:
    return data / "splits" / f"{name}-{SHOTS[name]}shot-{seed}.csv"


def groups_file(data: Path, name: str) -> Path | None:
    return groups if (groups := data / "groups" / f"{name}.csv").exists() else None


def options_of(data: Path, name: str, seed: int = 0) -> list[object]:
    """For the command line."""
    groups = groups_file(data, name)
    return [
        "--split",
        split_file(data, name, seed),
        "--unlabelled-is-good",
        *(["--groups", groups] if groups else []),
    ]


def sides_of(data: Path, name: str, seed: int = 0) -> Split:
    dataset = flawsmith.load_dataset(data / name, unlabelled_is_good=True)
    return split_dataset(dataset, split=split_file(data, name, seed), groups=groups_file(data, name))


def compact_base(data: Path, out: Path, name: str, steps: int | None = None) -> Path:
    """Pretrained on the training and unlabelled images of split 0, once."""
    if not ((base := out / f"base-{name}-{steps or 'default'}") / "model_index.json").exists():
        flawsmith.pretrain(data / name, base, split=split_file(data, name), steps=steps)
    return base
