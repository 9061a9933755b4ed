"""A trained inspector: its answers, and its stored form. Only a model's folder needs torch."""

from __future__ import annotations  # or inspect.signature would trip on names that are imported lazily

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import safetensors.numpy
from pydantic import BaseModel

from flawsmith.core.dataset import Defect
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.extras import require_training
from flawsmith.core.geometry import Mask
from flawsmith.core.images import Pixels, read_image, write_file
from flawsmith.core.manifests import read_manifest, reporting_damage, write_manifest
from flawsmith.core.outputs import check_finished
from flawsmith.inspector.answers import Inspection, Verdict
from flawsmith.inspector.calibration import Calibration
from flawsmith.inspector.decoding import blank_out, boxed_findings, outlined_findings
from flawsmith.inspector.layout import Layout, Turn
from flawsmith.inspector.maps import Eye
from flawsmith.inspector.tiling import Each, steady_maps
from flawsmith.inspector.view import View

if TYPE_CHECKING:
    from flawsmith.inspector.network import Network
    from flawsmith.portable.file import OnnxFile

FORMAT_VERSION = 2
MANIFEST, WEIGHTS = "inspector.json", "inspector.safetensors"


class Manifest(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    architecture: str
    layout: Layout = Layout()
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
    threshold_images: list[str] = []
    """Those of them that only set a threshold, if that was recorded."""

    @property
    def turn(self) -> Turn | None:
        return self.layout.turn(bool(self.outlined), bool(self.boxed))

    def calibrated_on(self, digests: set[str], calibration: Calibration) -> Self:
        seen, set_aside = (sorted(digests.union(known)) for known in (self.seen, self.threshold_images))
        return self.model_copy(
            update={"calibration": calibration, "seen": seen, "threshold_images": set_aside}
        )


@dataclass(frozen=True)
class Inspector:
    manifest: Manifest
    network: Eye = field(repr=False)
    each: Each = field(default=map, repr=False)
    """Takes a frame's tiles through the network."""

    @property
    def classes(self) -> list[str]:
        return self.manifest.outlined + self.manifest.boxed

    @property
    def threshold(self) -> float:
        return self.manifest.calibration.threshold

    def inspect(
        self,
        image: Path | str | Pixels,
        min_score: float | None = None,
        ignored: Callable[[int, int], Mask] | None = None,
    ) -> Inspection:
        """`min_score` changes which findings are listed, never the verdict.

        `ignored` gives, for a width and a height, the pixels in which nothing is to be found.
        """
        name, view = str(image) if isinstance(image, Path | str) else "", self.manifest.view
        try:
            pixels = read_image(Path(image).expanduser()) if isinstance(image, Path | str) else image
            view.check(pixels)
            size = pixels.shape[1], pixels.shape[0]
            blind = ignored(*size) if ignored else None
        except FlawsmithError as error:
            return Inspection(name, "cannot_inspect", 1.0, reason=error.cause)
        least = float(np.nextafter(self.threshold, 1)) if min_score is None else min_score
        findings = self._candidates(pixels, least, blind)
        score, listed = findings[0].score, [found for found in findings if found.score >= least]
        verdict: Verdict = "defect" if score > self.threshold else "ok"
        return Inspection(name, verdict, score, listed, size, drift=view.drift(pixels))

    def _candidates(self, pixels: Pixels, least: float, blind: Mask | None) -> list[Defect]:
        manifest, (height, width), scale = self.manifest, pixels.shape[:2], self.manifest.view.scale
        maps = steady_maps(self.network, manifest.view.prepare(pixels), manifest.turn, self.each)
        if blind is not None:
            blank_out(maps, blind, scale)
        findings = []
        if maps.masks is not None:
            findings += outlined_findings(maps.masks, manifest.outlined, scale, width, height, least)
        if maps.boxes is not None:
            findings += boxed_findings(maps.boxes, manifest.boxed, scale, width, height, least)
        return sorted(findings, key=lambda defect: -defect.score)

    @property
    def torch_network(self) -> Network:
        from flawsmith.inspector.network import Network

        if not isinstance(self.network, Network):
            raise FlawsmithError("the model is exported already", fix="Give the folder that it came from")
        return self.network

    def save(self, folder: Path) -> None:
        state = self.torch_network.state_dict()
        weights = {name: tensor.cpu().contiguous().numpy() for name, tensor in state.items()}
        write_file(folder / WEIGHTS, safetensors.numpy.save(weights))
        write_manifest(folder / MANIFEST, self.manifest, folder / WEIGHTS)

    @classmethod
    def load(cls, folder: Path | str, runtime: str | None = None) -> Self:
        """A model's folder, or an exported file. Needs no network, and runs no code from either."""
        folder = Path(folder).expanduser()
        if folder.is_file():
            from flawsmith.portable.file import OnnxFile

            return cls.exported(OnnxFile.read(folder), runtime)
        if not (folder / MANIFEST).is_file():
            check_finished(folder)
            check_finished(folder.parent)  # a run's, whose model/ is still to come
            hint = (
                f"Try {folder / 'model'}"
                if (folder / "model").is_dir()
                else "Give the folder that train wrote, a run's model/, or the file that export wrote"
            )
            cause = f"not an inspector: it has no {MANIFEST}" if folder.exists() else "no such file or folder"
            raise FlawsmithError(cause, file=folder, fix=hint)
        if runtime:
            raise FlawsmithError("only an exported file has a runtime", file=folder, fix="Export it first")
        manifest = read_manifest(folder / MANIFEST, Manifest, "model")
        require_training(folder)
        import safetensors.torch

        from flawsmith.inspector.network import Network
        from flawsmith.nets.backbone import best_device, empty_backbone, load_needed

        with reporting_damage(folder, "model"):
            backbone = empty_backbone(manifest.architecture)
            network = Network(backbone, len(manifest.outlined), len(manifest.boxed), manifest.layout)
            load_needed(network, safetensors.torch.load_file(folder / WEIGHTS), spare="backbone.")
        return cls(manifest, network.to(best_device()).eval())

    @classmethod
    def exported(cls, file: OnnxFile, runtime: str | None = None) -> Self:
        from flawsmith.inspector.exported import ExportedNetwork

        return cls(file.manifest("inspector", Manifest), ExportedNetwork(file, runtime))
