"""Where a painter works."""

import math
from dataclasses import dataclass
from functools import cached_property

from flawsmith.core.geometry import Floats, Window
from flawsmith.core.images import Pixels
from flawsmith.core.intensity import to_log
from flawsmith.core.seeds import derive_seed


@dataclass(frozen=True, eq=False)
class Spot:
    frame: Pixels
    white: int
    window: Window
    """What the shape's maps cover."""
    seed: int = 0
    """The frame's, for what all its defects have in common."""

    @cached_property
    def background(self) -> Floats:
        """The window's crop, in log intensity."""
        return to_log(self.frame[self.window], self.white)

    @property
    def towards_lamp(self) -> tuple[float, float]:
        """A unit vector in the frame's plane."""
        azimuth = math.radians(derive_seed("azimuth", self.seed) % 360)
        return math.cos(azimuth), math.sin(azimuth)
