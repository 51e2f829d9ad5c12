"""Module figures, snapshot points and names."""

import dataclasses
import inspect
import itertools

import pytest
import torch
from torch import nn
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper
from torch.utils.checkpoint import checkpoint

from examples.models import GPT
from pytest_memtrack import Tracker
from pytest_memtrack.measurement import MODULE_METRICS, SNAPSHOT_POINTS
from pytest_memtrack.tracking.hooks import install

from .truth import MiB, mib, tracked


class Waves(nn.Module):
    """Makes three tensors the size of its input, and autograd saves the first two."""

    def forward(self, x):
        return x.sin().sin().sin()


def wave(requires_grad=True):
    return torch.ones(MiB // 4, requires_grad=requires_grad)


def figures(tracker, name):
    return {metric: getattr(tracker.modules[name], metric) for metric in MODULE_METRICS}


def test_figures_follow_from_arithmetic(meter):
    model = nn.Sequential(Waves(), Waves())
    t = tracked(lambda: model(wave()).backward(wave(False)), meter)
    for name in ("Sequential.0", "Sequential.1"):
        module = t.modules[name]
        assert (module.inputs, module.outputs) == (MiB, MiB)
        assert (module.retained, module.forward_peak) == (3 * MiB, 3 * MiB)
        assert module.backward_peak == 2 * MiB  # cos(x), and its product with the gradient.
    assert t.modules["Sequential"].retained == 6 * MiB
    points = t.modules["Sequential.1"].snapshots
    assert [points[p].total // MiB for p in ("pre_forward", "peak_forward", "post_forward")] == [4, 7, 7]
    assert [points[p].total // MiB for p in ("pre_backward", "peak_backward", "post_backward")] == [8, 10, 6]


def test_without_autograd_only_the_output_is_retained(meter):
    t = tracked(lambda: Waves()(wave(False)), meter)
    assert (t.modules["Waves"].retained, t.modules["Waves"].forward_peak) == (MiB, 2 * MiB)


def test_figures_are_the_maximum_over_calls(meter):
    model = Waves()
    t = tracked(lambda: [model(torch.ones(size // 4)) for size in (MiB, 4 * MiB, 2 * MiB)], meter)
    assert t.modules["Waves"].retained == 4 * MiB


def test_keywords_dicts_and_dataclasses(meter):
    @dataclasses.dataclass
    class Output:
        first: torch.Tensor
        rest: dict

    class Splitter(nn.Module):
        def forward(self, x, *, module):
            doubled = x.sin()
            return Output(doubled, {"view": doubled[:1], "more": [module["y"].cos()]})

    t = tracked(lambda: Splitter()(wave(), module={"y": wave()}), meter)
    assert (t.modules["Splitter"].inputs, t.modules["Splitter"].outputs) == (2 * MiB, 2 * MiB)


def test_retained_is_taken_after_the_modules_own_hooks(meter):
    model, kept = Waves(), []
    model.register_forward_pre_hook(lambda *_: kept.extend([wave(), wave()]))
    model.register_forward_hook(lambda *_: kept.pop() is None or None)
    assert tracked(lambda: model(wave(False)), meter).modules["Waves"].retained == 2 * MiB


def test_parameters_and_buffers_include_children(meter):
    model = nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1d(8))
    root = tracked(lambda: model(torch.ones(2, 8)), meter).modules["Sequential"]
    assert (root.parameters, root.buffers) == (4 * (64 + 8 + 16), 4 * 16 + 8)


def test_parameters_are_those_it_was_called_with(meter):
    model = nn.Linear(8, 8, bias=False)
    with Tracker(meter) as t:
        t.track(model)
        model.bfloat16()(torch.ones(8, dtype=torch.bfloat16))
        model.double()
    assert t.modules["Linear"].parameters == 64 * 2


def test_a_module_whose_inputs_need_no_gradient_has_post_backward(meter):
    model = nn.Sequential(nn.Embedding(8, 8), nn.Linear(8, 8))
    t = tracked(lambda: model(torch.arange(8)).sum().backward(), meter)
    assert t.modules["Sequential.0"].snapshots["post_backward"]["gradient"] == 4 * (64 + 64 + 8)


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_charges_the_recomputation_to_its_own_block(meter, reentrant):
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.blocks = nn.ModuleList(nn.Sequential(Waves(), Waves()) for _ in range(3))

        def forward(self, x):
            for block in self.blocks:
                x = checkpoint(block, x, use_reentrant=reentrant)
            return x

    t = tracked(lambda: Net()(wave()).backward(wave(False)), meter)
    for number in range(3):
        block = t.modules[f"Net.blocks.{number}"]
        assert tuple(block.snapshots) == SNAPSHOT_POINTS
        assert block.retained == MiB
        # Five saved tensors (and the output, if reentrant), then the first node's two temporaries.
        assert round(block.backward_peak / MiB) == 5 + reentrant + 2
        assert t.modules[f"Net.blocks.{number}.1"].backward_peak // MiB == 2
    assert t.modules["Net.blocks"].retained == 3 * MiB


@pytest.mark.parametrize(("grad", "retained", "forward_peak"), [(True, 9, 9), (False, 2, 3)])
def test_a_container_is_measured_as_if_it_were_called(meter, grad, retained, forward_peak):
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.stages = nn.ModuleDict({"only": nn.ModuleList(Waves() for _ in range(3))})

        def forward(self, x):
            for block in self.stages["only"]:
                x = block(x)
            return x.repeat(8)

    # Without autograd, what is left as the last block returns is its input and its output.
    t = tracked(lambda: Net()(wave(grad)), meter)
    for name in ("Net.stages", "Net.stages.only"):
        assert (t.modules[name].retained, t.modules[name].forward_peak) == (
            retained * MiB,
            forward_peak * MiB,
        )


def test_lazy_parameters_count_after_one_call(meter):
    assert tracked(lambda: nn.LazyLinear(4)(torch.ones(3)), meter).modules["Linear"].parameters == 4 * 16


def test_a_change_in_one_block_moves_no_sibling():
    def step(checkpointed):
        return tracked(
            lambda: GPT(checkpointed=checkpointed)(torch.zeros(2, 32, dtype=torch.long)).backward()
        )

    before, after = step([0, 1, 2, 3]), step([0, 1, 3])
    moved = {name for name in before.modules if figures(before, name) != figures(after, name)}
    assert {name for name in moved if not name.startswith("GPT.blocks.2")} == {"GPT", "GPT.blocks"}
    assert "GPT.blocks.2" in moved


def test_backward_long_after_its_forward(meter):
    first, second = Waves(), Waves()
    with Tracker(meter) as t:
        out = first(wave())
        for _ in range(40):
            second(torch.ones(1, requires_grad=True)).backward()
            t.step()
        out.backward(wave(False))
    assert t.modules["Waves"].backward_peak == 2 * MiB


def test_the_allocating_line_is_the_users():
    line = inspect.getsourcelines(Waves.forward)[1] + 1
    top = tracked(lambda: Waves()(wave())).measurement().devices["cpu"].peak_origins[0]
    assert (top.file, top.line, top.module, top.bytes, top.count) == (__file__, line, "Waves", 3 * MiB, 3)


def names(program):
    return list(tracked(program).modules)


def test_names_are_the_class_then_the_path():
    model = GPT(layers=2)
    expected = [f"GPT.{path}".rstrip(".") for path, _ in model.named_modules()]
    assert names(lambda: model(torch.zeros(1, 4, dtype=torch.long))) == expected


def test_a_second_root_of_one_class_is_numbered():
    first, second = nn.Linear(2, 2), nn.Linear(2, 2)
    assert names(lambda: first(second(first(torch.ones(2))))) == ["Linear", "Linear#2"]


def test_a_module_with_two_parents_has_one_name_and_counts_in_both():
    shared = nn.Linear(2, 2)
    model = nn.Sequential(nn.Sequential(shared), nn.Sequential(shared))
    t = tracked(lambda: model(torch.ones(2)))
    assert {name: module.parameters for name, module in t.modules.items()} == dict.fromkeys(
        ["Sequential", "Sequential.0", "Sequential.0.0", "Sequential.1"], 24
    )


def test_modules_made_on_the_fly_keep_one_name():
    class Net(nn.Module):
        def forward(self, x):
            return nn.Tanh()(x)

    model = Net()
    assert names(lambda: [nn.MSELoss()(model(wave()), wave()) for _ in range(5)]) == [
        "Net",
        "Net.<Tanh>",
        "MSELoss",
    ]


def test_a_bare_module_list():
    def run(layers):
        for layer in layers:
            layer(torch.ones(2))

    def build():
        return nn.ModuleList([nn.Linear(2, 2), nn.Linear(2, 2)])

    older = build()
    assert names(lambda: run(build())) == ["ModuleList", "ModuleList.0", "ModuleList.1"]
    assert names(lambda: run(older)) == ["Linear", "Linear#2"]


def test_a_child_called_before_its_parent_takes_the_parents_name():
    model = nn.Sequential(nn.Linear(2, 2))
    assert names(lambda: model(model[0](torch.ones(2)))) == ["Sequential", "Sequential.0"]


def test_a_module_wrapped_after_it_was_seen_moves_down():
    model = nn.Sequential(nn.Linear(2, 2))
    with Tracker() as t:
        t.track(model)
        model[0] = nn.Sequential(model[0], nn.Tanh())
        model(torch.ones(2))
    assert list(t.modules) == ["Sequential", "Sequential.0", "Sequential.0.0", "Sequential.0.1"]


def test_wrappers_change_no_name():
    model = nn.DataParallel(nn.Sequential(checkpoint_wrapper(Waves()), Waves()))
    t = tracked(lambda: model.cpu()(wave()).sum().backward())
    assert list(t.modules) == ["Sequential", "Sequential.0", "Sequential.1"]
    assert t.modules["Sequential.0"].retained == MiB


def test_a_module_that_holds_its_parent():
    model = nn.Sequential(Waves())
    model[0].owner = model
    assert names(lambda: model(wave())) == ["Sequential", "Sequential.0"]


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(KeyError, match="no module named 'Wave'; the nearest are Waves"):
        tracked(lambda: Waves()(wave())).modules["Wave"]


@pytest.mark.parametrize(("wrapped", "folded"), [(False, False), (True, False), (True, True)])
def test_an_fx_module_of_the_users_is_not_taken_for_the_compilers(wrapped, folded):
    class Table(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("values", mib(1))

        def forward(self, x):
            return x + (self.values[0] if folded else self.values)  # FX makes the first a constant.

    class Net(nn.Module):
        def forward(self, x):
            return table(x)

    traced = torch.fx.symbolic_trace(Table())
    table = checkpoint_wrapper(traced) if wrapped else traced
    with Tracker() as t:
        Net()(torch.ones(1))
    assert list(t.modules) == ["Net", "Net.<Table>"]
    assert t.peak().categories["buffer"] == MiB


def test_a_graph_that_a_backend_returns_as_it_is_is_not_a_module():
    net = torch.compile(nn.Sequential(nn.Linear(4, 4), nn.Tanh()), backend=lambda graph, inputs: graph)
    with Tracker() as t:
        net(torch.ones(4))
    assert list(t.modules) == ["Sequential", "Sequential.0", "Sequential.1"]


@pytest.mark.parametrize("read", [1, 2])
def test_a_module_call_survives_a_tracker_that_stops_as_it_begins(read, monkeypatch):
    """As on another thread. torch reads the slot that intercepts calls twice."""
    reads = itertools.count(1)
    model, x = nn.Identity(), torch.ones(1)
    with Tracker() as t:
        monkeypatch.setattr(install, "is_dynamo_compiling", lambda: next(reads) == read and t.__exit__())
        assert model(x) is x
    assert next(reads) == read + 1
