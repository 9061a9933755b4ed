"""The sides of a split, and the folder names that stand for them."""

from flawsmith.core.dataset import Sample

TRAIN, TEST, UNLABELLED = "train", "test", "unlabelled"

SUBSETS = {
    **dict.fromkeys(["train", "training"], TRAIN),
    **dict.fromkeys(["test", "testing"], TEST),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
    **dict.fromkeys(["unlabelled", "unlabeled"], UNLABELLED),
}
SPELLINGS = {name: TEST if subset == "val" else subset for name, subset in SUBSETS.items()}


def subset_named(image: str) -> str | None:
    """`train`, `val`, `test` or `unlabelled`, if one of its folders is named so."""
    return next(filter(None, (SUBSETS.get(name.casefold()) for name in image.split("/")[:-1])), None)


def side_of(sample: Sample) -> str | None:
    """The side of a split that one of its folders is named after."""
    return SPELLINGS.get(subset_named(sample.name) or "")
