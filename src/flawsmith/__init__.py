"""From a few labelled surface defects to a proven inspector, by way of synthetic ones."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flawsmith.classifier.model import Classifier as Classifier
    from flawsmith.classifier.settings import Examination as Examination
    from flawsmith.core.dataset import Dataset as Dataset
    from flawsmith.core.dataset import Defect as Defect
    from flawsmith.core.dataset import Sample as Sample
    from flawsmith.core.errors import FlawsmithError as FlawsmithError
    from flawsmith.data import load_dataset as load_dataset
    from flawsmith.generators.generator import Generator as Generator
    from flawsmith.generators.request import Controls as Controls
    from flawsmith.generators.request import Request as Request
    from flawsmith.inspector.model import Inspector as Inspector
    from flawsmith.inspector.settings import Training as Training
    from flawsmith.line.station import Station as Station
    from flawsmith.server.serving import serve as serve
    from flawsmith.server.settings import Serving as Serving
    from flawsmith.workflows.calibrating import calibrate as calibrate
    from flawsmith.workflows.checking import check as check
    from flawsmith.workflows.classification import classify as classify
    from flawsmith.workflows.comparison import compare as compare
    from flawsmith.workflows.conversion import convert as convert
    from flawsmith.workflows.demonstration import demo as demo
    from flawsmith.workflows.distillation import distil as distil
    from flawsmith.workflows.exporting import export as export
    from flawsmith.workflows.fitting import fit as fit
    from flawsmith.workflows.fitting import load_generator as load_generator
    from flawsmith.workflows.fitting import pretrain as pretrain
    from flawsmith.workflows.gathering import gather as gather
    from flawsmith.workflows.generation import generate as generate
    from flawsmith.workflows.generation import methods as methods
    from flawsmith.workflows.inspection import inspect as inspect
    from flawsmith.workflows.main_job import run as run
    from flawsmith.workflows.scoring import score as score
    from flawsmith.workflows.steps import evaluate as evaluate
    from flawsmith.workflows.steps import train as train
    from flawsmith.workflows.teaching import teach as teach

_HOMES = {
    "classifier.model": ["Classifier"],
    "classifier.settings": ["Examination"],
    "core.dataset": ["Dataset", "Defect", "Sample"],
    "core.errors": ["FlawsmithError"],
    "data": ["load_dataset"],
    "generators.generator": ["Generator"],
    "generators.request": ["Controls", "Request"],
    "inspector.model": ["Inspector"],
    "inspector.settings": ["Training"],
    "line.station": ["Station"],
    "server.serving": ["serve"],
    "server.settings": ["Serving"],
    "workflows.calibrating": ["calibrate"],
    "workflows.checking": ["check"],
    "workflows.classification": ["classify"],
    "workflows.comparison": ["compare"],
    "workflows.conversion": ["convert"],
    "workflows.demonstration": ["demo"],
    "workflows.distillation": ["distil"],
    "workflows.exporting": ["export"],
    "workflows.fitting": ["fit", "load_generator", "pretrain"],
    "workflows.gathering": ["gather"],
    "workflows.generation": ["generate", "methods"],
    "workflows.inspection": ["inspect"],
    "workflows.main_job": ["run"],
    "workflows.scoring": ["score"],
    "workflows.steps": ["evaluate", "train"],
    "workflows.teaching": ["teach"],
}

if not TYPE_CHECKING:
    __all__ = sorted(name for names in _HOMES.values() for name in names)

    def __getattr__(name: str) -> Any:
        """Imports on first use, so that `--help` and `check` do not wait for torch."""
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
