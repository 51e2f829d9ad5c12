"""The dispatch mode runs a few common ops through their Python bindings, which is faster."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from pytest_memtrack import Tracker
from pytest_memtrack.torchlib.private import DIRECT_BINDINGS

MATRIX, BATCH = torch.eye(2), torch.ones(3, 2, 2)
CALLS = [
    ("aten.addmm.default", (MATRIX, MATRIX, MATRIX), {"beta": 2, "alpha": 0.5}),
    ("aten.bmm.default", (BATCH, BATCH), {}),
    ("aten.detach.default", (MATRIX,), {}),
    ("aten.mm.default", (MATRIX, MATRIX), {}),
    ("aten.permute.default", (BATCH, [2, 0, 1]), {}),
    ("aten.permute.default", (torch.tensor(1.0), []), {}),
    ("aten.sqrt.default", (MATRIX,), {}),
    ("aten.t.default", (MATRIX,), {}),
    ("aten.transpose.int", (BATCH, 0, -1), {}),
    ("aten.view.default", (MATRIX, [-1]), {}),
    ("aten.view.default", (torch.ones(1), []), {}),
]


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        self.calls.append((str(op), args, kwargs or {}))
        return op(*args, **(kwargs or {}))


def op_named(name):
    _, packet, overload = name.split(".")
    return getattr(getattr(torch.ops.aten, packet), overload)


def test_every_binding_is_tried():
    assert {name for name, _, _ in CALLS} == set(DIRECT_BINDINGS)


@pytest.mark.parametrize(("name", "args", "kwargs"), CALLS)
def test_a_mode_beneath_sees_the_same_op(name, args, kwargs):
    with Recorder() as alone:
        expected = op_named(name)(*args, **kwargs)
    with Recorder() as beneath, Tracker():
        actual = op_named(name)(*args, **kwargs)
    assert beneath.calls == alone.calls
    assert torch.equal(actual, expected)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this torch has no TorchScript")
def test_a_number_that_torchscript_keeps_as_a_tensor():
    def root(x):
        return x / torch.sqrt(x.size(0))

    traced = torch.jit.trace(root, torch.ones(4), check_trace=False)
    with Tracker():
        assert traced(torch.ones(4)).tolist() == [0.5] * 4
