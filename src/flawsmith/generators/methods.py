"""Every way of painting a defect. Shapes, placement, blending and filtering are shared by all."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol, get_args, runtime_checkable

import numpy as np

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.geometry import Floats
from flawsmith.generators.exemplar import Exemplar
from flawsmith.generators.procedural.noise import diamond_square, perlin, sponge
from flawsmith.generators.procedural.parametric import parametric, stencil
from flawsmith.generators.procedural.sketch import Drawer, paint_sketch
from flawsmith.generators.procedural.style import Kind
from flawsmith.generators.render.lighting import height_field, render
from flawsmith.generators.render.xray import chord, radiograph
from flawsmith.generators.spot import Spot
from flawsmith.generators.transplant import paste, transplant

Painter = Callable[[Any, Spot, float, np.random.Generator], Floats]
"""From a method's kind of footprint and a contrast, to the spot's crop with the defect in it.

The crop is in log intensity, and only the footprint is kept of it.
"""


class Inventor(Protocol):
    def invent(self, exemplar: Exemplar, rng: np.random.Generator) -> Exemplar | None:
        """A new defect, outline and all, to stand where this one did; None if it came out empty."""


@runtime_checkable
class TilePainter(Protocol):
    def whole_tile(self, label: str, rng: np.random.Generator) -> Floats:
        """The log contrast of a picture of the class, made with no mask and no background."""


@dataclass(frozen=True)
class Method:
    name: str
    needs: str
    summary: str
    paint: Painter | None = None
    """None if it must be fitted first."""
    varied: bool = True
    """Whether shape and size vary by default, and edges are feathered."""
    contrast: tuple[float, float] = (1, 1)
    draw: Drawer | None = None
    """For a method that needs no example."""
    kinds: tuple[Kind, ...] = ("pit", "crack", "scale", "stain")
    """The classes that it then makes, unless some are described."""
    learner: Literal["gan", "diffusion"] | None = None

    @property
    def per_image(self) -> tuple[int, int]:
        """By default. A learned method's cost is all in its defects, so each gets a background of its own."""
        return 1, 1 if self.learner else 3

    def check_needs_no_fit(self) -> None:
        if self.learner:
            fix = f"Run flawsmith fit --method {self.name}, and generate from the folder that it writes"
            raise FlawsmithError(f"{self.name} must be fitted first", fix=fix)


EXAMPLES = "a few defects of each class, labelled with boxes or masks"
BASE = f"{EXAMPLES}; a base: Stable Diffusion 1.x, or one from pretrain"
GOOD = "good images; examples or descriptions if you have them"
SURFACE_KINDS = tuple(kind for kind in get_args(Kind) if kind not in ("void", "stain"))
"""Good parts often have stains, so those are drawn only when they are asked for."""


def drawing(name: str, summary: str, draw: Drawer, paint: Painter = paint_sketch, **more: Any) -> Method:
    return Method(name, GOOD, summary, paint, draw=draw, **more)


def gan(name: str, summary: str) -> Method:
    return Method(name, EXAMPLES, summary, contrast=(0.8, 1.25), learner="gan")


def diffusion(name: str, summary: str, needs: str = BASE) -> Method:
    return Method(name, needs, f"diffusion, with {summary}", learner="diffusion")


METHODS = (
    Method(
        "transplant",
        EXAMPLES,
        "real defects, reshaped, under the new light and grain",
        transplant,
        contrast=(0.65, 1.35),
    ),
    Method(
        "paste",
        EXAMPLES,
        "real defects, flipped and pasted as they are: the plain control",
        paste,
        varied=False,
    ),
    drawing("perlin", "blotches cut out of Perlin noise", perlin),
    drawing("diamond-square", "cavities cut out of a fractal landscape", diamond_square),
    drawing("stencil", "nested templates, or your own binary map", stencil),
    drawing("sponge", "spongy shrinkage, from a filtered skeleton", sponge),
    drawing("parametric", "scratches, cracks, pits and seven more kinds", parametric, kinds=SURFACE_KINDS),
    drawing(
        "render", "a relief or your mesh, under a lamp", height_field, render,
        kinds=("scratch", "crack", "pit", "dent"),
    ),
    drawing("xray", "a void or your STL file, in a radiograph", chord, radiograph, kinds=("void",)),
    gan("dcgan", "a class-conditional GAN that makes a defect and its mask from noise"),
    gan("stylegan", "the same, with a mapping network and modulated convolutions"),
    gan("pix2pix", "a GAN that paints a mask at a chosen strength"),
    gan("cyclegan", "a GAN that turns good surface into a defect under a mask"),
    diffusion("stableidg", "a LoRA, a rare word for each class and a mask channel"),
    diffusion("lora", "a LoRA alone, which stock diffusers can load"),
    diffusion("dreambooth", "the whole U-Net tuned and its prior preserved"),
    diffusion("textual-inversion", "new words for each class and the base left as it is"),
    diffusion("controlnet", "a LoRA and a ControlNet that reads the mask"),
    diffusion("ddpm", "a small model trained from nothing on the defects alone", EXAMPLES),
)  # fmt: skip


def method_named(name: str) -> Method:
    for method in METHODS:
        if method.name == name.strip().lower().replace("_", "-"):
            return method
    raise FlawsmithError(
        f"there is no method named {name}", fix=f"Choose from {', '.join(method.name for method in METHODS)}"
    )


def mixture_named(text: str) -> dict[Method, float]:
    """`transplant+perlin`, or with weights `transplant:3+perlin`. One method is a mixture too."""
    weights: dict[Method, float] = {}
    for part in re.split("[+,]", text):
        name, _, weight = part.partition(":")
        if not re.fullmatch(r"\s*(\d{1,6}(\.\d*)?)?\s*", weight) or not float(weight.strip() or 1):
            raise FlawsmithError(f"the weight of {name} is {weight}", fix="Write transplant:3+perlin:1")
        method = method_named(name)
        weights[method] = weights.get(method, 0) + float(weight.strip() or 1)
    return weights


def classes_without_examples(
    methods: Iterable[Method], described: Iterable[str], photographed: Collection[str]
) -> list[str]:
    drawers = [method for method in methods if method.draw]
    if (described := list(described)) and not drawers:
        fix = f"Choose a --method that draws: {', '.join(method.name for method in METHODS if method.draw)}"
        raise FlawsmithError("this method needs examples, and cannot use a description", fix=fix)
    spellings = {stem_of(label): label for label in photographed}
    for label in described:
        if label not in photographed and (known := spellings.get(stem_of(label))):
            fix = f"Name it {known}, as in {known}=PHRASE, or give it a name of its own"
            raise FlawsmithError(f"the class {label} is described, and the data has {known}", fix=fix)
    usual = () if photographed else (kind for method in drawers for kind in method.kinds)
    return [label for label in dict.fromkeys(described or usual) if label not in photographed]


def stem_of(label: str) -> str:
    return re.sub("e?s?$", "", label.casefold())


def name_of(mixture: Mapping[Method, float]) -> str:
    return "+".join(
        method.name + (f":{weight:g}" if weight != 1 else "") for method, weight in mixture.items()
    )
