"""A trained inspector: its answers, and its folder on disk."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

import safetensors.torch
from pydantic import BaseModel

from flawsmith.core.dataset import Defect
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import Pixels, read_image, write_file
from flawsmith.core.manifests import read_manifest, reporting_damage, write_manifest
from flawsmith.data import encode_rle
from flawsmith.inspector.calibration import Calibration
from flawsmith.inspector.decoding import boxed_findings, outlined_findings
from flawsmith.inspector.network import Network
from flawsmith.inspector.tiling import steady_maps
from flawsmith.inspector.view import View
from flawsmith.nets.backbone import best_device, empty_backbone

FORMAT_VERSION = 1
MANIFEST, WEIGHTS = "inspector.json", "inspector.safetensors"


class Manifest(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    architecture: str
    outlined: list[str]
    """The classes that it draws masks for."""
    boxed: list[str]
    view: View
    calibration: Calibration
    steps: int
    seed: int
    synthetic_images: int
    seen: list[str]
    """The digests of the real images behind its weights and threshold, which no test may use."""


@dataclass(frozen=True)
class Inspection:
    image: str
    verdict: Literal["ok", "defect", "cannot_inspect"]
    score: float
    """That of the strongest finding; 1 if it cannot be inspected, so that no threshold passes it."""
    defects: list[Defect] = field(default_factory=list)
    size: tuple[int, int] = (0, 0)
    """Width and height."""
    reason: str | None = None
    """Why the frame cannot be inspected."""

    def as_json(self) -> dict[str, Any]:
        defects = [
            {
                "label": defect.label,
                "score": defect.score,
                "box": list(defect.box),
                "mask": None if defect.mask is None else encode_rle(defect, *self.size),
            }
            for defect in self.defects
        ]
        answer = {"image": self.image, "verdict": self.verdict, "score": self.score, "defects": defects}
        return answer | ({"reason": self.reason} if self.reason else {})


@dataclass(frozen=True)
class Inspector:
    manifest: Manifest
    network: Network = field(repr=False)

    @property
    def classes(self) -> list[str]:
        return self.manifest.outlined + self.manifest.boxed

    @property
    def threshold(self) -> float:
        return self.manifest.calibration.threshold

    def inspect(self, image: Path | str | Pixels, min_score: float | None = None) -> Inspection:
        """`min_score` changes which findings are listed, never the verdict."""
        name = str(image) if isinstance(image, Path | str) else ""
        try:
            pixels = read_image(Path(image).expanduser()) if isinstance(image, Path | str) else image
            self.manifest.view.check(pixels)
        except FlawsmithError as error:
            return Inspection(name, "cannot_inspect", 1.0, reason=error.cause)
        findings = self._candidates(pixels)
        score = findings[0].score
        listed = [
            d for d in findings if (d.score > self.threshold if min_score is None else d.score >= min_score)
        ]
        size = pixels.shape[1], pixels.shape[0]
        return Inspection(name, "defect" if score > self.threshold else "ok", score, listed, size)

    def _candidates(self, pixels: Pixels) -> list[Defect]:
        view, (height, width) = self.manifest.view, pixels.shape[:2]
        maps = steady_maps(self.network, view.prepare(pixels))
        findings = []
        if maps.masks is not None:
            findings += outlined_findings(maps.masks, self.manifest.outlined, view.scale, width, height)
        if maps.boxes is not None:
            findings += boxed_findings(maps.boxes, self.manifest.boxed, view.scale, width, height)
        return sorted(findings, key=lambda defect: -defect.score)

    def save(self, folder: Path) -> None:
        weights = {name: tensor.cpu().contiguous() for name, tensor in self.network.state_dict().items()}
        write_file(folder / WEIGHTS, safetensors.torch.save(weights))
        write_manifest(folder / MANIFEST, self.manifest)

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        """Needs no network, and runs no code from the folder."""
        folder = Path(folder).expanduser()
        if not (folder / MANIFEST).is_file():
            hint = (
                f"Try {folder / 'model'}"
                if (folder / "model").is_dir()
                else "Give the folder that train wrote, or a run's model/"
            )
            raise FlawsmithError(f"not an inspector: it has no {MANIFEST}", file=folder, fix=hint)
        manifest = read_manifest(folder / MANIFEST, Manifest, "model")
        with reporting_damage(folder, "model"):
            network = Network(
                empty_backbone(manifest.architecture), len(manifest.outlined), len(manifest.boxed)
            )
            network.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS))
        return cls(manifest, network.to(best_device()).eval())
