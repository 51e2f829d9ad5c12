"""A failing phase or module is shown at its own peak, with the user's line and the cause."""

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from pytest_memtrack import Tracker
from pytest_memtrack.ledger import past

from .truth import MiB, mib

MODEL = """
import pytest, torch
from torch import nn

class Early(nn.Module):
    def forward(self, x):
        spike = torch.ones({spike} * 2**18)
        return x * spike[0].item()

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.early, self.linear = Early(), nn.Linear(1024, 1024, bias=False)

    def forward(self, x):
        return self.linear(self.early(x))

@pytest.mark.{marker}
def test_step():
    model = Net()
    optimizer = torch.optim.Adam(model.parameters())
    loss = model(torch.ones(1, 1024)).sum()
    outside = torch.ones({outside} * 2**18, requires_grad=True).exp().sum().item()
    loss.backward()
    optimizer.step()
"""


def test_a_modules_budget_shows_what_was_live_at_its_own_peak(pytester):
    marker = 'mem_budget("1MiB", module="Net.early", metric="forward_peak")'
    pytester.makepyfile(test_net=MODEL.format(spike=3, outside=0, marker=marker))
    pytester.runpytest().stdout.fnmatch_lines(
        [
            "Made in Net.early on cpu, and live at its forward peak: 3.00 MiB",
            "*3.00 MiB*test_net.py:6*spike = *",
        ],
        consecutive=True,
    )


@pytest.mark.parametrize(
    "spike, outside, lines",
    [
        (3, 0, ["Made in Net.early on cpu, and live at its forward peak: 3.00 MiB", "*spike = *"]),
        (1, 2, ["Live at the 8.0? MiB forward peak on cpu", "*", "*2.00 MiB*outside = *"]),
    ],
)
def test_a_regression_below_the_overall_peak_shows_its_own(pytester, spike, outside, lines):
    pytester.makepyfile(test_net=MODEL.format(spike=1, outside=0, marker="memtrack"))
    pytester.runpytest("--memtrack-update-baselines").assert_outcomes(passed=1)
    pytester.makepyfile(test_net=MODEL.format(spike=spike, outside=outside, marker="memtrack") + "\n#")
    pytester.runpytest().stdout.fnmatch_lines(lines, consecutive=True)


class Spiky(nn.Module):
    def forward(self, x, size):
        mib(size)
        return x.exp()


def test_the_record_adds_up_to_each_figure_and_stays_small(monkeypatch):
    monkeypatch.setattr(past, "_FEWEST_TO_PRUNE", 10)
    model, x = Spiky(), torch.ones(1024, requires_grad=True)
    with Tracker() as t:
        for size in [1, 3, 2] + [1] * 100:
            model(x, size).sum().backward()
            t.step()

    def live(metric, phase=None, module=None):
        return sum(origin.bytes for origin in t.figure_peak("cpu", metric, phase, module).origins)

    assert live("forward_peak", module="Spiky") == 3 * MiB
    assert live("retained", module="Spiky") == live("backward_peak", module="Spiky") == 4096
    for phase, snapshot in t.measurement().devices["cpu"].phases.items():
        assert live("phase_peak", phase) == snapshot.total
    assert len(t._session.ledger.devices["cpu"].past.freed) < 60


@pytest.mark.parametrize("cache", [False, True])
def test_autocasts_copies_of_the_weights_are_labelled(cache):
    layers, x = [nn.Linear(256, 256, bias=False) for _ in range(4)], torch.ones(2, 256)
    with Tracker() as t, torch.autocast("cpu", cache_enabled=cache):
        for layer in layers:
            x = checkpoint(layer, x, use_reentrant=False)
    labelled = [origin for origin in t.measurement().devices["cpu"].peak_origins if origin.label]
    assert {origin.label for origin in labelled} == {"cached_weight_cast" if cache else "weight_cast"}
    assert sum(origin.bytes for origin in labelled) == (4 if cache else 1) * 256 * 256 * 2


def test_a_failure_names_the_copies_only_where_they_are_the_cause(pytester):
    pytester.makepyfile(
        """
        import pytest, torch

        @pytest.mark.mem_budget("1100KiB")
        @pytest.mark.parametrize("batch", [1, 2048])
        def test_forward(batch):
            with torch.autocast("cpu"):
                torch.nn.Linear(512, 512, bias=False)(torch.ones(batch, 512))
        """
    )
    result = pytester.runpytest()
    result.assert_outcomes(failed=2)
    result.stdout.fnmatch_lines(
        ["*test_forward?1? _*", "512.00 KiB * autocast's 16-bit copies*", "*?2048? _*"]
    )
    assert "autocast's" not in result.stdout.str().partition("[2048] _")[2].partition("short test summary")[0]


def test_a_librarys_line_is_shown_with_the_users(pytester):
    pytester.makepyfile(
        **{"site-packages/trainers": "import torch\ndef logits():\n    return torch.ones(2**20)"},
        test_mine="""
        import pytest, sys
        sys.path.append("site-packages")
        import trainers

        @pytest.mark.mem_budget("1MiB")
        def test_keeps():
            kept = trainers.logits()
        """,
    )
    pytester.runpytest().stdout.fnmatch_lines(
        ["*4.00 MiB*trainers.py:3*", "*called from test_mine.py:7*kept = trainers.logits()"], consecutive=True
    )
