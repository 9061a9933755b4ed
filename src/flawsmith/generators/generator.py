"""From requests to labelled images."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import cv2
import numpy as np

from flawsmith.core.dataset import Dataset, Defect, Provenance, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.geometry import Floats, Mask, grow, window_of
from flawsmith.core.images import Pixels
from flawsmith.core.intensity import from_log, to_log, used_bits, white_level
from flawsmith.core.seeds import random_stream
from flawsmith.data.reading import left_out
from flawsmith.generators.exemplar import Exemplar, lift, typical
from flawsmith.generators.filtering import is_invisible, is_near_copy, shows_no_defect
from flawsmith.generators.habit import Habit
from flawsmith.generators.layers import like, per_pixel
from flawsmith.generators.methods import TilePainter, method_named
from flawsmith.generators.placement import place
from flawsmith.generators.request import Controls, Request
from flawsmith.generators.shapes import RIM, Shape, draw_shape, drawn_shape
from flawsmith.generators.spot import Spot
from flawsmith.generators.surface import Surface

MOST_BACKGROUNDS = 300
MOST_DONOR_IMAGES = 100
"""For each class. Beyond these two limits a fixed sample is used, so that fitting stays quick."""
CACHED_PIXELS = 100_000_000
EXEMPLAR_TRIES = 8
BACKGROUND_TRIES = 8
DEFECT_TRIES = 12
LEARNED_TRIES = 10
"""For an image. Each may take a learned method many seconds."""
LIKENESS = np.array([0.6, 0.35])
"""The differences in log brightness and log grain at which a surface starts to count as another kind."""


@dataclass
class Outcome:
    """The image, unless every try failed, and why tries were thrown away."""

    sample: Sample | None = None
    rejected: Counter[str] = field(default_factory=Counter)


class Generator:
    """Learns from a dataset where, how large and in which direction each class occurs, and makes more."""

    def __init__(
        self, dataset: Dataset, method: str = "transplant", backgrounds: Sequence[Sample] = ()
    ) -> None:
        self.method = method_named(method)
        self.painter = self.method.paint
        self.learned_from: tuple[str, ...] = ()
        """The digests of the real images behind a learned painter."""
        self.problems: list[str] = []
        """The images that could not be read."""
        real = [sample for sample in dataset if sample.labelled and sample.provenance is None]
        largest = max((sample.width * sample.height for sample in (*real, *backgrounds)), default=1)
        self._pixels = lru_cache(max(CACHED_PIXELS // largest, 2))(Sample.pixels)
        self._surface = lru_cache(4 * MOST_BACKGROUNDS)(self._survey)
        self.bits = 8

        donors = {
            label: self._readable(
                [s for s in real if any(d.label == label for d in s.defects)], MOST_DONOR_IMAGES
            )
            for label in dataset.classes
        }
        if not any(donors.values()):
            raise FlawsmithError(
                "there is no labelled defect to learn from", file=dataset.root, fix="Label a few"
            )
        # With no good images, the clean regions of the defective ones serve.
        chosen = self._readable(
            backgrounds or [sample for sample in real if sample.good] or real, MOST_BACKGROUNDS
        )
        if not chosen:
            raise FlawsmithError(f"no background can be read. {self.problems[-1]}")
        used = {*chosen, *(sample for found in donors.values() for sample in found)}
        self.examples = dataset.with_samples(sample for sample in real if sample in used)
        """All that it needs of the dataset."""
        self.backgrounds = [self._surface(sample) for sample in chosen]
        self.exemplars = {
            label: typical(self._lift(label, found)) for label, found in donors.items() if found
        }
        self.classes = list(self.exemplars)
        self._habits = {label: Habit.of(found) for label, found in self.exemplars.items()}
        self._characters = np.array([surface.character for surface in self.backgrounds])
        self._donor_characters = {
            label: np.array([exemplar.surface.character for exemplar in found])
            for label, found in self.exemplars.items()
        }

    def check_classes(self, labels: Iterable[str]) -> None:
        if unknown := [label for label in labels if label not in self.exemplars]:
            cause = f"there is no example of the class {unknown[0]}"
            raise FlawsmithError(cause, fix=f"Choose from {', '.join(self.classes)}")

    def generate(self, requests: Iterable[Request]) -> Iterator[Outcome]:
        return map(self.make, requests)

    def make(self, request: Request) -> Outcome:
        self.check_classes([request.label])
        if self.painter is None:
            self.method.check_needs_no_fit()
        rng, controls, outcome = np.random.default_rng(request.seed), request.controls, Outcome()
        if controls.whole_tiles:
            return Outcome(self._whole_tile(request, rng))
        low, high = controls.count or self.method.per_image
        wanted = int(rng.integers(low, high + 1))
        examples, crowded = self.exemplars[request.label], 0
        # An exemplar gets several tries, or the small ones that fit anywhere would crowd out the large.
        for index in rng.integers(len(examples), size=EXEMPLAR_TRIES).repeat(BACKGROUND_TRIES):
            exemplar = examples[index]
            surface = self._choose_background(request, exemplar, rng)
            frame = Frame(surface, self._pixels(surface.sample))
            if reason := self._add(frame, exemplar, controls, rng):
                outcome.rejected[reason] += 1
                painted = outcome.rejected.total() - outcome.rejected["no fit"]
                if self.method.paint is None and painted >= LEARNED_TRIES:
                    break
                continue
            # Further defects are a bonus unless the user set their number.
            failures = 0
            while len(frame.added) + (0 if controls.count else failures) < wanted and failures < DEFECT_TRIES:
                label = (
                    self.classes[rng.integers(len(self.classes))] if controls.mix_classes else request.label
                )
                exemplar = self.exemplars[label][alike(self._donor_characters[label], surface.character, rng)]
                if reason := self._add(frame, exemplar, controls, rng):
                    outcome.rejected[reason] += 1
                    failures += 1
                elif controls.count:
                    failures = 0
            if len(frame.added) == wanted or not controls.count:
                outcome.sample = frame.finish(request, self.method.name, self.learned_from)
                break
            if (crowded := crowded + 1) == BACKGROUND_TRIES:
                break
        return outcome

    def _whole_tile(self, request: Request, rng: np.random.Generator) -> Sample:
        """Under the light of a real example, and boxed whole, since nothing says where the defect is."""
        if not isinstance(self.painter, TilePainter):
            raise FlawsmithError(f"{self.method.name} cannot draw whole tiles", fix="Fit a diffusion method")
        examples = self.exemplars[request.label]
        exemplar = examples[rng.integers(len(examples))]
        light = (exemplar.pixels - exemplar.tone).mean(axis=(0, 1))
        source, white = exemplar.surface.sample, exemplar.surface.white
        signal = like(self.painter.whole_tile(request.label, rng), exemplar.pixels) + light
        pixels = np.rint(from_log(signal, white).clip(0, white)).astype(self._pixels(source).dtype)
        height, width = pixels.shape[:2]
        made = Provenance(self.method.name, request.seed, {source.name: source.digest}, 1, self.learned_from)
        defect = Defect(request.label, (0, 0, width, height))
        return Sample(request.name, pixels, width, height, (defect,), provenance=made)

    def _readable(self, samples: Sequence[Sample], most: int) -> list[Sample]:
        """A fixed choice of them, whose depth is noted in `bits`."""
        readable = []
        for index in np.sort(random_stream("at most").permutation(len(samples))[:most]):
            try:
                self.bits = max(self.bits, used_bits(self._pixels(samples[index])))
                readable.append(samples[index])
            except FlawsmithError as error:
                if (problem := left_out(samples[index].name, error)) not in self.problems:
                    self.problems.append(problem)
        return readable

    def _lift(self, label: str, samples: Sequence[Sample]) -> list[Exemplar]:
        exemplars = []
        for sample in samples:
            pixels, surface = self._pixels(sample), self._surface(sample)
            own = (defect for defect in sample.defects if defect.label == label)
            exemplars += [lift(defect, surface, pixels) for defect in own]
        return exemplars

    def _survey(self, sample: Sample) -> Surface:
        pixels = self._pixels(sample)
        # A request's own background may be brighter than any that was fitted, and must not be clipped.
        return Surface.of(sample, pixels, white_level(pixels.dtype, max(self.bits, used_bits(pixels))))

    def _choose_background(self, request: Request, exemplar: Exemplar, rng: np.random.Generator) -> Surface:
        surfaces, characters = self.backgrounds, self._characters
        if request.background:
            surfaces = [self._surface(request.background)]
            characters = surfaces[0].character[None]
        if (mask := request.controls.mask) is not None:
            fitting = [
                index for index, s in enumerate(surfaces) if (s.sample.height, s.sample.width) == mask.shape
            ]
            if not fitting:
                raise FlawsmithError(
                    f"the mask is {mask.shape[1]}×{mask.shape[0]}, and no background is",
                    fix="Draw it at the size of a good image, or give a --background of its size",
                )
            surfaces, characters = [surfaces[index] for index in fitting], characters[fitting]
        return surfaces[alike(characters, exemplar.surface.character, rng)]

    def _add(
        self, frame: "Frame", exemplar: Exemplar, controls: Controls, rng: np.random.Generator
    ) -> str | None:
        """Paint one defect into the frame, or say why not."""
        if (plan := self._plan(frame, exemplar, controls, rng)) is None:
            return "no fit"
        shape, box = plan
        height, width = frame.pixels.shape[:2]
        rows, columns = window = window_of(grow(tuple(box), RIM, width, height))
        top, left = rows.start - box[1] + RIM, columns.start - box[0] + RIM
        crop = frame.pixels[window]
        shape = shape.cut((slice(top, top + crop.shape[0]), slice(left, left + crop.shape[1])))
        white, mask = frame.surface.white, shape.alpha > 0
        spot = Spot(frame.pixels, white, window)
        before = spot.background
        contrast = rng.uniform(*(controls.contrast or self.method.contrast))
        assert self.painter
        painted = self.painter(shape, spot, contrast, rng)
        blended = from_log(before + (painted - before) * per_pixel(shape.alpha, before), white)
        result = cv2.copyTo(
            np.rint(blended.clip(0, max(white, crop.max()))).astype(crop.dtype),
            mask.view(np.uint8),
            crop.copy(),
        )
        if fault := self.fault(before, to_log(result, white), mask, exemplar, contrast):
            return fault
        x0, y0, x1, y1 = box.tolist()
        own = mask[y0 - rows.start : y1 - rows.start, x0 - columns.start : x1 - columns.start]
        frame.add(Defect(exemplar.label, (x0, y0, x1, y1), own), exemplar, window, result)
        return None

    def fault(
        self, before: Floats, after: Floats, mask: Mask, exemplar: Exemplar, contrast: float
    ) -> str | None:
        """Why a painted crop is not worth keeping."""
        if is_invisible(before, after, mask):
            return "invisible"
        # A defect that the user wants faint is judged at full strength.
        if self.method.paint is None and shows_no_defect(
            before, before + (after - before) / contrast, mask, exemplar
        ):
            return "no defect"
        return "near-copy" if is_near_copy(after, exemplar) else None

    def _plan(
        self, frame: "Frame", exemplar: Exemplar, controls: Controls, rng: np.random.Generator
    ) -> tuple[Shape, Floats] | None:
        if controls.mask is not None:
            drawn = controls.pieces[len(frame.added)]
            assert drawn.mask is not None
            covered = (controls.mask[defect.window].any() for defect in frame.surface.sample.defects)
            return None if any(covered) else (drawn_shape(exemplar, drawn.mask), np.array(drawn.box))
        habit = self._habits[exemplar.label]
        shape = draw_shape(exemplar, habit, frame.surface, controls, self.method.varied, rng)
        if shape is None:
            return None
        box = place(shape, habit, frame.surface, frame.taken, controls.position, rng)
        return None if box is None else (shape, box)


class Frame:
    """A background while defects are added to it."""

    def __init__(self, surface: Surface, pixels: Pixels) -> None:
        self.surface, self.pixels, self.taken = surface, pixels, surface.taken
        self.added: list[Defect] = []
        self.sources = [surface.sample]

    def add(self, defect: Defect, exemplar: Exemplar, window: tuple[slice, slice], crop: Pixels) -> None:
        if not self.added:
            self.pixels = self.pixels.copy()
        self.pixels[window] = crop
        self.added.append(defect)
        self.sources.append(exemplar.surface.sample)
        self.taken = np.concatenate([self.taken, [defect.box]])

    def finish(self, request: Request, method: str, learned_from: tuple[str, ...]) -> Sample:
        background = self.surface.sample
        sources = {sample.name: sample.digest for sample in self.sources}
        return Sample(
            name=request.name,
            source=self.pixels,
            width=background.width,
            height=background.height,
            defects=(*background.defects, *self.added),
            group=background.group,
            provenance=Provenance(method, request.seed, sources, len(self.added), learned_from),
        )


def alike(characters: Floats, wanted: Floats, rng: np.random.Generator) -> int:
    """A random index, likelier where the character is near the wanted one."""
    distance = np.square((characters - wanted) / LIKENESS).sum(axis=1)
    return int((rng.gumbel(size=len(distance)) - distance / 2).argmax())
