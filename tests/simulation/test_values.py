"""What code sees when it reads a simulated tensor."""

import contextlib
import inspect
import json
import math
import runpy
import warnings

import numpy as np
import pytest
import torch
import transformers
import yaml

from pytest_memtrack.errors import MemtrackError, MemtrackWarning
from pytest_memtrack.simulation.session import Simulation

quiet = pytest.mark.filterwarnings("ignore::pytest_memtrack.errors.MemtrackWarning")


def unknown(*shape):
    """As a model's output is."""
    return torch.nn.Parameter(torch.randn(*shape)).detach()


def test_logging_a_loss_warns_once_at_its_line():
    with Simulation(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        loss = unknown(5000).mean()
        line, first = inspect.currentframe().f_lineno, loss.item()
        assert (first, float(loss), f"{loss:.2f}", loss.tolist(), loss.numpy()) == (
            1.0,
            1.0,
            "1.00",
            1.0,
            1.0,
        )
    assert [(w.category, w.filename, w.lineno) for w in caught] == [(MemtrackWarning, __file__, line)]


@pytest.mark.filterwarnings("error")
def test_what_is_built_from_constants_is_true():
    def read():
        positions = torch.arange(12).view(3, 4)
        positions[1].mul_(10)
        step = torch.zeros(())
        step += 1
        mask = positions % 8 == 0
        rates = [rate.item() for rate in torch.linspace(0, 0.3, 4)]
        return positions.mT.tolist(), step.item(), bool(mask.all()), unknown(3, 4)[mask].shape, rates

    real = read()
    with Simulation():
        assert read() == real


def test_data_that_is_written_over_a_constant_makes_it_unknown():
    with Simulation(), pytest.warns(MemtrackWarning):
        total = torch.zeros(4)
        total[1:].add_(unknown(3))
        total.tolist()


@quiet
def test_the_usual_sanity_checks_pass():
    with Simulation():
        x = unknown(2000, 2000)
        assert torch.isfinite(x).all()
        assert not x.isnan().any()
        assert (x.sum() > 0) and x.sum() != 0
        assert torch.allclose(x, x + 0)
        torch.nn.init.trunc_normal_(x, std=0.02, a=-0.04, b=0.04)
        assert torch.distributions.Categorical(logits=x).sample().shape == (2000,)


@quiet
def test_a_count_can_be_logged_and_can_pick_an_element():
    with Simulation():
        scores = unknown(8, 2000)
        correct = 0
        correct += (scores.argmax(1) == torch.arange(8)).sum().item()
        assert f"{correct} of 8, {100 * correct / 8:.0f}%" == "0 of 8, 0%"
        assert (scores / correct).shape == (8, 2000)
        assert scores[scores.argmax()].shape == scores[correct].shape == (2000,)


@quiet
def test_a_loop_can_ask_whether_generation_has_ended():
    with Simulation():
        tokens = unknown(4, 2000).argmax(1)
        assert not (tokens == 2).all()
        assert not (tokens[:1] == 2).any()


IDLE = {
    "item": lambda chosen, expert: (chosen == expert).sum().item() == 0,
    "any": lambda chosen, expert: not (chosen == expert).any().item(),
    "float": lambda chosen, expert: (chosen == expert).float().mean() == 0,
    "one_hot": lambda chosen, expert: not torch.nn.functional.one_hot(chosen, 8).sum((0, 1)).tolist()[expert],
    "in": lambda chosen, expert: expert not in chosen,
    "offset": lambda chosen, expert: (chosen - 4 != expert - 4).all(),
}


@quiet
@pytest.mark.parametrize("idle", IDLE)
@pytest.mark.parametrize("choose", [lambda s: s.topk(2).indices, lambda s: s.softmax(1).multinomial(2)])
def test_a_guess_skips_no_expert_and_sizes_none(choose, idle):
    with Simulation():
        tokens, chosen = unknown(48, 4), choose(unknown(48, 8))
        assert not [expert for expert in range(8) if IDLE[idle](chosen, expert)]
        with pytest.raises(MemtrackError, match="assume="):
            tokens[(chosen == 0).any(1)]
        with pytest.raises(MemtrackError, match="assume="):
            tokens[: (chosen == 0).sum().item()]


@quiet
def test_guessed_predictions_do_not_score_perfectly():
    with Simulation():
        assert not (unknown(40, 10).argmax(1) == torch.arange(40) % 10).any()


@quiet
@pytest.mark.parametrize(
    "choose", [lambda s: s.argmax(1), lambda s: s.topk(1).indices, lambda s: s.multinomial(1)]
)
def test_no_token_of_a_small_vocabulary_ends_generation(choose):
    with Simulation():
        tokens = choose(unknown(64, 33))
        assert not torch.isin(tokens, torch.tensor([2])).any()
        assert (tokens == 2).sum().item() == 0


@quiet
@pytest.mark.parametrize("indent", [None, 2])
def test_a_count_can_be_written_as_json(indent):
    with Simulation():
        count = (unknown(8) > 0).sum().item()
        assert json.loads(json.dumps({"n": [count]}, indent=indent)) == {"n": [8]}


def test_an_array_shares_a_known_tensors_values():
    with Simulation():
        lengths = torch.zeros(4, dtype=torch.long)
        lengths.numpy()[:] = 5
        assert lengths.sum().item() == 20


def test_a_shuffling_loader_gives_every_sample():
    with Simulation():
        dataset = torch.utils.data.TensorDataset(torch.arange(10))
        loader = torch.utils.data.DataLoader(dataset, 4, shuffle=True, num_workers=1)
        assert sorted(torch.cat([batch for (batch,) in loader]).tolist()) == list(range(10))


@quiet
@pytest.mark.parametrize(
    "depends_on_data",
    [
        lambda x, count: x[x > 0],
        lambda x, count: x.nonzero(),
        lambda x, count: x.long().unique(),
        lambda x, count: x.repeat_interleave(x.long()),
        lambda x, count: x.to_sparse(),
        lambda x, count: torch.zeros(count),
        lambda x, count: torch.zeros(int(count)),
        lambda x, count: torch.zeros(2, count.item() + 1),
        lambda x, count: torch.arange(count.item()),
        lambda x, count: x[: count.item()],
        lambda x, count: x.split(x.long().tolist()),
        lambda x, count: [x] * count.item(),
        lambda x, count: range(count.item()),
        lambda x, count: bool((x.topk(2).indices == 3).any()),
        lambda x, count: bool((x.view(5, 2).argmax(1) == 1).sum() > 0),
    ],
)
def test_a_shape_that_depends_on_data_names_its_line(depends_on_data):
    with Simulation(), pytest.raises(MemtrackError, match="has no data") as caught:
        x = unknown(10)
        depends_on_data(x, (x > 0).sum())
    line = depends_on_data.__code__.co_firstlineno
    assert f"test_values.py:{line}: {inspect.getsource(depends_on_data).strip()}" in str(caught.value)


def test_an_op_with_no_fake_version_says_how_to_add_one():
    library = torch.library.Library("memtrack_tests", "FRAGMENT")
    library.define("opaque(Tensor x) -> Tensor")
    library.impl("opaque", lambda x: x.clone(), "CPU")
    with Simulation(), pytest.raises(MemtrackError, match=r"(?s)opaque.*test_values\.py.*register_fake"):
        torch.ops.memtrack_tests.opaque(unknown(3))


@pytest.mark.parametrize("key", ["CPU", "CompositeExplicitAutograd"])
def test_such_an_op_runs_for_real_on_known_data(key):
    """As an image decoder does."""

    def decode(x):
        if x.is_meta:
            raise RuntimeError("Expected a CPU tensor")
        return torch.full((int(x[-1]),), 7)

    library = torch.library.Library(f"decoders_{key}", "FRAGMENT")
    library.define("read(int size) -> Tensor")
    library.impl("read", torch.arange, "CompositeExplicitAutograd")
    library.define("decode(Tensor x) -> Tensor")
    library.impl("decode", decode, key)
    ops = getattr(torch.ops, f"decoders_{key}")
    with Simulation():
        assert ops.decode(ops.read(4)).tolist() == [7] * 3
        with pytest.raises(MemtrackError, match="register_fake"):
            ops.decode(unknown(3))


@quiet
def test_a_confusion_matrix_has_the_length_that_it_asks_for():
    with Simulation():
        pairs = torch.arange(6) * 10 + unknown(6, 10).argmax(1)
        assert pairs.bincount(minlength=100).reshape(10, 10).dtype is torch.long
        assert pairs.bincount(unknown(6), 100).dtype is torch.float
        assert pairs.bincount(minlength=4).numpy().sum() == 6
        with pytest.raises(MemtrackError, match="assume="):
            unknown(64, 8).topk(2).indices.flatten().bincount(minlength=8)
        with pytest.raises(MemtrackError, match="has no data"):
            pairs.bincount()


def same_as_real(program):
    torch.manual_seed(0)
    real = program()
    with Simulation() as simulation:
        torch.manual_seed(0)
        assert program() == real
    assert simulation.notes == ()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.long, torch.bfloat16, torch.float64])
