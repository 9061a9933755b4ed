"""Exported files and review decisions of every released format must keep their meaning."""

from pathlib import Path

import pytest
from stand_ins import frame

from flawsmith import Inspector
from flawsmith.server.workspace import Workspace
from flawsmith.workflows.models import open_namer

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize(
    ("version", "drift", "findings"),
    [
        (
            1,
            "darker towards the bottom than any training image",
            [("pit", 0.838962, (0, 0, 140, 100)), ("stain", 0.623840, (14.4, 53.1, 37.4, 74.4))],
        ),
        (2, None, [("pit", 0.670390, (0, 0, 140, 100)), ("stain", 0.522443, (69.6, 47.4, 101.0, 81.9))]),
    ],
)
def test_an_exported_inspector_gives_its_recorded_answers(version, drift, findings):
    pixels = frame(0.5)
    pixels[30:60, 50:90] //= 3
    answer = Inspector.load(STORED / f"inspector-{version}.onnx").inspect(pixels, min_score=0)
    assert (answer.verdict, answer.drift) == ("defect", drift)
    for label, score, box in findings:
        found = next(found for found in answer.defects if found.label == label)
        assert (found.score, found.box) == (pytest.approx(score, abs=2e-4), pytest.approx(box, abs=1))


def test_an_exported_classifier_gives_its_recorded_answers():
    answers = open_namer(STORED / "classifier-1.onnx").classify([frame(0.7), frame(0.9) // 3])
    assert [(answer.label, answer.score, answer.nearest[0].image) for answer in answers] == [
        ("a", pytest.approx(0.824160, abs=2e-4), "2.png"),
        ("b", pytest.approx(0.879867, abs=2e-4), "3.png"),
    ]


def test_recorded_decisions_are_read(tmp_path):
    (tmp_path / "decisions.json").write_text('{"format_version": 1, "rejected": ["0123456789abcdef0123"]}')
    assert Workspace(tmp_path).rejected() == {"0123456789abcdef0123"}
