"""`inspect`."""

import re
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path

from flawsmith.classifier.answers import Namer
from flawsmith.core.dataset import Dataset, Sample
from flawsmith.core.errors import FlawsmithError
from flawsmith.core.outputs import claim, output_folder
from flawsmith.data.tables import read_column
from flawsmith.data.text import listing
from flawsmith.inspector.answers import Inspection
from flawsmith.inspector.model import Inspector
from flawsmith.line.crew import Crew, check_workers
from flawsmith.line.post import Post
from flawsmith.line.station import Station
from flawsmith.workflows.distribution import Team
from flawsmith.workflows.inputs import Images, Location, as_path, as_paths, image_paths, warn
from flawsmith.workflows.models import MmPerPixel, open_inspector, open_namer, open_station
from flawsmith.workflows.records import recorded
from flawsmith.workflows.workers import Work

Frames = Generator[Inspection]
Parts = list[tuple[str | None, list[Path]]]
"""The frames of each part. Those that belong to none have no name."""


def inspect(
    model: Location | Inspector,
    images: Images,
    *,
    min_score: float | None = None,
    classifier: Location | Namer | None = None,
    station: Location | Station | None = None,
    mm_per_pixel: MmPerPixel | None = None,
    groups: Location | None = None,
    out: Location | None = None,
    runtime: str | None = None,
    workers: int | None = None,
    ray: str | None = None,
) -> Iterator[Inspection]:
    """An answer for each image in the given files and folders, as soon as it is ready.

    A classifier renames the findings that it recognises. A station measures them and applies its rules.
    `groups` names the parts, each of which gets one verdict. The tables and overlays are in `out` once
    the last answer has been read. The workers of a `ray` cluster open the models and images themselves.
    """
    if min_score is not None and not 0 <= min_score <= 1:
        raise FlawsmithError(f"the least score is {min_score:g}", fix="Give one from 0 to 1")
    check_workers(workers)
    models = [each for each in (model, classifier) if each is not None]
    if ray is not None and not all(isinstance(each, Location) for each in models):
        raise FlawsmithError("a model in memory cannot go to a Ray cluster", fix="Save it, and give its path")
    place = open_station(station, mm_per_pixel) or (Station() if groups or out else None)
    paths = image_paths(given := as_paths(images))
    job: dict[str, object] = {
        "command": "inspect",
        "images": sorted({str(path.resolve()) for path in given}),
    }
    job |= {
        key: as_path(v) for key, v in {"model": model, "station": station}.items() if isinstance(v, Location)
    }
    if out is not None:
        claim(as_path(out), **job)
    parts = parts_of(sorted(paths, key=as_counted) if place and place.line_scan else paths, groups)
    set_up = partial(open_post, model, classifier, place, min_score, runtime)
    post, paths = set_up(), [path for _, shots in parts for path in shots]
    if ray is None:
        frames = looked_at(post, paths, workers)
    else:
        stored = [as_path(each) for each in models if isinstance(each, Location)]
        needs = [*stored, *{path.parent: path for path in paths}.values()]
        work = Work(partial(looker, set_up), needs, gpu=any(path.is_dir() for path in stored))
        frames = looked_at_on_ray(Team(work, post.look, len(paths), workers, ray), paths)
    answers = judged(post, frames, parts)
    return answers if out is None else written(answers, as_path(out), job, post.inspector.manifest.view.bits)


def open_post(
    model: Location | Inspector,
    classifier: Location | Namer | None,
    station: Station | None,
    min_score: float | None,
    runtime: str | None,
) -> Post:
    namer = None if classifier is None else open_namer(classifier, runtime)
    return Post(open_inspector(model, runtime), namer, station, min_score)


def looker(set_up: Callable[[], Post]) -> Callable[[Path], Inspection]:
    return set_up().look


def looked_at_on_ray(team: Team[Path, Inspection], paths: list[Path]) -> Frames:
    with team:
        yield from team.map(paths)


def looked_at(post: Post, paths: list[Path], workers: int | None) -> Frames:
    with Crew(workers) as crew:
        yield from crew.map(post.with_crew(crew).look, paths)


def judged(post: Post, frames: Frames, parts: Parts) -> Iterator[Inspection]:
    with closing(frames):  # which lets the workers go
        if post.station is None:
            yield from frames
            return
        for name, paths in parts:
            own = islice(frames, len(paths))
            yield from post.judge.frames(own) if name is None else post.judge.part(own, name)


def written(
    answers: Iterator[Inspection], out: Path, job: dict[str, object], bits: int
) -> Iterator[Inspection]:
    with output_folder(out, **job) as folder:
        yield from recorded(answers, folder, bits)


def parts_of(paths: list[Path], groups: Location | None) -> Parts:
    """A listed shot that is missing is an error, since its part could not be passed."""
    if groups is None:
        return [(None, paths)]
    samples = tuple(Sample(path.absolute().as_posix(), path, 0, 0) for path in paths)
    names, parts = read_column(as_path(groups), "group", Dataset(samples, ())), defaultdict(list)
    for sample, path in zip(samples, paths, strict=True):
        parts[names.get(sample)].append(path)
    warn(listing(f"Of no part in {as_path(groups).name}", [path.name for path in parts.get(None, ())]))
    return list(parts.items())


def as_counted(path: Path) -> list[str | int]:
    """Puts frame 9 before frame 10."""
    return [int(run) if place % 2 else run for place, run in enumerate(re.split(r"(\d+)", str(path)))]
