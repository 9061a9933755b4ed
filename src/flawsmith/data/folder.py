"""A dataset's folder: which files it holds, and which label file belongs to which image."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import is_image, list_files
from flawsmith.data.text import folded, read_text, some_of

CLASS_LISTS = ("classes.txt", "labels.txt", "class_names.txt", "_darknet.labels", "obj.names")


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
        return "/".join(path.parts[len(self.root.parts) :])

    def with_suffix(self, *suffixes: str) -> list[Path]:
        return [path for path in self.files if path.suffix.lower() in suffixes]

    @cached_property
    def _images_by_name(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for image in self.images:
            index[folded(image.stem)].append(image)
            index[folded(image.name)].append(image)
        return index

    def images_called(self, name: str) -> list[Path]:
        """The images with this file name or stem."""
        return self._images_by_name.get(folded(name), [])

    def label_files(self, suffix: str) -> list[Path]:
        """The files of this kind that are named after an image."""
        return [path for path in self.with_suffix(suffix) if self.images_called(path.stem)]

    def pair(
        self, labels: Iterable[Path], stem_of: Callable[[Path], str] = lambda path: path.stem
    ) -> dict[Path, list[Path]]:
        """Each image's label files. Where a stem recurs, as in train/ and val/, the paths decide."""
        claims = defaultdict(list)
        for label in labels:
            images = nearest(label, self.images_called(stem_of(label)))
            if len({image.parent for image in images}) > 1:
                cause = f"it could belong to any of {some_of(map(self.name_of, images))}"
                raise FlawsmithError(cause, file=label, fix="Put it beside its image")
            for image in images:
                claims[image].append(label)
        return {image: nearest(image, files) for image, files in claims.items()}

    def class_lists(self) -> dict[Path, list[str]]:
        """The names, one a line, in each file such as classes.txt."""
        return {
            path: [line.strip() for line in read_text(path).splitlines() if line.strip()]
            for path in self.files
            if path.name.lower() in CLASS_LISTS and not self.images_called(path.stem)
        }


def nearest(path: Path, candidates: Sequence[Path]) -> list[Path]:
    """The candidates whose paths are most like this one."""
    if len(candidates) < 2:
        return list(candidates)
    folders = set(path.parent.parts)
    likeness = [
        (other.parent == path.parent, len(folders.intersection(other.parent.parts)), other.stem == path.stem)
        for other in candidates
    ]
    best = max(likeness)
    return [other for other, like in zip(candidates, likeness, strict=True) if like == best]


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
