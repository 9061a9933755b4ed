"""The user's sentences about each class, from a YAML or a CSV file."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import yaml

from flawsmith.core.errors import FlawsmithError
from flawsmith.data.tables import rows_of
from flawsmith.data.text import in_words, read_classes, some_of, tidy

MOST_BYTES = 1_000_000


def read_descriptions(path: Path, classes: Sequence[str]) -> dict[str, list[str]]:
    if path.is_file() and path.stat().st_size > MOST_BYTES:
        raise FlawsmithError("it is over 1 MB", file=path, fix="Give a few sentences for each class")
    rows: Iterable[tuple[int, str, str]]
    rows = _entries(path) if path.suffix.lower() in (".yaml", ".yml") else _cells(path, classes)
    found: dict[str, list[str]] = {}
    for line, name, sentence in rows:
        alike = [label for label in classes if in_words(label) == in_words(name)]
        if tidy(name) not in classes and len(alike) != 1:
            fix = f"The classes are {some_of(classes, 20)}"
            raise FlawsmithError(f"line {line}: '{name}' is not a class", file=path, fix=fix)
        if sentence:
            found.setdefault(tidy(name) if tidy(name) in classes else alike[0], []).append(sentence)
    if not found:
        raise FlawsmithError(
            "it describes no class", file=path, fix="Write a sentence after each class's name"
        )
    return found


def _cells(path: Path, classes: Sequence[str]) -> Iterator[tuple[int, str, str]]:
    """A class may have several cells in its row, and further rows in which its name is left out."""
    name = ""
    for line, header, cells in rows_of(path, "class", "description"):
        given = dict(zip(header, cells, strict=False)).get("class", "")
        if cells[0].startswith("#") and in_words(given) not in map(in_words, classes):
            continue
        name = given or name
        if len(cells) > len(header):  # the commas of a sentence that was typed without quotes
            cells = [*cells[: len(header) - 1], ", ".join(filter(None, cells[len(header) - 1 :]))]
        for position, (title, cell) in enumerate(zip(header, cells, strict=False)):
            if title.startswith("description") or (not title and position > header.index("description")):
                yield line, name, tidy(cell)


def _entries(path: Path) -> Iterator[tuple[int, str, str]]:
    """A class that is listed twice loses nothing."""
    fix = "Write `class: sentence` or a list under the class, and put a sentence that has a colon in quotes"
    for name, value in read_classes(path, fix):
        for node in value.value if isinstance(value, yaml.SequenceNode) else [value]:
            if not (isinstance(name, yaml.ScalarNode) and isinstance(node, yaml.ScalarNode)):
                raise FlawsmithError(f"line {node.start_mark.line + 1} is not a sentence", file=path, fix=fix)
            yield name.start_mark.line + 1, name.value, tidy(node.value)
