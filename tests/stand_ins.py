"""Weights for the tests of stored formats. Real ones are too large to keep here."""

import numpy as np
import safetensors.numpy


def wave(count, pitch):
    """Depends on no random generator."""
    return np.sin(np.arange(1, count + 1) ** 2 % 10007 * pitch)


def write_weights(shapes, path, strength=2):
    weights = {}
    for index, (name, shape) in enumerate(shapes.items()):
        values = wave(int(np.prod(shape)), 1 + index).reshape(shape)
        values = (
            values * strength / np.sqrt(values[0].size)
            if len(shape) > 1
            else values / 4 + 0.3 * ("bias" not in name)
        )
        weights[name] = np.asarray(values, np.int64 if "num_batches" in name else np.float32)
    path.parent.mkdir(parents=True, exist_ok=True)
    safetensors.numpy.save_file(weights, path, {"format": "pt"})


def restore(record, folder):
    """A stored folder, from its text files and the shapes of its weights."""
    for name, text in record["texts"].items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    for name, shapes in record["tensors"].items():
        write_weights(shapes, folder / name, strength=1)


def frame(pitch, height=100, width=140):
    return (120 + 30 * wave(height * width, pitch).reshape(height, width)).astype(np.uint8)
