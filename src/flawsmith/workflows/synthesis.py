"""From a generator to a folder of labelled images, on any number of workers."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from flawsmith.core.dataset import Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import write_file
from flawsmith.core.progress import console, track
from flawsmith.core.seeds import derive_seed
from flawsmith.data import png_of, write_labels
from flawsmith.generators.generator import Generator
from flawsmith.generators.mixture import Mixture, mixed
from flawsmith.generators.request import Controls, Request
from flawsmith.line.crew import cores
from flawsmith.workflows.distribution import Team
from flawsmith.workflows.journal import Entry, Journal
from flawsmith.workflows.workers import SHARED_STORAGE, Work

BATCH_PIXELS, LARGEST_BATCH = 1_000_000, 16
"""A quick method's requests are handed out several at a time."""
IMPORT_SECONDS, TORCH_SECONDS = 2, 6
MOST_WRITERS = 8

Makers = Sequence[tuple[Callable[[], Generator], float]]
"""Each generator of a mixture, as a call that can be pickled, and its weight."""
Attempt = tuple[Entry, Sample | bytes | None]
"""A worker has compressed the image. The caller's own is left to the writers' threads."""


class Generation(BaseModel):
    method: str
    images: dict[str, int]
    """How many images were made for each class."""
    defects: int
    rejected: dict[str, int]
    """How many tries were thrown away, by reason."""
    problems: list[str]


@dataclass(frozen=True)
class Sharing:
    """How workers get the same generator, and which they are."""

    makers: Makers = ()
    needs: Sequence[Path] = ()
    workers: int | None = 1
    ray: str | None = None
    seconds: float = 0
    """How long the makers take."""


def shared(
    makers: Makers, needs: Sequence[Path] = (), workers: int | None = None, ray: str | None = None
) -> tuple[Generator | Mixture, Sharing]:
    started, generator = time.monotonic(), assembled(makers)
    return generator, Sharing(makers, needs, workers, ray, time.monotonic() - started)


def assembled(makers: Makers) -> Generator | Mixture:
    return mixed({make(): weight for make, weight in makers})


class Batch(NamedTuple):
    label: str
    requests: range


@dataclass(frozen=True)
class Written:
    """The samples, read anew each time that they are gone over."""

    journals: Sequence[Journal]
    learned_from: dict[str, tuple[str, ...]]

    def __iter__(self) -> Iterator[Sample]:
        return (sample for journal in self.journals for sample in journal.samples(self.learned_from))


def write_synthetic(
    generator: Generator | Mixture,
    folder: Path,
    classes: Sequence[str],
    per_class: int,
    controls: Controls,
    seed: int,
    *,
    format: str = "coco",
    sharing: Sharing | None = None,
    resume: bool = False,
) -> tuple[Written, Generation]:
    """To `resume`, the folder must be that of the very same call."""
    generator.check_classes(classes := list(dict.fromkeys(classes)))
    journals = [Journal(folder, label, generator.classes.index(label) + 1, per_class) for label in classes]
    for journal in journals:
        if resume:
            journal.resume()
        else:
            journal.path.unlink(missing_ok=True)
    if kept := sum(journal.made for journal in journals):
        console.print(f"Going on from image {kept:,}")
    if any(journal.left for journal in journals):
        fill(journals, generator, controls, seed, sharing or Sharing())

    summary = summary_of(generator, journals)
    if not any(summary.images.values()):
        for journal in journals:
            journal.path.unlink()
        fix = "A defect needs free room on the part: loosen any controls, or add good images"
        if summary.rejected.get("no defect"):
            fix = "The model has not learned to paint them: give fit, and pretrain, more --steps"
        raise FlawsmithError(f"nothing could be generated. {' '.join(summary.problems).rstrip('.')}", fix=fix)
    samples = Written(journals, {part.name: part.learned_from for part in parts_of(generator)})
    summary.problems += write_labels(folder, samples, generator.classes, format)
    return samples, summary


