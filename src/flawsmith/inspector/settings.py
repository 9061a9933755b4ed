"""What the user may choose about training."""

from dataclasses import dataclass

from flawsmith.core.errors import FlawsmithError

MOST_STEPS = 10_000_000
DEMO_STEPS = 300
AUTO_MINUTES = 10
USUAL_METHODS = ("transplant", "parametric", "perlin")
FRAME_NETWORK = "resnet18.a1_in1k"
STUDENT_STEPS, STUDENT_BACKBONE = 3000, "mobilenetv4_conv_small.e2400_r224_in1k"


@dataclass(frozen=True)
class Training:
    steps: int = 1200
    false_alarms: float = 0.05
    """The share of good frames that may be rejected."""
    backbone: str = "convnext_atto.d2_in1k"
    """A timm name, or a folder with its config.json and model.safetensors."""

    def __post_init__(self) -> None:
        if not 1 <= self.steps <= MOST_STEPS:
            raise FlawsmithError(f"steps is {self.steps}", fix=f"Give a number from 1 to {MOST_STEPS:,}")
        if not 0 < self.false_alarms < 1:
            raise FlawsmithError(
                f"the false-alarm budget is {self.false_alarms:g}",
                fix="Give a share between 0 and 1: 0.05 for 5%",
            )
