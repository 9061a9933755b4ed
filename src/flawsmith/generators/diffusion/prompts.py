"""What a model is told about each class."""

from itertools import product

from flawsmith.core.seeds import random_stream
from flawsmith.data.text import in_words

NOTHING, SURFACE, ANY_DEFECT = "", "a surface", "a defect"

_TRIPLES = ["".join(letters) for letters in product("bcdfghjklmnpqrstvwxz", repeat=3)]
IDENTIFIERS = [_TRIPLES[index] for index in random_stream("identifiers").permutation(len(_TRIPLES))]
"""Words that mean nothing to a text encoder yet."""


def prompt_for(label: str, identifier: str | None = None) -> str:
    """The identifier comes first, where a long name cannot push it out."""
    return " ".join(filter(None, ["a", identifier, in_words(label), "defect"]))
