"""The paper's judge: its network, trained on the support set and the unlabelled images."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from flawsmith.classifier.material import Material, Opinion, chunks, joined
from flawsmith.classifier.network import DROPOUT, TEMPERATURE, UNLABELLED, Network
from flawsmith.classifier.recipe import Recipe
from flawsmith.core.geometry import Floats
from flawsmith.core.seeds import random_stream
from flawsmith.nets.training import optimise, seeded

MOST_UNLABELLED, MOST_JOINING = 100, 500
"""The graph is dense, so it takes a fixed sample of the unlabelled images, and queries a batch at a time."""
SURE = 0.9
LEAST_GAIN = 0.01
"""In the validation loss, for an epoch to count as better."""

Curves = dict[str, list[float]]


@dataclass(frozen=True, eq=False)
class Trained:
    material: Material
    network: Network

    @classmethod
    def restored(cls, material: Material, recipe: Recipe, arrays: dict[str, Floats]) -> Self:
        network = Network(recipe, material.support.shape[1], material.texts.shape[1])
        network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        return cls(material, network.eval())

    @classmethod
    def fit(cls, material: Material, recipe: Recipe, seed: int) -> tuple[Self, Curves]:
        """Keeps the epoch at which the validation loss was lowest."""
        with seeded("classifier", seed):
            judge = cls(material, Network(recipe, material.support.shape[1], material.texts.shape[1]))
            network, held = judge.network, validation_images(material.labels)
            learner = cls(material.keeping(~held), network)
            # With too few images to spare one, noisy copies of them have to do.
            checked = held if held.any() else ~held
            validation = functional.dropout(
                learner._tensor(material.support[checked]), 0 if held.any() else DROPOUT
            )
            truth = torch.from_numpy(material.labels[checked])
            curves: Curves = {"training loss": [], "validation loss": []}
            best, best_epoch, weights = np.inf, 0, None
            groups = [{"params": list(network.parameters()), "lr": recipe.rate}]
            losses = optimise(
                groups, lambda _: learner._loss(recipe), recipe.epochs, weight_decay=1e-4, decay=False
            )
            for epoch, loss in enumerate(losses):
                check = functional.cross_entropy(learner._judged(validation, False)[0], truth).item()
                curves["training loss"].append(loss)
                curves["validation loss"].append(check)
                if check < best - LEAST_GAIN:
                    best, best_epoch, weights = check, epoch, copy.deepcopy(network.state_dict())
                if epoch - best_epoch >= recipe.patience:
                    break
        network.load_state_dict(weights or network.state_dict())
        return judge, curves

    def arrays(self) -> dict[str, Floats]:
        return {name: tensor.numpy() for name, tensor in self.network.state_dict().items()}

    def alone(self, features: Floats) -> Opinion:
        return self._opinion(features, together=False)

    def together(self, features: Floats) -> Opinion:
        return self._opinion(features, together=True)

    def _opinion(self, features: Floats, together: bool) -> Opinion:
        answers = (self._judged(self._tensor(chunk), together) for chunk in chunks(features, MOST_JOINING))
        return joined([Opinion(logits.numpy() * TEMPERATURE, nodes.numpy()) for logits, nodes in answers])

    def _tensor(self, features: Floats) -> Tensor:
        return torch.from_numpy(self.material.standardised(features)) * features.shape[1] ** 0.5

    @cached_property
    def _known(self) -> tuple[Tensor, Tensor]:
        """The support and unlabelled nodes, and the classes' texts."""
        material = self.material
        pool = random_stream("pool").permutation(len(material.unlabelled))[:MOST_UNLABELLED]
        nodes = self._tensor(np.vstack([material.support, material.unlabelled[pool]]))
        texts = torch.from_numpy(material.texts - material.texts.mean(axis=0))
        return nodes, functional.normalize(texts) * texts.shape[1] ** 0.5

    def graph(self, queries: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The nodes with the queries last, their labels, and the classes' texts."""
        (known, texts), labels = self._known, torch.from_numpy(self.material.labels)
        nodes = torch.cat([known, queries])
        return nodes, functional.pad(labels, (0, len(nodes) - len(labels)), value=UNLABELLED), texts

    @torch.no_grad()
    def _judged(self, queries: Tensor, together: bool) -> tuple[Tensor, Tensor]:
        nodes, labels, texts = self.graph(queries)
        output = self.network.eval()(nodes, labels, texts, len(nodes) - (0 if together else len(queries)))
        return output.logits[-len(queries) :], output.embeddings[-len(queries) :]

    def _loss(self, recipe: Recipe) -> Tensor:
        """Noisy copies of the support images play the queries."""
        truth, count = torch.from_numpy(self.material.labels), len(self.material.labels)
        nodes, labels, texts = self.graph(self._known[0][:count])
        output = self.network.train()(functional.dropout(nodes, DROPOUT), labels, texts, len(nodes))
        loss = functional.cross_entropy(output.logits[-count:], truth) + output.fusion_loss
        if output.text_logits is not None:
            loss = loss + recipe.alignment * functional.cross_entropy(output.text_logits[-count:], truth)
        if recipe.pseudo_labels and len(pool := output.logits[count:-count]):
            odds, guesses = pool.detach().softmax(dim=1).max(dim=1)
            loss = loss + (functional.cross_entropy(pool, guesses, reduction="none") * (odds >= SURE)).mean()
        return loss


def validation_images(labels: Floats) -> Floats:
    """The last image of each class that has at least three."""
    held = np.zeros(len(labels), bool)
    for label in np.flatnonzero(np.bincount(labels) >= 3):
        held[np.flatnonzero(labels == label)[-1]] = True
    return held
