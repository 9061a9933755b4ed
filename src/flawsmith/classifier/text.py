"""The features of the classes' descriptions."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import torch
import transformers
import yaml
from torch import Tensor

from flawsmith.classifier.recipe import Recipe
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.geometry import Floats
from flawsmith.core.manifests import first_line
from flawsmith.core.progress import track
from flawsmith.core.seeds import random_stream
from flawsmith.data.text import in_words
from flawsmith.nets.hub import cached_first
from flawsmith.nets.training import optimise

TOKENS = 32
GLOSSARY_EPOCHS, GLOSSARY_RATE, HIDDEN_SHARE = 5, 5e-5, 0.15

transformers.utils.logging.disable_progress_bar()
transformers.utils.logging.set_verbosity_error()


def glossary() -> dict[str, str]:
    return yaml.safe_load((files(__package__) / "glossary.yaml").read_text("utf-8"))


@torch.no_grad()
def text_features(descriptions: Sequence[tuple[str, Sequence[str]]], recipe: Recipe, seed: int) -> Floats:
    """The mean [CLS] vector of each class's sentences, else of its glossary entry, else of its name."""
    source = str(folder) if (folder := Path(recipe.text_model).expanduser()).is_dir() else recipe.text_model
    try:
        tokenizer = cached_first(
            lambda: transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        )
        model = cached_first(
            lambda: transformers.BertForMaskedLM.from_pretrained(source, use_safetensors=True).eval()
        )
    except Exception as error:  # transformers, the hub's client and safetensors each raise their own kinds
        raise FlawsmithError(
            f"cannot use the text model {recipe.text_model} ({first_line(error)})",
            fix="Go online once, or give --set text_model= a folder with a BERT",
        ) from error

    def tokens(sentences: Sequence[str]) -> Any:
        return tokenizer(
            list(sentences), padding="max_length", truncation=True, max_length=TOKENS, return_tensors="pt"
        )

    entries = glossary()
    if recipe.glossary:
        adapt_words(model, tokens([f"{term}: {entry}" for term, entry in entries.items()]), tokenizer, seed)
    texts = [own or [entries.get(in_words(name), in_words(name))] for name, own in descriptions]
    return torch.stack(
        [model.bert(**tokens(own)).last_hidden_state[:, 0].mean(dim=0) for own in texts]
    ).numpy()


@torch.enable_grad()
def adapt_words(model: Any, batch: Any, tokenizer: Any, seed: int) -> None:
    """The word embeddings alone learn to fill gaps in the glossary."""
    words = model.requires_grad_(False).get_input_embeddings().weight.requires_grad_(True)
    ordinary = ~torch.isin(batch.input_ids, torch.tensor(tokenizer.all_special_ids))

    def loss_at(epoch: int) -> Tensor:
        hidden = ordinary & torch.from_numpy(
            random_stream("glossary", seed, epoch).random(ordinary.shape) < HIDDEN_SHARE
        )
        gapped = batch.input_ids.masked_fill(hidden, tokenizer.mask_token_id)
        states = model.bert(gapped, batch.attention_mask).last_hidden_state
        return torch.nn.functional.cross_entropy(model.cls(states[hidden]), batch.input_ids[hidden])

    epochs = optimise(
        [{"params": [words], "lr": GLOSSARY_RATE}], loss_at, GLOSSARY_EPOCHS, weight_decay=0, decay=False
    )
    for _ in track(epochs, "Learning the glossary", GLOSSARY_EPOCHS):
        pass
