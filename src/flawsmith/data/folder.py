"""A dataset's folder: which files it holds, and which label file belongs to which image."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import is_image, list_files
from flawsmith.data.names import is_generic
from flawsmith.data.text import folded, head_of, read_text, some_of

CLASS_LISTS = ("classes.txt", "labels.txt", "class_names.txt", "_darknet.labels", "obj.names")
LABEL_SUFFIXES = frozenset({".csv", ".json", ".tsv", ".txt", ".xml", ".yaml", ".yml"})
MANY_NAMESAKES = 8
"""With more images of one name, comparing each label's path with all of them would take too long."""


@dataclass(frozen=True)
class Folder:
    root: Path
    files: tuple[Path, ...]
    images: tuple[Path, ...]

    @classmethod
    def scan(cls, root: Path) -> Self:
        files = tuple(list_files(root))
        return cls(root, files, tuple(filter(is_image, files)))

    def name_of(self, path: Path) -> str:
        name = "/".join(path.parts[len(self.root.parts) :])
        return name.encode(errors="xmlcharrefreplace").decode()  # a name in an old encoding is not text

    def keeping(self, wanted: Callable[[Path], bool]) -> Self:
        return replace(self, files=tuple(filter(wanted, self.files)))

    def may_hold_labels(self, path: Path) -> bool:
        """Other than the names of classes."""
        return (
            path.suffix.lower() in LABEL_SUFFIXES - {".yaml", ".yml"} and path.name.lower() not in CLASS_LISTS
        )

    @cached_property
    def _files_by_suffix(self) -> dict[str, list[Path]]:
        return _grouped(self.files, lambda path: path.suffix.lower())

    @cached_property
    def _images_by_stem(self) -> dict[str, list[Path]]:
        return _grouped(self.images, lambda path: folded(path.stem))

    @cached_property
    def _images_by_name(self) -> dict[str, list[Path]]:
        return _grouped(self.images, lambda path: folded(path.name))

    @cached_property
    def _images_by_place(self) -> dict[tuple[str, ...], list[Path]]:
        return _grouped(self.images, lambda path: (*_place(path.parent), folded(path.stem)))

    @cached_property
    def image_set(self) -> frozenset[Path]:
        return frozenset(self.images)

    @cached_property
    def images_by_folder(self) -> dict[Path, list[Path]]:
        return _grouped(self.images, lambda path: path.parent)

    def with_suffix(self, *suffixes: str) -> list[Path]:
        return [path for suffix in suffixes for path in self._files_by_suffix.get(suffix, ())]

    def images_called(self, name: str) -> list[Path]:
        """The images with this stem, or else with this file name."""
        return self._images_by_stem.get(name := folded(name)) or self._images_by_name.get(name, [])

    def label_files(self, suffix: str, pattern: str) -> list[Path]:
        """The files that are named after an image, unless none has the pattern, like a camera's notes."""
        files = [path for path in self.with_suffix(suffix) if self.images_called(path.stem)]
        return files if any(re.search(pattern, head_of(path)) for path in files) else []

    def listings(self, suffix: str) -> list[Path]:
        """The files that are not named after an image, and so may speak for many."""
        return [path for path in self.with_suffix(suffix) if not self.images_called(path.stem)]

    def pair(
        self, labels: Iterable[Path], stem_of: Callable[[Path], str] = lambda path: path.stem
    ) -> dict[Path, list[Path]]:
        """Each image's label files. Where a stem recurs, as in train/ and val/, the paths decide."""
        claims = defaultdict(list)
        for siblings in _grouped(labels, lambda label: label.parent).values():
            found = {label: self._namesakes(label, stem_of(label)) for label in siblings}
            for label, images in self._without_strangers(found).items():
                if len(images) > 1 and len({image.parent for image in images}) > 1:
                    cause = f"it could belong to any of {some_of(map(self.name_of, images))}"
                    raise FlawsmithError(cause, file=label, fix="Put it beside its image")
                for image in images:
                    claims[image].append(label)
        return {image: nearest(image, files) for image, files in claims.items()}

    def _namesakes(self, label: Path, stem: str) -> list[Path]:
        images = self.images_called(stem)
        if len(images) > MANY_NAMESAKES:
            images = self._images_by_place.get((*_place(label.parent), folded(stem)), images)
        if len(images := nearest(label, images)) < 2:
            return images
        # labels/ goes with images/, and not with a trainer's runs/predict/.
        return [image for image in images if _place(image.parent) == _place(label.parent)] or images

    def _without_strangers(self, found: dict[Path, list[Path]]) -> dict[Path, list[Path]]:
        reached = {image.parent for images in found.values() for image in images}
        homes = self.homes(next(iter(found)).parent, reached)
        foreign = self.foreign_to(homes[0], reached) if len(homes) == 1 else set()
        return {label: [i for i in images if i.parent not in foreign] for label, images in found.items()}

    def homes(self, labels: Path, reached: Iterable[Path]) -> list[Path]:
        """Of the folders of images, those that go best with this folder of labels."""
        return [path.parent for path in nearest(labels / "any", [parent / "any" for parent in reached])]

    def foreign_to(self, home: Path, reached: Iterable[Path]) -> set[Path]:
        """Where folders repeat each other's file names, a label that lost its image takes no other's."""
        if not (others := set(reached) - {home}):
            return others
        own = {image.stem for image in self.images_by_folder[home]}
        shared = Counter(p for stem in own for p in {image.parent for image in self.images_called(stem)})
        twins = {
            parent
            for parent, count in shared.items()
            if parent != home and 2 * count >= min(len(own), len(self.images_by_folder[parent]))
        }
        # If most of its names are in another folder too, a name is only a number, and means nothing anywhere.
        return others if any(2 * shared[parent] >= len(own) for parent in twins) else others & twins

    def class_lists(self) -> dict[Path, list[str]]:
        """The names, one a line, in each file such as classes.txt."""
        return {
            path: [line.strip() for line in read_text(path).splitlines() if line.strip()]
            for path in self.with_suffix(".txt", ".labels", ".names")
            if path.name.lower() in CLASS_LISTS and not self.images_called(path.stem)
        }


