"""The paper's network, from the features of image and text to each class's logit. Equations are its own."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from flawsmith.classifier.recipe import Recipe

WIDTH, DROPOUT, TEMPERATURE = 512, 0.3, 0.1
PROPAGATION, NEIGHBOURS = 1.0, 5
BANDWIDTH = 0.7
"""Twice the Gaussian's variance, between nodes of unit length."""
UNLABELLED = -1

Solver = Callable[[Tensor, Tensor], Tensor]


class Layer(nn.Module):
    """Linear, ReLU and batch normalisation.

    The batch is always the graph's senders. Running means would not have settled after a few epochs.
    """

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, WIDTH)
        self.scale, self.shift = nn.Parameter(torch.ones(WIDTH)), nn.Parameter(torch.zeros(WIDTH))

    def forward(self, nodes: Tensor, senders: int) -> Tensor:
        nodes = self.linear(nodes).relu()
        variance, mean = torch.var_mean(nodes[:senders], dim=0, correction=0)
        # Over a handful of nodes a unit may be all but dead, and must not be blown up.
        return (nodes - mean) / (variance + variance.mean() + 1e-9).sqrt() * self.scale + self.shift


class Gate(nn.Module):
    """Equations 9 to 11."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.attention, self.reduce = nn.Linear(inputs, inputs), Layer(inputs)

    def forward(self, joint: Tensor, senders: int) -> tuple[Tensor, Tensor]:
        fused = self.reduce(self.attention(joint).sigmoid() * joint, senders)
        return functional.dropout(fused, DROPOUT, self.training), joint.new_zeros(())


class Variational(nn.Module):
    """The fusion that the gate replaced: a VAE for each modality, aligned by equations 1 to 3."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(nn.Linear(WIDTH, 2 * WIDTH) for _ in range(inputs // WIDTH))
        self.decoders = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(inputs // WIDTH))

    def forward(self, joint: Tensor, senders: int) -> tuple[Tensor, Tensor]:
        modalities = joint.split(WIDTH, dim=1)
        codes = torch.stack([encode(x) for encode, x in zip(self.encoders, modalities, strict=True)])
        mean, spread = codes[..., :WIDTH], (codes[..., WIDTH:] / 2).exp()
        latents = mean + torch.randn_like(mean) * spread if self.training else mean
        divergence = (mean.square() + spread.square() - 1).mean() / 2 - spread.log().mean()
        wasserstein = (
            ((mean[0] - mean[-1]).square() + (spread[0] - spread[-1]).square()).mean(1) + 1e-9
        ).sqrt()
        rebuilt = [
            (decode(latents) - x.detach()).abs().mean()
            for decode, x in zip(self.decoders, modalities, strict=True)
        ]
        return latents.mean(dim=0), divergence + wasserstein.mean() + torch.stack(rebuilt).sum()


class Output(NamedTuple):
    logits: Tensor
    embeddings: Tensor
    text_logits: Tensor | None
    """How well each image matches each class's text: the terms of InfoNCE, for equation 20."""
    fusion_loss: Tensor


class Network(nn.Module):
    def __init__(self, recipe: Recipe, image_width: int, text_width: int) -> None:
        super().__init__()
        self.graph = recipe.graph
        self.image = nn.Linear(image_width, WIDTH)
        self.text = nn.Linear(text_width, WIDTH) if text_width else None
        self.fusion = (Gate if recipe.fusion == "gate" else Variational)(WIDTH * (2 if text_width else 1))
        self.convolutions = nn.ModuleList(Layer(WIDTH) for _ in range(recipe.gcn_layers * recipe.graph))

    def forward(
        self, images: Tensor, labels: Tensor, texts: Tensor, senders: int, solve: Solver = torch.linalg.solve
    ) -> Output:
        """Only the first `senders` nodes pass anything on, so those after them are each judged alone."""
        seeds = functional.one_hot(labels + 1, len(texts) + 1)[:, 1:].to(images.dtype)
        joint, text_logits = self.image(images), None
        if self.text is not None:
            # An image without a label has no description: it gets the one that its pixels suggest.
            words = self.text(texts)
            text_logits = cosines(joint, words) / TEMPERATURE
            shares = torch.where((labels != UNLABELLED)[:, None], seeds, text_logits.softmax(dim=1))
            joint = torch.cat([joint, shares @ words], dim=1)
        nodes, fusion_loss = self.fusion(joint, senders)
        seeds = seeds / seeds.sum(dim=0)
        votes = torch.zeros_like(seeds)
        if self.graph:
            edges, identity = gaussian_graph(nodes.detach(), senders), torch.eye(len(nodes))
            for convolution in self.convolutions:
                nodes = convolution(functional.normalize(edges + identity, p=1) @ nodes, senders)
            system = identity + PROPAGATION * (identity * edges.sum(dim=1) - edges)  # 14 and 15
            nodes, reached = solve(system, nodes), solve(system, seeds)  # 16 and 17
            votes = reached / reached[:senders].sum(dim=1).mean()
        logits = cosines(nodes, seeds.T @ nodes) / TEMPERATURE + votes
        return Output(logits, functional.normalize(nodes), text_logits, fusion_loss)


def cosines(first: Tensor, second: Tensor) -> Tensor:
    return functional.normalize(first) @ functional.normalize(second).T


def gaussian_graph(nodes: Tensor, senders: int) -> Tensor:
    """Equation 13, on each node's nearest few. In so many dimensions, the rest would outweigh them."""
    units = functional.normalize(nodes)
    itself = torch.arange(len(nodes))[:, None] == torch.arange(senders)
    distances = torch.cdist(units, units[:senders]).square().masked_fill(itself, torch.inf)
    nearest = distances.topk(min(NEIGHBOURS, senders - 1), largest=False)
    return nodes.new_zeros(len(nodes), len(nodes)).scatter(
        1, nearest.indices, (-nearest.values / BANDWIDTH).exp()
    )
