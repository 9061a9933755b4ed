"""A classifier that runs from its exported file, without torch."""

from collections.abc import Iterable, Iterator

import numpy as np

from flawsmith.classifier.answers import Classification, Image, Legend, check_pixels, opened
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.geometry import Floats
from flawsmith.core.images import Pixels
from flawsmith.core.intensity import as_shares
from flawsmith.portable.file import OnnxFile

FORMAT_VERSION = 1
SHARES = "shares"
"""The tensor of pixels from 0 to 1. Entering there lets one graph take images of both depths."""


class ExportedClassifier:
    def __init__(self, file: OnnxFile, runtime: str | None = None) -> None:
        self.legend = file.manifest("classifier", Legend)
        self._run = file.session(runtime, (SHARES, file.outputs))

    @property
    def classes(self) -> list[str]:
        return self.legend.classes

    def classify(
        self, images: Iterable[Image], together: bool = False, unknown: bool = True
    ) -> Iterator[Classification]:
        if together:
            raise FlawsmithError("an exported classifier judges each image alone", fix="Leave out --together")
        return (self._answer(*opened(image, self._shares), unknown) for image in images)

    def _shares(self, pixels: Pixels) -> Floats:
        check_pixels(pixels, self.legend.bits)
        return np.atleast_3d(as_shares(pixels, self.legend.bits))

    def _answer(self, name: str, shares: Floats | str, unknown: bool) -> Classification:
        if isinstance(shares, str):
            return Classification(name, None, 0, reason=shares)
        said = self._run(shares)
        answer = self.legend.answer(said["scores"][0], said["familiarity"][0], said["similarity"][0], unknown)
        return Classification(name, *answer)
