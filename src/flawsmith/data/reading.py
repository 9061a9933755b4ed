"""What every format's reader shares: collecting samples, problems and notes into a Dataset."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from flawsmith.core.dataset import Dataset, Provenance, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.data.canvas import STROKE_WIDTH, Canvas
from flawsmith.data.folder import Folder, likeness
from flawsmith.data.listings import Lead, leads
from flawsmith.data.provenance import Mark, with_listed_provenance
from flawsmith.data.text import counted, parse_json, some_of, tidy

LEFT_OUT = "is left out"
NO_LABELS = "No labels were found"

Draw = Callable[[Path, Canvas], None]


class Entry(NamedTuple):
    """An image as a listing names it."""

    file_name: str
    draw: Draw | None
    """None if nobody has judged it."""
    group: str | None = None
    provenance: Provenance | None = None


class Reading:
    """A dataset while it is being read."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.problems: list[str] = []
        self.notes: list[str] = []
        self.listed_classes: list[str] = []
        self._samples: dict[Path, Sample | None] = {}
        self._label_errors: list[FlawsmithError] = []
        self.unjudged: list[Path] = []
        self._orphans: list[str] = []
        self._clipped = 0
        self._stroked = False

    def has(self, image: Path) -> bool:
        return image in self._samples

    def canvas(self, image: Path) -> Canvas | None:
        """None for an unreadable image, which is named and left out."""
        try:
            return Canvas(image)
        except FlawsmithError as error:
            self.problems.append(left_out(self.folder.name_of(image), error))
            self._samples[image] = None
            return None

    def keep(
        self,
        canvas: Canvas,
        *,
        labelled: bool = True,
        group: str | None = None,
        provenance: Provenance | None = None,
    ) -> None:
        name = self.folder.name_of(canvas.image)
        defects = canvas.defects() if labelled else ()
        # An image whose only defect could not be read is not known to be good.
        labelled = labelled and bool(defects or not canvas.problems)
        self.problems += (f"{name}: {problem}." for problem in canvas.problems)
        self._clipped += canvas.clipped
        self._stroked |= canvas.stroked
        sample = Sample(name, canvas.image, *canvas.size, defects, labelled, group, provenance)
        if canvas.note and not provenance:
            sample = parse_json(canvas.note, Mark, canvas.image).applied_to(sample)
        self._samples[canvas.image] = sample

    def draw(
        self,
        image: Path,
        file: Path,
        draw: Draw,
        group: str | None = None,
        provenance: Provenance | None = None,
    ) -> None:
        """Adds an image with the labels that `draw` reads. Faulty labels leave it unlabelled."""
        if (canvas := self.canvas(image)) is None:
            return
        try:
            draw(file, canvas)
        except (FlawsmithError, ValueError) as error:
            fault = error if isinstance(error, FlawsmithError) else FlawsmithError(str(error), file=file)
            self._label_errors.append(fault)
            named = FlawsmithError(fault.cause, file=self.folder.name_of(file), fix=fault.fix)
            self.problems.append(f"{named}. For now, {self.folder.name_of(image)} is unlabelled.")
            self.keep(canvas, labelled=False, group=group, provenance=provenance)
        else:
            self.keep(canvas, group=group, provenance=provenance)

    def draw_each(self, files: list[Path], draw: Draw) -> None:
        """Reads a format that has one label file for each image."""
        pairs = self.folder.pair(files)
        for image, (file, *rivals) in pairs.items():
            if rivals:
                cause = f"it has two label files, {file} and {rivals[0]}"
                raise FlawsmithError(cause, file=image, fix="Give the folder of the right one as the dataset")
            self.draw(image, file, draw)
        self.report_orphans(files, pairs)

    def draw_listed(self, listings: Mapping[Path, Sequence[Entry]]) -> dict[Path, list[Path]]:
        """Reads the files that each list many images, and returns the images that each has labelled."""
        located = {
            listing: leads(self.folder, listing, (entry.file_name for entry in entries))
            for listing, entries in listings.items()
        }
        # An entry whose image is gone may lead to a namesake, which must keep its own labels.
        fittest: dict[Path, Lead] = {}
        for lead in (lead for found in located.values() for lead in found.values()):
            known = fittest.setdefault(lead.image, lead)
            if known is not lead and likeness(*lead) > likeness(*known):
                fittest[lead.image] = lead
        return {
            listing: self._draw_entries(listing, entries, located[listing], fittest)
            for listing, entries in listings.items()
        }

    def _draw_entries(
        self, listing: Path, entries: Sequence[Entry], located: dict[str, Lead], fittest: dict[Path, Lead]
    ) -> list[Path]:
        found, missing, repeated = [], [], []
        for file_name, draw, group, provenance in entries:
            if (lead := located.get(file_name)) is None:
                missing.append(file_name.lstrip("/"))
            elif draw is None:
                self.unjudged.append(lead.image)
            elif self.has(lead.image) or likeness(*lead) < likeness(*fittest[lead.image]):
                repeated.append(file_name.lstrip("/"))
            else:
                self.draw(lead.image, listing, draw, group, provenance)
                found.append(lead.image)
        name = self.folder.name_of(listing)
        self._orphans += (f"{name}: {file_name}" for file_name in missing)
        if missing:
            self.problems.append(
                f"{name}: {counted(len(missing), 'image')} listed but not found: {some_of(missing)}."
            )
        if repeated:
            self.problems.append(
                f"{name}: {counted(len(repeated), 'image')} passed over, since another entry fits the same "
                f"file as well or better: {some_of(repeated)}. Remove the stale entries, or give only one "
                "label file as the dataset."
            )
        return found

    def report_orphans(self, files: Iterable[Path], pairs: dict[Path, list[Path]]) -> None:
        if orphans := [self.folder.name_of(path) for path in sorted(set(files).difference(*pairs.values()))]:
            self._orphans += orphans
            self.problems.append(
                f"No image was found for {counted(len(orphans), 'label file')}: {some_of(orphans)}."
            )

    def add_without_labels(self, images: Iterable[Path], *, good: bool) -> list[str]:
        """Adds those of the images that no label file has spoken for, and returns their names."""
        names = []
        for image in images:
            if not self.has(image) and (canvas := self.canvas(image)):
                self.keep(canvas, labelled=good)
                names.append(self.folder.name_of(image))
        return names

    def dataset(self, format: str) -> Dataset:
        samples = sorted(filter(None, self._samples.values()), key=lambda sample: sample.name)
        samples = with_listed_provenance(samples, self.folder)
        if self._label_errors and not any(sample.labelled for sample in samples):
            raise self._label_errors[0]
        if not samples:
            cause = "no image could be read" + "".join(f". {p.rstrip('.')}" for p in self.problems[:1])
            raise FlawsmithError(cause, file=self.folder.root)
        used = {defect.label for sample in samples for defect in sample.defects}
        classes = dict.fromkeys([*map(tidy, self.listed_classes), *sorted(used)])
        if unused := [name for name in classes if name not in used]:
            self.notes.append(f"Listed classes that no image shows are left out: {some_of(unused)}.")
        if self._stroked:
            self.notes.append(f"Lines and points are read as strokes {STROKE_WIDTH} pixels wide.")
        if self._clipped:
            self.notes.append(f"Clipped to the edge of the image: {counted(self._clipped, 'shape')}.")
        found = tuple(name for name in classes if name in used)
        return Dataset(
            tuple(samples),
            found,
            self.folder.root,
            format,
            tuple(self.problems),
            tuple(self.notes),
            tuple(self._orphans),
        )


def left_out(name: str, error: FlawsmithError) -> str:
    return f"{name} {LEFT_OUT}: {error.cause}."


def readable(samples: Iterable[Sample], problems: list[str]) -> list[Sample]:
    """Those that can be decoded. The others are named in `problems`."""
    found = []
    for sample in samples:
        try:
            if sample.digest:
                found.append(sample)
        except FlawsmithError as error:
            problems.append(left_out(sample.name, error))
    return found
