"""A classifier's report, as one HTML file that needs nothing else."""

from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import BaseModel
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from flawsmith.core.geometry import Floats
from flawsmith.core.seeds import random_stream
from flawsmith.workflows.report.templates import template

MOST_POINTS, FEWEST_POINTS = 1000, 4
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#333333", "#999933")


def render_classifier_page(
    evaluation: BaseModel, embeddings: Floats, labels: Floats, curves: Mapping[str, Sequence[float]]
) -> str:
    shown = random_stream("points").permutation(len(labels))[:MOST_POINTS]
    names = sorted(set(labels.tolist()))
    colours = {
        name: COLOURS[n] if len(names) <= len(COLOURS) else f"hsl({360 * n // len(names)} 70% 42%)"
        for n, name in enumerate(names)
    }
    maps = {}
    if len(shown) >= FEWEST_POINTS and embeddings.shape[1] > 1:
        tsne = TSNE(perplexity=min(30, (len(shown) - 1) / 3), random_state=0)
        for title, method in (("t-SNE", tsne), ("PCA", PCA(2, random_state=0))):
            maps[title] = list(
                zip(on_page(method.fit_transform(embeddings[shown])), labels[shown].tolist(), strict=True)
            )
    lines = {title: (on_page(np.column_stack([range(len(c)), c])), c) for title, c in curves.items()}
    return template("classifier.html").render(evaluation=evaluation, colours=colours, maps=maps, curves=lines)


def on_page(points: Floats) -> list[list[float]]:
    """In a square of 100, with y upwards."""
    shares = (points - points.min(axis=0)) / (np.ptp(points, axis=0) + 1e-12)
    return (np.abs(shares - [0, 1]) * 94 + 3).round(1).tolist()
