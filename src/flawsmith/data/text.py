"""Text in from label files, and out to the user."""

import io
import os
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from xml.etree.ElementTree import Element, ParseError, fromstring, iterparse

import yaml
from pydantic import BaseModel, ValidationError

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import MOST_BYTES, MOST_NESTING, check_file_size

HEAD_BYTES = 2**20
MOST_YAML_BYTES = 1_000_000


@contextmanager
def _opened(path: Path, most_bytes: int | None) -> Iterator[BinaryIO]:
    try:
        with path.open("rb", buffering=0) as file:
            if most_bytes:
                check_file_size(os.fstat(file.fileno()).st_size, path, most_bytes)
            yield file
    except OSError as error:
        raise FlawsmithError(f"cannot be read ({error.strerror})", file=path) from error


def read_text(path: Path, most_bytes: int = MOST_BYTES) -> str:
    try:
        with _opened(path, most_bytes) as file:
            return io.TextIOWrapper(file, "utf-8-sig").read()
    except UnicodeDecodeError:
        raise FlawsmithError("not UTF-8 text", file=path, fix="Save it again as UTF-8") from None


def head_of(path: Path) -> str:
    """The ASCII at a file's start, which shows what it is meant to be even if it cannot be read."""
    with suppress(FlawsmithError), _opened(path, None) as file:
        return file.read(HEAD_BYTES).decode("ascii", "ignore").replace("\0", "")
    return ""


def read_xml(path: Path) -> Element:
    """Entities are refused, since they are how an XML file reaches other files or fills the memory."""
    with _opened(path, MOST_BYTES) as file:
        content = file.read()
    try:
        if b"<!ENTITY" in content.replace(b"\0", b""):
            raise ValueError("it declares entities")
        if content.count(b"<") <= 2 * MOST_NESTING:  # too few tags to be too deep
            return fromstring(content)
        depth, events = 0, iterparse(io.BytesIO(content), ["start", "end"])
        for event, _ in events:
            if (depth := depth + (1 if event == "start" else -1)) > MOST_NESTING:
                raise ValueError(f"it is nested deeper than the limit of {MOST_NESTING}")
        return events.root  # type: ignore[attr-defined]
    except (ParseError, LookupError, ValueError) as error:
        raise FlawsmithError(f"not readable XML ({error})", file=path, fix="Export it again") from None


def read_yaml(path: Path) -> yaml.Node | None:
    """As nodes, so that nothing is built from it, and classes named `no` or `010` stay text."""
    text, depth = read_text(path, MOST_YAML_BYTES), 0
    for event in yaml.parse(text, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MOST_NESTING:
            raise yaml.YAMLError(f"it is nested deeper than the limit of {MOST_NESTING}")
    return yaml.compose(text, yaml.BaseLoader)


def read_classes(path: Path, fix: str) -> list[tuple[yaml.Node, yaml.Node]]:
    """A YAML file's names and what it says of each, even if a name comes twice."""
    try:
        root = read_yaml(path)
    except yaml.YAMLError as error:
        raise FlawsmithError(f"not valid YAML ({tidy(str(error))})", file=path, fix=fix) from None
    if not isinstance(root, yaml.MappingNode):
        raise FlawsmithError("it does not list classes", file=path, fix=fix)
    return root.value


def read_json[Model: BaseModel](path: Path, model: type[Model]) -> Model:
    return parse_json(read_text(path), model, path)


def parse_json[Model: BaseModel](text: str, model: type[Model], path: Path) -> Model:
    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        cause = f"{where}: {first['msg']}" if where else first["msg"]
        raise FlawsmithError(cause, file=path, fix="Correct it, or export the labels again") from None


def tidy(name: str) -> str:
    """One spelling for names that look the same, whatever their spaces and the encoding of their accents."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def in_words(label: str) -> str:
    """A class's name as it would stand in a sentence."""
    return tidy(label.lower().replace("_", " "))


def folded(name: str) -> str:
    """A file name as Windows and macOS compare it."""
    return unicodedata.normalize("NFC", name).replace("\\", "/").casefold()


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def some_of(names: Iterable[str], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most:,} more" if len(listed) > most else "")


def listing(finding: str, names: list[str], advice: str = "") -> list[str]:
    """A sentence about these images, if there are any."""
    return [f"{finding}: {counted(len(names), 'image')} ({some_of(names, 3)}).{advice}"] if names else []
