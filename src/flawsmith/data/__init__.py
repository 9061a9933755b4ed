"""Datasets in and out, their audit, and their groups and splits."""

from flawsmith.data.auditing import Audit, ClassAudit, Spread, audit
from flawsmith.data.coco import write_coco
from flawsmith.data.groups import assign_groups
from flawsmith.data.load import load_dataset
from flawsmith.data.rle import encode_rle
from flawsmith.data.split import Split, split_dataset
from flawsmith.data.writing import FORMATS, check_format, png_of, write_labels, write_sample

__all__ = [
    "FORMATS",
    "Audit",
    "ClassAudit",
    "Split",
    "Spread",
    "assign_groups",
    "audit",
    "check_format",
    "encode_rle",
    "load_dataset",
    "png_of",
    "split_dataset",
    "write_coco",
    "write_labels",
    "write_sample",
]
