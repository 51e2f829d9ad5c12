"""Code written for CUDA, under the marker. Expected sizes come from arithmetic."""

import copy
import io
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from torch import cuda, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.bias import causal_lower_right
from torch.utils.flop_counter import FlopCounterMode

from examples.models import GPT
from pytest_memtrack import Tracker
from pytest_memtrack.simulation.gpu.cards import parse_card
from pytest_memtrack.simulation.state import Current
from pytest_memtrack.torchlib.features import RELEASE

MiB = 2**20
pytestmark = [
    pytest.mark.mem_simulate("cuda", gpu="A100"),
    pytest.mark.filterwarnings("ignore::pytest_memtrack.errors.MemtrackWarning"),
]


def on(gpu, *values):
    return pytest.param(*values, marks=pytest.mark.mem_simulate("cuda", gpu=gpu))


@pytest.fixture
def no_workspace(monkeypatch):
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":0:0")


def test_every_way_onto_the_gpu(memtrack):
    with torch.device("cuda"):
        tensors = [torch.ones(128), torch.tensor([1.0] * 128), nn.Linear(128, 1, bias=False).weight]
    tensors += [torch.ones(128).cuda(), torch.ones(128).to("cuda"), torch.ones(128).to(0)]
    tensors += [torch.ones(128, device="cuda"), torch.as_tensor([1.0] * 128, device="cuda:0")]
    assert {tensor.device for tensor in tensors} == {torch.device("cuda:0")}
    now = memtrack.current()
    assert (
        now.total
        == now.allocated
        == cuda.memory_allocated()
        == torch.accelerator.memory_allocated()
        == 8 * 512
    )
    assert now.reserved == cuda.memory_reserved() == 2 * MiB


@pytest.mark.parametrize("again", range(2))
def test_statistics_start_empty_and_follow_tensors(again):
    assert (cuda.max_memory_allocated(), cuda.max_memory_reserved(), cuda.current_device()) == (0, 0, 0)
    x = torch.empty(30 * MiB, dtype=torch.uint8, device="cuda")
    free, total = cuda.mem_get_info()
    assert total - free == (30 + 550) * MiB  # With the CUDA context.
    assert total == cuda.get_device_properties(0).total_memory
    assert "30720 KiB" in cuda.memory_summary()
    x.untyped_storage().resize_(0)
    assert (cuda.memory_allocated(), cuda.max_memory_allocated(), cuda.memory_reserved()) == (
        0,
        30 * MiB,
        30 * MiB,
    )
    cuda.empty_cache()
    cuda.reset_peak_memory_stats()
    assert (cuda.max_memory_allocated(), cuda.max_memory_reserved()) == (0, 0)
    cuda.set_device(1)
    test_statistics_start_empty_and_follow_tensors.kept = torch.ones(1, device="cuda")
    assert (cuda.memory_allocated(0), cuda.memory_allocated(1), cuda.device_count()) == (0, 512, 2)


@pytest.mark.parametrize(("setting", "reserved"), [("False", 30 + 50), ("True", 60)])
def test_expandable_segments(monkeypatch, setting, reserved):
    monkeypatch.setenv("PYTORCH_CUDA_ALLOC_CONF", f"expandable_segments:{setting}")
    for size in (30, 50):
        torch.empty(size * MiB, dtype=torch.uint8, device="cuda")
    assert cuda.memory_reserved() == reserved * MiB


@pytest.mark.parametrize("workspace", [on("A100", 8_519_680), on("H100", 32 * MiB)])
def test_a_cublas_workspace_for_each_thread_and_stream(monkeypatch, workspace):
    monkeypatch.setenv("TORCH_CUBLAS_WORKSPACE_CACHE", "1")
    x = torch.randn(2, 2, device="cuda", requires_grad=True)
    for _ in range(2):
        (x @ x).sum().backward()
    assert cuda.memory_allocated() == 2 * 512 + 2 * workspace
    with cuda.stream(cuda.Stream()):
        x @ x
    thread = threading.Thread(target=lambda: x @ torch.ones(2, 2, device="cuda"))
    thread.start()
    thread.join()
    assert cuda.memory_allocated() == 2 * 512 + 4 * workspace


def test_a_cublas_handle_brings_the_workspace_if_torch_keeps_one(monkeypatch):
    cuda.current_blas_handle()
    assert cuda.max_memory_allocated() == (8_519_680 if RELEASE < (2, 15) else 0)
    monkeypatch.setenv("TORCH_CUBLAS_WORKSPACE_CACHE", "1")
    cuda.current_blas_handle()
    torch.ones(2, 2, device="cuda") @ torch.ones(2, 2, device="cuda")  # It takes no second one.
    assert cuda.max_memory_allocated() == 8_519_680 + 3 * 512


