"""The figures' names and meanings, for the page and the terminal."""

from dataclasses import dataclass

from flawsmith.metrics.bootstrap import Estimate


@dataclass(frozen=True)
class Measure:
    title: str
    meaning: str
    style: str = ".3f"
    lower_is_better: bool = False

    def show(self, value: float, signed: bool = False) -> str:
        return format(value, f"{'+' if signed else ''}z{self.style}").replace("-", "−")

    def trend(self, change: Estimate) -> str:
        """Better or worse only if the whole interval says so."""
        if change.low <= 0 <= change.high:
            return "unclear"
        return "better" if (change.high < 0) == self.lower_is_better else "worse"


MEASURES = {
    "frame_recall": Measure("Defective frames stopped", "Frames with a defect that were rejected", ".0%"),
    "false_alarms": Measure("False alarms", "Good frames that were rejected", ".1%", lower_is_better=True),
    "recall": Measure("Recall", "Labelled defects that were found and rightly named", ".0%"),
    "false_findings": Measure(
        "False findings",
        "Findings per frame with no label of their class under them",
        ".2f",
        lower_is_better=True,
    ),
    "iou": Measure("IoU", "Overlap of found and labelled pixels; 1 is perfect"),
    "map50": Measure("mAP@50", "Boxes that fit roughly, over all thresholds; 1 is perfect"),
    "map50_95": Measure("mAP@50:95", "The same, with ever closer fits"),
    "auroc": Measure("Frame AUROC", "The chance that a defective frame scores above a good one"),
    "missed_frames": Measure(
        "Missed at equal alarms",
        "Defective frames that pass when 5% of these good frames are rejected",
        ".0%",
        lower_is_better=True,
    ),
}
FRAME_ACCURACY = Measure("Frame accuracy", "Frames that a classifier gave the right class", ".1%")
