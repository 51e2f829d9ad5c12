"""Programs that could tell a simulated GPU from a real one, or that a guess could lead past their work."""

import copy
import gzip
import io
import pickle
from multiprocessing.reduction import ForkingPickler

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn
from torch._subclasses import FakeTensor
from torch.nn.attention.flex_attention import flex_attention
from torch.utils.checkpoint import checkpoint

from pytest_memtrack import Tracker
from pytest_memtrack.errors import MemtrackError
from pytest_memtrack.simulation.session import Simulation

from .test_values import unknown

pytestmark = pytest.mark.filterwarnings("ignore::pytest_memtrack.errors.MemtrackWarning")
on_gpu = pytest.mark.mem_simulate("cuda", gpu="H100")


class Scaled(nn.Parameter):
    pass


def classes_and_attributes():
    """What a library sees of tensors that were made in several ways."""
    layer, lazy = nn.Linear(8, 8), nn.LazyLinear(2)
    layer.weight.tag = 1
    layer.bias = Scaled(layer.bias.data)
    before = type(lazy.weight)
    lazy(layer(torch.ones(8))).sum().backward()
    weight, plain = layer.double().weight, torch.ones(3)
    plain.tag = 2
    made = [weight, weight.grad, weight.data, weight * 2, layer.bias, layer.bias[0], lazy.weight]
    made += [copy.deepcopy(each) for each in (weight, layer.bias, plain)]
    made += [pickle.loads(pickle.dumps(weight)), type(weight)(weight.to("meta"), requires_grad=False)]
    torch.utils.swap_tensors(swapped := nn.Parameter(torch.ones(2)), plain)
    return [before] + [
        (type(each), each.__class__, vars(each), isinstance(each, FakeTensor), each.device)
        for each in (*made, swapped, plain)
    ]


def test_classes_and_attributes_are_those_of_real_tensors():
    real = classes_and_attributes()
    with Simulation():
        assert classes_and_attributes() == real
    assert classes_and_attributes() == real


@on_gpu
def test_a_gpu_tensor_has_a_real_ones_class_and_keeps_its_device():
    weight = nn.Linear(8, 8).cuda().weight
    assert (type(weight), type(weight + 1), vars(weight)) == (nn.Parameter, torch.Tensor, {})
    weight.__dict__ = {"tag": 1}
    torch.utils.swap_tensors(weight, host := torch.ones(3))
    assert (weight.device.type, host.device.type, host.tag) == ("cpu", "cuda", 1)
    sent = ForkingPickler.loads(ForkingPickler.dumps(torch.arange(3, device="cuda")))
    assert (sent.is_cuda, sent.tolist()) == (True, [0, 1, 2])


def test_scalars_of_any_class_make_a_tensor_in_a_simulation_and_after_it():
    def listed(*kinds):
        return torch.tensor([torch.tensor(2.0).as_subclass(kind) for kind in kinds]).tolist()

    with Simulation():

        class Later(torch.Tensor):
            pass

        assert listed(torch.Tensor, Scaled, Later) == [2, 2, 2]
    assert listed(torch.Tensor, Scaled, Later) == [2, 2, 2]


