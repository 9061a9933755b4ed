"""Which image an entry means, in a file that lists many. Such files are often moved, and their images too."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from flawsmith.core.errors import FlawsmithError
from flawsmith.data.folder import Folder, nearest
from flawsmith.data.text import some_of


class Lead(NamedTuple):
    image: Path
    named: Path
    """Where the entry says that the image lies, or as near to that as can be told."""


def leads(folder: Folder, listing: Path, file_names: Iterable[str]) -> dict[str, Lead]:
    """For each name whose image is there. A name may start from any folder, or on another computer."""
    by_place: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for file_name in file_names:
        *place, name = [part for part in file_name.replace("\\", "/").split("/") if part] or [""]
        by_place[tuple(place)][file_name] = name
    found: dict[str, Lead] = {}
    for folders, names in by_place.items():
        found |= _siblings(folder, listing, folders, names)
    return found


def _siblings(
    folder: Folder, listing: Path, place: tuple[str, ...], names: dict[str, str]
) -> dict[str, Lead]:
    """Of the entries that name one folder, or none."""
    starts = (start.joinpath(*place) for start in (listing.parent, folder.root))
    stated = [home for home in starts if home in folder.images_by_folder]
    # Images are often told apart by the file's own name: instances_val.json goes with val/.
    hints = re.split(r"[_.-]", listing.stem)
    hinted = listing.parent.joinpath(*hints, f"{hints[-1]}_images", *place)

    options: dict[str, list[Lead]] = {}
    for file_name, name in names.items():
        if exact := [path for home in stated if (path := home / name) in folder.image_set]:
            options[file_name] = [Lead(exact[0], exact[0])]
        else:
            images = nearest(named := hinted / name, folder.images_called(name))
            options[file_name] = [Lead(image, named) for image in images]

    reached = {lead.image.parent for own in options.values() for lead in own}
    homes = stated[:1] if place and stated else folder.homes(hinted, reached)
    foreign = folder.foreign_to(homes[0], reached).difference(stated) if len(homes) == 1 else set()

    found = {}
    for file_name, own in options.items():
        if len(own := [lead for lead in own if lead.image.parent not in foreign]) > 1:
            cause = f"'{file_name}' could be any of {some_of(folder.name_of(lead.image) for lead in own)}"
            raise FlawsmithError(
                cause, file=listing, fix="Name the image by its path from this file's folder"
            )
        if own:
            found[file_name] = own[0]
    return found
