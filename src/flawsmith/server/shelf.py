"""The model in use, and the one before it."""

import hashlib
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from flawsmith.classifier.answers import Namer
from flawsmith.core.errors import FlawsmithError
from flawsmith.inspector.maps import STRIDE
from flawsmith.inspector.model import Inspector
from flawsmith.line.post import Post
from flawsmith.line.station import Station
from flawsmith.workflows.models import MmPerPixel, open_either, open_namer, open_station


@dataclass(frozen=True)
class Sources:
    """Given when the server starts. No request names a path."""

    model: Path
    classifier: Path | None
    station: Path | Station | None
    mm_per_pixel: MmPerPixel | None
    runtime: str | None


@dataclass(frozen=True)
class Loaded:
    sources: Sources
    version: str
    """Changes with the model, the classifier or the station."""
    post: Post | None
    classifier: Namer | None

    @property
    def classifier_path(self) -> Path | None:
        return self.sources.classifier if self.post else self.sources.model

    def with_classifier(self, folder: Path) -> Sources:
        return replace(self.sources, classifier=folder) if self.post else replace(self.sources, model=folder)


def load(sources: Sources) -> Loaded:
    station = open_station(sources.station, sources.mm_per_pixel)
    model = open_either(sources.model, sources.runtime)
    if not isinstance(model, Inspector):
        if sources.classifier or station:
            raise FlawsmithError(
                "a classifier takes no station, and no second classifier", file=sources.model
            )
        return Loaded(sources, version_of(sources, None), None, model)
    classifier = open_namer(sources.classifier, sources.runtime) if sources.classifier else None
    tile = np.zeros((4 if model.manifest.view.colour else 2, 4 * STRIDE, 4 * STRIDE), np.float32)
    if not all(head is None or np.isfinite(head).all() for head in model.network.look(tile)):
        raise FlawsmithError("the model is damaged (it gives no numbers)", file=sources.model)
    return Loaded(sources, version_of(sources, station), Post(model, classifier, station), classifier)


def version_of(sources: Sources, station: Station | None) -> str:
    digest = hashlib.sha256(station.model_dump_json().encode() if station else b"")
    for path in filter(None, (sources.model, sources.classifier)):
        for file in [path] if path.is_file() else sorted([*path.glob("*.json"), *path.glob("*.safetensors")]):
            with file.open("rb") as content:
                digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()[:12]


class Shelf:
    """A request takes `current` once and keeps it, so a swap drops none and mixes none."""

    def __init__(self, sources: Sources) -> None:
        self._given, self.current = sources, load(sources)
        self.previous: Loaded | None = None
        self._changing = threading.Lock()

    def swap(self, sources_after: Callable[[Loaded], Sources]) -> None:
        with self._changing:
            new = load(sources_after(self.current))
            if (new.post is None) != (self.current.post is None):
                raise FlawsmithError("an inspector and a classifier cannot take each other's place")
            if new.version != self.current.version:
                self.previous, self.current = self.current, new

    def reload(self) -> None:
        self.swap(lambda current: replace(current.sources, model=self._given.model))

    def roll_back(self) -> None:
        with self._changing:
            if self.previous is None:
                raise FlawsmithError("there is no earlier model to go back to")
            self.current, self.previous = self.previous, None
