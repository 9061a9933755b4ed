"""From a short phrase, such as "two thin dark scratches near the left edge", to a style."""

import re
from difflib import get_close_matches
from typing import Any, get_args

from flawsmith.core.errors import FlawsmithError
from flawsmith.data.text import tidy
from flawsmith.generators.procedural.style import COLOURS, LINES, USUAL, Kind, Style, Zone

MOST_CHARACTERS = 500
NEAR = (4, 24)
NUMBERS = dict(zip("one two three four five six seven eight nine ten".split(), range(1, 11), strict=True))  # noqa: SIM905
MEASURES = {"long": "length", "wide": "width", "thick": "width", "apart": "pitch"}
SHAPES = {kind.replace(" ", ""): kind for kind in get_args(Kind)} | {
    "hole": "pit", "pinhole": "pit", "blowhole": "pit", "spot": "pit", "patch": "scale",
    "streak": "inclusion", "smudge": "stain", "pore": "void", "bubble": "void",
    "break": "chip", "notch": "chip",
}  # fmt: skip
FACTORS: dict[str, dict[str, float]] = {
    "thin": {"width": 0.5}, "fine": {"width": 0.5}, "narrow": {"width": 0.5},
    "thick": {"width": 1.8}, "wide": {"width": 1.8}, "short": {"length": 0.5}, "long": {"length": 1.8},
    "tiny": {"length": 0.45, "width": 0.45}, "small": {"length": 0.65, "width": 0.65},
    "large": {"length": 1.6, "width": 1.6}, "big": {"length": 1.6, "width": 1.6},
    "faint": {"contrast": 0.5}, "strong": {"contrast": 1.6},
    "shallow": {"contrast": 0.6, "depth": 0.5}, "deep": {"contrast": 1.5, "depth": 1.7},
    "raised": {"depth": -1}, "sharp": {"edge": 0.3}, "soft": {"edge": 2.5}, "blurred": {"edge": 2.5},
}  # fmt: skip
VALUES: dict[str, dict[str, Any]] = {
    "dark": {"tone": "dark"}, "black": {"tone": "dark"},
    "bright": {"tone": "bright"}, "light": {"tone": "bright"}, "white": {"tone": "bright"},
    "horizontal": {"angle": (-5, 5)}, "vertical": {"angle": (85, 95)}, "diagonal": {"angle": (35, 55)},
    "straight": {"raggedness": 0}, "round": {"raggedness": 0}, "ragged": {"raggedness": (0.6, 1)},
    "jagged": {"raggedness": (0.6, 1)}, "smooth": {"texture": 0}, "rough": {"texture": (0.08, 0.2)},
    "few": {"count": (2, 4)}, "several": {"count": (3, 6)}, "many": {"count": (6, 12)},
    **{name: {"colour": name} for name in (*COLOURS, "red", "orange", "yellow", "green", "blue")},
}  # fmt: skip
PLACES = {side: side for side in ("top", "bottom", "left", "right", "edge", "corner")} | {
    "upper": "top", "lower": "bottom", "border": "edge", "side": "edge",
    "middle": "interior", "centre": "interior", "center": "interior", "interior": "interior",
}  # fmt: skip
LINKS = {"a", "an", "the", "and", "at", "on", "in", "of", "near", "along", "very"}
VOCABULARY = sorted({*SHAPES, *FACTORS, *VALUES, *PLACES, *LINKS})


