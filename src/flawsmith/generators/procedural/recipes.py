"""The classes that the user describes: in phrases, or in a CSV or YAML file."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import yaml

from flawsmith.core.errors import FlawsmithError
from flawsmith.data.tables import rows_of
from flawsmith.data.text import read_classes, tidy
from flawsmith.generators.procedural.phrases import read_phrase
from flawsmith.generators.procedural.style import Style

MOST_BYTES = 1_000_000
REMARKS = ("comment", "comments", "note", "notes", "remark", "remarks")
"""Any other unknown column may be a misspelt setting."""
Row = tuple[int, dict[str, str]]


def described_classes(phrases: Sequence[str] | str = (), recipe: Path | None = None) -> dict[str, Style]:
    """A phrase may start with `NAME=`; else its class is named after its shape."""
    styles = [] if recipe is None else list(read_recipe(recipe))
    for text in [phrases] if isinstance(phrases, str) else phrases:
        name, _, phrase = text.rpartition("=")
        style = read_phrase(phrase)
        styles.append((tidy(name) or style.shape, style))
    names = [name for name, _ in styles]
    if twice := [name for name in names if names.count(name) > 1]:
        raise FlawsmithError(f"the class {twice[0]} is described twice", fix="Name each, as in NAME=phrase")
    return dict(styles)


def read_recipe(path: Path) -> Iterator[tuple[str, Style]]:
    if path.is_file() and path.stat().st_size > MOST_BYTES:
        raise FlawsmithError("it is over 1 MB", file=path, fix="Give a row for each class")
    rows = list(entries(path) if path.suffix.lower() in (".yaml", ".yml", ".json") else cells(path))
    if not rows:
        raise FlawsmithError("it describes no class", file=path, fix="Add a row for each")
    for line, row in rows:
        try:
            yield class_of({key.replace("color", "colour"): v for key, v in row.items() if v}, path.parent)
        except FlawsmithError as error:
            raise FlawsmithError(f"line {line}: {error.cause}", file=path, fix=error.fix) from None


def class_of(row: Mapping[str, str], folder: Path) -> tuple[str, Style]:
    """The columns overrule the description."""
    given: dict[str, object] = {
        key: value for key, value in row.items() if key not in ("class", "description", *REMARKS)
    }
    if "class" not in row:
        raise FlawsmithError("the class has no name", fix="Fill in its class")
    if "file" in row:
        given["file"] = folder / Path(row["file"].replace("\\", "/")).expanduser()
    style = Style().changed(given)
    if "description" in row:
        style = read_phrase(row["description"], style.shape if {"shape", "file"} & set(row) else None)
    elif not {"shape", "file"} & set(row):
        raise FlawsmithError(f"{row['class']} has no shape", fix="Give it a shape, a description or a file")
    return tidy(row["class"]), style.changed(given)


def cells(path: Path) -> Iterator[Row]:
    for line, header, row in rows_of(path, "class"):
        if row[0].startswith("# ") or (row[0].startswith("#") and not any(row[1:])):
            continue
        if twice := [title for title in header if title and header.count(title) > 1]:
            raise FlawsmithError(f"the column {twice[0]} is there twice", file=path, fix="Keep one")
        if header[-1] == "description":  # the commas of a phrase that was typed without quotes
            row = [*row[: len(header) - 1], " ".join(row[len(header) - 1 :]).strip()]
        if any(row[len(header) :]):
            cause = f"line {line} has more cells than the header"
            raise FlawsmithError(cause, file=path, fix="Put a cell that holds a comma in quotes")
        yield line, dict(zip(header, row, strict=False))


def entries(path: Path) -> Iterator[Row]:
    """Read as nodes, so that `20:60` and a class named `no` stay text, and a key given twice is noticed."""
    fix = "Write `class: description`, or `name: value` lines under the class"

    def text(node: yaml.Node) -> str:
        ends = node.value if isinstance(node, yaml.SequenceNode) else [node]
        if not all(isinstance(end, yaml.ScalarNode) for end in ends):
            raise FlawsmithError(f"line {node.start_mark.line + 1} is not a value", file=path, fix=fix)
        return " to ".join(end.value.strip() for end in ends)

    for name, node in read_classes(path, fix):
        line = name.start_mark.line + 1
        if isinstance(node, yaml.MappingNode):
            row = {text(key).lower(): text(value) for key, value in node.value}
            if len(row) < len(node.value):
                raise FlawsmithError(
                    f"line {line}: {text(name)} has a setting twice", file=path, fix="Keep one"
                )
            if "" in (row.get("colour"), row.get("color")):  # YAML took it for a comment
                raise FlawsmithError(f"line {line}: the colour is empty", file=path, fix='Write "#b7410e"')
        else:
            row = {"description": text(node)}
        yield line, row | {"class": text(name)}
