"""Each figure against an independent implementation or a closed form."""

import numpy as np
import pytest
import timm
import torch
from scipy.spatial.distance import pdist
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from torchmetrics.functional.image import lpips, peak_signal_noise_ratio, structural_similarity_index_measure
from torchmetrics.image.fid import _compute_fid
from torchmetrics.image.kid import poly_mmd

from flawsmith.metrics import distributions, pairs
from flawsmith.metrics.distributions import Gram
from flawsmith.metrics.halves import real_floor, set_intervals
from flawsmith.nets.perceptual import Lpips


def sets(real=30, made=50, dimensions=256, seed=0, shift=0.2):
    rng = np.random.default_rng(seed)
    return rng.normal(1, 1, (real, dimensions)), rng.normal(1 + shift, 1, (made, dimensions))


def names(count):
    return [str(number) for number in range(count)]


@pytest.mark.parametrize("dimensions", [8, 256])
def test_fid_agrees_with_torchmetrics_with_more_or_fewer_images_than_dimensions(dimensions):
    real, made = sets(dimensions=dimensions)
    moments = [
        f(torch.from_numpy(side)) for side in (real, made) for f in (lambda x: x.mean(0), lambda x: x.T.cov())
    ]
    assert distributions.fid(Gram.of(real, made)) == pytest.approx(_compute_fid(*moments).item(), rel=1e-5)


def test_fid_of_a_shifted_copy_is_the_squared_shift():
    real, _ = sets()
    assert distributions.fid(Gram.of(real, real + 0.5)) == pytest.approx(0.25 * 256)


def test_kid_and_linear_mmd_agree_with_torchmetrics():
    real, made = sets(40, 40)
    tensors, gram = (torch.from_numpy(real), torch.from_numpy(made)), Gram.of(real, made)
    assert distributions.kid(gram) == pytest.approx(poly_mmd(*tensors).item())
    assert distributions.mmd_linear(gram) == pytest.approx(poly_mmd(*tensors, 1, 1.0, 0.0).item())


def test_rbf_mmd_agrees_with_scikit_learns_kernel():
    real, made = sets()
    gamma = 1 / (2 * np.median(pdist(real, "sqeuclidean")))
    within = [(rbf_kernel(x, gamma=gamma).sum() - len(x)) / (len(x) * (len(x) - 1)) for x in (real, made)]
    expected = sum(within) - 2 * rbf_kernel(real, made, gamma).mean()
    assert distributions.mmd_rbf(Gram.of(real, made)) == pytest.approx(expected)


def test_one_nn_agrees_with_scikit_learn():
    real, made = sets(25, 25, 8, shift=0.7)
    hits = cross_val_score(
        KNeighborsClassifier(1), np.vstack([real, made]), [0] * 25 + [1] * 25, cv=LeaveOneOut()
    )
    assert distributions.one_nn(Gram.of(real, made)) == pytest.approx(hits.mean())


def test_one_nn_is_at_chance_for_like_sets_of_unlike_size():
    assert distributions.one_nn(Gram.of(*sets(60, 600, 4, shift=0))) == pytest.approx(0.5, abs=0.07)


def test_inception_score_counts_the_classes_of_a_sure_classifier():
    assert distributions.inception_score(np.eye(7)[np.arange(21) % 7]) == pytest.approx(7)
    assert distributions.inception_score(np.full((5, 4), 0.25)) == pytest.approx(1)


def test_diversity_and_copies():
    real, made = sets()
    assert distributions.diversity(Gram.of(real, real / 4)) == pytest.approx(0.25)
    made[:5] = real[:5] + 0.01
    assert distributions.copies(Gram.of(real, made)).tolist() == [True] * 5 + [False] * 45


def test_intervals_cover_the_true_figure():
    covered = []
    for seed in range(100):
        gram = Gram.of(*sets(30, 30, 16, seed, shift=0.5))
        low, high = set_intervals(gram, None, names(30), names(30))["mmd_linear"]
        covered.append(low <= 16 * 0.25 <= high)
    assert 0.88 <= np.mean(covered) < 1


def test_the_floor_keeps_the_shots_of_one_part_together():
    parts, made = sets(40, 10, 4)
    gram = Gram.of(parts.repeat(3, axis=0), made)
    by_part, by_image = (real_floor(gram, groups) for groups in (np.repeat(names(40), 3), names(120)))
    assert by_part["one_nn"] == 1  # each shot's nearest is its twin, on its own side
    assert by_image["one_nn"] < 0.7
    assert real_floor(gram, ["one part"] * 120) == {}


@pytest.fixture
def pictures():
    rng = np.random.default_rng(0)
    first = rng.random((64, 64), np.float32)
    return first, (0.7 * first + 0.3 * rng.random((64, 64), np.float32))


def test_psnr_and_ssim_agree_with_torchmetrics(pictures):
    tensors = [torch.from_numpy(picture)[None, None] for picture in pictures]
    assert pairs.psnr(*pictures) == pytest.approx(peak_signal_noise_ratio(*tensors, 1.0).item(), rel=1e-5)
    _, similarity = structural_similarity_index_measure(*tensors, data_range=1.0, return_full_image=True)
    assert pairs.ssim(*pictures) == pytest.approx(similarity[..., 5:-5, 5:-5].mean().item(), rel=1e-4)
    assert pairs.psnr(pictures[0], pictures[0]) == 100


def test_sharpness_difference_of_two_ramps():
    ramp = np.tile(np.arange(20.0), (20, 1))
    assert pairs.sharpness_difference(0.03 * ramp, 0.02 * ramp.T) == pytest.approx(20)


def test_lpips_agrees_with_torchmetrics_on_the_same_trunk(pictures, monkeypatch):
    with monkeypatch.context() as patch:  # torchmetrics cannot otherwise read its own weights
        patch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
        theirs = lpips._LPIPS(net="vgg", pnet_rand=True)
    trunk = timm.create_model("vgg16.tv_in1k", features_only=True)
    trunk.load_state_dict(dict(zip(trunk.state_dict(), theirs.net.state_dict().values(), strict=True)))
    tensors = [torch.from_numpy(picture).expand(1, 3, -1, -1) for picture in pictures]
    assert Lpips(trunk)(*pictures) == pytest.approx(theirs(*tensors, normalize=True).item(), rel=1e-3)
