"""On features whose classes are known: clouds that are long in directions that say nothing of the class."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import softmax

from flawsmith.classifier import propagation
from flawsmith.classifier.calibration import calibrate, familiarity, folds_of
from flawsmith.classifier.encoder import evenly_lit
from flawsmith.classifier.episodes import Episodes, marks_of
from flawsmith.classifier.material import Material
from flawsmith.classifier.network import Network, gaussian_graph
from flawsmith.classifier.propagation import Propagation
from flawsmith.classifier.recipe import Recipe
from flawsmith.classifier.trained import Trained

WORLD = np.random.default_rng(0)
CENTRES, NUISANCE, TEXTS = (
    WORLD.normal(size=shape).astype("float32") for shape in ((5, 64), (2, 64), (4, 8))
)


def cloud(counts, seed, noise=0.3):
    rng, labels = np.random.default_rng(seed), np.arange(len(counts)).repeat(counts)
    spread = rng.uniform(-2, 2, (len(labels), 2)) @ NUISANCE + rng.normal(0, noise, (len(labels), 64))
    return (CENTRES[labels] + spread).astype("float32"), labels


def material(shots=1, unlabelled=0, seed=0, noise=0.3):
    return Material(*cloud([shots] * 4, seed, noise), cloud([unlabelled] * 4, 100, noise)[0], TEXTS[:, :0])


def accuracy(opinion, truth):
    return np.mean(opinion.likeness.argmax(axis=1) == truth)


def test_unlabelled_images_carry_one_label_across_its_cloud():
    features, truth = cloud([30] * 4, 7)
    bare, informed = (accuracy(Propagation.fit(material(1, n)).alone(features), truth) for n in (0, 80))
    assert bare < 0.9
    assert informed > 0.98


@pytest.mark.parametrize("counts", [[30, 30, 30, 30], [100, 15, 4, 1], [0, 0, 0, 60], [1, 0, 0, 0]])
def test_together_assumes_no_balance_and_does_no_worse_than_alone(counts):
    features, truth = cloud(counts, 7)
    judges = [Propagation.fit(material(3, seed=seed)) for seed in range(8)]
    alone, together = (
        np.mean([accuracy(getattr(j, way)(features), truth) for j in judges]) for way in ("alone", "together")
    )
    assert together >= alone - 0.005  # less than an image in the batch


def test_a_crowd_attaches_to_a_graph_of_a_few_of_them(monkeypatch):
    monkeypatch.setattr(propagation, "MOST_JOINING", 300)
    features, truth = cloud([600] * 4, 7)
    assert accuracy(Propagation.fit(material(3)).together(features), truth) > 0.98


@pytest.mark.parametrize(
    "settings",
    [{}, {"fusion": "vae"}, {"graph": False}, {"gcn_layers": 0, "pseudo_labels": False, "alignment": 0}],
)
def test_the_network_learns_and_judges_each_image_alone(settings):
    recipe = Recipe(network=True, text=True, epochs=12).changed(settings)
    judge, curves = Trained.fit(replace(material(8, 5), texts=TEXTS), recipe, 0)
    features, truth = cloud([10] * 4, 7)
    assert accuracy(judge.alone(features), truth) > 0.75  # chance is 0.25
    assert curves["training loss"][-1] < curves["training loss"][0]
    np.testing.assert_allclose(
        judge.alone(features[:1]).likeness, judge.alone(features).likeness[:1], atol=1e-4
    )


def test_training_stops_when_the_validation_loss_does():
    _, curves = Trained.fit(material(5), Recipe(network=True, epochs=100, patience=2, rate=1e-9), 0)
    assert len(curves["validation loss"]) < 30


def test_a_query_gets_its_text_from_its_pixels():
    network = Network(Recipe(network=True, text=True, graph=False), 64, 8).eval()
    images, texts = torch.from_numpy(cloud([1] * 4, 0)[0]), torch.from_numpy(TEXTS)
    nodes, labels = torch.cat([images, images[:1], images[:1]]), torch.tensor([0, 1, 2, 3, -1, -1])
    embeddings = network(nodes, labels, texts, 4).embeddings
    torch.testing.assert_close(embeddings[4], embeddings[5])
    assert not torch.allclose(
        embeddings[4], embeddings[0], atol=1e-3
    )  # the same pixels, with their description


def test_the_graph_is_gaussian_and_queries_send_nothing():
    angles = torch.tensor([0, 60, 90, 30]).deg2rad()  # at squared distances of 1 and 2 from the first
    edges = gaussian_graph(torch.column_stack([angles.cos(), angles.sin()]), 3)
    assert (edges.diagonal() == 0).all()
    assert (edges[:, 3] == 0).all()
    assert edges[0, 2].log() / edges[0, 1].log() == pytest.approx(2, rel=1e-4)


def test_scores_are_about_as_high_as_the_answers_are_right():
    known = material(12, noise=3)
    calibration = calibrate(known, list(map(str, range(48))), Propagation.fit)
    features, truth = cloud([200] * 4, 7, noise=3)
    opinion = Propagation.fit(known).alone(features)
    assert accuracy(opinion, truth) < 0.85
    assert softmax(calibration.sharpness * opinion.likeness, axis=1).max(axis=1).mean() == pytest.approx(
        accuracy(opinion, truth), abs=0.1
    )


def test_a_class_that_was_left_out_is_unfamiliar():
    known = material(8, 60)
    line = calibrate(known, list(map(str, range(32))), Propagation.fit).least_familiarity
    features, truth = cloud([40] * 5, 7)
    familiar = familiarity(known, features, Propagation.fit(known).alone(features).likeness)
    assert (familiar[truth < 4] < line).mean() < 0.05
    assert (familiar[truth == 4] < line).mean() > 0.7


def test_folds_keep_parts_together_and_every_class_in_training():
    folds = folds_of(np.array([0, 0, 0, 1, 1, 2]), ["a", "a", "b", "c", "c", "d"])
    assert folds.tolist() == [0, 0, 1, 0, 1, -1]


def test_an_episode_shows_a_judge_no_other_label_and_no_query_of_a_support_part():
    features, labels = cloud([12] * 4, 0)
    groups, sizes = np.array([f"part {number // 3}" for number in range(48)]), []
    whole = Material(features, labels, features[:0], TEXTS)
    episodes = Episodes(
        whole, groups, lambda given: sizes.append(len(given.labels)) or Propagation.fit(given)
    )
    assert episodes.run(3, 2, 9, 4).queries == 9
    assert sizes == [6] * 4
    drawn, candidates = episodes.draw(3, 2, np.random.default_rng(0))
    support = [np.flatnonzero((features == row).all(axis=1))[0] for row in drawn.support]
    assert not set(groups[support]) & set(groups[np.concatenate(candidates)])
    np.testing.assert_array_equal(drawn.texts[drawn.labels], TEXTS[labels[support]])


def test_marks_by_hand():
    assert marks_of(np.array([0, 0, 0, 1]), np.array([0, 0, 1, 1])) == pytest.approx(
        [3 / 4, 3 / 4, 5 / 6, 11 / 15]
    )


def test_uneven_light_is_taken_out():
    image = np.random.default_rng(0).uniform(0.3, 0.6, (64, 64, 1)).astype("float32").repeat(3, axis=2)
    lit = image * np.linspace(0.7, 1.3, 64, dtype="float32")[:, None]
    assert np.abs(evenly_lit(lit) - evenly_lit(image)).max() < 0.02


def test_two_single_images_do_not_make_every_answer_sure():
    judge = Propagation.fit(Material(*cloud([1, 1], 0), CENTRES[:0], TEXTS[:2, :0]))
    assert np.median(np.abs(judge.alone(cloud([0, 0, 20, 20], 7)[0]).likeness)) < 0.5


@pytest.mark.parametrize("twin_is_taught", [False, True])
def test_a_turned_cluster_joins_its_class_unless_it_is_a_class_of_its_own(twin_is_taught):
    """The fourth cloud is the first one turned."""
    support, labels = cloud([1] * 4, 0)
    count, (features, truth) = 3 + twin_is_taught, cloud([30] * 4, 7)
    turned = cloud([1] * 4, 1)[0][[3, 1, 2, 0]]
    known = Material(
        support[:count], labels[:count], cloud([80] * 4, 100)[0], TEXTS[:count, :0], turned[:count]
    )
    assert accuracy(Propagation.fit(known).alone(features), truth % count) > 0.97
