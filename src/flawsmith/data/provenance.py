"""What marks an image as synthetic in every format: a note inside its PNG, and a list beside its labels.

The note goes wherever the file is copied. The list also outlasts saving the image again, and holds
what is too long to repeat in each image, and the groups.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from flawsmith.core.dataset import Defect, Provenance, Sample
from flawsmith.core.geometry import Box
from flawsmith.core.images import writing
from flawsmith.data.folder import Folder
from flawsmith.data.text import folded, parse_json, read_text

LIST = "provenance.jsonl"


class Mark(BaseModel):
    format_version: Literal[1] = 1
    method: str
    seed: int
    sources: dict[str, str]
    generated: list[Box]
    """Boxes and not a count, because masks and labelling tools do not keep the order of defects."""

    @classmethod
    def of(cls, sample: Sample) -> Self | None:
        if (made := sample.provenance) is None:
            return None
        boxes = [defect.box for defect in sample.own_defects]
        return cls(method=made.method, seed=made.seed, sources=made.sources, generated=boxes)

    def applied_to(self, sample: Sample, learned_from: tuple[str, ...] = ()) -> Sample:
        """The sample as a synthetic one, with its generated defects last."""
        own = self._among(sample.defects)
        defects = tuple(sorted(sample.defects, key=own.__contains__))
        provenance = Provenance(self.method, self.seed, self.sources, len(own), learned_from)
        return replace(sample, defects=defects, provenance=provenance)

    def _among(self, defects: tuple[Defect, ...]) -> set[Defect]:
        """A mask file may have parted a defect into pieces, or merged it with another."""
        own: set[Defect] = set()
        for box in self.generated:
            inside = {defect for defect in defects if _holds(box, defect.box)}
            around = {defect for defect in defects if _holds(defect.box, box)}
            own |= inside & around or inside or around
        return own


def _holds(outer: Box, inner: Box) -> bool:
    """Give or take the rounding to whole pixels."""
    return all(outer[axis] - 1 < inner[axis] and inner[axis + 2] < outer[axis + 2] + 1 for axis in (0, 1))


class _Line(BaseModel):
    format_version: Literal[1] = 1
    image: str | None = None
    group: str | None = None
    synthetic: Mark | None = None
    learned_from: tuple[str, ...] | None = None
    """Of every synthetic image in the list, and so given once, on the last line."""

    def encoded(self) -> bytes:
        return self.model_dump_json(exclude_none=True).encode() + b"\n"


def listed(folder: Path, samples: Iterable[Sample]) -> Iterator[Sample]:
    """Passes the samples on, and lists those that have a group or a provenance."""
    file, learned_from = None, set[str]()
    with ExitStack() as stack:
        for sample in samples:
            if sample.group is not None or sample.provenance:
                file = file or stack.enter_context(writing(folder / LIST))
                file.write(_Line(image=sample.name, group=sample.group, synthetic=Mark.of(sample)).encoded())
                learned_from.update(sample.learned_from)
            yield sample
        if file and learned_from:
            file.write(_Line(learned_from=tuple(sorted(learned_from))).encoded())


def with_listed_provenance(samples: list[Sample], folder: Folder) -> list[Sample]:
    """Images are matched without their extensions, which change when they are saved again."""
    found: dict[str, tuple[_Line, tuple[str, ...]]] = {}
    for path in folder.with_suffix(".jsonl"):
        if path.name == LIST:
            lines = [parse_json(text, _Line, path) for text in read_text(path).split("\n") if text.strip()]
            learned_from = tuple(digest for line in lines for digest in line.learned_from or ())
            start = folder.name_of(path).removesuffix(LIST)
            found |= {_key(start + line.image): (line, learned_from) for line in lines if line.image}
    for index, sample in enumerate(samples if found else ()):
        line, learned_from = found.get(_key(sample.name), (_Line(), ()))
        sample = sample if line.group is None else replace(sample, group=line.group)
        samples[index] = line.synthetic.applied_to(sample, learned_from) if line.synthetic else sample
    return samples


def _key(name: str) -> str:
    return folded(name).rpartition(".")[0]
