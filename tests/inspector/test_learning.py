import numpy as np
import pytest
import torch

from flawsmith.inspector.layout import ACCURATE
from flawsmith.inspector.network import Network
from flawsmith.nets.averaging import Average
from flawsmith.nets.backbone import pretrained_backbone
from flawsmith.nets.muon import orthogonalised


@pytest.fixture
def network(tiny_backbone):
    return Network(pretrained_backbone(tiny_backbone)[0], 2, 2, ACCURATE).eval()


@pytest.mark.parametrize(("steps", "noted"), [(1, [1]), (60, [40, 50, 60]), (45, [25, 35, 45])])
def test_a_training_ends_on_the_mean_of_its_second_half(steps, noted):
    layer = torch.nn.BatchNorm1d(1)
    average = Average(layer, steps)
    for done in range(1, steps + 1):
        layer.weight.data.fill_(done)
        layer.running_var.fill_(done**2)
        average.note(done)
    assert layer.weight.item() == pytest.approx(np.mean(noted))
    assert layer.running_var.item() == pytest.approx(np.mean(np.square(noted)))


def test_one_grey_channel_gives_what_three_do(network):
    tile = np.random.default_rng(0).standard_normal((2, 48, 64), np.float32)
    before = network.look(tile)
    network.take_grey()
    assert network.channels == 1
    for head, wanted in zip(network.look(tile), before, strict=True):
        assert head == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize(("rows", "columns", "rank"), [(32, 288, 32), (640, 160, 160), (160, 640, 2)])
def test_muon_steps_about_as_far_in_every_direction_of_the_gradient(rows, columns, rank):
    rng = torch.Generator().manual_seed(0)
    left, right = (torch.linalg.qr(torch.randn(side, rank, generator=rng)).Q for side in (rows, columns))
    step = orthogonalised(left * torch.logspace(-4, -3, rank) @ right.T)
    lengths = (left.T @ step @ right).diagonal()
    assert 0.65 < lengths.min() <= lengths.max() < 1.25
    assert torch.allclose(step, left * lengths @ right.T, atol=1e-3)
