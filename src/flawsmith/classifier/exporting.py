"""A classifier as one graph, from an image's raw pixels to each class's score."""

import copy
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from flawsmith.classifier import propagation
from flawsmith.classifier.encoder import Encoder, light_model
from flawsmith.classifier.exported import FORMAT_VERSION, SHARES
from flawsmith.classifier.model import Classifier
from flawsmith.classifier.network import TEMPERATURE
from flawsmith.classifier.propagation import Propagation
from flawsmith.classifier.trained import Trained
from flawsmith.core.geometry import Floats
from flawsmith.core.images import Pixels
from flawsmith.core.intensity import DARK_OFFSET
from flawsmith.nets.embedding import normalised
from flawsmith.portable.file import OnnxFile
from flawsmith.portable.resampling import area, coloured, greyed, lengths, linear, resampled, stretching_area
from flawsmith.portable.tracing import FRAME, Shape, chained, traced


def exported_classifier(classifier: Classifier, path: Path, int8_images: Sequence[Pixels] = ()) -> OnnxFile:
    legend, encoder, judge = classifier.legend, copy.deepcopy(classifier.encoder), classifier.judge
    shares: dict[str, Shape] = {SHARES: FRAME[1:]}
    batch: dict[str, Shape] = {"batch": [1, 3, encoder.recipe.side, encoder.recipe.side]}
    features: dict[str, Shape] = {"features": [1, classifier.material.support.shape[1]]}
    outputs: dict[str, Shape] = {
        "scores": [1, len(legend.classes)],
        "familiarity": [1],
        "similarity": [1, len(legend.support)],
    }
    middle = traced(encoder.of_batch, batch, features, encoder.network.cpu())
    if int8_images:
        from flawsmith.portable.quantising import quantised

        examples = (normalised(classifier.prepared(pixels)[None], encoder.network) for pixels in int8_images)
        middle = quantised(middle, (example.cpu().numpy() for example in examples))
    chain = [
        traced(lambda values: (values[0] / (2**legend.bits - 1)).clamp(max=1), {"values": FRAME}, shares),
        traced(partial(prepare, encoder), shares, batch),
        middle,
        traced(
            partial(answer, classifier),
            features,
            outputs,
            judge.network if isinstance(judge, Trained) else None,
        ),
    ]
    file = OnnxFile(path, chained("uint8" if legend.bits == 8 else "uint16", chain))
    file.describe("classifier", FORMAT_VERSION, legend, legend.model_dump(exclude={"support"}))
    return file


def prepare(encoder: Encoder, shares: Tensor) -> Tensor:
    """`Encoder.prepared`, normalised."""
    (height, width), side = lengths(shares), encoder.recipe.side
    grown, shrunk, stretched = (
        resampled(shares, taps(height, torch.tensor(side)), taps(width, torch.tensor(side)))
        for taps in (linear, area, stretching_area)
    )
    smaller = torch.where(height.minimum(width) >= side, shrunk, stretched)
    image = coloured(torch.where(height * width > side * side, smaller, grown)).reshape(side, side, 3)
    if encoder.recipe.even_light:
        shapes, fit = map(constant, light_model(side))
        light = shapes @ (fit @ (greyed(image) + DARK_OFFSET).log().reshape(-1, 1))
        image = ((image + DARK_OFFSET) * (-light).exp().reshape(side, side, 1) - DARK_OFFSET).clamp(0, 1)
    mean, spread = map(torch.tensor, (encoder.blueprint.mean, encoder.blueprint.std))
    return ((image - mean) / spread).permute(2, 0, 1)[None]


def answer(classifier: Classifier, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    material, judge = classifier.material, classifier.judge
    centre, spread = map(constant, material.scale)
    own = functional.normalize((features - centre) / spread)
    assert isinstance(judge, Trained | Propagation)
    likeness = by_network(judge, own) if isinstance(judge, Trained) else by_propagation(judge, own)
    similarity = own @ constant(material.known.T)
    familiarity = likeness.amax(dim=1).clamp(min=0) * similarity.amax(dim=1).clamp(min=0)
    scores = (classifier.manifest.calibration.sharpness * likeness).softmax(dim=1)
    return scores, familiarity, similarity[:, : len(material.labels)]


def by_propagation(judge: Propagation, own: Tensor) -> Tensor:
    """`Propagation.alone`."""
    projected = own @ constant(judge.basis)
    embedding = functional.normalize(projected)
    if len(judge.smoothed):
        ends = (embedding @ constant(judge.nodes.T)).topk(propagation.ATTACHMENTS).indices
        propagated = functional.normalize(constant(judge.smoothed)[ends].mean(dim=1))
        share = propagation.OWN_SHARE
        embedding = functional.normalize(share * embedding + (1 - share) * propagated)
    elif judge.basis.shape[1] < propagation.FEWEST_DIMENSIONS:
        embedding = projected / judge.longest
    return embedding @ constant(judge.prototypes.T)


def by_network(judge: Trained, own: Tensor) -> Tensor:
    """`Trained.alone`."""

    def solve(system: Tensor, values: Tensor) -> Tensor:
        """ONNX solves no systems. But the last node sends nothing, so the others' inverse is a constant."""
        others = constant(np.linalg.inv(system[:-1, :-1].numpy())) @ values[:-1]
        return torch.cat([others, (values[-1:] - system[-1:, :-1] @ others) / system[-1:, -1:]])

    nodes, labels, texts = judge.graph(own * judge.material.support.shape[1] ** 0.5)
    return judge.network(nodes, labels, texts, len(nodes) - 1, solve).logits[-1:] * TEMPERATURE


def constant(array: Floats) -> Tensor:
    return torch.from_numpy(np.array(array, np.float32, order="C"))
