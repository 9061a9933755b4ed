"""Which images show the same part."""

from dataclasses import replace
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet

from flawsmith.core.dataset import Dataset
from flawsmith.data.survey import Survey, survey
from flawsmith.data.tables import read_column
from flawsmith.data.text import counted, some_of


def assign_groups(dataset: Dataset, groups_csv: Path | None = None) -> Dataset:
    """Every readable sample with a group: the file's, else its own, else one found from near-copies."""
    return with_found_groups(survey(with_listed_groups(dataset, groups_csv)))


def with_listed_groups(dataset: Dataset, groups_csv: Path | None) -> Dataset:
    if groups_csv is None:
        return dataset
    groups = read_column(groups_csv, "group", dataset)
    samples = tuple(replace(sample, group=groups.get(sample, sample.group)) for sample in dataset)
    problems = dataset.problems
    if unlisted := [sample.name for sample in samples if sample.group is None]:
        problems += (
            f"{groups_csv.name} gives no group for {counted(len(unlisted), 'image')} ({some_of(unlisted)}). "
            "Each is grouped with its near-copies.",
        )
    return replace(dataset, samples=samples, problems=problems)


def with_found_groups(surveyed: Survey) -> Dataset:
    """An image without a group joins its near-copies. Groups that were given are never merged."""
    samples = surveyed.dataset.samples
    clusters = DisjointSet(range(len(samples)))
    given = {index: sample.group for index, sample in enumerate(samples) if sample.group is not None}
    for first, second in surveyed.near_copies:
        names = {given[root] for root in (clusters[first], clusters[second]) if root in given}
        if len(names) < 2:
            clusters.merge(first, second)
            if names:
                given[clusters[first]] = names.pop()
    for index, sample in enumerate(samples):
        given.setdefault(clusters[index], sample.name)  # a found group is named after its first image
    return surveyed.dataset.with_samples(
        replace(sample, group=given[clusters[index]]) for index, sample in enumerate(samples)
    )
