"""What a plant says about one camera's place on its line."""

from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Self

import cv2
import numpy as np
import yaml
from pydantic import Field, ValidationError, field_validator, model_validator

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.geometry import Mask
from flawsmith.core.settings import Settings
from flawsmith.data.text import read_yaml, some_of, tidy
from flawsmith.inspector.answers import Size

Positive = Annotated[float, Field(gt=0, le=1e9)]
Pixel = Annotated[int, Field(ge=0, le=1_000_000)]


class Pitch(Settings, frozen=True):
    """Millimetres from one pixel to the next."""

    x: Positive
    y: Positive

    @model_validator(mode="before")
    @classmethod
    def square(cls, given: Any) -> Any:
        if isinstance(given, tuple) and len(given) == 2:
            return {"x": given[0], "y": given[1]}
        return given if isinstance(given, dict | Pitch) else {"x": given, "y": given}


class Region(Settings, frozen=True):
    box: tuple[Pixel, Pixel, Pixel, Pixel] | None = None
    polygon: Annotated[tuple[tuple[Pixel, Pixel], ...], Field(min_length=3)] | None = None

    @model_validator(mode="after")
    def has_area(self) -> Self:
        if (self.box is None) == (self.polygon is None):
            raise ValueError("give either a box or a polygon")
        if self.box and (self.box[0] >= self.box[2] or self.box[1] >= self.box[3]):
            raise ValueError("a box is [left, top, right, bottom]")
        return self


class Limits(Settings, frozen=True):
    """The most of a class that is still accepted."""

    length_mm: Positive | None = None
    width_mm: Positive | None = None
    area_mm2: Positive | None = None
    count: Annotated[int, Field(ge=0)] | None = None

    @model_validator(mode="before")
    @classmethod
    def said_aloud(cls, given: Any) -> Any:
        if given in ("", {}, None):
            raise ValueError("give a limit, or `any` to accept all of this class")
        return {} if isinstance(given, str) and given.lower() == "any" else given

    def allow(self, size: Size) -> bool:
        pairs = (size.length, self.length_mm), (size.width, self.width_mm), (size.area, self.area_mm2)
        return all(limit is None or value <= limit for value, limit in pairs)


class Station(Settings, frozen=True):
    mm_per_pixel: Pitch | None = None
    ignore: tuple[Region, ...] = ()
    accept: dict[str, Limits] = Field(default_factory=dict)
    """A finding of any other class rejects its frame."""
    line_scan: bool = False
    """Whether each frame continues below the one before."""

    @field_validator("accept")
    @classmethod
    def one_spelling(cls, accept: dict[str, Limits]) -> dict[str, Limits]:
        return {tidy(label): limits for label, limits in accept.items()}

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            node = read_yaml(path)
            content = node and Loader("").construct_document(node)
        except yaml.YAMLError as error:
            raise FlawsmithError(f"not valid YAML ({tidy(str(error))})", file=path) from None
        if not isinstance(content, dict):
            raise FlawsmithError("it holds no settings", file=path, fix="Start with `mm_per_pixel: 0.05`")
        unfilled = ("ignore", ""), ("accept", "")
        return cls.of(dict(setting for setting in content.items() if setting not in unfilled), path)

    @classmethod
    def of(cls, settings: dict[str, Any], path: Path | None = None) -> Self:
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            first = error.errors()[0]
            where = ": ".join(str(key + 1 if isinstance(key, int) else key) for key in first["loc"])
            fault = first["msg"].removeprefix("Value error, ")
            if first["type"] == "extra_forbidden":
                names = (name for kind in (cls, Region, Limits) for name in kind.model_fields)
                fault = f"no such setting. There are {', '.join(names)}; and decimals take a point"
            elif isinstance(first["input"], str) and first["input"]:
                where += f" is '{first['input']}'"
            raise FlawsmithError(f"{where}: {fault}", file=path) from None

    def check(self, classes: Collection[str]) -> None:
        if strange := [label for label in self.accept if label not in classes]:
            cause = f"the station accepts {some_of(strange)}, which the model does not know"
            raise FlawsmithError(cause, fix=f"Its classes are {some_of(classes, 20)}")
        sized = any(rule.length_mm or rule.width_mm or rule.area_mm2 for rule in self.accept.values())
        if sized and self.mm_per_pixel is None:
            raise FlawsmithError("the station has limits in millimetres", fix="Give mm_per_pixel too")

    def ignored(self, width: int, height: int) -> Mask:
        if (mask := covered(self.ignore, width, height)).all():
            raise FlawsmithError("all of it lies in ignored regions")
        return mask


@lru_cache(maxsize=4)
def covered(regions: tuple[Region, ...], width: int, height: int) -> Mask:
    mask = np.zeros((height, width), np.uint8)
    for region in regions:
        if region.box:
            left, top, right, bottom = region.box
            mask[top:bottom, left:right] = 1
        else:
            cv2.fillPoly(mask, [np.array(region.polygon, np.int32)], 1)
    return mask.view(bool)


class Loader(yaml.BaseLoader):
    """A rule that is given twice would otherwise count once, silently."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = Counter(key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode))
        if twice := [key for key, times in keys.items() if times > 1]:
            raise yaml.YAMLError(f"`{twice[0]}` is given twice")
        return super().construct_mapping(node, deep)
