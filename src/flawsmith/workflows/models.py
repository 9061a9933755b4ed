"""Opening a model of either kind, from its folder or its exported file, and a station."""

from pathlib import Path

from flawsmith.classifier.answers import Namer
from flawsmith.classifier.settings import MANIFEST as CLASSIFIER_MANIFEST
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.extras import require_training
from flawsmith.inspector.model import Inspector
from flawsmith.line.station import Station
from flawsmith.workflows.inputs import Location, as_path

MmPerPixel = float | tuple[float, float]
"""The same both ways, or across and down."""


def open_inspector(model: Location | Inspector, runtime: str | None = None) -> Inspector:
    return model if isinstance(model, Inspector) else Inspector.load(model, runtime)


def open_namer(model: Location | Namer, runtime: str | None = None) -> Namer:
    if not isinstance(model, Path | str):
        return model
    if (path := as_path(model)).is_file():
        from flawsmith.classifier.exported import ExportedClassifier
        from flawsmith.portable.file import OnnxFile

        return ExportedClassifier(OnnxFile.read(path), runtime)
    if not path.exists():
        raise FlawsmithError("no such file or folder", file=path, fix="Give what teach or export wrote")
    require_training(path)
    from flawsmith.classifier.model import Classifier

    return Classifier.load(path)


def open_either(path: Path, runtime: str | None = None) -> Inspector | Namer:
    if path.is_file():
        from flawsmith.portable.file import OnnxFile

        classifies = OnnxFile.read(path).kind == "classifier"
    else:
        classifies = (path / CLASSIFIER_MANIFEST).is_file()
    return open_namer(path, runtime) if classifies else open_inspector(path, runtime)


def open_station(
    station: Location | Station | None, mm_per_pixel: MmPerPixel | None = None
) -> Station | None:
    opened = Station.read(as_path(station)) if isinstance(station, Path | str) else station
    if mm_per_pixel is None:
        return opened
    return Station.of({**dict(opened or Station()), "mm_per_pixel": mm_per_pixel})
