"""Small jobs whose peak comes late. Run one as `jobs.py NAME`. They have few ops, but large tensors."""

import collections
import contextlib
import dataclasses
import functools
import gc
import itertools
import random
import sys
import tempfile
import types

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

WIDTH, WORDS, STEPS = 1024, 8192, 30
MiB = 2**20
SKIPS, RUNS_IN_FULL = {}, {}


def skips(job):
    return SKIPS.setdefault(job.__name__, job)


def runs_in_full(job):
    return RUNS_IN_FULL.setdefault(job.__name__, job)


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x):
        return x + self.down(F.gelu(self.up(x)))


class Net(nn.Module):
    def __init__(self, width=WIDTH, checkpointed=False):
        super().__init__()
        self.embed, self.head = nn.Embedding(WORDS, width), nn.Linear(width, WORDS)
        self.blocks = nn.ModuleList([Block(width), Block(width)])
        self.checkpointed = checkpointed

    def forward(self, tokens):
        x = self.embed(tokens)
        for block in self.blocks:
            x = checkpoint(block, x, use_reentrant=False) if self.checkpointed else block(x)
        return self.head(x)


def setup(model=None, kind=torch.optim.AdamW, **options):
    model = (model or Net()).cuda()
    return model, kind(model.parameters(), lr=0.1, **options)


def batch(length=512, rows=8):
    return torch.ones(rows, length, dtype=torch.long, device="cuda")


def loss_of(model, tokens):
    return F.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())


def update(optimizer):
    optimizer.step()
    optimizer.zero_grad()


def step(model, optimizer, tokens):
    loss = loss_of(model, tokens)
    loss.backward()
    update(optimizer)
    return loss


def spare(mib):
    return torch.empty(mib * MiB, dtype=torch.uint8, device="cuda")


def lengths(count=STEPS, seed=0):
    draw = random.Random(seed)
    return [draw.randint(64, 512) for _ in range(count)]


@skips
def long_batch():
    model, optimizer = setup()
    for number, length in enumerate(lengths(40)):
        step(model, optimizer, batch(2048 if number == 33 else length))


class Mean(nn.Module):
    """As in torchmetrics, its hash changes with its state."""

    total = 0

    def forward(self, loss):
        self.total = self.total + loss.detach()

    def __hash__(self):
        return hash(id(self.total))


@skips
def a_metric():
    (model, optimizer), mean = setup(), Mean()
    for number in range(16):
        mean(step(model, optimizer, batch(rows=16 if number == 13 else 8)))


@skips
def lazy_layers():
    net = Net()
    net.head = nn.Sequential(nn.LazyBatchNorm1d(), nn.LazyLinear(WORDS))
    model, optimizer = setup(net)
    for number in range(16):
        step(model, optimizer, batch(rows=16 if number == 13 else 8))


@skips
def evaluation_beside_gradients():
    model, optimizer = setup()
    for number in range(STEPS):
        optimizer.zero_grad()
        loss_of(model, batch()).backward()
        optimizer.step()
        if number == 20:
            with torch.no_grad():
                for _ in range(8):
                    loss_of(model.eval(), batch(rows=64))
            model.train()


@skips
def evaluation_keeps_logits():
    model, optimizer = setup()
    for _ in range(15):
        step(model, optimizer, batch())
    with torch.inference_mode():
        torch.cat([model.eval()(batch()) for _ in range(12)])


@skips
def save_copies_state():
    model, optimizer = setup()
    for number in range(STEPS):
        optimizer.zero_grad()
        loss_of(model, batch(64)).backward()
        optimizer.step()
        if number == 25:
            copies = [{name: t.clone() for name, t in model.state_dict().items()} for _ in range(4)]
            with tempfile.TemporaryFile() as file:
                torch.save(copies[0], file)


@skips
def unfreezing():
    model, optimizer = setup()
    model.blocks.requires_grad_(False), model.embed.requires_grad_(False)
    for number in range(STEPS):
        if number == 20:
            model.requires_grad_(True)
        step(model, optimizer, batch())


@skips
def second_model():
    for width in (WIDTH, 2 * WIDTH):
        model, optimizer = setup(Net(width))
        for _ in range(12):
            step(model, optimizer, batch())


