from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sklearn.metrics import roc_auc_score

from flawsmith.core.dataset import Defect, Sample
from flawsmith.metrics.bootstrap import estimate, resampled_weights
from flawsmith.metrics.mistakes import false_findings, missed
from flawsmith.metrics.ranking import auroc, average_precision, missed_at
from flawsmith.metrics.scorecard import Judged, resample

CLASSES = ["a", "b", "c"]


def judged(name, truth, candidates, group=None, threshold=0.5):
    sample = Sample(str(name), np.zeros((200, 200), np.uint8), 200, 200, tuple(truth), group=group)
    score = max((defect.score for defect in candidates), default=0)
    findings = [defect for defect in candidates if defect.score > threshold]
    return Judged(sample, score, score > threshold, candidates, findings, findings)


def random_answers(seed, images=40):
    rng = np.random.default_rng(seed)

    def anywhere():
        corner = rng.integers(10, 100, 2)
        return Defect(str(rng.choice(CLASSES)), (*corner, *(corner + rng.integers(25, 80, 2))))

    def near(defect):  # coarse scores and whole pixels, so that ties occur
        return Defect(defect.label, tuple(defect.box + rng.integers(-7, 8, 4)), score=round(rng.random(), 1))

    truths = [[anywhere() for _ in range(rng.integers(0, 5))] for _ in range(images)]
    guesses = [[near(d) for d in [*truth, *truth[:2], anywhere()] if rng.random() < 0.8] for truth in truths]
    return [judged(index, *pair) for index, pair in enumerate(zip(truths, guesses, strict=True))]


def coco_entries(defects_by_image):
    return [
        {"image_id": image, "category_id": CLASSES.index(d.label), "score": d.score, "iscrowd": 0, "area": 1}
        | {"bbox": [*map(float, d.box[:2]), float(d.box[2] - d.box[0]), float(d.box[3] - d.box[1])]}
        for image, defects in enumerate(defects_by_image)
        for d in defects
    ]


@pytest.mark.parametrize("seed", range(5))
def test_map_agrees_with_pycocotools(seed):
    answers = random_answers(seed)
    truth = COCO()
    labels = coco_entries(item.sample.defects for item in answers)
    truth.dataset = {
        "info": {},
        "images": [{"id": index} for index in range(len(answers))],
        "categories": [{"id": index} for index in range(len(CLASSES))],
        "annotations": [entry | {"id": number} for number, entry in enumerate(labels, 1)],
    }
    truth.createIndex()
    reference = COCOeval(truth, truth.loadRes(coco_entries(item.candidates for item in answers)), "bbox")
    reference.evaluate()
    reference.accumulate()
    reference.summarize()

    ours = resample(answers, CLASSES, []).scorecard().overall
    assert 0.1 < ours.map50.value < 0.95
    assert (ours.map50_95.value, ours.map50.value) == pytest.approx(reference.stats[:2], abs=1e-9)


def test_a_weight_counts_like_repeating_the_image():
    answers = random_answers(0, 12)
    truth = [item.sample.defects for item in answers]
    found = [[Defect("a", d.box, score=hash(d.box) % 9973) for d in item.candidates] for item in answers]
    counts = np.random.default_rng(0).integers(0, 3, 12)
    picks = np.repeat(np.arange(12), counts)
    repeated = average_precision(
        [truth[i] for i in picks], [found[i] for i in picks], np.ones((1, len(picks)))
    )
    assert average_precision(truth, found, counts[None].astype(float)) == pytest.approx(repeated)


def test_auroc_agrees_with_scikit_learn_with_ties_and_weights():
    rng = np.random.default_rng(0)
    defective = rng.random(60) < 0.4
    scores, weights = (rng.random(60) + 0.3 * defective).round(1), rng.integers(0, 4, (3, 60))
    expected = [roc_auc_score(defective, scores, sample_weight=row) for row in weights]
    assert auroc(scores, defective, weights) == pytest.approx(expected)


def test_copies_of_a_part_do_not_narrow_the_interval():
    def interval(copies):
        weights = resampled_weights(np.repeat(list("abcdefghij"), copies).tolist())
        return estimate(weights @ np.repeat(np.arange(10) % 2, copies) / weights.sum(axis=1))

    assert interval(6) == interval(1)
    assert interval(1).low < 0.3 < 0.7 < interval(1).high


def test_no_false_alarm_in_ten_parts_is_not_certainty():
    answers = [judged(index, [], [], group=str(index % 10)) for index in range(30)]
    alarms = resample(answers, ["a"], []).scorecard().overall.false_alarms
    assert (alarms.value, alarms.low, alarms.high) == (0, 0, pytest.approx(0.3085, abs=1e-4))


def test_figures_of_a_worked_example():
    square = np.ones((10, 10), bool)
    answers = [
        judged(0, [Defect.from_mask("a", square)], [Defect.from_mask("a", square, left=5, score=0.9)]),
        judged(1, [Defect.from_mask("a", square)], [Defect.from_mask("a", square, score=0.2)]),
        judged(2, [], [Defect.from_mask("b", square, score=0.6)]),
        judged(3, [], []),
    ]
    card = resample(answers, ["a", "b"], ["a", "b"]).scorecard()
    assert card.classes["a"].iou.value == card.overall.iou.value == 50 / 250
    assert card.classes["b"].iou is card.classes["b"].recall is None
    assert (card.classes["a"].false_alarms.value, card.classes["b"].false_alarms.value) == (0, 0.5)
    overall = card.overall
    assert (overall.recall.value, overall.frame_recall.value, overall.false_alarms.value) == (0.5, 0.5, 0.5)
    assert (overall.auroc.value, overall.false_findings.value) == (0.75, 0.25)


def test_a_finding_of_the_wrong_class_is_a_miss_and_a_false_finding():
    label, finding = Defect("a", (0, 0, 10, 10)), Defect("b", (0, 0, 10, 10))
    assert missed([label], [finding]) == [label]
    assert false_findings([label], [finding]) == [finding]


def test_a_perfect_ranking_of_few_parts_is_not_called_certain():
    found = [Defect("a", (0, 0, 9, 9), score=0.9)]
    answers = [judged(n, found, found) for n in range(10)] + [judged(n, [], []) for n in range(10, 15)]
    overall = resample(answers, ["a"], []).scorecard().overall
    assert (overall.missed_frames.value, overall.missed_frames.high) == (0, pytest.approx(0.3085, abs=1e-4))
    assert (overall.auroc.value, overall.auroc.low) == (1, pytest.approx(0.4782, abs=1e-4))


def test_refused_frames_earn_no_auroc():
    label, alarm = [Defect("a", (0, 0, 9, 9))], [Defect("a", (0, 0, 9, 9), score=0.9)]
    refused = replace(judged(0, label, []), score=float("nan"), rejected=True)
    assert (
        resample([refused, judged(1, label, []), judged(2, [], alarm)], ["a"], [])
        .scorecard()
        .overall.auroc.value
        == 0
    )


def test_misses_are_counted_where_the_false_alarms_are_as_many_as_allowed():
    scores, defective = np.array([*range(40), 36.5, 37, 37.5, 50]), np.arange(44) >= 40
    weights = np.array([[1] * 44, [1] * 39 + [3] + [1] * 4, [0] * 40 + [1] * 4])
    assert missed_at(0.05, scores, defective, weights) == pytest.approx([0.5, 0.75, np.nan], nan_ok=True)