def test_what_is_known_is_bounded_by_elements_and_further_for_integers_on_the_host(dtype):
    with Simulation():
        assert torch.zeros(2**24 + (not dtype.is_floating_point), dtype=dtype)[-1].item() == 0
        with pytest.warns(MemtrackWarning):
            torch.zeros(2 ** (24 if dtype.is_floating_point else 28) + 1, dtype=dtype)[-1].item()


@pytest.mark.filterwarnings("error")
def test_a_value_is_what_it_was_when_the_op_ran():
    def program():
        counts = torch.zeros(6)
        before = counts + 1
        for at in range(6):
            counts[at] = at
        shifted = torch.empty(6)
        shifted[:1], shifted[1:] = 9, counts[:-1]
        counts[1:] = counts[:-1].clone()
        array = counts.numpy()
        doubled = counts * 2
        array[0] = 7
        counts += 1
        torch.add(counts, 1, out=(out := torch.empty(6)))
        scalars = torch.tensor([torch.arange(3).max()] * 2)
        assert len(torch.tensor_split(counts, scalars)) == len(counts.tensor_split(scalars)) == 3
        assert torch.complex(counts, counts).conj().imag[0] == -8
        return [each.tolist() for each in (counts, before, shifted, doubled, array, out, scalars)]

    same_as_real(program)


