"""`classify`."""

from collections.abc import Iterator

from flawsmith.classifier.answers import Classification, Namer
from flawsmith.core.progress import track
from flawsmith.workflows.inputs import Images, Location, image_paths
from flawsmith.workflows.models import open_namer


def classify(
    classifier: Location | Namer,
    images: Images,
    *,
    together: bool = False,
    unknown: bool = True,
    runtime: str | None = None,
) -> Iterator[Classification]:
    """An answer for each image in the given files and folders."""
    paths = image_paths(images)
    waiting = track(paths, "Classifying", len(paths)) if together else paths
    return open_namer(classifier, runtime).classify(waiting, together, unknown)
