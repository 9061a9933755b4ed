"""Trained GANs as painters of planned defects."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from flawsmith.core.geometry import Floats
from flawsmith.core.intensity import as_colour, as_grey
from flawsmith.generators.exemplar import Exemplar
from flawsmith.generators.filtering import strength
from flawsmith.generators.gan.games import USUAL_STRENGTH, FromNoise, Translator
from flawsmith.generators.gan.networks import Draw
from flawsmith.generators.gan.specimens import invented, tiles_needed
from flawsmith.generators.shapes import Shape
from flawsmith.generators.spot import Spot
from flawsmith.generators.tiles import GAIN, Optics, painted_in_tile
from flawsmith.generators.transplant import transplant


def as_arrays(tiles: Tensor) -> Floats:
    return np.ascontiguousarray(tiles.permute(0, 2, 3, 1).cpu().numpy())


class NoisePainter:
    """Invents a defect, which is then carried over as a real one would be."""

    def __init__(self, network: FromNoise, classes: Sequence[str]) -> None:
        self.network, self.classes = network, classes

    @torch.inference_mode()
    def invent(self, exemplar: Exemplar, rng: np.random.Generator) -> Exemplar | None:
        label, device = self.classes.index(exemplar.label), self.network.scales.device
        labels = torch.full((tiles_needed(exemplar),), label, device=device)
        tiles = self.network(labels, Draw(int(rng.integers(2**48)), device))
        tiles[:, :-1] /= self.network.scales[label]
        return invented(exemplar, as_arrays(tiles), rng)

    def __call__(self, shape: Shape, spot: Spot, contrast: float, rng: np.random.Generator) -> Floats:
        return transplant(shape, spot, contrast, rng)


class TranslatingPainter:
    def __init__(self, network: Translator, classes: Sequence[str], optics: Optics) -> None:
        self.network, self.classes, self.optics = network, classes, optics

    @torch.inference_mode()
    def __call__(self, shape: Shape, spot: Spot, contrast: float, rng: np.random.Generator) -> Floats:
        """At the strength of the shape's real example, times `contrast`."""
        exemplar, network = shape.exemplar, self.network
        label, device = self.classes.index(exemplar.label), network.scales.device
        scale = float(network.scales[label])
        wanted = strength(as_grey(exemplar.tone + exemplar.detail), exemplar.depth > 0)

        def change(tile: Floats, mask: Floats) -> Floats:
            tile = np.atleast_3d(as_grey(tile) if network.means.shape[1] == 1 else tile) * (scale / GAIN)
            before, masks = (
                torch.from_numpy(a)[None].permute(0, 3, 1, 2).to(device) for a in (tile, mask[..., None])
            )
            labels, level = (
                torch.tensor([v], device=device) for v in (label, float(wanted * scale / USUAL_STRENGTH))
            )
            after = network(before, masks, labels, level, Draw(int(rng.integers(2**48)), device))
            return as_colour(as_arrays((after - before) * (GAIN / scale))[0].squeeze())

        return painted_in_tile(shape, spot, self.optics, change, contrast)
