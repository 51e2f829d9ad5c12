"""Any program runs unchanged, and is measured as the CPU allocator measures it."""

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from pytest_memtrack import Tracker

from . import real_models
from .programs import BLIND_SPOTS, PROGRAMS, batch, mlp
from .truth import allocator_peak, tracked, warmed

# Autograd avoids in-place ops under any dispatch mode, so these really do hold one more tensor while tracked.
OUT_OF_PLACE = {"fan_in", "gathered", "indexed"}

# Bytes that the tensors meter may miss in any program: kernels wrap numbers in tensors, and batch norm keeps
# a few for each channel.
MARGIN = 256

# Scratch is what an op allocates and frees inside itself, which the tensors meter does not see. These are the
# ops whose scratch can reach a program's peak. The meter must count everything else.
COPIES_THE_GRADIENT_OF_A_SUM = {"aten::gelu_backward"}  # It arrives expanded, and is made contiguous.
CONVOLUTIONS = {"aten::convolution", "aten::convolution_backward"}
SCRATCH = {
    "around_a_flop_counter": COPIES_THE_GRADIENT_OF_A_SUM,
    "as_subclass": COPIES_THE_GRADIENT_OF_A_SUM,
    "default_device": COPIES_THE_GRADIENT_OF_A_SUM,
    "gan": COPIES_THE_GRADIENT_OF_A_SUM,  # On torch 2.16, that of a mean too.
    "grad_of_a_leaf_input": COPIES_THE_GRADIENT_OF_A_SUM,
    "retry_after_an_exception": COPIES_THE_GRADIENT_OF_A_SUM,
    "scripted": COPIES_THE_GRADIENT_OF_A_SUM,
    "second_forward": COPIES_THE_GRADIENT_OF_A_SUM,
    "nested_checkpointing": COPIES_THE_GRADIENT_OF_A_SUM,
    "non_reentrant_checkpointing": COPIES_THE_GRADIENT_OF_A_SUM,
    "reentrant_checkpointing": COPIES_THE_GRADIENT_OF_A_SUM,
    "selective_checkpointing": COPIES_THE_GRADIENT_OF_A_SUM,
    "autocast": {"aten::addmm", "aten::mm"},  # Whether a bf16 product takes scratch depends on the CPU.
    "compressed_sparse": {"aten::mm"},  # Zeros of the result's size, and 32-bit copies of the indices.
    "convolution": CONVOLUTIONS,
    "flex": {"FlexAttentionAutogradOp"},  # The attention scores.
    "one_loss_module_called_twice": {"aten::mse_loss"},  # The squared errors, before their mean.
    "strided_nested": {"aten::to_padded_tensor"},  # Each part is padded, and then they are joined.
}

# No op makes a copy of the random generator's state, so the tensors meter sees none. Each call of
# `checkpoint` keeps one, and a recomputation holds one more.
RNG_STATES = {
    "nested_checkpointing": 6 + 1,
    "non_reentrant_checkpointing": 2 + 1,
    "reentrant_checkpointing": 2 + 1,
    "selective_checkpointing": 2 + 1,
}


def assert_meters_match_the_allocator(program, ops_with_scratch, rng_states=0):
    truth = allocator_peak(warmed(program))
    floor = allocator_peak(program, without_scratch_of=ops_with_scratch) if ops_with_scratch else truth
    floor -= rng_states * torch.get_rng_state().nbytes
    assert tracked(program, "allocator").peak().total == truth
    assert floor - MARGIN <= tracked(program).peak().total <= truth


def test_only_the_scratch_of_named_ops_is_left_out_of_the_floor():
    def program():
        x = torch.ones(1000, 100)
        return x.logsumexp(1)

    result, x = 1000 * 4, 1000 * 100 * 4
    assert allocator_peak(program, without_scratch_of={"aten::logsumexp"}) == x + result
    assert allocator_peak(program, without_scratch_of={"aten::ones", "aten::sum"}) >= 2 * x + result


@pytest.mark.parametrize("name", PROGRAMS)
def test_program_gives_the_same_values(name, meter):
    expected = PROGRAMS[name]()
    with Tracker(meter) as tracker:
        actual = PROGRAMS[name]()
    assert expected
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)
    assert tracker.to_dict()["devices"]["cpu"]["peak"]["categories"]


@pytest.mark.parametrize("name", PROGRAMS)
def test_peak_is_the_allocators_but_for_scratch(name):
    assert_meters_match_the_allocator(PROGRAMS[name], SCRATCH.get(name), RNG_STATES.get(name, 0))


def test_resnets_peak_is_the_allocators_but_for_scratch():
    ops = CONVOLUTIONS | {"aten::native_batch_norm_backward"}
    assert_meters_match_the_allocator(real_models.PROGRAMS["resnet"], ops)


@pytest.mark.parametrize("name", sorted(set(PROGRAMS) - OUT_OF_PLACE))
def test_tracking_keeps_nothing_alive(name):
    program = warmed(PROGRAMS[name])
    assert allocator_peak(lambda: tracked(program)) == pytest.approx(allocator_peak(program), rel=0.001)


@pytest.mark.parametrize("name", sorted(OUT_OF_PLACE))
def test_out_of_place_ops_that_tracking_causes_are_cancelled(name):
    assert tracked(PROGRAMS[name]).peak().total == pytest.approx(allocator_peak(PROGRAMS[name]), rel=0.001)


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
@pytest.mark.parametrize("name", BLIND_SPOTS)
def test_insides_of_fused_and_composite_ops_are_seen(name):
    peaks = []
    for grad_mode in (torch.no_grad, torch.inference_mode):

        def program(grad_mode=grad_mode):
            torch.manual_seed(0)
            return BLIND_SPOTS[name](grad_mode)

        with Tracker() as tracker:
            values = program()
        torch.testing.assert_close(values, program(), rtol=0, atol=0, equal_nan=True)
        assert tracker.peak().total == pytest.approx(allocator_peak(program), rel=0.05)
        peaks.append(tracker.peak().total)
    assert peaks[0] == peaks[1]


def test_encoder_keeps_its_fast_path(meter, monkeypatch):
    fused, calls = torch._transformer_encoder_layer_fwd, []
    monkeypatch.setattr(torch, "_transformer_encoder_layer_fwd", lambda *a: calls.append(1) or fused(*a))
    tracked(lambda: BLIND_SPOTS["encoder"](torch.no_grad), meter)
    assert len(calls) == 2


def test_inside_a_flop_counter(meter):
    with FlopCounterMode(display=False) as counter, Tracker(meter) as tracker:
        mlp(depth=1)(batch())
    assert counter.get_total_flops() == 2 * 256 * 128 * 128
    assert tracker.modules["Sequential.0.0"].retained == 256 * 128 * 4


@pytest.mark.parametrize("grad_mode", [torch.enable_grad, torch.inference_mode])
def test_ops_that_a_plain_dispatch_mode_gets_wrong(grad_mode):
    waves = torch.randn(4, 4, 4, dtype=torch.complex64, generator=torch.Generator().manual_seed(0))

    def program():
        with grad_mode():
            conjugating = torch.fft.hfftn(waves), torch.linalg.pinv(waves)
            return *conjugating, torch.subtract(waves.real, 1.0)

    with Tracker():
        actual = program()
    torch.testing.assert_close(actual, program(), rtol=0, atol=0)
