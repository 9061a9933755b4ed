"""How well trained models measure gauges and the demo's defects, and how often real frames count as drift.

python benchmarks/measuring.py DATA DEMO
"""

import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from sets import SHOTS, sides_of

import flawsmith
from flawsmith.core.dataset import Dataset, Defect, Sample, boxes_of
from flawsmith.core.geometry import box_ious
from flawsmith.generators.steel import render_steel
from flawsmith.inspector.view import View
from flawsmith.line.sizes import Piece, size_of
from flawsmith.line.station import Pitch

PITCH, TAUGHT, MEASURED = Pitch(x=0.05, y=0.08), 20, 100


def gauge(number: int) -> tuple[Sample, list[float]]:
    """A dark bar or oval on steel, a little out of focus; and its length, width, area, x and y in mm."""
    rng, steel = np.random.default_rng(number), render_steel(f"{number}.png", None, 0)
    length, width, x, y, turn = rng.uniform((4, 1.7, 5.5, 7, 0), (8, 3, 9, 11, np.pi))
    rows, columns = np.mgrid[: steel.height, : steel.width] + 0.5
    place = (columns * PITCH.x - x + 1j * (rows * PITCH.y - y)) * np.exp(-1j * turn)
    label, norm, share = (("bar", np.inf, 1), ("oval", 2, np.pi / 4))[number % 2]
    mask = np.linalg.norm([2 * place.real / length, 2 * place.imag / width], norm, axis=0) < 1
    pixels = steel.pixels() * (1 - 0.5 * cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 0.8))
    sample = Sample(steel.name, pixels.astype(np.uint8), *mask.shape[::-1], (Defect.from_mask(label, mask),))
    return sample, [length, width, share * length * width, x, y]


def gauges() -> None:
    with TemporaryDirectory() as folder:
        taught = Dataset(tuple(gauge(number)[0] for number in range(TAUGHT)), ("bar", "oval"))
        inspector = flawsmith.train(taught, folder, training=flawsmith.Training(steps=300))
    shares, shifts = [], []
    for sample, truth in map(gauge, range(TAUGHT, TAUGHT + MEASURED)):
        size = size_of([Piece(inspector.inspect(sample.pixels()).defects[0])], PITCH)
        shares.append(np.divide([size.length, size.width, size.area], truth[:3]) - 1)
        shifts.append(np.hypot(size.x - truth[3], size.y - truth[4]))
    for name, errors in zip(("length", "width", "area"), np.transpose(shares), strict=True):
        print(
            f"Gauges' {name}: median error {np.median(abs(errors)):.1%}, worst {abs(errors).max():.1%}, "
            f"bias {errors.mean():+.1%}; {np.sum(abs(errors) <= 0.05)} of {MEASURED} within 5%"
        )
    print(f"Gauges' centres: at worst {max(shifts):.3f} mm off")


def sizes(demo: Path) -> None:
    inspector, errors = flawsmith.Inspector.load(demo / "model"), defaultdict(list)
    for sample in flawsmith.load_dataset(demo / "data"):
        if sample.name.startswith("test/") and sample.defects:
            found = inspector.inspect(sample.source).defects
            if found and (ious := box_ious(boxes_of(sample.defects), boxes_of(found))[0]).max() > 0:
                ours, truth = (size_of([Piece(d)], None) for d in (found[ious.argmax()], sample.defects[0]))
                ratios = ours.length / truth.length, ours.width / truth.width, ours.area / truth.area
                errors[sample.defects[0].label].append([*np.abs(np.subtract(ratios, 1)), truth.width])
    for label, rows in errors.items():
        length, width, area, across = np.median(rows, axis=0)
        print(f"{label}, {len(rows)} found, {across:.0f} px wide: {length:.0%}, {width:.0%}, {area:.0%}")


def drift(data: Path, name: str) -> None:
    sides = sides_of(data, name)
    view, frames = View.fit(sides.train, ()), [sample.pixels() for sample in sides.test]
    shares = [
        np.mean([bool(view.drift((frame * light).clip(0, 255).astype(np.uint8))) for frame in frames])
        for light in (1.0, 0.5, 2.0)
    ]
    print(
        f"{name}: flagged as they are, at half the light, at double: {', '.join(f'{s:.1%}' for s in shares)}"
    )


if __name__ == "__main__":
    gauges()
    sizes(Path(sys.argv[2]))
    for name in SHOTS:
        drift(Path(sys.argv[1]), name)
