"""These pass anywhere, but only a GPU puts them to the test."""

import torch

from flawsmith.nets.backbone import best_device
from flawsmith.nets.gpu import Replayed, repeatable


def test_a_replay_follows_its_inputs_and_weights_both_ways():
    layer = torch.nn.Linear(5, 3).to(best_device())
    replayed = Replayed(lambda rows: layer(rows).tanh(), layer.parameters())
    for count in (4, 4, 2, 4):
        rows = torch.randn(count, 5, device=best_device(), requires_grad=True)
        found = torch.autograd.grad(replayed(rows).square().sum(), [rows, layer.weight])
        wanted = torch.autograd.grad(layer(rows).tanh().square().sum(), [rows, layer.weight])
        torch.testing.assert_close(found, wanted)
        with torch.no_grad():
            layer.weight -= 0.1 * wanted[1]
            first, second = replayed(rows), replayed(-rows)
            torch.testing.assert_close([first, second], [layer(rows).tanh(), layer(-rows).tanh()])


def test_the_callers_choice_of_kernels_is_restored():
    with repeatable():
        assert torch.are_deterministic_algorithms_enabled() == torch.cuda.is_available()
    assert not torch.are_deterministic_algorithms_enabled()