@skips
def scaler_and_clipping():
    model, optimizer = setup()
    scaler = torch.amp.GradScaler()
    for number in range(STEPS):
        with torch.autocast("cuda", torch.float16):
            loss = loss_of(model, batch(1500 if number == 24 else 512))
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()


@skips
def accumulation():
    model, optimizer = setup()
    for number, length in enumerate(lengths(48)):
        loss_of(model, batch(1024 if number == 42 else length)).backward()
        if number % 8 == 7:
            update(optimizer)


@skips
def late_penalty_on_a_weight():
    """Autograd adds to a skipped pass's gradient, with no call of the model."""
    model, optimizer = setup()
    for index in range(STEPS):
        loss_of(model, batch()).backward()
        if index == 20:
            model.head.weight.square().sum().backward()
            assert torch._C.TensorBase.grad.__get__(model.head.weight) is model.head.weight.grad
            spare(1024)
        update(optimizer)


@skips
def penalty_before_the_call():
    model, optimizer = setup()
    for _ in range(STEPS):
        penalty = model.embed.weight.sum() + model.head.weight.sum()
        (penalty + loss_of(model, batch(16))).backward()
        update(optimizer)


@skips
def model_dropped_with_its_gradients():
    model = Net().cuda()
    for _ in range(STEPS):
        model.zero_grad()
        loss_of(model, batch()).backward()
    del model
    spare(1024)


