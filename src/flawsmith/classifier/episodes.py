"""N-way K-shot episodes. In each, a judge learns from the support set's labels and from no others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from pydantic import BaseModel
from sklearn.metrics import precision_recall_fscore_support

from flawsmith.classifier.material import Judge, Material
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.geometry import Floats
from flawsmith.core.progress import track
from flawsmith.core.seeds import random_stream
from flawsmith.metrics.bootstrap import Estimate

DIRICHLET = 2


class Marks(BaseModel):
    """Precision, recall and F1 are means over the classes."""

    accuracy: Estimate
    precision: Estimate
    recall: Estimate
    f1: Estimate


class EpisodeResults(BaseModel):
    ways: int
    shots: int
    episodes: int
    queries: float
    """The mean number in an episode, which is below that asked for where the images run out."""
    alone: Marks
    together: Marks
    together_unbalanced: Marks
    """With the classes' shares of the queries drawn from a Dirichlet distribution."""


@dataclass(frozen=True)
class Episodes:
    """Draws from `material.support`, whose labels a judge sees only for the episode's own support set."""

    material: Material
    groups: Sequence[str]
    fit: Callable[[Material], Judge]
    seed: int = 0

    def run(self, ways: int, shots: int, queries: int, count: int) -> EpisodeResults:
        marks, sizes = [], []
        for number in track(range(count), f"{shots}-shot episodes", count):
            rng = random_stream("episode", self.seed, shots, number)
            material, candidates = self.draw(ways, shots, rng)
            judge = self.fit(material)
            even = self._queries(candidates, np.full(ways, max(queries // ways, 1)))
            uneven = self._queries(candidates, rng.multinomial(queries, rng.dirichlet([DIRICHLET] * ways)))
            trials = (judge.alone, *even), (judge.together, *even), (judge.together, *uneven)
            marks.append(
                [marks_of(truth, ask(features).likeness.argmax(axis=1)) for ask, features, truth in trials]
            )
            sizes.append(len(even[1]))
        alone, together, unbalanced = (
            Marks(**dict(zip(Marks.model_fields, map(mean_of, trial), strict=True)))
            for trial in np.transpose(marks, (1, 2, 0))
        )
        return EpisodeResults(
            ways=ways, shots=shots, episodes=count, queries=np.mean(sizes).item(),
            alone=alone, together=together, together_unbalanced=unbalanced,
        )  # fmt: skip

    def draw(self, ways: int, shots: int, rng: np.random.Generator) -> tuple[Material, list[Floats]]:
        """An episode's material, and each class's possible queries: none of a support image's part."""
        whole, groups = self.material, np.array(self.groups)
        for _ in range(100):
            classes = rng.permutation(whole.classes)[:ways]
            members = [rng.permutation(np.flatnonzero(whole.labels == label)) for label in classes]
            support = np.concatenate([own[:shots] for own in members])
            candidates = [own[~np.isin(groups[own], groups[support])] for own in members]
            if all(map(len, candidates)):
                labels = np.arange(ways).repeat(shots)
                return replace(whole.keeping(support), labels=labels, texts=whole.texts[classes]), candidates
        raise FlawsmithError(
            f"after {shots} images of each class, no image of another part is left to test on",
            fix="Give fewer --shots, or more images",
        )

    def _queries(self, candidates: list[Floats], counts: Floats) -> tuple[Floats, Floats]:
        chosen = [own[:count] for own, count in zip(candidates, counts, strict=True)]
        truth = np.arange(len(chosen)).repeat([len(own) for own in chosen])
        return self.material.support[np.concatenate(chosen)], truth


def marks_of(truth: Floats, answers: Floats) -> list[float]:
    means = precision_recall_fscore_support(
        truth, answers, labels=np.unique(truth), average="macro", zero_division=0
    )
    return [np.mean(truth == answers), *means[:3]]


def mean_of(values: Floats) -> Estimate:
    reach = 1.96 * values.std(ddof=1) / np.sqrt(len(values))
    return Estimate(
        value=values.mean(), low=max(values.mean() - reach, 0), high=min(values.mean() + reach, 1)
    )