@pytest.mark.filterwarnings("error")
def test_a_long_chain_of_updates_stays_known():
    with Simulation():
        step = torch.zeros(())
        for _ in range(2500):
            step += 1
        assert step.item() == 2500


@pytest.mark.filterwarnings("error")
def test_the_host_draws_what_a_real_run_draws():
    def program():
        model = torch.nn.Sequential(torch.nn.Embedding(2**14 + 1, 2**10), torch.nn.Linear(2**10, 30))
        torch.nn.init.trunc_normal_(model[1].weight, a=-0.5, b=0.5)
        ids = torch.randint(5, 30, (8,))
        hidden = torch.nn.functional.dropout(model(ids), 0.1)
        skipped = [bool(torch.rand([]) < 0.5) for _ in range(12)]
        state = torch.get_rng_state()
        first = torch.randn(20, dtype=torch.float64)
        torch.set_rng_state(state)
        again = torch.randn(20, dtype=torch.float64)
        own = torch.Generator().manual_seed(3)
        drawn = [
            *(ids[ids > 9], first, again, torch.randperm(9, generator=own), torch.rand(3, generator=own)),
            *(torch.poisson(torch.full((4,), 30.0), own), torch.rand_like(hidden).half()),
            torch.multinomial(torch.arange(9.0), 3),
            torch.distributions.Beta(0.3, 2.0).sample(),
        ]
        torch.manual_seed(0)
        return skipped, [each.tolist() for each in drawn], torch.rand(2).tolist(), torch.initial_seed()

    same_as_real(program)


def test_draws_after_too_many_to_follow_are_noted_until_the_next_seed():
    torch.manual_seed(1)
    real = torch.rand(()).item()
    with Simulation() as simulation:
        torch.nn.Linear(2**16, 2**16)
        line, drawn = inspect.currentframe().f_lineno, [torch.rand(()).item() for _ in range(2)]
        assert 0 <= min(drawn) < max(drawn) < 1
        torch.manual_seed(1)
        assert torch.rand(()).item() == real
    (note,) = simulation.notes
    assert f"test_values.py:{line} are not those of a real run" in note


@quiet
@pytest.mark.parametrize("size", [4096, 2**25])
def test_no_check_finds_an_overflow(size):
    with Simulation():
        gradient, count, flag = unknown(size), torch.zeros(1), torch.zeros(1, dtype=torch.bool)
        count += ~(gradient.amax().isfinite() & gradient.amin().isfinite())
        flag |= gradient.isnan().any()
        assert not count.bool().byte()[0].item()
        assert not flag
        assert not gradient.isinf().float().sum() > 0
        assert not torch.tensor([gradient.isnan().sum()]).any()
        assert math.isfinite(gradient.norm().item())


