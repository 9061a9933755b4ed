"""From requests to labelled images."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from flawsmith.core.dataset import Dataset, Defect, Provenance, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.geometry import Floats, Mask
from flawsmith.core.intensity import from_log
from flawsmith.generators.exemplar import Exemplar
from flawsmith.generators.filtering import is_invisible, is_near_copy, shows_no_defect
from flawsmith.generators.frame import Frame
from flawsmith.generators.habit import Habit
from flawsmith.generators.layers import like
from flawsmith.generators.methods import Inventor, TilePainter, classes_without_examples, method_named
from flawsmith.generators.placement import place, repeats
from flawsmith.generators.procedural.design import Design, measured_style
from flawsmith.generators.procedural.sketch import draw_sketch, traced_sketch
from flawsmith.generators.procedural.style import Style
from flawsmith.generators.request import Controls, Request
from flawsmith.generators.shapes import Footprint, draw_shape, drawn_shape
from flawsmith.generators.stock import Stock
from flawsmith.generators.surface import Surface

EXEMPLAR_TRIES = 8
BACKGROUND_TRIES = 8
DEFECT_TRIES = 12
LEARNED_TRIES = 10
"""For an image. Each may take a learned method many seconds."""
LIKENESS = np.array([0.6, 0.35])
"""The differences in log brightness and log grain at which a surface starts to count as another kind."""

Motif = Exemplar | Design
"""One way in which a class may look."""


@dataclass
class Outcome:
    """The image, unless every try failed, and why tries were thrown away."""

    sample: Sample | None = None
    rejected: Counter[str] = field(default_factory=Counter)


class Generator:
    """Learns from a dataset where, how large and in which direction each class occurs, and makes more.

    A method that needs no examples also makes the `described` classes, and `settings` change all its styles.
    """

    def __init__(
        self,
        dataset: Dataset,
        method: str = "transplant",
        backgrounds: Sequence[Sample] = (),
        described: Mapping[str, Style] | None = None,
        settings: Mapping[str, object] | None = None,
    ) -> None:
        self.method, self.described = method_named(method), described or {}
        self.name, self.painter = self.method.name, self.method.paint
        self.learned_from: tuple[str, ...] = ()
        """The digests of the real images behind a learned painter."""
        self.stock = Stock(dataset, backgrounds)
        self.exemplars, self.problems = self.stock.exemplars, self.stock.problems
        unseen = classes_without_examples([self.method], self.described, self.exemplars)
        if not self.exemplars and not unseen:
            fix = "Label a few, or describe them to a --method that needs none, such as parametric"
            raise FlawsmithError("there is no labelled defect to learn from", file=dataset.root, fix=fix)
        if not self.stock.backgrounds and self.problems:
            raise FlawsmithError(f"no background can be read. {self.problems[-1]}")
        if not self.stock.backgrounds:
            fix = "If the images show no defects, say so with --unlabelled-is-good"
            raise FlawsmithError("there is no good image to paint on", file=dataset.root, fix=fix)
        self.classes = [*self.exemplars, *unseen]
        self._habits = {label: Habit.of(found) for label, found in self.exemplars.items()}
        self._motifs = {label: self._motifs_of(label, settings or {}) for label in self.classes}
        self._characters = np.array([surface.character for surface in self.stock.backgrounds])
        self._donor_characters = {
            label: np.array([motif.surface.character if motif.surface else (0, 0) for motif in motifs])
            for label, motifs in self._motifs.items()
        }

    def _motifs_of(self, label: str, settings: Mapping[str, object]) -> Sequence[Motif]:
        if not self.method.draw:
            return self.exemplars[label]
        if label in self.described or label not in self.exemplars:
            style = self.described.get(label) or Style().changed({"shape": label})
            return [Design(label, style.changed(settings).filled())]
        return [
            Design(label, measured_style(exemplar, self._habits[label]).changed(settings).filled(), exemplar)
            for exemplar in self.exemplars[label]
        ]

    def check_classes(self, labels: Iterable[str]) -> None:
        check_classes(labels, self.classes)

    def generate(self, requests: Iterable[Request]) -> Iterator[Outcome]:
        return map(self.make, requests)

    def make(self, request: Request) -> Outcome:
        self.check_classes([request.label])
        if self.painter is None:
            self.method.check_needs_no_fit()
        rng, controls, outcome = np.random.default_rng(request.seed), request.controls, Outcome()
        if controls.whole_tiles:
            return Outcome(self._whole_tile(request, rng))
        motifs, crowded = self._motifs[request.label], 0
        if isinstance(first := motifs[0], Design) and first.style.count and not controls.count:
            count = (1, 1) if first.style.pitch else first.style.count  # the marks of a row count as one
            controls = replace(controls, per_image=count, mix_classes=False)
        low, high = controls.count or self.method.per_image
        wanted = int(rng.integers(low, high + 1))
        # A motif gets several tries, or the small ones that fit anywhere would crowd out the large.
        for index in rng.integers(len(motifs), size=EXEMPLAR_TRIES).repeat(BACKGROUND_TRIES).tolist():
            surface = self._choose_background(request, motifs[index], rng)
            frame = Frame(surface, self.stock.pixels(surface.sample), request.seed)
            if reason := self._add(frame, motifs[index], controls, rng):
                outcome.rejected[reason] += 1
                painted = outcome.rejected.total() - outcome.rejected["no fit"]
                if self.method.learner and painted >= LEARNED_TRIES:
                    break
                continue
            # Further defects are a bonus unless the user set their number.
            failures = 0
            while frame.planned + (0 if controls.count else failures) < wanted and failures < DEFECT_TRIES:
                label = (
                    self.classes[rng.integers(len(self.classes))] if controls.mix_classes else request.label
                )
                motif = self._motifs[label][alike(self._donor_characters[label], surface.character, rng)]
                if reason := self._add(frame, motif, controls, rng):
                    outcome.rejected[reason] += 1
                    failures += 1
                elif controls.count:
                    failures = 0
            if frame.planned == wanted or not controls.count:
                outcome.sample = frame.finish(request, self.name, self.learned_from)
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
        pixels = np.rint(from_log(signal, white).clip(0, white)).astype(self.stock.pixels(source).dtype)
        height, width = pixels.shape[:2]
        made = Provenance(self.method.name, request.seed, {source.name: source.digest}, 1, self.learned_from)
        defect = Defect(request.label, (0, 0, width, height))
        return Sample(request.name, pixels, width, height, (defect,), provenance=made)

    def _choose_background(self, request: Request, motif: Motif, rng: np.random.Generator) -> Surface:
        surfaces, characters = self.stock.backgrounds, self._characters
        if request.background:
            surfaces = [self.stock.surface(request.background)]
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
        if motif.surface is None:
            return surfaces[rng.integers(len(surfaces))]
        return surfaces[alike(characters, motif.surface.character, rng)]

    def _add(self, frame: Frame, motif: Motif, controls: Controls, rng: np.random.Generator) -> str | None:
        """Paint one defect into the frame, or say why not."""
        painter, subject = self.painter, motif
        if isinstance(motif, Exemplar) and hasattr(painter, "invent"):
            if not self._plan(frame, motif, controls, rng):  # found out before the cost of inventing
                return "no fit"
            if (invented := cast(Inventor, painter).invent(motif, rng)) is None:
                return "no defect"
            subject = invented
        if (plan := self._plan(frame, subject, controls, rng)) is None:
            return "no fit"
        shape, box = plan
        if (row := repeats(box, shape, frame.surface, frame.taken)) is None:
            return "no fit"
        contrast = rng.uniform(*(controls.contrast or self.method.contrast))
        assert painter
        painted = frame.paint(painter, shape, box, contrast, rng)
        if fault := self.fault(painted.before, painted.after, painted.mask, motif, contrast):
            return fault
        frame.keep(painted, motif.label, motif.surface)
        frame.planned += 1
        for further in row:
            painted = frame.paint(painter, shape, further, contrast, rng)
            if not self.fault(painted.before, painted.after, painted.mask, motif, contrast):
                frame.keep(painted, motif.label, motif.surface)
        return None

    def fault(self, before: Floats, after: Floats, mask: Mask, motif: Motif, contrast: float) -> str | None:
        """Why a painted crop is not worth keeping."""
        if is_invisible(before, after, mask):
            return "invisible"
        if isinstance(motif, Design):
            return None
        # A defect that the user wants faint is judged at full strength.
        if self.method.learner and shows_no_defect(before, before + (after - before) / contrast, mask, motif):
            return "no defect"
        return "near-copy" if is_near_copy(after, motif) else None

    def _plan(
        self, frame: Frame, motif: Motif, controls: Controls, rng: np.random.Generator
    ) -> tuple[Footprint, Floats] | None:
        shape: Footprint | None
        if controls.mask is not None:
            drawn = controls.pieces[frame.planned]
            assert drawn.mask is not None
            if any(controls.mask[defect.window].any() for defect in frame.surface.sample.defects):
                return None
            if isinstance(motif, Design):
                return traced_sketch(motif, drawn.mask, rng), np.array(drawn.box)
            return drawn_shape(motif, drawn.mask), np.array(drawn.box)
        habit, position = self._habits[motif.label] if motif.surface else None, controls.position
        if isinstance(motif, Design):
            assert self.method.draw
            shape = draw_sketch(motif, self.method.draw, frame.surface, controls, rng)
            position = position or ("interior" if motif.style.position == "interior" else None)
        else:
            assert habit
            shape = draw_shape(motif, habit, frame.surface, controls, self.method.varied, rng)
        if shape is None:
            return None
        box = place(shape, habit, frame.surface, frame.taken, position, rng)
        return None if box is None else (shape, box)


def check_classes(labels: Iterable[str], known: Sequence[str]) -> None:
    if unknown := [label for label in labels if label not in known]:
        cause = f"there is no example of the class {unknown[0]}"
        raise FlawsmithError(cause, fix=f"Choose from {', '.join(known)}")


def alike(characters: Floats, wanted: Floats, rng: np.random.Generator) -> int:
    """A random index, likelier where the character is near the wanted one."""
    distance = np.square((characters - wanted) / LIKENESS).sum(axis=1)
    return int((rng.gumbel(size=len(distance)) - distance / 2).argmax())
