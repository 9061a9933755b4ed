"""The options that commands share, and the reading of typed values."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from flawsmith.core.errors import FlawsmithError

if TYPE_CHECKING:
    from flawsmith.core.geometry import Mask
    from flawsmith.generators.request import Position, Range

Data = Annotated[
    Path, Argument(metavar="DATA", help="A dataset: YOLO, COCO, VOC, images with masks and others.")
]
Model = Annotated[Path, Argument(metavar="MODEL", help="An inspector's folder, such as a run's model/.")]
Images = Annotated[list[Path], Argument(metavar="IMAGES", help="Image files or folders.")]
Out = Annotated[Path, Option("--out", "-o", help="A new or empty folder, or that of the same job.")]
Split = Annotated[Path | None, Option(help="A CSV file of image,split with train, test or unlabelled.")]
Groups = Annotated[
    Path | None, Option(help="A CSV file of image,group that says which images show one part.")
]
UnlabelledIsGood = Annotated[
    bool, Option("--unlabelled-is-good", help="Images without labels show no defects.")
]
Format = Annotated[str, Option(help="coco, yolo, yolo-boxes, voc, labelme or masks.")]
Method = Annotated[str, Option(help="The generator; see `flawsmith methods`.")]
Test = Annotated[Path | None, Option(help="A second dataset to test on.")]
PerClass = Annotated[int | None, Option("--per-class", "-n", help="Synthetic images for each class.")]
Describe = Annotated[
    list[str] | None,
    Option(
        metavar="[NAME=]PHRASE", help="A class to draw, such as `two thin dark scratches`; may be repeated."
    ),
]
Recipe = Annotated[Path | None, Option(help="A CSV or YAML file of classes to draw.")]
Extractor = Annotated[str, Option(help="inception, dinov2, or a timm name or folder.")]
Base = Annotated[
    str | None,
    Option(
        help="For diffusion: Stable Diffusion 1.x by hub name or folder, what pretrain wrote, or `compact`."
    ),
]
FitSteps = Annotated[int | None, Option(help="The generator's training steps.")]
Preset = Annotated[
    str | None, Option(help="`paper` for stableidg as published, or `gpu` for a GAN at 256 pixels.")
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="One of the settings in the manual; may be repeated."),
]
DryRun = Annotated[bool, Option("--dry-run", help="Only preview the tiles and estimate the time.")]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
Steps = Annotated[int, Option(help="Training steps.")]
FalseAlarms = Annotated[float, Option(help="The share of good frames that may be rejected.")]
Backbone = Annotated[str, Option(help="Pretrained weights: a timm name or a folder.")]
Workers = Annotated[int | None, Option(help="How many processes.  [default: every core, if the job is long]")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Work on a Ray cluster: HOST:PORT, or auto.")]
Json = Annotated[bool, Option("--json", help="Print nothing but JSON on stdout.")]

NUMBER = r"\s*([+-]?(?:\d+\.?\d*|\.\d+))\s*"


def read_range(option: str, text: str | None) -> Range | None:
    if text is None:
        return None
    if not (found := re.fullmatch(f"{NUMBER}(?:[-–:]{NUMBER})?", text)):
        raise FlawsmithError(f"{option} is '{text}'", fix="Give a number such as 1.5, or a range such as 1:3")
    return float(found[1]), float(found[2] or found[1])


def read_count(text: str | None) -> tuple[int, int] | None:
    if (found := read_range("--per-image", text)) is None:
        return None
    if not all(end.is_integer() for end in found):
        raise FlawsmithError(f"--per-image is '{text}'", fix="Give whole numbers")
    return int(found[0]), int(found[1])


def read_position(text: str | None) -> Position | None:
    match text and text.strip().lower():
        case None:
            return None
        case "edge":
            return "edge"
        case "interior":
            return "interior"
        case point if found := re.fullmatch(f"{NUMBER},{NUMBER}", point):
            return float(found[1]), float(found[2])
    raise FlawsmithError(f"--position is '{text}'", fix="Give edge, interior, or a point such as 0.5,0.25")


def read_settings(texts: list[str] | None) -> dict[str, str]:
    settings = {}
    for text in texts or ():
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise FlawsmithError(f"--set is '{text}'", fix="Give a name and a value, such as rank=8")
        settings[name.lower().replace("-", "_")] = value
    return settings


def read_mask(path: Path | None) -> Mask | None:
    """White on black, at any depth; 0 and 1 will do."""
    from flawsmith.core.images import read_image

    if path is None:
        return None
    pixels = read_image(path.expanduser())
    brightness = pixels if pixels.ndim == 2 else pixels.max(axis=2)
    return brightness > brightness.max() / 2
