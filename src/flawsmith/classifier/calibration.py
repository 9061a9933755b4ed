"""From cross-validation: scores that mean what they say, and the line below which an image is unknown."""

from collections.abc import Callable, Sequence

import numpy as np
from pydantic import BaseModel
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from flawsmith.classifier.material import Judge, Material, chunks
from flawsmith.core.geometry import Floats

MOST_FOLDS = 5
FALSE_UNKNOWNS, MARGIN = 0.05, 0.8
"""The line lies at this share of the held-out images' lowest familiarities."""


class Calibration(BaseModel, frozen=True):
    """The defaults are for when no class has two images."""

    sharpness: float = 6
    least_familiarity: float = 0.05
    accuracy: list[float | None] = []
    """Of each class's images, when each is held out."""


def familiarity(material: Material, features: Floats, likeness: Floats) -> Floats:
    """High only for an image that is like a class, and also like some image that the classifier has seen."""
    seen = [(material.standardised(chunk) @ material.known.T).max(axis=1) for chunk in chunks(features)]
    return likeness.max(axis=1).clip(0) * np.concatenate(seen).clip(0)


def folds_of(labels: Floats, groups: Sequence[str]) -> Floats:
    """Each image's fold, or −1 if its class cannot spare it. A part stays whole if there are two."""
    folds = np.full(len(labels), -1)
    for label in np.flatnonzero(np.bincount(labels) > 1):
        own = np.flatnonzero(labels == label)
        parts = np.unique(np.array(groups)[own], return_inverse=True)[1]
        folds[own] = (parts if parts.any() else np.arange(len(own))) % MOST_FOLDS
    return folds


def calibrate(material: Material, groups: Sequence[str], fit: Callable[[Material], Judge]) -> Calibration:
    folds = folds_of(material.labels, groups)
    if not (tested := folds >= 0).any():
        return Calibration(accuracy=[None] * material.classes)
    likeness, familiar = np.zeros((len(folds), material.classes)), np.zeros(len(folds))
    for fold in range(folds.max() + 1):
        held = folds == fold
        rest, features = material.keeping(~held), material.support[held]
        likeness[held] = fit(rest).alone(features).likeness
        familiar[held] = familiarity(rest, features, likeness[held])
    likeness, labels = likeness[tested], material.labels[tested]
    # Laplace's rule: thirty right answers of thirty do not prove that the next one will be.
    doubt = 1 / (len(labels) + 2)
    targets = np.where(np.eye(material.classes)[labels], 1 - doubt, doubt / (material.classes - 1))
    best = minimize_scalar(
        lambda scale: -(targets * log_softmax(scale * likeness, axis=1)).sum(), bounds=(0.1, 100)
    )
    right = likeness.argmax(axis=1) == labels
    return Calibration(
        sharpness=best.x,
        least_familiarity=MARGIN * np.quantile(familiar[tested], FALSE_UNKNOWNS),
        accuracy=[right[labels == n].mean() if n in labels else None for n in range(material.classes)],
    )