def read_phrase(phrase: str, shape: Kind | None = None) -> Style:
    """`shape` serves if the phrase names none."""
    if len(phrase) > MOST_CHARACTERS:
        raise FlawsmithError("the description is too long", fix=f"Keep to {MOST_CHARACTERS} characters")
    text = re.sub(r"roll[ -]?mark", "rollmark", tidy(phrase).lower())
    text = re.sub(r"[a-z]+", lambda word: str(NUMBERS.get(word[0], word[0])), text)
    values: dict[str, Any] = {}

    def settle(name: str, value: object) -> str:
        if values.setdefault(name, value) != value:
            cause = f"'{phrase}' gives more than one {name}"
            raise FlawsmithError(cause, fix="Describe one kind of defect at a time")
        return " "

    span = r"(\d+(?:\.\d+)?(?:\s*(?:to|[-–:])\s*\d+(?:\.\d+)?)?)"
    number = r"(?:\d+(?:[.,]\d+)?|\.\d+)"
    measure = rf"({number}(?:\s*(?:to|[-–:])\s*{number})?)\s*(?:px|pixels?)\s+({'|'.join(MEASURES)})\b"
    text = re.sub(measure, lambda found: settle(MEASURES[found[2]], found[1]), text)
    words = [
        known(word, phrase)
        for word in re.findall(rf"{span[1:-1]}\b|[^\s,.;!-]+", text.replace(" or ", " to "))
    ]
    for word in words:
        if word[0].isdigit():
            settle("count", word)
        if word in SHAPES:
            settle("shape", SHAPES[word])
        for name, value in VALUES.get(word, {}).items():
            settle(name, value)
    if not (kind := values.setdefault("shape", shape)):
        raise FlawsmithError(f"'{phrase}' names no kind of defect", fix=f"Add one of {', '.join(USUAL)}")
    if words[:1] in (["a"], ["an"]):
        values.setdefault("count", 1)
    sizes = scaled(words, kind, phrase)
    if "round" in words and kind not in LINES:
        across = values.get("length") or values.get("width") or sizes.get("length") or USUAL[kind].length
        sizes |= {"length": across, "width": across}
    return Style().changed(sizes | placed(words, phrase) | values)


def known(word: str, phrase: str) -> str:
    """In the singular."""
    if re.fullmatch(r"\d[\d\s.:–to-]*", word):
        return word
    for form in (word, word.removesuffix("s"), word.removesuffix("es")):
        if form in VOCABULARY:
            return form
    close = get_close_matches(word, VOCABULARY, 1, 0.75)
    fix = f"Did you mean {close[0]}?" if close else f"Use these words: {', '.join(VOCABULARY)}"
    if word in ("px", "pixel", "pixels", "mm", "cm"):
        fix = "Give sizes as 20 to 60 px long, 3 px wide or 80 px apart"
    raise FlawsmithError(f"the word '{word}' in '{phrase}' is not known", fix=fix)


def scaled(words: list[str], kind: str, phrase: str) -> dict[str, Any]:
    floors, sizes = {"length": 3, "width": 1}, dict[str, Any]()
    for before, word in zip(["", *words], words, strict=False):
        if before == "very" and "tone" in VALUES.get(word, {}):
            before, word = "", "strong"
        elif before == "very" and word not in (*FACTORS, "very"):
            raise FlawsmithError(f"'very {word}' in '{phrase}' is not known", fix="Leave out 'very'")
        for name, factor in FACTORS.get(word, {}).items():
            factor *= abs(factor) ** (before == "very")
            ends = (end * factor for end in sizes.get(name, getattr(USUAL[kind], name)))
            sizes[name] = tuple(sorted(max(end, floors.get(name, end)) for end in ends))
    return sizes


def placed(words: list[str], phrase: str) -> dict[str, Any]:
    named = {PLACES[word] for word in words if word in PLACES}
    sides = [side for side in ("top", "bottom", "left", "right", "interior") if side in named]
    if not named:
        return {}
    if "corner" in named and len(sides) == 1:
        raise FlawsmithError(f"'{phrase}' does not say which corner", fix="Write top left, or corner alone")
    if (zone := " ".join(sides) or min(named)) not in get_args(Zone):
        raise FlawsmithError(f"'{phrase}' gives more than one place", fix="Name one edge or corner")
    place: dict[str, Any] = {"position": zone, "gap": NEAR if "near" in words else 0}
    if "along" in words and len(sides) == 1 and zone != "interior":
        place |= VALUES["vertical" if zone in ("left", "right") else "horizontal"]
    return place
