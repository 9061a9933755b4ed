"""Text in from label files, and out to the user."""

import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from flawsmith.core.errors import FlawsmithError

Model = TypeVar("Model", bound=BaseModel)


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise FlawsmithError("not UTF-8 text", file=path, fix="Save it again as UTF-8") from None
    except OSError as error:
        raise FlawsmithError(f"cannot be read ({error.strerror})", file=path) from error


def read_json(path: Path, model: type[Model]) -> Model:
    return parse_json(read_text(path), model, path)


def parse_json(text: str, model: type[Model], path: Path) -> Model:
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
