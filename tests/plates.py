"""A task that a tiny network learns in seconds. Its class names do harm unless kept as text."""

import numpy as np

from flawsmith.core.dataset import Defect, Sample

OUTLINED, BOXED = "<b>dark</b>", "=1+1 긁힘"


def plate(seed, defective=True):
    """A dark patch on the left and a bright one on the right, each 24 to 43 pixels a side."""
    rng = np.random.default_rng(seed)
    corners = rng.integers((5, 5), (25, 70), (2, 2)) + np.array([(0, 0), (90, 0)])
    dark, bright = (
        tuple(box) for box in np.hstack([corners, corners + rng.integers(24, 44, (2, 2))]).tolist()
    )
    defects = (
        Defect(OUTLINED, dark, np.ones((dark[3] - dark[1], dark[2] - dark[0]), bool)),
        Defect(BOXED, bright),
    )
    pixels = rng.normal(120, 4, (128, 160))
    for defect, change in zip(defects, (-80, 100), strict=True):
        pixels[defect.window] += change * defective
    return Sample(f"{seed}.png", pixels.astype(np.uint8), 160, 128, defects if defective else ())
