"""What is known of a classifier before anything heavy is imported."""

from collections.abc import Sequence
from dataclasses import dataclass

from flawsmith.core.errors import FlawsmithError

MANIFEST = "classifier.json"


@dataclass(frozen=True)
class Examination:
    ways: int = 5
    """Classes in an episode, if there are so many."""
    shots: Sequence[int] = (1, 5)
    queries: int = 75
    episodes: int | None = None
    """For each number of shots. By default 600, or 20 where each trains a network; 0 for none."""
    seed: int = 0

    def __post_init__(self) -> None:
        if self.ways < 2 or self.queries < 1 or min(self.shots, default=0) < 1:
            raise FlawsmithError("an episode needs at least 2 ways, 1 shot and 1 query")
        if self.episodes is not None and not (self.episodes == 0 or 2 <= self.episodes <= 100_000):
            raise FlawsmithError(f"episodes is {self.episodes}", fix="Give 0, or a number from 2 to 100,000")
