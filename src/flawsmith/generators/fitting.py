"""What the user may choose about fitting a learned method, and where the work in progress lies."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flawsmith.generators.procedural.style import Style

STANDARD_BASE = "stable-diffusion-v1-5/stable-diffusion-v1-5"
COMPACT_BASE = "compact"
"""In place of a base's name: pretrain one first."""


def leads() -> bool:
    """Whether this is the only process, or the first of those that a launcher started."""
    return os.environ.get("RANK", "0") == "0"


@dataclass(frozen=True)
class Fitting:
    """Whatever is left out is the method's default."""

    base: Path | str | None = None
    steps: int | None = None
    preset: str | None = None
    settings: Mapping[str, object] = field(default_factory=dict)
    described: Mapping[str, Style] = field(default_factory=dict)

    @property
    def chosen(self) -> dict[str, object]:
        """What tells this fitting from another in an output folder's marker."""
        folder = Path(self.base or "").expanduser()
        base = folder if self.base and not self.pretrains and folder.is_dir() else self.base
        given = {"base": base, "fit_steps": self.steps, "preset": self.preset}
        return (
            {key: value for key, value in given.items() if value is not None}
            | {f"set {key}": value for key, value in self.settings.items()}
            | {
                f"class {label}": style.model_dump(exclude_defaults=True)
                for label, style in self.described.items()
            }
        )

    @property
    def pretrains(self) -> bool:
        return self.base == COMPACT_BASE

    @property
    def changes(self) -> dict[str, object]:
        return {**self.settings, **({} if self.steps is None else {"steps": self.steps})}


@dataclass
class Workshop:
    folder: Path
    """Holds checkpoints and the latest preview, and outlives a process that is killed."""
    dry_run: bool = False
    leads: bool = True
    """Of several processes that train together, only the first writes."""
    seconds: float = 0
    """How long the training is expected to take."""

    @property
    def preview(self) -> Path:
        return self.folder / "preview.png"
