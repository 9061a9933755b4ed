"""Image files in and out, at their own size, depth and channels."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from flawsmith.core.errors import FlawsmithError

Pixels = NDArray[Any]
"""uint8 or uint16; height × width when grey, height × width × 3 (RGB) when colour."""


def read_image(path: Path) -> Pixels:
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    if pixels is None:
        raise FlawsmithError("not a readable image", file=path)
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