def leave_gradients(model, optimizer):
    for _ in range(STEPS // 2):
        model.zero_grad()
        loss_of(model, batch()).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()


@skips
def model_dropped_in_a_cycle_or_with_a_class_of_its_own():
    model = Net()
    nn.utils.parametrizations.weight_norm(model.head)
    model, optimizer = setup(model)
    model.embed.weight.owner = model
    leave_gradients(model, optimizer)
    del model, optimizer
    gc.collect()
    gc.collect()
    spare(1024)


@skips
def head_replaced_before_its_gradients_are_dropped():
    other = nn.Linear(WIDTH, WORDS).cuda()
    model, optimizer = setup()
    leave_gradients(model, optimizer)
    old, model.head = model.head, other
    model.zero_grad()
    assert old.weight.grad is not None and model.embed.weight.grad is None
    spare(1024)


@skips
def another_gradient_clipped_and_the_weights_offloaded():
    model, optimizer = setup()
    leave_gradients(model, optimizer)
    other = torch.zeros(4, requires_grad=True)
    (other * 100).sum().backward()
    assert nn.utils.clip_grad_norm_([other], 1.0).item() == 200
    for parameter in model.parameters():
        parameter.data = parameter.data.cpu()
        parameter.grad.data = parameter.grad.data.cpu()
    spare(1024)


@skips
def gradients_zeroed_in_place():
    model, optimizer = setup(kind=torch.optim.SGD, momentum=0.9)
    for number in range(STEPS):
        loss_of(model, batch(900 if number == 22 else 512)).backward()
        optimizer.step()
        optimizer.zero_grad(set_to_none=False)


@skips
def spike_before_backward():
    model, optimizer = setup()
    for number in range(STEPS):
        loss = loss_of(model, batch())
        if number == 19:
            spare(2000)
        loss.backward()
        update(optimizer)


@skips
def held_through_backward():
    model, optimizer = setup()
    for number in range(STEPS):
        loss = loss_of(model, batch())
        held = spare(100 if number == 19 else 1)
        loss.backward()
        del held
        update(optimizer)


@skips
def late_teacher():
    (model, optimizer), teacher = setup(), Net(2 * WIDTH).cuda().requires_grad_(False)
    for number in range(STEPS):
        tokens = batch()
        logits = model(tokens)
        loss = F.mse_loss(logits, teacher(tokens)) if number >= 18 else logits.mean()
        loss.backward()
        update(optimizer)


@skips
def two_passes_in_a_step():
    model, optimizer = setup()
    for number in range(STEPS):
        one, other = [(512, 128), (128, 512), (400, 400)][2 if number == 26 else number % 2]
        (loss_of(model, batch(one)) - loss_of(model, batch(other))).backward()
        update(optimizer)


@skips
def adversarial():
    (maker, for_maker), (critic, for_critic) = (
        setup(nn.Sequential(Block(WIDTH), Block(WIDTH), Block(WIDTH))) for _ in range(2)
    )
    for number in range(20):
        made = maker(torch.randn(16 if number == 17 else 8, 512, WIDTH, device="cuda"))
        for_critic.zero_grad()
        (critic(made.detach()).mean() - critic(torch.ones_like(made)).mean()).backward()
        for_critic.step()
        for_maker.zero_grad()
        critic(made).mean().backward()
        for_maker.step()


@skips
def hand_written_update():
    model = Net(checkpointed=True).cuda()
    average = None
    for number in range(STEPS):
        loss_of(model, batch(128)).backward()
        with torch.no_grad():
            if number == 21:
                average = [p.grad.double() for p in model.parameters()]
            for parameter in model.parameters():
                parameter -= 0.1 * parameter.grad
                parameter.grad = None
    return average


@skips
def kept_losses():
    model, optimizer = setup()
    return [step(model, optimizer, batch()).detach() for _ in range(60)]


@skips
def slow_growth():
    model, optimizer = setup()
    return [(step(model, optimizer, batch()).item(), spare(1)) for _ in range(60)]


@skips
def graphs_kept_for_one_backward():
    model, optimizer = setup()
    for number in range(20):
        sum(loss_of(model, batch(256)) for _ in range(5 if number == 16 else 1)).backward()
        update(optimizer)


@skips
def kept_gradients():
    model, optimizer = setup()
    kept = []
    for number in range(STEPS):
        loss_of(model, batch()).backward()
        kept += [model.head.weight.grad] * (number > 14)
        update(optimizer)


class Pooled(Net):
    def forward(self, tokens):
        return super().forward(tokens)[:, 0]


@skips
def kept_views():
    """Each row that is kept holds the whole tensor that it is a view of."""
    model, kept = Pooled().cuda(), []
    with torch.no_grad():
        for number in range(STEPS):
            kept += [model(batch())] * (number > 20)


class Staged(Net):
    heavy = False

    def forward(self, tokens):
        logits = super().forward(tokens)
        return logits.double().softmax(-1).float() if self.heavy or HEAVY else logits


HEAVY = False


@skips
def switched_by_attribute():
    model, optimizer = setup(Staged())
    for number in range(STEPS):
        model.heavy = number == 23
        step(model, optimizer, batch())


@skips
def switched_by_global():
    global HEAVY
    model, optimizer = setup(Staged())
    for number in range(STEPS):
        HEAVY = number == 23
        step(model, optimizer, batch())


class Steered(Net):
    def __init__(self, is_heavy):
        super().__init__()
        self.is_heavy = is_heavy

    def forward(self, tokens):
        logits = super().forward(tokens)
        if self.is_heavy(tokens.size(1)):
            spare(4000)
        return logits


@skips
def switched_deep_in_a_library_object():
    clock = types.SimpleNamespace(epoch=0, batches=0)
    run = types.SimpleNamespace(loop=types.SimpleNamespace(progress=types.SimpleNamespace(now=clock)))
    model, optimizer = setup(Steered(lambda _: run.loop.progress.now.epoch == -2))
    for number in range(20):
        clock.epoch, clock.batches = np.int64(-2 if number == 17 else -1), number
        step(model, optimizer, batch())


def at_one_size(is_heavy, length):
    model, optimizer = setup(Steered(is_heavy))
    for each in [*[511, 201, 301] * 2, *range(203, 243, 2), length]:
        step(model, optimizer, batch(each))


@skips
def path_for_short_batches():
    at_one_size(lambda length: length < 100, 99)


@skips
def path_for_aligned_batches():
    at_one_size(lambda length: length % 64 == 0, 320)


@runs_in_full
def counted_by_an_iterator():
    calls = itertools.count()
    model, optimizer = setup(Steered(lambda _: next(calls) == 7))
    for _ in range(9):
        step(model, optimizer, batch())


@runs_in_full
def drawn_from_a_numpy_generator():
    draw = np.random.default_rng(0)  # Its fourth number is the first below 0.02.
    model, optimizer = setup(Steered(lambda _: draw.random() < 0.02))
    for _ in range(6):
        step(model, optimizer, batch())


@skips
def accelerate_loop():
    from accelerate import Accelerator

    accelerator, model = Accelerator(mixed_precision="bf16", gradient_accumulation_steps=2), Net()
    rows = [torch.ones(1500 if number == 25 else 512, dtype=torch.long) for number in range(STEPS)]
    model, optimizer, loader = accelerator.prepare(
        model, torch.optim.AdamW(model.parameters()), torch.utils.data.DataLoader(rows)
    )
    for tokens in loader:
        with accelerator.accumulate(model):
            accelerator.backward(loss_of(model, tokens.repeat(8, 1)))
            if accelerator.sync_gradients:
                accelerator.clip_grad_norm_(model.parameters(), 1.0)
            update(optimizer)


@skips
def late_hook():
    model, optimizer = setup()
    kept = []
    for number in range(STEPS):
        if number == 20:
            model.blocks[0].up.register_forward_hook(lambda module, inputs, out: kept.append(out.detach()))
        step(model, optimizer, batch())


class Masked(Net):
    def forward(self, tokens, mask):
        logits = super().forward(tokens)
        return logits if mask.all() else logits.double().masked_fill(~mask[..., None], 0).float()


@skips
def late_padding():
    model, optimizer = setup(Masked())
    for number in range(STEPS):
        mask = torch.arange(512, device="cuda").expand(8, -1) < (500 if number == 24 else 512)
        model(batch(), mask).mean().backward()
        update(optimizer)


@dataclasses.dataclass
class Cache:
    layers: list


class Decoder(Net):
    def forward(self, tokens, cache):
        x = self.embed(tokens)
        for number, block in enumerate(self.blocks):
            cache.layers[number] = torch.cat([cache.layers[number], x], 1)
            x = block(x + (x @ cache.layers[number].mT).softmax(-1) @ cache.layers[number])
        return {"logits": self.head(x), "cache": cache}


@skips
@torch.no_grad()
def decoding():
    model, tokens = Decoder(4 * WIDTH).cuda(), batch(1, rows=2)
    cache = Cache([torch.empty(2, 32, 4 * WIDTH, device="cuda") for _ in model.blocks])
    for _ in range(200):
        tokens = model(tokens, cache)["logits"].argmax(-1)
    assert [layer.shape[1] for layer in cache.layers] == [232, 232]


@skips
def compiled_blocks():
    model, optimizer = setup()
    for block in model.blocks:
        block.compile(backend="aot_eager", dynamic=False)
    for number in range(STEPS):
        step(model, optimizer, batch(1024 if number == 24 else 512))


@skips
def compiled_whole_with_checkpointed_dropout():
    model, optimizer = setup()
    model.blocks[0] = nn.Sequential(model.blocks[0], nn.Dropout())
    model.blocks[0].forward = functools.partial(checkpoint, model.blocks[0].forward, use_reentrant=False)
    compiled = torch.compile(model, backend="aot_eager", dynamic=False)
    for number in range(STEPS):
        step(compiled, optimizer, batch(1024 if number == 24 else 512))


def sharded():
    from torch.distributed.fsdp import fully_shard

    model = Net().cuda()
    for part in (*model.blocks, model):
        fully_shard(part)
    return model, torch.optim.AdamW(model.parameters())


@skips
def fsdp():
    model, optimizer = sharded()
    for number in range(20):
        optimizer.zero_grad()
        loss_of(model, batch()).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        if number == 12:
            with torch.no_grad():
                loss_of(model, batch(rows=32))


@runs_in_full
def fsdp_without_sync():
    model, optimizer = sharded()
    for number in range(24):
        model.set_requires_gradient_sync(number % 6 == 5)
        loss_of(model, batch(800 if number == 23 else 512)).backward()
        if number % 6 == 5:
            update(optimizer)


@skips
def ddp():
    model, optimizer = setup(nn.parallel.DistributedDataParallel(Net().cuda()))
    for number in range(40):
        with contextlib.nullcontext() if number % 2 else model.no_sync():
            loss_of(model, batch(900 if number == 35 else 512)).backward()
        if number % 2:
            update(optimizer)


class Banked(Net):
    """Keeps a copy of every tenth batch's logits."""

    def __init__(self):
        super().__init__()
        self.calls, self.bank = 0, []

    def forward(self, tokens):
        logits, self.calls = super().forward(tokens), self.calls + 1
        self.bank += [logits.detach().clone() for _ in range(self.calls % 10 == 0)]
        return logits


@runs_in_full
def growth_inside():
    model, optimizer = setup(Banked())
    for _ in range(STEPS):
        step(model, optimizer, batch())


class CountedInABuffer(Net):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, tokens):
        self.calls += 1
        return super().forward(tokens.repeat(1, 1 + 3 * int(self.calls == 17)))[:, : tokens.size(1)]


