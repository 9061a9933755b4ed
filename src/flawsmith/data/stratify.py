"""Chooses whole groups for the test set so that each class gets its share."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from flawsmith.core.dataset import Sample
from flawsmith.core.seeds import derive_seed

Stratum = str | None
"""A class, or None for good images."""


def choose_test_groups(samples: Iterable[Sample], seed: int, share: float) -> set[str]:
    """Every class stays in training, and is in the test set too if a group of it can be spared."""
    contents: dict[str, Counter[Stratum]] = defaultdict(Counter)
    for sample in samples:
        contents[sample.group_key].update({defect.label for defect in sample.defects} or [None])
    groups_of = defaultdict(list)
    for group in sorted(contents, key=lambda group: derive_seed(seed, "split", group)):
        for stratum in contents[group]:
            groups_of[stratum].append(group)
    totals = sum(contents.values(), Counter())
    rarest_first = sorted(groups_of, key=lambda stratum: (len(groups_of[stratum]), repr(stratum)))

    chosen: set[str] = set()
    tested: Counter[Stratum] = Counter()

    def error(counts: Counter[Stratum], strata: Iterable[Stratum]) -> float:
        return sum((counts[stratum] / totals[stratum] - share) ** 2 for stratum in strata)

    def choose_if_spare(group: str) -> None:
        if group not in chosen and all(tested[s] + count < totals[s] for s, count in contents[group].items()):
            chosen.add(group)
            tested.update(contents[group])

    for stratum in rarest_first:
        # A class's first test group is not one that holds most of its images, if there is another.
        for group in sorted(groups_of[stratum], key=lambda g: 2 * contents[g][stratum] > totals[stratum]):
            if not tested[stratum]:
                choose_if_spare(group)
    for stratum in rarest_first:
        for group in groups_of[stratum]:
            if error(tested + contents[group], contents[group]) < error(tested, contents[group]):
                choose_if_spare(group)
    return chosen