@quiet
@pytest.mark.parametrize(
    ("code", "listed"),
    [
        (lambda loss: 1 if loss > 3 else 2, True),
        (lambda loss: 1 if loss.item() / 2 > 3 else 2, True),
        (lambda loss: 1 if loss.isnan().item() else 2, True),
        (lambda loss: torch.zeros(int(loss.item() * 8)), True),
        (lambda loss: torch.zeros(math.ceil(loss.item())), True),
        (lambda loss: 1 if (loss > 0).sum().item() else 2, True),
        (lambda loss: 1 if torch.tensor([loss]) > 3 else 2, True),
        (lambda loss: json.dumps({"loss": round(loss.item() / 2, 4)}) + f"{loss:.2f}", False),
        (lambda loss: yaml.safe_dump([loss.item(), loss.long().item()]), False),
        (lambda loss: 1 if torch.ones(()) > 3 else 2, False),
    ],
)
def test_the_report_lists_each_line_where_a_guess_chose(code, listed):
    with Simulation() as simulation:
        code(unknown(9).mean())
    where = f"test_values.py:{code.__code__.co_firstlineno}."
    assert ["chose a branch or a size" in note and note.endswith(where) for note in simulation.notes] == [
        True
    ] * listed


LIBRARY = """
def log(loss):
    broken = loss.isnan() | loss.isinf()
    if broken or not loss.isfinite().all().item(): pass
    if loss > 3: pass  # isnan(loss)
    if broken | (loss > 3): pass
    return loss.item(), loss.numpy()
"""


@pytest.mark.filterwarnings("error")
def test_a_library_may_log_a_loss_and_check_its_health_without_a_word(tmp_path):
    (library := tmp_path / "site-packages" / "trainer.py").parent.mkdir()
    library.write_text(LIBRARY)
    with Simulation() as simulation:
        runpy.run_path(str(library))["log"](unknown(9).mean())
    (note,) = simulation.notes
    assert "a branch or a size at trainer.py:5, trainer.py:6 (called from " in note


@quiet
@pytest.mark.parametrize(
    "refused",
    [lambda x, count: x[x > 0], lambda x, count: range(count), lambda x, count: torch.zeros(count.item())],
)
def test_the_first_refusal_counts_although_the_program_catches_it(refused):
    with Simulation() as simulation:
        x = unknown(10)
        for attempt in (refused, lambda x, count: x.nonzero()):
            with contextlib.suppress(Exception):
                attempt(x, (x > 0).sum())
    assert f"test_values.py:{refused.__code__.co_firstlineno}: " in simulation.refusal
    assert "nonzero" not in simulation.refusal


@quiet
def test_real_errors_and_questions_that_c_code_asks_are_no_refusals():
    with Simulation() as simulation:
        x = unknown(10)
        count = (x > 0).sum()
        with pytest.raises(RuntimeError):
            x + unknown(3)
        x / count.item(), x[count], torch.tensor([count, count]), x * count, np.mean([count.item()])
        with pytest.raises(IndexError):  # NumPy asks for an index, and drops the answer.
            np.ones(3)[count.item()]
    assert simulation.refusal is None


@pytest.mark.parametrize("master_copy", [False, True])
@pytest.mark.parametrize("steps", [False, True])
def test_an_optimizer_that_never_applies_its_gradients_is_reported(master_copy, steps):
    with Simulation() as simulation:
        model, unused = torch.nn.Linear(4, 4), torch.nn.Linear(4, 4)
        weights = [model.weight.detach().clone().requires_grad_()] if master_copy else model.parameters()
        line, optimizer = inspect.currentframe().f_lineno, torch.optim.Adam(weights)
        idle = torch.optim.SGD(unused.parameters())
        model(torch.ones(4)).sum().backward()
        if steps:
            optimizer.step()
        model.zero_grad()
        idle.zero_grad()
    expected = f"test_values.py:{line} had gradients to apply but never stepped"
    assert [expected in note for note in simulation.notes] == [True] * (not steps)


@quiet
def test_weights_that_are_trained_differ():
    """As Lightning's fine-tuning callbacks ask, before they add a layer that they have unfrozen."""
    with Simulation():
        first, second = (torch.nn.Linear(4, 4).weight for _ in range(2))
        assert torch.equal(first, second)
        _optimizer = torch.optim.SGD([first])
        torch.utils.swap_tensors(first, torch.nn.Parameter(first.detach()))  # As FSDP's offloading does.
        assert [torch.equal(each, first) for each in (first, first.data, second)] == [True, True, False]


def test_a_wrapper_that_steps_through_another_optimizer_is_not_idle():
    with Simulation() as simulation:
        model = torch.nn.Linear(4, 4)
        wrapper = torch.optim.Optimizer(model.parameters(), {})
        later = torch.optim.Adam(model.parameters())
        model(torch.ones(4)).sum().backward()
        torch.optim.SGD(wrapper.param_groups).step()
    assert [note.split()[1] for note in simulation.notes] == [type(later).__name__]


