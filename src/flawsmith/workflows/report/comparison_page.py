"""A comparison's picture sheet, and the page that holds it with the table."""

import base64
from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np

from flawsmith.core.dataset import Defect, Sample
from flawsmith.core.images import Pixels, write_file, write_image
from flawsmith.core.intensity import as_colour, as_shares
from flawsmith.data import load_dataset
from flawsmith.data.shots import Shot
from flawsmith.workflows.report.pictures import first_of_class
from flawsmith.workflows.report.ranking import Comparison
from flawsmith.workflows.report.templates import template
from flawsmith.workflows.trials import Contest

SIDE, CAPTION_WIDTH, GAP = 88, 150, 8
COLUMNS, MOST_CLASSES = 18, 18
MARK = (34, 211, 238)


def write_comparison_page(folder: Path, comparison: Comparison, contest: Contest) -> None:
    classes, bits = [*comparison.train.defects, *contest.unseen][:MOST_CLASSES], contest.trainer.view.bits
    rows = [sheet_row("real", contest.sides.train.samples, classes, bits)]
    for row in comparison.methods:
        if row.synthetic:
            rows.append(
                sheet_row(row.method, load_dataset(contest.folder / row.synthetic).samples, classes, bits)
            )
    write_image(folder / "sheet.png", np.vstack(rows))
    sheet = base64.b64encode((folder / "sheet.png").read_bytes()).decode()
    page = template("comparison.html").render(
        comparison=comparison, classes=classes, sheet=sheet, indent=100 * CAPTION_WIDTH / rows[0].shape[1]
    )
    write_file(folder / "comparison.html", page.encode())


def sheet_row(caption: str, samples: Sequence[Sample], classes: Iterable[str], bits: int) -> Pixels:
    classes = list(classes)
    each = min(COLUMNS // len(classes), 6)
    row = np.full((SIDE + 2, CAPTION_WIDTH + len(classes) * (each * (SIDE + 2) + GAP), 3), 255, np.uint8)
    for line, part in enumerate(caption.replace("+", "+ ").split()[:5]):
        cv2.putText(row, part, (4, 20 + 16 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
    for number, label in enumerate(classes):
        for column, (sample, defect) in enumerate(first_of_class(label, samples, each)):
            crop = marked_crop(sample, defect, bits)
            left = CAPTION_WIDTH + (number * each + column) * (SIDE + 2) + number * GAP
            row[: crop.shape[0], left : left + crop.shape[1]] = crop
    return row


def marked_crop(sample: Sample, defect: Defect, bits: int) -> Pixels:
    """With a dot at each corner of its box, which hides less than an outline."""
    shot = Shot.around(sample, defect.box, defect.label)
    shares = as_colour(as_shares(shot.pixels(), bits))
    zoom = SIDE / max(shares.shape[:2])
    size = [max(round(length * zoom), 1) for length in shares.shape[1::-1]]
    crop = cv2.resize(shares, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
    crop = np.rint(crop * 255).astype(np.uint8)
    x0, y0, x1, y1 = ((np.array(defect.box) - np.tile(shot.box[:2], 2)) * zoom).astype(int).tolist()
    for corner in ((x0 - 2, y0 - 2), (x1 + 1, y0 - 2), (x0 - 2, y1 + 1), (x1 + 1, y1 + 1)):
        cv2.circle(crop, np.clip(corner, 0, np.subtract(size, 1)).tolist(), 1, MARK, -1)
    return crop
