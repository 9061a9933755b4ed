import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image


class Files:
    """Writes small datasets under one folder."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def path(self, name: str) -> Path:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def image(self, name, pixels=None, **options) -> Path:
        """By default 40×20 pixels of noise that differs from name to name."""
        if pixels is None:
            pixels = np.random.default_rng(list(name.encode())).integers(1, 256, (20, 40), np.uint8)
        Image.fromarray(pixels).save(self.path(name), **options)
        return self.path(name)

    def text(self, name, text) -> Path:
        self.path(name).write_bytes(text.encode())
        return self.path(name)

    def json(self, name, content) -> Path:
        return self.text(name, json.dumps(content, ensure_ascii=False))


@pytest.fixture(scope="session")
def files_in():
    return Files


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path / "데이터 set")


@pytest.fixture
def found():
    """A dataset as {image: [(label, box), ...]}, with None for an unlabelled image."""
    return lambda dataset: {
        sample.name: [(d.label, d.box) for d in sample.defects] if sample.labelled else None
        for sample in dataset
    }
