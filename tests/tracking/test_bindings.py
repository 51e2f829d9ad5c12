"""The dispatch mode runs a few common ops through their Python bindings, which is faster."""

from copy import deepcopy

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from pytest_memtrack import Tracker
from pytest_memtrack.torchlib.private import DIRECT_BINDINGS

MATRIX, BATCH = torch.eye(2), torch.ones(3, 2, 2)
WHOLE = torch.ones(2, dtype=torch.int32)
NUMBERS = (2, 0.5, True, 1j, torch.tensor(2.0, dtype=torch.float64))
CALLS = [
    *(
        (f"aten.{name}.Tensor", operands, {})
        for name in ("add", "div", "mul", "sub")
        for number in NUMBERS
        for operands in ((WHOLE, number), (number, WHOLE), (number, 3))
        if (name, number) != ("sub", True)
    ),
    ("aten.add.Tensor", (MATRIX, MATRIX), {"alpha": 2}),
    ("aten.add_.Tensor", (MATRIX, MATRIX), {"alpha": 2}),
    ("aten.add_.Tensor", (WHOLE, 2), {}),
    ("aten.addcdiv_.default", (MATRIX, MATRIX, BATCH[0]), {"value": 2}),
    ("aten.addcmul_.default", (MATRIX, MATRIX, MATRIX), {"value": 0.5}),
    ("aten.clone.default", (MATRIX.t(),), {"memory_format": torch.contiguous_format}),
    ("aten.lerp_.Scalar", (MATRIX, BATCH[0], 0.5), {}),
    ("aten.mul_.Tensor", (MATRIX, 0.5), {}),
    ("aten.native_layer_norm.default", (MATRIX, [2], None, None, 1e-5), {}),
    ("aten.sum.dim_IntList", (BATCH, [0], True), {"dtype": torch.float64}),
    ("aten.sum.dim_IntList", (BATCH, []), {}),
    ("aten.sum.dim_IntList", (BATCH, None), {}),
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
        self.calls.append(repr((op, args, kwargs or {})))
        return op(*args, **(kwargs or {}))


def op_named(name):
    _, packet, overload = name.split(".")
    return getattr(getattr(torch.ops.aten, packet), overload)


def test_every_binding_is_tried():
    assert {name for name, _, _ in CALLS} == set(DIRECT_BINDINGS)


@pytest.mark.parametrize(("name", "args", "kwargs"), CALLS)
def test_a_mode_beneath_sees_the_same_op(name, args, kwargs):
    first, second = deepcopy(args), deepcopy(args)
    with Recorder() as alone:
        expected = op_named(name)(*first, **kwargs)
    with Recorder() as beneath, Tracker():
        actual = op_named(name)(*second, **kwargs)
    assert beneath.calls == alone.calls
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def test_an_op_raises_its_own_error():
    with Tracker(), pytest.raises(RuntimeError, match="result type Float can't be cast"):
        WHOLE.clone().mul_(0.5)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this torch has no TorchScript")
def test_a_number_that_torchscript_keeps_as_a_tensor():
    def root(x):
        return x / torch.sqrt(x.size(0))

    traced = torch.jit.trace(root, torch.ones(4), check_trace=False)
    with Tracker():
        assert traced(torch.ones(4)).tolist() == [0.5] * 4