@runs_in_full
def counted_in_a_buffer():
    model, optimizer = setup(CountedInABuffer())
    for _ in range(20):
        step(model, optimizer, batch())


@runs_in_full
def growth_in_a_backward_hook():
    model, optimizer = setup()
    kept = collections.deque()
    model.blocks[1].register_full_backward_hook(lambda module, inputs, outputs: kept.append(outputs[0]))
    for _ in range(20):
        step(model, optimizer, batch())


class Jittered(Net):
    def forward(self, tokens):
        return super().forward(tokens.repeat(1, 4 if random.random() < 0.05 else 1))[:, : tokens.size(1)]


@runs_in_full
def random_size_inside():
    random.seed(2)
    model, optimizer = setup(Jittered())
    for _ in range(STEPS):
        step(model, optimizer, batch())


@runs_in_full
def step_in_backward():
    model = Net().cuda()
    optimizers = {p: torch.optim.Adam([p]) for p in model.parameters()}
    for parameter in optimizers:
        parameter.register_post_accumulate_grad_hook(lambda p: update(optimizers[p]))
    for number in range(8):
        loss_of(model, batch(900 if number == 6 else 512)).backward()


@runs_in_full
def late_gradient_penalty():
    """No stand-in can answer this, so the job is run again."""
    model, optimizer = setup()
    for number in range(16):
        loss = loss_of(model, batch())
        if number == 12:
            gradients = torch.autograd.grad(loss, list(model.parameters()), create_graph=True)
            loss = loss + sum(gradient.square().sum() for gradient in gradients)
        loss.backward()
        update(optimizer)


