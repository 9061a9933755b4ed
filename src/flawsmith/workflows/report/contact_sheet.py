"""The page that `check` writes: the labels as they were read, and the images behind its findings."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from flawsmith.core.dataset import Dataset, Defect, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.intensity import used_bits
from flawsmith.data import Audit
from flawsmith.workflows.report.pictures import Picture, close_up
from flawsmith.workflows.report.templates import template

PER_CLASS, PER_FINDING, PER_ROW = 21, 6, 7
MOST_CLASSES = 60


def render_contact_sheet(dataset: Dataset, audit: Audit) -> str:
    """Of a size that does not grow with the dataset."""
    bits = 8
    for sample in _spread(dataset.samples, PER_CLASS) if 16 in audit.depths else ():
        with suppress(FlawsmithError):
            bits = max(bits, used_bits(sample.pixels()))

    def pictures(shown: Sequence[tuple[Sample, Defect | None]]) -> list[Picture]:
        found = []
        for sample, defect in shown:
            box = defect.box if defect else (0, 0, sample.width, sample.height)
            caption = f"{box[2] - box[0]:.0f} × {box[3] - box[1]:.0f}" if defect else _state(sample)
            with suppress(FlawsmithError):  # the audit has named it
                outlined = [defect] if defect else sample.defects
                found.append(close_up(sample.pixels(), bits, box, outlined, (), caption, sample.name))
        return found

    def frames(names: Sequence[str]) -> list[Picture]:
        return pictures([(by_name[name], None) for name in names[:PER_ROW]])

    by_name, by_class = {sample.name: sample for sample in dataset}, defaultdict(list)
    for sample in dataset:
        for defect in sample.defects:
            by_class[defect.label].append((sample, defect))
    galleries = [
        (name, pictures(_spread(sorted(by_class[name], key=lambda found: found[1].area), PER_CLASS)))
        for name in list(audit.classes)[:MOST_CLASSES]
    ]
    plain = {"Good": [s for s in dataset if s.good], "Unlabelled": [s for s in dataset if not s.labelled]}
    findings = {
        "Conflicting labels": [(c.reason, c.images) for c in audit.conflicts],
        "Leaks between the sides": [("", [leak.image, leak.twin]) for leak in audit.leaks],
        "Near-duplicates": [("", names) for names in audit.near_duplicates],
    }
    return template("contact_sheet.html").render(
        audit=audit,
        name=dataset.root.name if dataset.root else "dataset",
        galleries=galleries,
        plain={
            title: pictures([(s, None) for s in _spread(own, 2 * PER_ROW)]) for title, own in plain.items()
        },
        findings={
            title: (len(cases), [(reason, frames(names)) for reason, names in _spread(cases, PER_FINDING)])
            for title, cases in findings.items()
        },
    )


def _state(sample: Sample) -> str:
    labels = ", ".join(dict.fromkeys(defect.label for defect in sample.defects))
    return labels or ("good" if sample.good else "unlabelled")


def _spread[Item](items: Sequence[Item], most: int) -> list[Item]:
    """Evenly from the first to the last."""
    return [items[index] for index in np.linspace(0, len(items) - 1, min(most, len(items))).astype(int)]
