"""A station's verdicts on frames and parts."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

from flawsmith.core.dataset import Defect
from flawsmith.inspector.answers import Finding, Inspection, Part, Verdict
from flawsmith.inspector.calibration import Calibration
from flawsmith.inspector.decoding import MOST_FINDINGS
from flawsmith.line.sizes import Piece, size_of
from flawsmith.line.station import Station
from flawsmith.line.strips import Stretch, apart, stretches

WORST_FIRST: tuple[Verdict, ...] = ("defect", "cannot_inspect", "ok")


@dataclass(frozen=True)
class Judge:
    station: Station
    calibration: Calibration
    min_score: float | None = None

    @property
    def least(self) -> float:
        """The score from which it needs to see findings. A defect's end may be faint in the next frame."""
        needed = self.calibration.lowest if self.station.line_scan else self.calibration.threshold
        return min(needed, 1 if self.min_score is None else self.min_score)

    def frames(self, frames: Iterable[Inspection]) -> Iterator[Inspection]:
        """Each as soon as its last defect has ended."""
        for stretch in self._measured(frames):
            for frame in stretch:
                yield from self._ruled([frame])

    def part(self, frames: Iterable[Inspection], name: str) -> list[Inspection]:
        shots = self._ruled([frame for stretch in self._measured(frames) for frame in stretch])
        part = Part(name, min((shot.verdict for shot in shots), key=WORST_FIRST.index))
        return [replace(shot, part=part) for shot in shots]

    def _measured(self, frames: Iterable[Inspection]) -> Iterator[list[Inspection]]:
        numbers = count(1)
        found: Iterator[Stretch] = (
            stretches(frames, self.calibration.lowest) if self.station.line_scan else apart(frames)
        )
        for held, defects in found:
            findings: dict[Defect, Finding] = {}
            for pieces in defects:
                strongest = max((piece.defect for piece in pieces), key=lambda defect: defect.score)
                if self._counts(strongest) or self._listed(strongest):
                    findings |= self._findings(pieces, strongest, next(numbers))
            yield [replace(f, defects=[findings[d] for d in f.defects if d in findings]) for f in held]

    def _findings(self, pieces: Sequence[Piece], strongest: Defect, number: int) -> dict[Defect, Finding]:
        size, limits = size_of(pieces, self.station.mm_per_pixel), self.station.accept.get(strongest.label)
        rejected = self._counts(strongest) and not (limits and limits.allow(size))
        return {
            defect: Finding(
                strongest.label, defect.box, defect.mask, strongest.score, number=number, size=size,
                rejected=rejected,
            )
            for defect, _ in pieces
        }  # fmt: skip

    def _ruled(self, frames: Sequence[Inspection]) -> list[Inspection]:
        """Defects are counted over all the frames."""
        counting = [[d for d in f.defects if isinstance(d, Finding) and self._counts(d)] for f in frames]
        counts = Counter({d.number: d.label for own in counting for d in own}.values())
        too_many = {
            label
            for label, limits in self.station.accept.items()
            if limits.count is not None and counts[label] > limits.count
        }
        ruled = []
        for frame, own in zip(frames, counting, strict=True):
            crowded = len(own) >= MOST_FINDINGS  # then there may be worse ones, which are not listed
            rejected = {
                d: replace(d, rejected=True) for d in own if d.rejected or crowded or d.label in too_many
            }
            defects = [rejected.get(d, d) if isinstance(d, Finding) else d for d in frame.defects]
            ruled.append(
                replace(
                    frame,
                    verdict="cannot_inspect" if frame.reason else "defect" if rejected else "ok",
                    score=max([frame.score, *(defect.score for defect in own)]),
                    defects=[defect for defect in defects if self._listed(defect)],
                )
            )
        return ruled

    def _counts(self, defect: Defect) -> bool:
        return defect.score > self.calibration.threshold

    def _listed(self, defect: Defect) -> bool:
        return self._counts(defect) if self.min_score is None else defect.score >= self.min_score
