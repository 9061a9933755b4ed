import pytest
import torch
import transformers

import flawsmith
from flawsmith.core.images import write_image
from flawsmith.data.shots import Shot
from flawsmith.generators.steel import render_steel


@pytest.fixture(scope="session")
def write_classes():
    def write(folder, labels, count=4, seed=0):
        """Class folders of crops around rendered defects."""
        for label in labels:
            for number in range(count):
                sample = render_steel(f"{label}{number}", label, seed)
                write_image(
                    folder / label / f"{number}.png", Shot.around(sample, sample.defects[0].box, "").pixels()
                )
        return folder

    return write


@pytest.fixture(scope="session")
def small(tiny_backbone):
    return {"encoder": tiny_backbone, "side": 64}


@pytest.fixture(scope="session")
def examples(write_classes, steel, tmp_path_factory):
    return write_classes(tmp_path_factory.mktemp("examples"), steel.classes)


@pytest.fixture(scope="session")
def queries(write_classes, steel, tmp_path_factory):
    return write_classes(tmp_path_factory.mktemp("queries"), steel.classes, 7, seed=1)


@pytest.fixture(scope="session")
def taught(examples, small, tmp_path_factory):
    out = tmp_path_factory.mktemp("taught")
    flawsmith.teach(examples, out, settings=small)
    return out


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    folder, letters = tmp_path_factory.mktemp("bert"), "abcdefghijklmnopqrstuvwxyz"
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{letter}" for letter in letters)]
    transformers.BertTokenizer({piece: number for number, piece in enumerate(pieces)}).save_pretrained(folder)
    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=len(pieces),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
    )
    transformers.BertForMaskedLM(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def paper(examples, queries, small, tiny_bert, tmp_path_factory):
    out = tmp_path_factory.mktemp("paper")
    settings = small | {"text_model": tiny_bert, "rotation_steps": 2, "epochs": 3}
    flawsmith.teach(examples, out, preset="paper", settings=settings, unlabelled=queries / "pit")
    return out
