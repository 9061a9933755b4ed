"""The default judge: embedding propagation over a sparse graph, with nothing to train.

It does not assume that the classes are equally common.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from sklearn.utils.extmath import randomized_svd

from flawsmith.classifier.material import Material, Opinion, chunks, joined, unit
from flawsmith.core.geometry import Floats
from flawsmith.core.seeds import random_stream

DIMENSIONS, WHITENING_ROUNDS = 24, 2
FEWEST_DIMENSIONS = 4
"""In fewer, any image points straight at some class, so its length must count too."""
NEIGHBOURS, NODES_PER_NEIGHBOUR, ATTACHMENTS = 5, 10, 2
ONE_WAY = 0.1
"""The weight of an edge that only one end chose. It keeps a rare class from melting into a common one."""
REACH = 32
OWN_SHARE = 0.4
"""Of an image's embedding, which propagation leaves as it was."""
PSEUDO_LABEL_ROUNDS, PSEUDO_LABEL_LIKENESS = 3, 0.3
TURNED_WEIGHT = 0.7
"""Below one, so that two classes that differ only in direction each keep their own images."""
MOST_JOINING = 2000
"""Beyond it, images that are judged together attach to a graph of this many of them, so time stays linear."""
MOST_OVERTURNED, ALONE_WEIGHT = 0.3, 0.3


@dataclass(frozen=True, eq=False)
class Propagation:
    material: Material
    graph: bool
    basis: Floats
    smoothed: Floats
    """Each known image's embedding after propagation; empty if there was no graph."""

    @classmethod
    def fit(cls, material: Material, graph: bool = True) -> Self:
        known = material.known
        _, sizes, directions = randomized_svd(known, min(DIMENSIONS, *known.shape), n_iter=2, random_state=0)
        basis = principal = directions[sizes >= 1e-2 * sizes[0]].T
        neighbours = (
            min(NEIGHBOURS, len(known) // NODES_PER_NEIGHBOUR) if graph and len(material.unlabelled) else 0
        )
        reduced = known @ principal
        nodes = unit(reduced)
        for _ in range(WHITENING_ROUNDS):
            basis = principal @ whitening(reduced, adjacency(nodes, material.labels, neighbours))
            nodes = unit(known @ basis)
        if not neighbours:
            return cls(material, graph, basis, nodes[:0])
        laplacian = sparse.csgraph.laplacian(adjacency(nodes, material.labels, neighbours))
        system = sparse.identity(len(nodes)) + REACH / neighbours * laplacian
        return cls(material, graph, basis, splu(system.tocsc()).solve(nodes.astype(float)).astype(np.float32))

    def arrays(self) -> dict[str, Floats]:
        return {"basis": self.basis, "smoothed": self.smoothed}

    def alone(self, features: Floats) -> Opinion:
        return joined([self._opinion(self._attached(chunk)) for chunk in chunks(features)])

    def together(self, features: Floats) -> Opinion:
        alone = self.alone(features)
        joining = np.sort(random_stream("joining").permutation(len(features))[:MOST_JOINING])
        unlabelled = np.vstack([self.material.unlabelled, features[joining]])
        wider = self.fit(replace(self.material, unlabelled=unlabelled), self.graph)
        if not len(wider.smoothed):
            return alone
        if len(joining) < len(features):
            opinion = wider.alone(features)
        else:
            opinion = wider._opinion(wider._embeddings[-len(features) :])
        # The more images were taught, the more the answers alone are worth. A graph that overturns
        # many of them is following something other than the classes, such as the parts.
        shots = np.median(np.bincount(self.material.labels)).item()
        overturned = np.mean(opinion.likeness.argmax(axis=1) != alone.likeness.argmax(axis=1))
        if overturned > MOST_OVERTURNED / shots**0.5:
            return alone
        weight = ALONE_WEIGHT * (1 - 1 / shots)
        return opinion._replace(likeness=weight * alone.likeness + (1 - weight) * opinion.likeness)

    def _attached(self, features: Floats) -> Floats:
        """The embeddings of images that are not in the graph."""
        projected = self.material.standardised(features) @ self.basis
        if len(self.smoothed):
            ends = nearest(unit(projected) @ self.nodes.T, ATTACHMENTS)
            return blended(unit(projected), self.smoothed[ends].mean(axis=1))
        if self.basis.shape[1] < FEWEST_DIMENSIONS:
            return projected / self.longest
        return unit(projected)

    @cached_property
    def longest(self) -> float:
        return float(np.linalg.norm(self.material.known @ self.basis, axis=1).max())

    @cached_property
    def nodes(self) -> Floats:
        return unit(self.material.known @ self.basis)

    @cached_property
    def _embeddings(self) -> Floats:
        return blended(self.nodes, self.smoothed) if len(self.smoothed) else self.nodes

    @cached_property
    def prototypes(self) -> Floats:
        """Each class's mean, drawn towards the images like it: the further, the fewer were labelled."""
        labels, known = self.material.labels, self._embeddings
        examples = known[: len(labels)]
        # One class may lie in two clusters, one for each direction, of which its few labels show only one.
        if len(self.smoothed) and len(self.material.turned):
            examples = examples + TURNED_WEIGHT * self._attached(self.material.turned)
        prototypes = labelled = unit(np.eye(self.material.classes, dtype=np.float32)[labels].T @ examples)
        pull = np.bincount(labels)[:, None].astype(np.float32) ** -0.5
        for _ in range(PSEUDO_LABEL_ROUNDS if len(self.smoothed) else 0):
            likeness = known @ prototypes.T
            members = (likeness == likeness.max(axis=1, keepdims=True)) & (likeness > PSEUDO_LABEL_LIKENESS)
            prototypes = unit(pull * unit(members.T @ known + labelled) + (1 - pull) * labelled)
        return prototypes

    def _opinion(self, embeddings: Floats) -> Opinion:
        return Opinion(embeddings @ self.prototypes.T, embeddings)


def blended(own: Floats, propagated: Floats) -> Floats:
    return unit(OWN_SHARE * own + (1 - OWN_SHARE) * unit(propagated))


def nearest(similarity: Floats, count: int) -> Floats:
    return np.argpartition(-similarity, count - 1, axis=1)[:, :count]


def adjacency(nodes: Floats, labels: Floats, neighbours: int) -> sparse.csr_array:
    """Each node is joined to its nearest others, and each labelled one to those of its class."""
    shape = len(nodes), len(nodes)
    classmates = sparse.csr_array((labels[:, None] == labels) & ~np.eye(len(labels), dtype=bool), dtype=float)
    classmates.resize(shape)
    if not neighbours:
        return classmates
    similarity = nodes @ nodes.T
    np.fill_diagonal(similarity, -np.inf)
    ends = np.arange(len(nodes)).repeat(neighbours), nearest(similarity, neighbours).ravel()
    chosen = sparse.csr_array((np.ones(len(ends[0])), ends), shape)
    return (chosen.minimum(chosen.T) + ONE_WAY * chosen.maximum(chosen.T)).maximum(classmates)


def whitening(nodes: Floats, edges: sparse.csr_array) -> Floats:
    """Shrinks the directions in which joined images differ, since those say little about the class."""
    first, second = edges.nonzero()
    if not len(first):
        return np.eye(nodes.shape[1], dtype=np.float32)
    differences = nodes[first] - nodes[second]
    variances, directions = np.linalg.eigh(differences.T @ differences / len(differences))
    doubt = (0.1 + nodes.shape[1] / len(differences)) * variances.mean() + 1e-9
    return directions / np.sqrt(np.maximum(variances, 0) + doubt)