@on_gpu
def test_the_compiler_traces_the_methods_that_a_simulated_tensor_has_in_another_form():
    class Traced(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return super().__torch_function__(func, types, args, kwargs or {})

    def first_half(x):
        return torch.Tensor.__getitem__(x.to(x.device).type(torch.half), 0)

    x = torch.ones(4, 3, device="cuda")
    for each in (x, x.as_subclass(Traced)):
        result = torch.compile(first_half, backend="eager", fullgraph=True)(each)
        assert (type(result), result.shape, result.dtype) == (type(each), (3,), torch.half)


@on_gpu
def test_eager_flex_attention_trains_a_bias_that_its_scores_use():
    x = torch.randn(1, 2, 128, 16, device="cuda", requires_grad=True)
    bias = torch.randn(128, device="cuda", requires_grad=True)
    flex_attention(x, x, x, score_mod=lambda score, b, h, q, k: score + bias[q]).sum().backward()
    assert (x.grad.shape, bias.grad.shape) == (x.shape, bias.shape)


@pytest.mark.parametrize("name", ["tolist", "numpy", "__repr__"])
def test_a_method_that_reads_data_can_be_called_unbound_and_wrapped(monkeypatch, name):
    real = torch.arange(3)
    expected = str(getattr(real, name)())
    with Simulation(), monkeypatch.context() as patch:
        x, method = torch.arange(3), getattr(torch.Tensor, name)
        direct = str(getattr(x, name)())
        patch.setattr(torch.Tensor, name, lambda tensor: method(tensor))
        assert str(method(x)) == str(getattr(x, name)()) == direct
        assert name == "__repr__" or direct == expected
    assert str(method(real)) == expected


def test_so_can_the_methods_that_need_a_tensors_memory():
    """fastai keeps `Tensor.as_subclass`, and replaces it with a method that calls it."""
    with Simulation():
        x = torch.arange(3)
        assert type(torch.Tensor.as_subclass(x, Scaled)) is Scaled
        assert torch.Tensor.data_ptr(x[1:]) - torch.Tensor.data_ptr(x) == 8
        assert torch.Tensor.__deepcopy__(torch.Tensor.share_memory_(x), {}).tolist() == [0, 1, 2]


def test_a_weight_keeps_its_class_while_the_shapes_of_an_op_are_worked_out():
    """As another thread would see it."""
    seen = []

    @torch.library.custom_op("like_real::twice", mutates_args=())
    def twice(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    @twice.register_fake
    def shapes(x):
        seen.append((type(weight), dict(vars(weight))))
        return torch.empty_like(x)

    with Simulation():
        weight = nn.Parameter(torch.ones(3))
        assert twice(weight).shape == (3,)
    assert seen == [(nn.Parameter, {})]


def test_a_mapped_file_keeps_its_values_and_is_left_as_it_is(tmp_path):
    tokens = np.arange(2**20, dtype=np.int32)
    tokens.tofile(path := tmp_path / "tokens.bin")
    with Simulation():
        mapped = torch.from_file(str(path), shared=True, size=len(tokens), dtype=torch.int32)
        assert mapped[70_000:70_002].tolist() == [70_000, 70_001]
        mapped.zero_()
    assert path.read_bytes() == tokens.tobytes()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_scripted_module_is_saved_without_its_weights(tmp_path):
    with Simulation() as simulation:
        scripted = torch.jit.script(nn.Linear(3, 3))
        torch.jit.save(scripted, tmp_path / "a.pt")
        scripted.save(str(tmp_path / "b.pt"))
    assert [path.stat().st_size for path in tmp_path.iterdir()] == [0, 0]
    assert any("saved as an empty file" in note for note in simulation.notes)


@on_gpu
def test_subclasses_and_the_names_of_types():
    class Tagged(torch.Tensor):
        pass

    x = torch.ones(2, device="cuda")
    for made in (
        Tagged(x),
        Tagged([1.0, 1.0]),
        x.as_subclass(Tagged),
        torch.Tensor._make_subclass(Tagged, x),
    ):
        assert isinstance(made + 1, Tagged)
        assert (made + 1).tolist() == [2, 2]
    for name in (x.long().type(), torch.cuda.LongTensor):
        assert x.cpu().type(name).type() == "torch.cuda.LongTensor"
    assert x.type(torch.half).type() == "torch.cuda.HalfTensor"


@on_gpu
def test_a_gpu_draws_valid_numbers_that_follow_its_seed():
    def draw(**options):
        return torch.randint(1000, (8,), device="cuda", **options).tolist()

    torch.manual_seed(1)
    first, second = draw(), draw()
    torch.manual_seed(1)
    assert draw() == first != second
    assert all(0 <= step < 1000 for step in first)
    own = torch.Generator("cuda")
    assert draw(generator=own.manual_seed(5)) == draw(generator=own.manual_seed(5)) != draw(generator=own)
    assert sorted(torch.randperm(9, device="cuda").tolist()) == list(range(9))
    x = torch.ones(10_000, device="cuda", requires_grad=True)
    # Checkpointing fails if the mask keeps another number of rows the second time.
    kept = checkpoint(lambda x: x[torch.rand_like(x) < 0.15].exp(), x, use_reentrant=False)
    kept.sum().backward()
    assert abs(len(kept) - 1500) < 5 * (10_000 * 0.15 * 0.85) ** 0.5
    with pytest.warns(match="placeholder"):  # Weights stay unknown.
        nn.Linear(4, 4, device="cuda").weight.sum().item()


@pytest.mark.mem_simulate("cuda", assume="worst")
def test_samples_from_two_assumed_masks_do_not_overlap():
    first, second = (set(torch.randperm(2000, device="cuda")[:size].tolist()) for size in (128, 384))
    assert len(first | second) == 512


@on_gpu
@pytest.mark.mem_distributed(8)
def test_frozen_shards_may_stay_on_the_host():
    from torch.distributed.fsdp import fully_shard

    model = fully_shard(nn.Linear(64, 64, device="cuda").requires_grad_(False))
    model.load_state_dict({name: value.cpu() for name, value in model.state_dict().items()}, assign=True)
    assert model(torch.ones(2, 64, device="cuda")).is_cuda
    with pytest.raises(RuntimeError, match="device"):
        torch.ones(2) + torch.ones(2, device="cuda")


@pytest.mark.parametrize("optimizer", [torch.optim.SGD, torch.optim.SparseAdam, torch.optim.Adagrad])
def test_a_sparse_gradient_takes_what_it_takes_for_real(optimizer):
    def program():
        table = nn.Embedding(100_000, 64, sparse=True)
        stepper = optimizer(table.parameters())
        with Tracker() as tracker:
            for _ in range(2):
                table(torch.arange(512) % 100).square().sum().backward()
            stepper.step()
            held = tracker.current()
        gradient = table.weight.grad
        return (
            gradient.is_sparse,
            gradient.coalesce()._indices().tolist(),
            held["gradient"],
            held["optimizer"],
        )

    *real, real_gradient, real_state = program()
    with Simulation() as simulation:
        *simulated, gradient, state = program()
    assert (simulated, state, simulation.refusal) == (real, real_state, None)
    assert real_gradient <= gradient == 2 * 512 * (8 + 4 * 64)  # CUDA joins the two without merging rows.


def test_host_data_keeps_its_values_at_any_size():
    source = np.zeros(2**24 + 8, np.uint8)
    source[-3:] = 7
    with Simulation() as simulation:
        tokens = torch.from_numpy(source)
        assert (
            tokens[-4:].tolist()
            == tokens.clone()[-4:].tolist()
            == tokens[-4:].numpy().tolist()
            == [0, 7, 7, 7]
        )
        assert tokens[torch.tensor([0, -1])].tolist() == [0, 7]
        tokens[-1] = 9
        assert (tokens[-2:].tolist(), source[-1]) == ([7, 9], 7)
        read = torch.empty(4, dtype=torch.int32)
        io.BytesIO(np.arange(4, dtype=np.int32).tobytes()).readinto(read.numpy())
        assert (read + 1).tolist() == [1, 2, 3, 4]
    assert simulation.notes == ()


def legacy(data, file):
    torch.save(data, file, _use_new_zipfile_serialization=False)


def opened(path):
    return io.BytesIO(path.read_bytes())


FORMATS = {
    "zip": (torch.save, torch.load),
    "zip in memory": (torch.save, lambda path: torch.load(opened(path))),
    "zip with a function": (
        torch.save,
        lambda path: torch.load(path, map_location=lambda storage, _: storage),
    ),
    "legacy": (legacy, torch.load),
    "legacy in memory": (legacy, lambda path: torch.load(opened(path), weights_only=False)),
    "pickle": (
        lambda data, path: path.write_bytes(pickle.dumps(data)),
        lambda path: pickle.load(opened(path)),
    ),
    "safetensors": (safetensors.torch.save_file, safetensors.torch.load_file),
}


@pytest.mark.parametrize(("save", "load"), FORMATS.values(), ids=FORMATS)
def test_a_saved_data_set_is_known_but_saved_weights_are_not(tmp_path, save, load):
    data = {"lengths": torch.arange(10_000), "few": torch.tensor([3, 5]), "seconds": torch.arange(20_000) / 2}
    save({**data, "weight": torch.ones(200, 200)}, tmp_path / "data")
    with Simulation() as simulation, Tracker() as tracker:
        loaded = load(tmp_path / "data")
        assert tracker.current().total == 8 * 10_002 + 4 * 60_000
        assert len(torch.ones(loaded["lengths"][-1])) == loaded["lengths"].numpy().max() == 9999
        assert (loaded["few"].tolist(), len((loaded["seconds"] < 10).nonzero())) == ([3, 5], 20)
        model = nn.Linear(200, 200, bias=False)
        model.load_state_dict(loaded, strict=False)
        with pytest.raises(MemtrackError, match="has no data"):
            model.weight.nonzero()
    assert simulation.notes == ()


@pytest.mark.parametrize("save", [torch.save, legacy])
def test_integers_outlast_the_stream_that_they_came_from(tmp_path, save):
    save(torch.arange(10_000), buffer := io.BytesIO())
    (tmp_path / "data.gz").write_bytes(gzip.compress(buffer.getvalue()))
    with Simulation():
        with gzip.open(tmp_path / "data.gz") as file:
            lengths = torch.load(file)
        assert lengths[-2:].tolist() == [9998, 9999]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_saved_sparse_tensor_loads(tmp_path):
    torch.save(torch.eye(3).to_sparse(), tmp_path / "data")
    with Simulation():
        assert torch.load(tmp_path / "data")._indices().tolist() == [[0, 1, 2]] * 2


def test_the_legacy_format_keeps_shared_storages_and_can_be_read_on(tmp_path):
    whole = torch.arange(10_000)
    with open(tmp_path / "data", "wb") as file:
        legacy([whole[:2], whole[-2:], torch.empty(0)], file)
        legacy(torch.tensor(7), file)
    with Simulation(), Tracker() as tracker, open(tmp_path / "data", "rb") as file:
        parts = torch.load(file)
        assert ([part.tolist() for part in parts], tracker.current().total) == (
            [[0, 1], [9998, 9999], []],
            80_000,
        )
        assert torch.load(file).item() == 7


def test_logits_in_numpy_take_no_memory_and_are_counted():
    rows, length, words = 48, 1024, 128_256
    size = 4 * rows * length * words  # 23 GiB.
    with Simulation(), Tracker() as tracker:
        logits = (unknown(rows, length, 1) * unknown(words)).numpy()
        base = tracker.current().total
        both = np.concatenate([logits, logits])
        assert tracker.current().total - base == 2 * size
        del both
        assert size <= base == tracker.current().total < 1.001 * size
        shifted = logits[:, :-1].reshape(-1, words)
        scores = np.exp(shifted - shifted.max(-1, keepdims=True))
        scores /= scores.sum(-1, keepdims=True)
        assert tracker.current().total - base == size // length * (length - 1)
        assert scores[0, 0] == pytest.approx(1 / words)
        assert np.argmax(logits, -1).shape == np.argsort(logits)[..., -1].shape == (rows, length)
        assert logits[np.arange(rows) < 3].astype(np.float16).nbytes == size // rows * 3 // 2
        padded = np.full_like(logits, -100, shape=(rows, 2 * length, words))
        padded[:, :length] = np.where(logits > 0, logits, 0)
        assert (np.stack([logits] * 3).mean(), np.pad(logits, 1).shape) == (1, (50, 1026, words + 2))
        with pytest.raises(MemtrackError, match="has no data"):
            torch.from_numpy(logits)[0, 0].nonzero()


IDLE = [
    lambda chosen, expert: (chosen == expert).sum().item() == 0,
    lambda chosen, expert: (chosen == expert).sum() == 0,
    lambda chosen, expert: not (chosen == expert).any(),
    lambda chosen, expert: not nn.functional.one_hot(chosen.flatten(), 8).sum(0).tolist()[expert],
]


@pytest.mark.parametrize(
    "choose",
    [
        lambda s: s.argmax(1),
        lambda s: s.max(1).indices,
        lambda s: s.topk(1).indices,
        lambda s: s.argsort()[:, 0],
    ],
)
def test_a_router_with_one_choice_skips_no_expert(choose):
    with Simulation():
        for scores in (unknown(32, 8), unknown(8, 8).requires_grad_()):
            chosen = choose(scores)
            assert not any(idle(chosen, expert) for idle in IDLE for expert in range(8))


@pytest.mark.parametrize("line_search", [None, "strong_wolfe"])
def test_lbfgs_fills_its_history(line_search):
    with Simulation():
        model = nn.Linear(16, 16)
        optimizer = torch.optim.LBFGS(
            model.parameters(), history_size=5, max_iter=8, line_search_fn=line_search
        )

        def closure():
            optimizer.zero_grad()
            (loss := model(torch.ones(16)).square().sum()).backward()
            return loss

        optimizer.step(closure)
    assert len(optimizer.state[model.weight]["old_dirs"]) == 5
    assert optimizer.param_groups[0]["tolerance_change"] == 1e-9


def test_generated_tokens_decode_to_a_text_of_their_length():
    from tokenizers import Tokenizer, models
    from transformers import PreTrainedTokenizerFast

    words = Tokenizer(models.WordLevel({f"w{number}": number for number in range(10)}, "w0"))
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=words, bos_token="w1")
    with Simulation():
        texts = tokenizer.batch_decode(unknown(2, 7, 2000).argmax(-1), skip_special_tokens=True)
        assert tokenizer.decode(torch.tensor([3, 4])) == "w3 w4"
    assert [len(text.split()) for text in texts] == [7, 7]


def test_a_guessed_mask_selects_unless_that_would_drop_activations():
    with Simulation():
        hidden, tokens = unknown(8, 100, 4), unknown(8, 100, 2000).argmax(-1)
        ended, lengths = torch.isin(tokens, torch.tensor([1999])), torch.full((8,), 100)
        lengths[ended.any(1)] = ended.int().argmax(1)[ended.any(1)] + 1
        assert lengths.tolist() == [100] * 8
        assert len(hidden[tokens != -100]) == len(hidden[hidden.isfinite().all(-1)]) == 800
        assert len(hidden[hidden.isnan()]) == 0
        labels = torch.tensor([*tokens[0]]).masked_fill(torch.arange(100) < 30, -100)
        assert len(hidden[0][labels != -100]) == 70
        for drops_rows in (lambda: hidden[ended], ended.nonzero, lambda: tokens[(hidden > 3).any(-1)]):
            with pytest.raises(MemtrackError, match="assume="):
                drops_rows()


def test_a_round_trip_through_numpy_counts_once():
    with Simulation(), Tracker() as t:
        tensor = torch.ones(256)
        for _ in range(3):
            tensor = torch.from_numpy(tensor.numpy())
        assert t.current().total == 256 * 4


def test_many_integers_on_the_host_are_known():
    count = 2**24 + 1
    with Simulation():
        tokens = torch.zeros(count, dtype=torch.uint8)
        tokens[:100] = 3
        assert int(tokens[:200].sum()) == 300
        assert int(torch.randperm(count, dtype=torch.int32).max()) == count - 1


class Shards(torch.utils.data.IterableDataset):
    def __iter__(self):
        seed = torch.utils.data.get_worker_info().seed % 1000
        return (torch.utils.data.default_collate([row, row + seed]) for row in self.rows)


def open_rows(worker_id):
    torch.manual_seed(123)
    torch.set_grad_enabled(False)
    torch.utils.data.get_worker_info().dataset.rows = torch.arange(5)[worker_id::2]


def test_a_loaders_workers_give_the_batches_of_real_ones_and_leave_no_trace():
    def program():
        torch.manual_seed(0)
        loader = torch.utils.data.DataLoader(Shards(), 2, num_workers=2, worker_init_fn=open_rows)
        batches = [(batch.tolist(), torch.utils.data.get_worker_info()) for _ in range(2) for batch in loader]
        return batches, vars(loader.dataset), torch.is_grad_enabled(), torch.randperm(9).tolist()

    real = program()
    with Simulation():
        assert program() == real


def test_a_count_can_be_printed_with_a_percent_sign():
    with Simulation() as simulation:
        count = (unknown(8) > 0).sum()
        assert "%d of %3d" % (count.item() * 0, count * 0) == "0 of   0"  # noqa: UP031
        assert simulation.refusal is None
        with pytest.raises(MemtrackError, match="has no data"):
            int(count.item())


def test_a_guessed_label_picks_one_item_and_sets_no_size():
    with Simulation() as simulation:
        label, confusion = (unknown(8) > 0).sum().item() * 0, np.zeros((3, 3))
        confusion[label, 2] += 1
        assert (confusion.sum(), ["cat", "dog"][label], simulation.refusal) == (1, "cat", None)
        with pytest.raises(MemtrackError, match="has no data"):
            ["cat", "dog"][:label]
        rows = slice(0, label)
        with pytest.raises(MemtrackError, match="has no data"):
            confusion[1, rows]


@pytest.mark.parametrize(
    "probe",
    [
        torch.nonzero,
        torch.unique,
        torch.repeat_interleave,
        torch.Tensor.item,
        lambda tensor: tensor.tolist(),
        bool,
        int,
    ],
)
def test_a_meta_tensor_fails_as_in_a_real_run(probe):
    def error():
        with pytest.raises(Exception) as raised:
            probe(torch.ones(1, dtype=torch.long, device="meta") + 1)
        return raised.type

    real = error()
    with Simulation() as simulation:
        assert (error(), simulation.refusal) == (real, None)


def test_a_bag_of_embeddings_has_a_sparse_gradient():
    def gradient():
        bag = nn.EmbeddingBag(100, 8, sparse=True)
        bag(torch.tensor([1, 2, 2, 7, 9]), torch.tensor([0, 3])).sum().backward()
        return bag.weight.grad._indices().tolist(), bag.weight.grad._values().shape

    real = gradient()
    with Simulation():
        assert gradient() == real


@on_gpu
@pytest.mark.filterwarnings("ignore")
def test_a_trained_model_can_be_traced_and_exported(tmp_path):
    model, x = nn.Conv2d(3, 8, 3).cuda(), torch.ones(1, 3, 8, 8, device="cuda")
    traced = torch.jit.trace(model, x)
    assert traced(x.repeat(5, 1, 1, 1)).shape == (5, 8, 6, 6)
    scripted = torch.jit.CompilationUnit("def moved(x):\n    return torch.ones([4]).to(x.device)\n")
    assert scripted.moved(x).is_cuda
    torch.export.save(torch.export.export(model, (x,)), tmp_path / "model.pt2")
    assert (tmp_path / "model.pt2").read_bytes() == b""


@pytest.mark.filterwarnings("ignore")
def test_an_exported_program_loads(tmp_path):
    torch.export.save(torch.export.export(nn.Linear(4, 2), (torch.ones(3, 4),)), tmp_path / "model.pt2")
    with Simulation():
        assert torch.export.load(tmp_path / "model.pt2").module()(torch.ones(3, 4)).shape == (3, 2)
        with pytest.raises(MemtrackError, match=r"quantized.* cannot be simulated"):
            torch.ao.quantization.quantize_dynamic(nn.Sequential(nn.Linear(4, 4)))


@on_gpu
def test_a_program_can_mark_a_profile_and_read_the_cards_sensors():
    with torch.cuda.profiler.profile():
        torch.ones(1, device="cuda")
        assert torch.cuda.utilization() == torch.cuda.get_device_properties(0).pci_bus_id == 0
