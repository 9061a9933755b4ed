"""Datasets in and out, their audit, and their groups and splits."""

from flawsmith.data.coco import write_coco, write_sample
from flawsmith.data.load import load_dataset
from flawsmith.data.rle import encode_rle

__all__ = ["encode_rle", "load_dataset", "write_coco", "write_sample"]
