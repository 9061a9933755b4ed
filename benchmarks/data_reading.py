"""Times the reading of NEU-DET's labels against supervision's loader: data_reading.py DATA"""

import statistics
import sys
import time
from pathlib import Path

import numpy as np
import supervision as sv

from flawsmith.data import load_dataset

ROUNDS = 7


def main(root: Path) -> None:
    def ours():
        return load_dataset(root)

    def theirs():
        return sv.DetectionDataset.from_pascal_voc(str(root / "IMAGES"), str(root / "ANNOTATIONS"))

    dataset, peer = ours(), theirs()  # also fills the file cache for both
    for sample in dataset:
        found = peer.annotations[str(sample.source)]
        assert [peer.classes[number] for number in found.class_id] == [d.label for d in sample.defects]
        assert np.array_equal(found.xyxy, [defect.box for defect in sample.defects])
    print(f"Both read the same {sum(len(s.defects) for s in dataset):,} boxes in {len(dataset):,} images.")

    seconds = {ours: [], theirs: []}
    for _ in range(ROUNDS):
        for read, times in seconds.items():
            started = time.perf_counter()
            read()
            times.append(time.perf_counter() - started)
    mine, other = map(statistics.median, seconds.values())
    print(f"flawsmith {mine:.3f} s, supervision {sv.__version__} {other:.3f} s: {other / mine:.2f}×")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve() / "neu-det")
