"""Where a painter works."""

from dataclasses import dataclass
from functools import cached_property

from flawsmith.core.geometry import Floats, Window
from flawsmith.core.images import Pixels
from flawsmith.core.intensity import to_log


@dataclass(frozen=True, eq=False)
class Spot:
    frame: Pixels
    white: int
    window: Window
    """What the shape's maps cover."""

    @cached_property
    def background(self) -> Floats:
        """The window's crop, in log intensity."""
        return to_log(self.frame[self.window], self.white)