def fill(
    journals: Sequence[Journal],
    generator: Generator | Mixture,
    controls: Controls,
    seed: int,
    sharing: Sharing,
) -> None:
    parts, total = parts_of(generator), sum(journal.left for journal in journals)
    learned = any(part.method.learner for part in parts)
    largest = max(s.sample.width * s.sample.height for part in parts for s in part.stock.backgrounds)
    size = 1 if learned else min(max(BATCH_PIXELS // largest, 1), LARGEST_BATCH)
    work = Work(
        partial(worker_for, sharing.makers, generator.problems, controls, seed), sharing.needs,
        threads=max(map(threads_for, parts)), gpu=learned,
        start_seconds=sharing.seconds + IMPORT_SECONDS + TORCH_SECONDS * learned,
    )  # fmt: skip
    here, batches = partial(attempts, generator, controls, seed), sum(-(-j.left // size) for j in journals)
    with Team(work, here, batches, sharing.workers, sharing.ray) as team:
        for _ in track(written(painted(team, journals, size)), "Generating", total):
            pass


def parts_of(generator: Generator | Mixture) -> list[Generator]:
    return generator.generators if isinstance(generator, Mixture) else [generator]


def threads_for(generator: Generator) -> int:
    """Stable Diffusion is too large to load for each core, and uses several well."""
    if generator.method.learner == "diffusion":
        import torch

        from flawsmith.generators.diffusion.painter import DiffusionPainter

        if isinstance(generator.painter, DiffusionPainter) and not generator.painter.denoiser.base.compact:
            return torch.get_num_threads()
    return 1


def worker_for(
    makers: Makers, problems: Sequence[str], controls: Controls, seed: int
) -> Callable[[Batch], list[Attempt]]:
    generator = assembled(makers)
    if own := [problem for problem in generator.problems if problem not in problems]:
        raise FlawsmithError(f"a worker lacks an image. {own[0].rstrip('.')}", fix=SHARED_STORAGE)

    def do(batch: Batch) -> list[Attempt]:
        found = attempts(generator, controls, seed, batch)
        return [(entry, png_of(image) if isinstance(image, Sample) else None) for entry, image in found]

    return do


def attempts(generator: Generator | Mixture, controls: Controls, seed: int, batch: Batch) -> list[Attempt]:
    seeds = (derive_seed(seed, batch.label, number) for number in batch.requests)
    outcomes = (generator.make(Request(batch.label, own, controls=controls)) for own in seeds)
    return [(Entry.of(outcome), outcome.sample) for outcome in outcomes]


def painted(
    team: Team[Batch, list[Attempt]], journals: Sequence[Journal], size: int
) -> Iterator[tuple[Journal, int, list[Attempt]]]:
    """Each batch, counted, with the index of its first image. A further round makes up for failures."""
    asked: deque[Journal] = deque()

    def batches() -> Iterator[Batch]:
        for journal in journals:
            requests = range(journal.requests, journal.requests + journal.left)
            for start in range(0, len(requests), size):
                if not journal.left:
                    break
                asked.append(journal)
                yield Batch(journal.label, requests[start : start + size])

    while any(journal.left for journal in journals):
        for found in team.map(batches()):
            journal, counted = asked.popleft(), []
            first = journal.made
            for entry, image in found:
                if journal.left:
                    journal.count(entry)
                    counted.append((entry, image))
            yield journal, first, counted


def written(batches: Iterable[tuple[Journal, int, list[Attempt]]]) -> Iterator[Entry]:
    """Compresses on the other cores while this one paints, holding only a few batches at a time."""
    writers = min(cores(), MOST_WRITERS)
    waiting: deque[tuple[Journal, Future[list[Entry]]]] = deque()

    def note_oldest() -> list[Entry]:
        journal, saving = waiting.popleft()
        journal.append(entries := saving.result())
        return [entry for entry in entries if entry.image]

    with ThreadPoolExecutor(writers) as pool:
        for batch in batches:
            waiting.append((batch[0], pool.submit(save, *batch)))
            while waiting and (len(waiting) > 2 * writers or waiting[0][1].done()):
                yield from note_oldest()
        while waiting:
            yield from note_oldest()


def save(journal: Journal, index: int, found: list[Attempt]) -> list[Entry]:
    for entry, image in found:
        if entry.image and image:
            png = image if isinstance(image, bytes) else png_of(image)
            write_file(journal.folder / journal.name(index), png)
            entry.image.file_size, index = len(png), index + 1
    return [entry for entry, _ in found]


def summary_of(generator: Generator | Mixture, journals: Sequence[Journal]) -> Generation:
    problems = [*generator.problems]
    for journal in journals:
        if journal.made < journal.wanted:
            reasons = ", ".join(f"{reason}: {times}" for reason, times in journal.rejected.most_common())
            which = f"{journal.made} of the {journal.wanted} images of '{journal.label}'"
            problems.append(f"Made {which} that were asked for ({reasons}).")
    return Generation(
        method=generator.name,
        images={journal.label: journal.made for journal in journals},
        defects=sum(journal.defects for journal in journals),
        rejected=sum((journal.rejected for journal in journals), Counter[str]()),
        problems=problems,
    )
