"""What people decide on the page, as datasets. Files are named by their pixels, never by a client."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel

from flawsmith.core.dataset import Dataset, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.manifests import read_manifest, write_manifest
from flawsmith.core.outputs import output_folder
from flawsmith.data import write_coco, write_sample


class Decisions(BaseModel):
    format_version: int = 1
    rejected: list[str] = []
    """The digests of generated images, which hold however those are renamed or made again."""


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.corrections, self.examples = folder / "corrections", folder / "examples"
        self._decisions = folder / "decisions.json"

    def add(self, dataset: Path, sample: Sample) -> int:
        """Each image has a folder and labels of its own, so that saving it touches no other.

        Returns how many the dataset holds.
        """
        home = dataset / sample.digest
        stored = replace(sample, name=f"{sample.digest}.png")
        # The labels go first: an image without them could be taken for a good one.
        write_coco(home, [stored], list(dict.fromkeys(defect.label for defect in sample.defects)))
        write_sample(home, stored)
        return sum(path.is_dir() for path in dataset.iterdir())

    def rejected(self) -> set[str]:
        if not self._decisions.exists():
            return set()
        return set(read_manifest(self._decisions, Decisions, "list of decisions").rejected)

    def decide(self, sample: Sample, keep: bool) -> None:
        rejected = self.rejected() - {sample.digest} if keep else self.rejected() | {sample.digest}
        write_manifest(self._decisions, Decisions(rejected=sorted(rejected)))

    def save_kept(self, generated: Dataset) -> tuple[Path, int]:
        rejected = self.rejected()
        if not (kept := [sample for sample in generated if sample.digest not in rejected]):
            raise FlawsmithError("every image is rejected")
        with output_folder(self.folder / "kept", command="review") as folder:
            write_coco(folder, [write_sample(folder, sample) for sample in kept], generated.classes)
        return self.folder / "kept", len(kept)

    def teach(self, base: Path | None) -> tuple[Path, Sequence[str]]:
        """Into a new folder, so that no classifier is ever changed. Also returns what `teach` noted."""
        from flawsmith.workflows.teaching import teach

        home = next(path for n in count(1) if not (path := self.folder / f"classifier-{n}").exists())
        with TemporaryDirectory(prefix=".", dir=self.folder) as staging:
            draft = Path(staging, "classifier")
            if base:
                shutil.copytree(base, draft, ignore=shutil.ignore_patterns(".*"))
            problems = teach(self.examples, draft).problems
            draft.rename(home)
        return home, problems
