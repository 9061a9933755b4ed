"""Runs when FLAWSMITH_DATA names the folder of public datasets."""

import os
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from flawsmith.data import assign_groups, load_dataset

DATA = Path(os.environ.get("FLAWSMITH_DATA", ""))
pytestmark = pytest.mark.skipif(not os.environ.get("FLAWSMITH_DATA"), reason="FLAWSMITH_DATA is not set")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("neu-det", ("voc", 1800, 0, 0, 4189)),
        ("magnetic-tile", ("masks", 1344, 952, 4, 462)),
        ("ball-screws", ("labelme", 270, 0, 189, 89)),
        ("exports/index-masks", ("masks", 34, 0, 0, 99)),
        ("exports/roboflow-coco", ("coco", 30, 0, 0, 91)),
        ("exports/roboflow-yolo", ("yolo", 78, 3, 0, 75)),
        ("exports/yolo-moved", ("yolo", 42, 0, 0, 102)),
    ],
)
def test_format_images_good_unlabelled_and_defects(name, expected):
    dataset = load_dataset(DATA / name)
    counts = [(sample.good, not sample.labelled, len(sample.defects)) for sample in dataset]
    assert (dataset.format, len(dataset), *map(sum, zip(*counts, strict=True))) == expected


def test_exposures_of_a_defective_tile_are_found_without_the_groups_file():
    dataset = load_dataset(DATA / "magnetic-tile")
    listed = assign_groups(dataset, DATA / "groups/magnetic-tile.csv")
    # A listed group may hold several tiles. One tile is a run of rising exposure numbers in one folder.
    shots = sorted(
        (given.group, found.name.split("/")[0], *map(int, re.findall(r"\d+", found.name)[::-1]), found.group)
        for given, found in zip(listed, assign_groups(dataset), strict=True)
        if found.defects
    )
    tiles, tile, last = defaultdict(list), 0, None
    for group, folder, _, exposure, found_group in shots:
        tile += last is None or last[:2] != (group, folder) or exposure <= last[2]
        tiles[tile].append(found_group)
        last = group, folder, exposure
    together = sum(len(groups) for groups in tiles.values() if len(set(groups)) == 1)
    print(f"{together} of {len(shots)} defective images share a group with all their other exposures")
    assert together >= 0.95 * len(shots)


@pytest.mark.parametrize("name", ["neu-det", "magnetic-tile", "ball-screws"])
def test_found_groups_do_not_lump_a_set(name):
    sizes = Counter(sample.group for sample in assign_groups(load_dataset(DATA / name)))
    print(f"{name}: {len(sizes)} groups, the largest of {max(sizes.values())} images")
    assert max(sizes.values()) < 0.05 * sizes.total()
