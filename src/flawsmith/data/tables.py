"""The user's split, group and description files, as a spreadsheet saves them."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from flawsmith.core.dataset import Dataset, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.images import MOST_BYTES
from flawsmith.data.reading import LEFT_OUT
from flawsmith.data.text import folded, read_text, some_of, tidy

csv.field_size_limit(MOST_BYTES)  # a cell may hold all the runs of a mask


def read_column(
    path: Path, column: str, dataset: Dataset, spellings: Mapping[str, str] | None = None
) -> dict[Sample, str]:
    """The column's value for each image that has one. `spellings` gives the values allowed."""
    index = _ImageIndex(dataset)
    values: dict[Sample, str] = {}
    first_spellings: dict[str, str] = {}
    for line, header, cells in rows_of(path, "image", column):
        row = dict(zip(header, cells, strict=False))
        image, value = row.get("image", ""), tidy(row.get(column, ""))
        samples = index.find(image)
        if cells[0].startswith("#") and not _is_data(image, samples, spellings is None or value[:1] != "#"):
            continue
        if spellings is not None:
            if value.casefold() not in spellings:
                fix = f"Write one of {', '.join(dict.fromkeys(spellings.values()))}"
                raise FlawsmithError(f"line {line}: '{value}' is not a {column}", file=path, fix=fix)
            value = spellings[value.casefold()]
        value = first_spellings.setdefault(value.casefold(), value)
        if not samples and index.was_left_out(image):
            continue
        if len(samples) != 1:
            fault = (
                f"could be any of {some_of(s.name for s in samples)}" if samples else "is not in the dataset"
            )
            fix = f"Give paths from the dataset's folder, such as {dataset.samples[0].name}"
            raise FlawsmithError(f"line {line}: the image '{image}' {fault}", file=path, fix=fix)
        if value and values.setdefault(samples[0], value) != value:
            cause = f"line {line}: '{image}' is '{value}' here and '{values[samples[0]]}' further up"
            raise FlawsmithError(cause, file=path, fix="List each image once")
    if not values:
        raise FlawsmithError(f"it gives no image a {column}", file=path, fix=f"Add rows of `image,{column}`")
    return values


def _is_data(image: str, samples: list[Sample], has_value: bool) -> bool:
    """A row that starts with # is a comment, unless that is how an image, a coil or the row is numbered."""
    return has_value and any("#" in sample.name or not image.startswith("#") for sample in samples)


def rows_of(path: Path, *columns: str) -> Iterator[tuple[int, list[str], list[str]]]:
    """Line number, header and cells. The separator is the one with which a header row appears."""
    text, titles = read_text(path), {title_of(name): name for name in columns}
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        header: list[str] = []
        try:
            for row in reader:
                cells = [cell.strip() for cell in row]
                if titles.keys() <= set(map(title_of, cells)):
                    header = [titles.get(title_of(cell), cell.casefold()) for cell in cells]
                elif header and any(cells):
                    yield reader.line_num, header, cells
        except csv.Error as error:
            raise FlawsmithError(f"line {reader.line_num}: {error}", file=path) from None
        if header:
            return
    fix = f"Start it with the line `{','.join(columns)}`"
    raise FlawsmithError(f"no header row names `{'` and `'.join(columns)}`", file=path, fix=fix)


def title_of(cell: str) -> str:
    """A column's title, whether it was typed as `ImageId`, `image_id` or `Image ID`."""
    return cell.casefold().replace(" ", "").replace("_", "")


class _ImageIndex:
    """Finds an image by its name, by the end of its name, or by a longer path that ends in its name.

    The extension may be left out.
    """

    def __init__(self, dataset: Dataset) -> None:
        problems = (folded(problem).partition(f" {LEFT_OUT}") for problem in dataset.problems)
        self._left_out = {name.rpartition("/")[2] for name, found, _ in problems if found}
        self._left_out |= {name.rpartition(".")[0] for name in self._left_out}
        self._by_name = {sample.name: sample for sample in dataset}
        self._by_file_name, self._by_stem = defaultdict(list), defaultdict(list)
        for sample in dataset:
            file_name = _parts(sample.name)[-1]
            self._by_file_name[file_name].append(sample)
            self._by_stem[file_name.rpartition(".")[0]].append(sample)

    def find(self, image: str) -> list[Sample]:
        if exact := self._by_name.get(image.replace("\\", "/")):
            return [exact]
        wanted = _parts(image)
        by_overlap = defaultdict(list)
        for sample in self._by_file_name.get(wanted[-1]) or self._by_stem.get(wanted[-1], []):
            name = [*_parts(sample.name)[:-1], wanted[-1]]
            overlap = min(len(name), len(wanted))
            if name[-overlap:] == wanted[-overlap:]:
                by_overlap[overlap, name == wanted].append(sample)
        return by_overlap[max(by_overlap)] if by_overlap else []

    def was_left_out(self, image: str) -> bool:
        """An unreadable image is already named among the dataset's problems."""
        return _parts(image)[-1] in self._left_out


def _parts(name: str) -> list[str]:
    return folded(name).removeprefix("./").split("/")
