"""The line, the function and the user's own line that each allocation carries."""

import runpy
import sys

import pytest
import torch
from torch import nn

from pytest_memtrack import Tracker

from .truth import MiB

LIBRARY = """
import torch

class Head(torch.nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, x):
        return self.inner(x).exp()

def fit(model, x):
    out = model(x)
    out.sum().backward()
    return out

def double(x):
    return x * 2

def as_module(function):
    class Func(torch.nn.Module):
        def forward(self, x):
            return function(x)

    return Func()
"""


@pytest.fixture
def library(tmp_path):
    file = tmp_path / "site-packages" / "library.py"
    file.parent.mkdir()
    file.write_text(LIBRARY)
    return runpy.run_path(str(file))


def here():
    return sys._getframe(1).f_lineno


def large_origins(tracker):
    return [origin for origin in tracker.measurement().devices["cpu"].peak_origins if origin.bytes >= MiB]


def test_a_librarys_line_comes_with_the_users_call_of_that_moment(library):
    model, x = library["Head"](library["Head"](nn.Identity())), torch.ones(MiB // 4, requires_grad=True)
    with Tracker() as t:
        _first, first_line = model(x), here()
        _second, second_line = model(x), here()
    found = sorted((o.line, o.user_file, o.user_line) for o in large_origins(t))
    assert found == [(10, __file__, first_line)] * 2 + [(10, __file__, second_line)] * 2
    assert {o.function.rpartition(".")[2] for o in large_origins(t)} == {"forward"}


def test_the_nearest_of_the_users_lines_is_the_one(library):
    lines = []

    class Mine(nn.Module):
        def forward(self, x):
            return (library["double"](x), lines.append(here()))[0]

    x = torch.ones(MiB // 4, requires_grad=True)
    with Tracker() as t:
        _out, line = library["fit"](library["Head"](Mine()), x), here()
        t.reset_peak()
    found = {(o.function.rpartition(".")[2], o.user_line) for o in large_origins(t)}
    assert found == {("forward", line), ("fit", line)}  # The output, and the gradient of x.
    with Tracker() as t:
        _out = library["Head"](Mine())(x)
    assert ("double", lines[-1]) in {(o.function, o.user_line) for o in large_origins(t)}


def test_the_users_own_line_needs_no_second():
    with Tracker() as t:
        _x, line = torch.ones(MiB), here()
    (origin,) = large_origins(t)
    assert (origin.file, origin.line, origin.user_file) == (__file__, line, None)
    assert origin.function == "test_the_users_own_line_needs_no_second"


def test_an_op_on_a_tensor_subclass_is_put_on_its_caller():
    class Tagged(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return super().__torch_function__(func, types, args, kwargs)

    x = torch.ones(()).as_subclass(Tagged)
    with Tracker() as t:
        _y, line = x.repeat(MiB), here()
    assert [origin.line for origin in large_origins(t)] == [line]


def test_a_function_that_a_library_wraps_in_a_module_is_part_of_its_caller(library):
    class Attention(nn.Module):
        def forward(self, x):
            return rotate(nn.ReLU()(x))

    rotate = library["as_module"](torch.neg)
    with Tracker() as t:
        Attention()(torch.ones(MiB // 4))
    assert list(t.modules) == ["Attention", "Attention.<ReLU>"]
    assert t.modules["Attention"].retained == MiB