def _grouped[Key](paths: Iterable[Path], key: Callable[[Path], Key]) -> dict[Key, list[Path]]:
    groups: dict[Key, list[Path]] = {}
    for path in paths:
        groups.setdefault(key(path), []).append(path)
    return groups


@lru_cache(1024)
def _place(folder: Path) -> tuple[str, ...]:
    """What images/coil7 and labels/coil7 have in common."""
    return tuple(name for name in folder.parts if not is_generic(name))


def nearest(path: Path, candidates: Sequence[Path]) -> list[Path]:
    """The candidates whose paths are most like this one."""
    if len(candidates) < 2:
        return list(candidates)
    scores = [likeness(path, other) for other in candidates]
    best = max(scores)
    return [other for other, score in zip(candidates, scores, strict=True) if score == best]


def likeness(path: Path, other: Path) -> tuple[bool, int, bool]:
    ours, theirs = path.parts[:-1], other.parts[:-1]
    return ours == theirs, len(set(ours).intersection(theirs)), other.stem == path.stem


def agreed_names(lists: dict[Path, dict[int, str]]) -> dict[int, str]:
    """Class names by number, which every file that lists them must give alike."""
    lists = {path: names for path, names in lists.items() if names}
    if not lists:
        return {}
    (first, names), *others = lists.items()
    for path, other in others:
        if other != names:
            cause = f"it lists the classes {other}, but {first} lists {names}"
            raise FlawsmithError(cause, file=path, fix="Correct or remove one of the two")
    return names


def label_path(folder: Path, image: str, labels: str, suffix: str) -> Path:
    """Where the label file of images/a/b.png is written: `labels`/a/b`suffix`."""
    return (folder / labels / image.removeprefix("images/")).with_suffix(suffix)


class ClassNumbers(dict[str, int]):
    """Numbers the classes from `first`, and any other when it is first asked for."""

    def __init__(self, classes: Iterable[str], first: int) -> None:
        super().__init__((name, number) for number, name in enumerate(dict.fromkeys(classes), first))
        self.first = first

    def __missing__(self, name: str) -> int:
        return self.setdefault(name, self.first + len(self))
