"""Several generators as one."""

from collections.abc import Iterable, Mapping

import numpy as np

from flawsmith.core.seeds import random_stream
from flawsmith.generators.generator import Generator, Outcome, check_classes
from flawsmith.generators.methods import name_of
from flawsmith.generators.request import Request


class Mixture:
    """Each image comes from one of those that know its class, by their weights and its own seed."""

    def __init__(self, generators: Mapping[Generator, float]) -> None:
        self.generators, self.weights = list(generators), np.array(list(generators.values()))
        self.name = name_of({generator.method: weight for generator, weight in generators.items()})
        self.classes = list(dict.fromkeys(label for generator in generators for label in generator.classes))
        self.problems = list(dict.fromkeys(p for generator in generators for p in generator.problems))

    def check_classes(self, labels: Iterable[str]) -> None:
        check_classes(labels, self.classes)

    def make(self, request: Request) -> Outcome:
        self.check_classes([request.label])
        odds = self.weights * [request.label in generator.classes for generator in self.generators]
        chosen = random_stream("mixture", request.seed).choice(len(odds), p=odds / odds.sum())
        return self.generators[chosen].make(request)


def mixed(generators: Mapping[Generator, float]) -> Generator | Mixture:
    return Mixture(generators) if len(generators) > 1 else next(iter(generators))