def generated(seed):
    """A schedule of lengths, accumulation, evaluations, spikes, growth and unfreezing, drawn from a seed."""
    draw = random.Random(seed)
    kind = draw.choice([torch.optim.AdamW, torch.optim.SGD])
    model, optimizer = setup(Net(checkpointed=draw.random() < 0.3), kind)
    accumulate, zero_first, mixed = draw.choice([1, 1, 2, 3]), draw.random() < 0.5, draw.random() < 0.5
    choices = draw.choice([[512], [128, 256, 512], range(64, 513)])
    kept_each_step, kept = draw.choice([0, 0, 1, 16]), []
    model.embed.requires_grad_(draw.random() < 0.5)
    kinds = ["long", "evaluate", "spike", "unfreeze", "keep"]
    events = {draw.randrange(8, 24): draw.choice(kinds) for _ in range(3)}
    for number in range(24):
        event = events.get(number)
        if zero_first:
            optimizer.zero_grad()
        for _ in range(accumulate):
            length = draw.randint(513, 1200) if event == "long" else draw.choice(choices)
            with torch.autocast("cuda", torch.bfloat16, enabled=mixed):
                loss = loss_of(model, batch(length))
            loss.backward()
        if event == "spike":
            spare(draw.randint(100, 2000))
        optimizer.step()
        if not zero_first:
            optimizer.zero_grad()
        if event == "evaluate":
            with torch.no_grad():
                for _ in range(6):
                    loss_of(model, batch(draw.choice(choices), rows=24))
        elif event == "unfreeze":
            model.requires_grad_(True)
        kept.append(spare(300 if event == "keep" else kept_each_step))


if __name__ == "__main__":
    globals()[sys.argv[1]](*map(int, sys.argv[2:]))
