"""A class's generated images, noted on disk as they are written: none is kept in memory or made twice."""

import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel, ValidationError

from flawsmith.core.dataset import Defect, Provenance, Sample
from flawsmith.generators.generator import Outcome

HOPELESS_AFTER, HOPELESS_AT_FIRST = 20, 5
"""A class is given up when this many requests in a row have failed."""


class Label(BaseModel, ser_json_bytes="base64", val_json_bytes="base64"):
    name: str
    box: tuple[int | float, int | float, int | float, int | float]
    mask: tuple[int, int, bytes] | None

    @classmethod
    def of(cls, defect: Defect) -> Self:
        if defect.mask is None:
            return cls(name=defect.label, box=defect.box, mask=None)
        (rows, columns), packed = defect.mask.shape, zlib.compress(np.packbits(defect.mask).tobytes(), 1)
        return cls(name=defect.label, box=defect.box, mask=(rows, columns, packed))

    def defect(self) -> Defect:
        if self.mask is None:
            return Defect(self.name, self.box)
        rows, columns, packed = self.mask
        bits = np.unpackbits(np.frombuffer(zlib.decompress(packed), np.uint8), count=rows * columns)
        return Defect(self.name, self.box, bits.view(bool).reshape(rows, columns))


class Image(BaseModel):
    width: int
    height: int
    labels: list[Label]
    group: str | None
    provenance: Provenance
    """Less what its generator learned from, which is long and the same for all."""
    file_size: int = 0

    @classmethod
    def of(cls, sample: Sample) -> Self:
        assert sample.provenance
        return cls(
            width=sample.width, height=sample.height, labels=[Label.of(defect) for defect in sample.defects],
            group=sample.group, provenance=replace(sample.provenance, learned_from=()),
        )  # fmt: skip


class Entry(BaseModel):
    """What came of one request."""

    rejected: dict[str, int]
    image: Image | None

    @classmethod
    def of(cls, outcome: Outcome) -> Self:
        return cls(rejected=outcome.rejected, image=Image.of(outcome.sample) if outcome.sample else None)


@dataclass
class Journal:
    folder: Path
    label: str
    number: int
    """Files are named by it, since a class's name may be anything."""
    wanted: int
    requests: int = 0
    made: int = 0
    defects: int = 0
    failures: int = 0
    """In a row."""
    rejected: Counter[str] = field(default_factory=Counter)

    @property
    def path(self) -> Path:
        return self.folder / f".journal-{self.number}"

    @property
    def left(self) -> int:
        hopeless = self.failures >= (HOPELESS_AFTER if self.made else HOPELESS_AT_FIRST)
        return 0 if hopeless else self.wanted - self.made

    def name(self, index: int) -> str:
        return f"images/{self.number:02d}-{index:06d}.png"

    def count(self, entry: Entry) -> None:
        self.requests, self.failures = self.requests + 1, 0 if entry.image else self.failures + 1
        self.rejected.update(entry.rejected)
        if entry.image:
            self.made, self.defects = self.made + 1, self.defects + entry.image.provenance.generated

    def append(self, entries: Sequence[Entry]) -> None:
        """Once their images are written."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            file.writelines(entry.model_dump_json().encode() + b"\n" for entry in entries)

    def resume(self) -> None:
        """Counts what is there, up to the first line or image that is not whole."""
        if not self.path.exists():
            return
        with self.path.open("r+b") as file:
            whole = 0
            with suppress(ValidationError, FileNotFoundError):
                for line in file:
                    entry, image = Entry.model_validate_json(line), self.folder / self.name(self.made)
                    if line[-1:] != b"\n" or (entry.image and entry.image.file_size != image.stat().st_size):
                        break
                    self.count(entry)
                    whole += len(line)
            file.truncate(whole)

    def samples(self, learned_from: Mapping[str, tuple[str, ...]]) -> Iterator[Sample]:
        """`learned_from` is by method."""
        with self.path.open("rb") as file:
            for index, image in enumerate(filter(None, (Entry.model_validate_json(x).image for x in file))):
                name, defects = self.name(index), tuple(label.defect() for label in image.labels)
                made = replace(image.provenance, learned_from=learned_from[image.provenance.method])
                size = image.width, image.height
                yield Sample(name, self.folder / name, *size, defects, group=image.group, provenance=made)