@quiet
def test_a_count_of_correct_predictions_can_be_an_int_but_no_other_count():
    with Simulation() as simulation:
        predicted, labels = unknown(6, 5000).argmax(1), torch.arange(6)
        assert int((predicted[labels < 4] == labels[:4]).sum()) == 0
        assert "chose a branch or a size" in simulation.notes[0] and simulation.refusal is None
        correct, routed = 0, unknown(64, 8).topk(2).indices
        for _ in range(2):
            correct += (predicted == labels).sum()
        assert int(correct) == 0
        correct += (unknown(6) > 0).sum()
        for count in (correct, (predicted > labels).sum(), (routed == torch.full_like(routed, 3)).sum()):
            with pytest.raises(MemtrackError, match="takes a size"):
                int(count)


@quiet
@pytest.mark.parametrize("limit", [0.5, 5])
def test_a_guess_that_skips_every_step_is_refused(limit):
    with Simulation() as simulation:
        model = torch.nn.Linear(4, 4)
        optimizer = torch.optim.Adam(model.parameters())
        model(torch.ones(4)).square().sum().backward()
        if torch.nn.utils.clip_grad_norm_(model.parameters(), 1) < limit:
            optimizer.step()
    assert ("may have skipped the step" in (simulation.refusal or "")) == (limit < 1)


def test_the_table_of_ctc_loss_follows_the_longest_target():
    with Simulation():
        scores = unknown(50, 4, 9).requires_grad_()
        lengths = torch.full((4,), 50), torch.tensor([3, 10, 7, 5])
        saved = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.shape) or t, lambda t: t):
            torch.nn.functional.ctc_loss(scores, torch.ones(25, dtype=torch.long), *lengths).backward()
    assert (4, 50, 2 * 10 + 1) in saved


@pytest.mark.filterwarnings("error::pytest_memtrack.errors.MemtrackWarning", "ignore::FutureWarning")
@pytest.mark.mem_simulate
@pytest.mark.mem_distributed(4, rank=1)
def test_values_pass_through_collectives_as_if_every_rank_held_the_same():
    import torch.distributed as dist
    import torch.distributed._functional_collectives as functional

    world, own = dist.group.WORLD, torch.arange(8)
    assert functional.all_reduce(torch.tensor(10), "sum", world).item() == 40
    assert functional.all_reduce(torch.tensor(0.5), "avg", world).item() == 0.5
    assert functional.all_gather_tensor(own[:2], 0, world).tolist() == [0, 1] * 4
    assert functional.reduce_scatter_tensor(own, "sum", 0, world).tolist() == [8, 12]
    assert functional.all_to_all_single(own, None, None, world).tolist() == [2, 3] * 4
    assert functional.all_to_all_single(own, [3] * 4, [1, 3, 2, 2], world).tolist() == [1, 2, 3] * 4
    total, most, received = own.clone(), own.clone(), own.clone()
    dist.all_reduce(total)
    dist.all_reduce(most, dist.ReduceOp.MAX)
    dist.all_gather(parts := [torch.empty_like(own) for _ in range(4)], own)
    dist.all_to_all_single(received, own)
    assert (total[-1], most[-1], parts[3][-1], received.tolist()) == (28, 7, 7, [2, 3] * 4)
    with pytest.warns(MemtrackWarning):
        count = functional.all_reduce(unknown(9).long().sum(), "sum", world).item()
    assert type(count) is not int  # It is a placeholder, which cannot become a size.


def layer_drop():
    config = transformers.Wav2Vec2Config(
        **{"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 8},
        **{"conv_dim": (8, 8), "conv_stride": (5, 4), "conv_kernel": (10, 4), "layerdrop": 0.5},
    )
    return transformers.Wav2Vec2ForCTC(config), torch.randn(2, 4000), torch.randint(1, 30, (2, 9))


def longformer():
    config = transformers.LongformerConfig(
        **{"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 2},
        **{"vocab_size": 50, "attention_window": 32, "max_position_embeddings": 1030},
    )
    ids = torch.randint(5, 50, (2, 1024))
    return transformers.LongformerForMaskedLM(config), ids, ids


@pytest.mark.parametrize("build", [layer_drop, longformer])
def test_a_model_takes_the_branches_that_it_takes_for_real(build):
    def program():
        transformers.set_seed(0)
        model, inputs, labels = build()
        for _ in range(2):
            model(inputs, labels=labels).loss.backward()
        return [name for name, weight in model.named_parameters() if weight.grad is None]

    assert program()  # Some layers are skipped.
    same_as_real(program)
