"""A GAN's part of a generator's folder: fitting it, and opening it again."""

from pathlib import Path

import safetensors.torch

from flawsmith.core.images import write_file
from flawsmith.core.manifests import reporting_damage
from flawsmith.generators.fitting import Fitting, Workshop
from flawsmith.generators.gan.games import FromNoise, blank_generator
from flawsmith.generators.gan.painters import NoisePainter, TranslatingPainter
from flawsmith.generators.gan.recipes import GanRecipe, gan_recipe
from flawsmith.generators.gan.training import channels_of, train_gan
from flawsmith.generators.generator import Generator
from flawsmith.generators.stored import WEIGHTS
from flawsmith.nets.backbone import placed
from flawsmith.nets.training import seeded


def fit_gan(
    generator: Generator, folder: Path, fitting: Fitting, seed: int, workshop: Workshop
) -> tuple[GanRecipe, list[str]]:
    """Writes the weights, and returns their recipe and the digests of the images behind them."""
    recipe = gan_recipe(generator.name, fitting.preset, fitting.changes)
    game = train_gan(generator.name, generator.stock, recipe, seed, workshop)
    weights = {name: tensor.cpu().contiguous() for name, tensor in game.generator.state_dict().items()}
    write_file(folder / WEIGHTS, safetensors.torch.save(weights))
    return recipe, sorted({sample.digest for sample in generator.stock.examples})


def open_gan(folder: Path, recipe: GanRecipe, generator: Generator) -> NoisePainter | TranslatingPainter:
    with seeded("gan"), reporting_damage(folder, "generator"):
        network = blank_generator(
            generator.name, recipe, channels_of(generator.stock), len(generator.classes)
        )
        network.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS))
    placed(network).requires_grad_(False)
    if isinstance(network, FromNoise):
        return NoisePainter(network, generator.classes)
    return TranslatingPainter(network, generator.classes, recipe.optics)
