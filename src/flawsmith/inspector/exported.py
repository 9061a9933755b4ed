"""An exported inspector: its network, and what its metadata says."""

from typing import TYPE_CHECKING

import numpy as np

from flawsmith.core.geometry import Floats
from flawsmith.inspector.maps import BOX_STRIDE, MASK_STRIDE, STRIDE, Maps
from flawsmith.inspector.tiling import MARGIN, TILE
from flawsmith.portable.file import OnnxFile

if TYPE_CHECKING:
    from flawsmith.inspector.model import Manifest

TILES = "tiles"
HEADS = {"masks": "tile_masks", "boxes": "tile_boxes"}
"""The tensors between which the network lies in the graph, by the output that each head leads to."""


class ExportedNetwork:
    """Cut out of its graph, so that frames are checked, tiled and decoded by the same code as ever."""

    def __init__(self, file: OnnxFile, runtime: str | None) -> None:
        heads = [tensor for output, tensor in HEADS.items() if output in file.outputs]
        self._run = file.session(runtime, (TILES, heads))

    def look(self, tile: Floats) -> Maps[Floats]:
        heads = self._run(np.ascontiguousarray(tile[None]))
        return Maps(*(heads[name][0] if name in heads else None for name in HEADS.values()))


def describe(file: OnnxFile, manifest: Manifest) -> None:
    facts = {
        "classes": {"masks": manifest.outlined, "boxes": manifest.boxed},
        "threshold": manifest.calibration.threshold,
        "bits": manifest.view.bits,
        "scale": manifest.view.scale,
        "strides": {"masks": MASK_STRIDE, "boxes": BOX_STRIDE},
        "tiling": {"tile": TILE, "margin": MARGIN, "multiple": STRIDE, "from": TILES, "to": HEADS},
    }
    file.describe("inspector", manifest.format_version, manifest, facts)