@pytest.mark.parametrize("index", [0, 15])
def test_streams_have_pools_of_their_own_and_backward_returns_to_them(index):
    cuda.set_device(index)
    side, seen = cuda.Stream(), []
    start, end = cuda.Event(enable_timing=True), cuda.Event(enable_timing=True)
    start.record()
    x = torch.ones(1, device="cuda", requires_grad=True)
    side.wait_stream(cuda.current_stream())
    with cuda.stream(side):
        y = x.exp()
        y.record_stream(cuda.default_stream())
    y.register_hook(lambda _: seen.append(cuda.current_stream()))
    (y * 2).backward()
    cuda.current_stream().wait_event(side.record_event(end))
    cuda.synchronize()
    assert seen == [side] != [cuda.current_stream()]
    assert cuda.memory_reserved() == 2 * 2 * MiB
    assert start.elapsed_time(end) > 0


def test_a_process_can_use_sixteen_gpus_as_in_torch():
    with torch.accelerator.device_index(9):
        assert cuda.current_device() == 9
    weights = [torch.randn(MiB // 4, device=index, requires_grad=True) for index in range(16)]
    total = torch.zeros((), device="cuda:0")
    for weight in weights:
        total = total.to(weight.device) + weight.sum()
    total.backward()
    assert [weight.grad.device.index for weight in weights] == list(range(16))
    assert [cuda.memory_allocated(index) for index in range(15)] == [2 * MiB] * 15
    with cuda.device(12):
        assert torch.ones(1).cuda().device == cuda.current_stream().device == torch.device("cuda:12")
    assert cuda.current_device() == 0


def test_pinned_memory_and_generators(memtrack):
    pinned = [
        torch.ones(256).pin_memory(),
        torch.ones(256, pin_memory=True),
        torch.tensor([1], pin_memory=True),
    ]
    assert all(tensor.is_pinned() and tensor.is_cpu for tensor in pinned)
    assert not torch.ones(1).is_pinned()
    assert memtrack.current("cpu").total == 2 * 1024 + 8
    generator = torch.Generator("cuda").manual_seed(0)
    assert isinstance(torch.default_generator, torch.Generator)
    assert torch.randn(3, device=generator.device, generator=generator).is_cuda


@pytest.mark.parametrize(
    ("dtype", "options", "kernel"),
    [
        on("A100", torch.bfloat16, {}, "Flash"),
        on("A100", torch.bfloat16, {"width": 20}, "Slice"),  # Padded for flash, then cut back.
        on("A100", torch.bfloat16, {"groups": 2}, "Flash"),
        on("A100", torch.bfloat16, {"masked": True}, "Efficient"),
        on("A100", torch.bfloat16, {"width": 512}, "Efficient"),
        on("A100", torch.float32, {}, "Efficient"),
        on("A100", torch.float32, {"width": 6}, "UnsafeView"),  # The math kernel ends with a matmul.
        on("A100", torch.float64, {}, "UnsafeView"),
        on("H100", torch.bfloat16, {"masked": True, "groups": 2}, "Cudnn"),
        on("T4", torch.float16, {}, "Efficient"),
        on("T4", torch.bfloat16, {}, "ToCopy"),  # Math again, by way of fp32.
    ],
)
def test_attention_takes_the_cards_kernel(dtype, options, kernel):
    width, groups = options.get("width", 64), options.get("groups", 4)
    q = torch.randn(1, 4, 33, width, dtype=dtype, device="cuda", requires_grad=True)
    k = torch.randn(1, groups, 33, width, dtype=dtype, device="cuda")
    mask = torch.ones(33, 33, dtype=torch.bool, device="cuda") if "masked" in options else None
    output = F.scaled_dot_product_attention(q, k, k, mask, enable_gqa=groups != 4)
    assert kernel in output.grad_fn.name()
    output.sum().backward()
    assert q.grad.shape == q.shape


def takes_cudnn(tokens=64, widths=(64, 64), trains=False):
    q = torch.randn(1, 4, tokens, widths[0], dtype=torch.half, device="cuda", requires_grad=trains)
    k, v = (torch.randn(1, 4, 64, width, dtype=torch.half, device="cuda") for width in widths)
    with FlopCounterMode(display=False) as counter:
        F.scaled_dot_product_attention(q, k, v)
    return torch.ops.aten._scaled_dot_product_cudnn_attention in counter.get_flop_counts()["Global"]


@pytest.mark.parametrize(
    ("options", "cudnn"),
    [
        on("H100", {"tokens": 1}, True),
        on("B200", {"tokens": 1}, RELEASE != (2, 14)),
        on("H100", {"widths": (256, 256), "trains": True}, True),
        on("H100", {"widths": (160, 160)}, True),
        on("H100", {"widths": (160, 160), "trains": True}, RELEASE < (2, 14)),
        on("B200", {"widths": (192, 128), "trains": True}, True),
        on("B200", {"widths": (256, 256), "trains": True}, RELEASE >= (2, 14)),
        on("B200", {"widths": (264, 264)}, False),
    ],
    ids=str,
)
def test_the_shapes_that_cudnn_takes(options, cudnn):
    """As in `sdp_utils.cpp`, with the cuDNN that each release ships."""
    assert takes_cudnn(**options) is cudnn


@pytest.mark.mem_simulate("cuda", gpu="H100")
def test_determinism_turns_cudnn_off_unless_it_only_warns(request):
    request.addfinalizer(lambda: torch.use_deterministic_algorithms(False))
    for warn_only in (True, False):
        torch.use_deterministic_algorithms(True, warn_only=warn_only)
        assert takes_cudnn() is warn_only


@pytest.mark.mem_simulate("cuda", gpu="H100")
def test_a_program_can_put_cudnn_last(monkeypatch):
    monkeypatch.setenv("TORCH_CUDNN_SDPA_DEPRIORITIZED", "1")
    assert not takes_cudnn()
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        assert takes_cudnn()
    with sdpa_kernel([SDPBackend.CUDNN_ATTENTION, SDPBackend.MATH], set_priority=True):
        assert takes_cudnn()


@pytest.mark.skipif(RELEASE < (2, 14), reason="torch 2.14 gave this card the larger workspace")
def test_the_workspace_of_capability_11(monkeypatch):
    monkeypatch.setattr(Current.run, "card", parse_card("Thor = 120GiB, 11.0"))
    torch.ones(2, 2, device="cuda") @ torch.ones(2, 2, device="cuda")
    assert cuda.max_memory_allocated() == 32 * MiB + 3 * 512


@pytest.mark.parametrize("context", [torch.enable_grad, torch.inference_mode])
def test_multihead_attention_makes_no_square_matrix_unless_told_to(context, no_workspace):
    attention, x = (
        nn.MultiheadAttention(64, 4, batch_first=True).cuda().eval(),
        torch.randn(1, 8192, 64).cuda(),
    )
    with context(), torch.autocast("cuda"):
        attention(x, x, x, need_weights=False)
        assert cuda.max_memory_allocated() < 8192**2
        with sdpa_kernel(SDPBackend.MATH):
            attention(x, x, x, need_weights=False)
        assert cuda.max_memory_allocated() > 4 * 4 * 8192**2


@pytest.mark.parametrize(("flash", "kernel"), [on("A100", True, "Flash"), on("T4", False, "Transpose")])
def test_code_that_asks_for_a_kernel_gets_the_cards_answer(flash, kernel):
    q = torch.randn(1, 4, 1024, 16, dtype=torch.half, device="cuda", requires_grad=True)
    k = torch.randn(1, 4, 4096, 16, dtype=torch.half, device="cuda")
    asked = torch.backends.cuda.SDPAParams(q, k, k, None, 0.0, False, False)
    assert torch.backends.cuda.can_use_flash_attention(asked) is flash
    assert torch.backends.cuda.can_use_efficient_attention(asked)
    output = F.scaled_dot_product_attention(q, k, k, causal_lower_right(1024, 4096))
    assert kernel in output.grad_fn.name()
    output.sum().backward()
    assert cuda.max_memory_allocated() < 1024 * 4096  # The mask was never built.


@pytest.mark.parametrize(
    ("location", "copies"),
    [
        (None, 2),
        ("cpu", 1),
        (torch.device("cpu"), 1),
        ({"cuda:0": "cpu"}, 1),
        (lambda storage, place: storage, 1),
        (lambda storage, place: storage.cuda(), 2),
    ],
)
def test_a_checkpoint_loads_where_it_is_told_to(location, copies):
    file, weight = io.BytesIO(), torch.empty(MiB // 4, device="cuda")
    torch.save(weight, file)
    loaded = torch.load(io.BytesIO(file.getvalue()), map_location=location)
    assert (loaded.shape, cuda.max_memory_allocated()) == (weight.shape, copies * MiB)


def test_shared_memory_and_data_parallel():
    model = nn.Linear(8, 8).share_memory().cuda()
    nn.DataParallel(model)(torch.ones(2, 8)).sum().backward()
    assert model.weight.grad.is_cuda


@pytest.mark.filterwarnings("ignore:flex_attention called without")
def test_flex_attention_allocates_as_its_compiled_kernel():
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    documents = torch.randint(4, (1024,), device="cuda")
    mask = create_block_mask(lambda b, h, q, k: documents[q] == documents[k], 1, 1, 1024, 1024, device="cuda")
    x = torch.randn(1, 4, 1024, 16, device="cuda", requires_grad=True)
    cuda.reset_peak_memory_stats()
    torch.compile(flex_attention)(x, x, x, block_mask=mask).sum().backward()
    assert 4 * x.nbytes < cuda.max_memory_allocated() < 8 * x.nbytes  # The scores alone are 64 times x.


@pytest.mark.parametrize(
    ("layer", "kept"),
    [
        (nn.Dropout, 1024 * 128),
        (lambda: nn.RMSNorm(128), 1024 * 4),
        (lambda: nn.LayerNorm(128), 2 * 1024 * 4),
    ],
    ids=["a mask of bytes", "one number a row", "two numbers a row"],
)
def test_dropout_and_norms_keep_what_their_fused_kernels_do(layer, kept):
    layer, x = layer().cuda(), torch.randn(1024, 128, device="cuda", requires_grad=True)
    before = cuda.memory_allocated()
    output = layer(x)
    assert cuda.max_memory_allocated() - before == output.nbytes + kept


@pytest.mark.parametrize("activation", [F.silu, F.mish, F.gelu])
def test_an_activations_backward_makes_one_tensor(activation):
    x = torch.randn(MiB // 4, device="cuda", requires_grad=True)
    activation(x).backward(x.detach())
    assert cuda.max_memory_allocated() == 3 * MiB


@pytest.mark.parametrize(
    ("options", "scratch"), [({}, 8 * MiB), ({"foreach": False}, 3 * MiB), ({"fused": True}, 0)], ids=str
)
def test_optimizer_scratch(options, scratch):
    parameters = [torch.zeros(MiB // 4, device="cuda", requires_grad=True) for _ in range(8)]
    for parameter in parameters:
        parameter.grad = torch.zeros_like(parameter)
    torch.optim.Adam(parameters, **options).step()
    assert cuda.max_memory_allocated() == pytest.approx(4 * 8 * MiB + scratch, abs=8 * 512)


def test_gradients_that_meet_are_summed_in_place(memtrack):
    x = torch.randn(MiB // 4, device="cuda", requires_grad=True)
    (x * 2).sum().add((x * 3).sum()).backward()
    assert cuda.max_memory_allocated() == pytest.approx(3 * MiB, abs=4096)


@pytest.mark.parametrize("fused", [None, True])
def test_mixed_precision_with_a_scaler_and_clipping(fused, memtrack):
    model = GPT(layers=1).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), fused=fused)
    scaler = torch.amp.GradScaler(growth_interval=2)
    for _ in range(2):
        with torch.autocast("cuda"):
            loss = model(torch.randint(256, (2, 16), device="cuda"))
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
    assert scaler.get_scale() == 2 * 65536
    assert {state["step"].item() for state in optimizer.state.values()} == {2}
    assert memtrack.modules["GPT.head"].outputs == 2 * 16 * 256 * 2


def test_convolutions_keep_channels_last():
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.ConvTranspose2d(8, 8, 2))
    output = model.to("cuda", memory_format=torch.channels_last)(torch.randn(2, 3, 16, 16, device="cuda"))
    assert output.is_contiguous(memory_format=torch.channels_last)
    output.sum().backward()
    assert model[0].weight.grad.is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
def test_recurrent_layers_on_packed_sequences(kind):
    layer = kind(8, 16, 2, bidirectional=True).cuda()
    packed = nn.utils.rnn.pack_padded_sequence(torch.randn(5, 3, 8).cuda(), [2, 5, 3], enforce_sorted=False)
    output, lengths = nn.utils.rnn.pad_packed_sequence(layer(packed)[0])
    assert (output.shape, lengths.tolist()) == ((5, 3, 32), [2, 5, 3])
    targets = torch.ones(3, 2, dtype=torch.long, device="cuda")
    F.ctc_loss(output.log_softmax(-1), targets, lengths, torch.tensor([1, 2, 2])).backward()
    assert all(parameter.grad.shape == parameter.shape for parameter in layer.parameters())


def test_parameters_keep_their_identity_class_and_ties(no_workspace):
    class Tagged(nn.Parameter):
        def __init__(self, *arguments):
            self.tag = "kept"

    model = nn.Sequential(
        nn.Linear(16, 16, bias=False), nn.Linear(16, 16, bias=False), nn.LazyLinear(8, False)
    )
    weight = model[0].weight = model[1].weight = Tagged(torch.randn(16, 16))
    model.cuda()(torch.randn(1, 16).cuda())
    assert model[1].weight is weight
    assert (isinstance(weight, Tagged), weight.tag, weight.is_cuda) == (True, "kept", True)
    assert cuda.memory_allocated() == 1024 + 512
    twin = copy.deepcopy(model)
    assert twin[0].weight.data_ptr() == twin[1].weight.data_ptr() != weight.data_ptr()
    assert cuda.memory_allocated() == 2 * (1024 + 512)


def test_generation_runs_to_its_limit():
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=64,
        hidden_size=32,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        eos_token_id=1,
    )
    model, ids = LlamaForCausalLM(config).cuda(), torch.randint(64, (2, 5), device="cuda")
    for sample in (False, True):
        assert model.generate(ids, max_new_tokens=4, do_sample=sample).shape == (2, 9)


def test_cpu_and_gpu_tensors_still_do_not_mix():
    with pytest.raises(RuntimeError, match="device"):
        torch.ones(3).cuda() + torch.ones(3)


def test_a_memory_fraction_makes_the_allocator_drop_its_cache():
    cuda.set_per_process_memory_fraction(100 * MiB / cuda.mem_get_info()[1])
    for size in (60, 80):
        torch.empty(size * MiB, dtype=torch.uint8, device="cuda")
    assert (cuda.max_memory_reserved(), cuda.memory_stats()["num_alloc_retries"]) == (80 * MiB, 1)


def test_the_memory_fraction_of_the_settings_is_a_limit_and_outlasts_a_change(monkeypatch):
    monkeypatch.setenv("PYTORCH_ALLOC_CONF", "per_process_memory_fraction:0.5,expandable_segments:True")
    torch._C._accelerator_setAllocatorSettings("pinned_max_round_threshold_mb:128")
    for size in (20, 30):
        torch.empty(size * 1024 * MiB, dtype=torch.uint8, device="cuda:0")
    assert (cuda.max_memory_reserved(), cuda.memory_stats()["num_alloc_retries"]) == (30 * 1024 * MiB, 1)
    assert [cuda.memory_stats()[f"num_device_{name}"] for name in ("alloc", "free")] == [2, 1]


def test_a_memory_pool_keeps_its_own_cache_while_it_lives():
    pool = cuda.MemPool()
    with cuda.use_mem_pool(pool):
        torch.empty(10 * MiB, device="cuda")
    torch.empty(10 * MiB, device="cuda")
    cuda.empty_cache()
    assert (cuda.max_memory_reserved(), cuda.memory_reserved(), pool.use_count()) == (80 * MiB, 40 * MiB, 1)
    del pool
    cuda.empty_cache()
    assert cuda.memory_reserved() == 0
    assert cuda.get_device_properties(0).uuid != cuda.get_device_properties(1).uuid


def test_a_tracker_of_the_tests_own_sees_the_same():
    with Tracker() as tracker:
        torch.empty(MiB, device="cuda")
    assert (tracker.peak().total, tracker.peak().allocated) == (4 * MiB, 4 * MiB)


def test_backward_of_indexing_fills_its_zeros_in_place(memtrack):
    x = torch.ones(MiB, device="cuda", requires_grad=True)
    x[torch.arange(8, device="cuda")].sum().backward()
    peak = memtrack.peak()
    assert peak.total // MiB == peak.allocated // MiB == 4 + 4  # The tensor and its gradient.


@pytest.fixture(scope="module")
def older_pool():
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()  # Starts its worker.
        yield pool


def test_a_thread_pool_older_than_the_test_is_simulated(older_pool, memtrack):
    tensor = older_pool.submit(torch.ones, MiB, device="cuda").result()
    assert tensor.is_cuda
    assert memtrack.current().total == cuda.memory_allocated() == 4 * MiB
