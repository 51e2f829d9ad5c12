import pytest
import torch
from torch import nn

from pytest_memtrack import Tracker

from . import real_models
from .truth import MiB, mib, nbytes


def state_bytes(*optimizers):
    values = [value for o in optimizers for state in o.state.values() for value in state.values()]
    values += [item for value in values if isinstance(value, list) for item in value]
    return nbytes({v.data_ptr(): v for v in values if isinstance(v, torch.Tensor)}.values())


def layer():
    return nn.Linear(512, 512, bias=False)


def test_each_category_of_a_training_step(meter):
    with Tracker(meter) as t:
        model = layer()
        model.register_buffer("scale", torch.ones(512))
        optimizer = torch.optim.Adam(model.parameters())
        assert t.current().categories == {"parameter": MiB, "buffer": 2048}
        x = torch.ones(1024, 512)
        loss = model(x).sin().sum()
        loss.backward(retain_graph=True)
        optimizer.step()
    assert t.current().categories == {
        "parameter": MiB,
        "buffer": 2048,
        "gradient": MiB,
        "optimizer": 2 * MiB + 4,
        "activation": 2 * MiB + 4,
        "other": 2 * MiB,
    }
    assert (
        t.measurement().devices["cpu"].categories["temporary"] // MiB == 4
    )  # cos(x) and its product with the gradient.


def test_state_is_optimizer_even_at_a_peak_inside_the_first_step(meter):
    model = layer()
    model.weight.grad = torch.ones(512, 512)
    with Tracker(meter) as t:
        torch.optim.Adam(model.parameters()).step()
    assert t.peak()["optimizer"] == 2 * MiB + 4
    assert t.peak()["temporary"] // MiB == 2


def test_accumulated_gradients_count_once(meter):
    model = layer()
    with Tracker(meter) as t:
        for _ in range(3):
            model(torch.ones(512)).sum().backward()
    assert (t.peak()["gradient"], t.peak()["temporary"] // MiB) == (MiB, 1)


def test_state_that_an_object_holds_is_optimizer(meter):
    class Projector:
        def __init__(self, weight):
            self.weight, self.matrix = weight, torch.zeros(256, 512)

    with Tracker(meter) as t:
        model = layer()
        optimizer = torch.optim.SGD(model.parameters())
        optimizer.state[model.weight]["projector"] = Projector(model.weight)
        model(torch.ones(512)).sum().backward()
        optimizer.step()
        assert t.current().categories == {"parameter": MiB, "gradient": MiB, "optimizer": MiB // 2}


def test_forward_inside_the_optimizers_step(meter):
    model = layer()
    optimizer = torch.optim.LBFGS(model.parameters(), max_iter=4)

    def closure():
        optimizer.zero_grad()
        loss = model(torch.ones(512)).sin().sum()
        loss.backward()
        return loss

    with Tracker(meter) as t:
        optimizer.step(closure)
    assert t.current()["optimizer"] == state_bytes(optimizer) > 2 * MiB
    assert t.modules["Linear"].snapshots["post_forward"]["activation"] >= 2048


def test_lightning(meter):
    seen = []
    with Tracker(meter) as t:
        real_models.lightning_fit(lambda optimizer: seen.append((t.current(), state_bytes(optimizer))))
    assert seen[0][0]["optimizer"] == seen[0][1] > 0
    assert t.peak()["activation"] >= 256 * 512 * 4


def test_optimizers_that_step_in_backward(meter):
    model = nn.Sequential(layer(), layer(), layer())
    optimizers = {parameter: torch.optim.Adam([parameter]) for parameter in model.parameters()}

    def step(parameter):
        optimizers[parameter].step()
        optimizers[parameter].zero_grad()

    for parameter in optimizers:
        parameter.register_post_accumulate_grad_hook(step)
    with Tracker(meter) as t:
        for _ in range(2):
            model(torch.ones(512)).sum().backward()
    device = t.measurement().devices["cpu"]
    assert t.current()["optimizer"] == state_bytes(*optimizers.values()) == 3 * (2 * MiB + 4)
    assert device.categories["gradient"] == MiB
    assert len(device.steps.levels) == 2


def test_a_step_that_raises_does_not_leave_the_program_in_the_optimizer(meter):
    model = layer()
    with Tracker(meter) as t:
        with pytest.raises(ZeroDivisionError):
            torch.optim.SGD(model.parameters()).step(lambda: 1 / 0)
        model(torch.ones(512))
        mib(4)
    assert t.peak()["other"] == 4 * MiB


def test_a_loss_under_no_grad_is_an_activation():
    with Tracker() as t, torch.no_grad():
        loss = layer()(torch.ones(512, 512)).sin()
    assert t.current().categories == {"activation": nbytes([loss])}


@pytest.mark.parametrize(
    "forward",
    [lambda: layer()(torch.ones(512)), lambda: nn.Parameter(torch.ones(512, 512)).sin()],
    ids=["module that is gone by backward", "bare parameter"],
)
def test_gradients_of_parameters_with_no_living_module(meter, forward):
    with Tracker(meter) as t:
        forward().sum().backward()
    highest = t.measurement().devices["cpu"].categories
    assert (highest["parameter"], highest["gradient"]) == (MiB, MiB)


@pytest.mark.parametrize("write", ["add_", "copy_"])
def test_a_buffer_that_takes_gradients_after_backward(write):
    with Tracker() as t:
        model, buffer = nn.Linear(256, 256, bias=False), torch.zeros(256, 256, dtype=torch.float64)
        average = torch.zeros(256, 256)
        model(torch.ones(256)).sum().backward()
        getattr(buffer, write)(model.weight.grad)
        average.mul_(0.9).add_(model.weight.grad)
        model.zero_grad()
        assert t.current()["gradient"] == 256 * 256 * 8
