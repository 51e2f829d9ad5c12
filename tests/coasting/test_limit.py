"""Jobs that outlast the limit of work, fill the card slowly, or shrink their batch."""

import re
import textwrap

import pytest

from pytest_memtrack import measure

MiB = 2**20
# A limit of some fifty steps, so that the tests are quick.
START = """
import collections, itertools, sys, tempfile, torch
from pytest_memtrack.coasting import limit
limit.WORK = 3000
model = torch.nn.Linear(256, 256).cuda()
def spare(mib):
    return torch.empty(mib * 2**20, dtype=torch.uint8, device="cuda")
def step(optimizer, rows=8):
    model(torch.ones(rows, 256, device="cuda")).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
kept = []
"""
TRAINS = "optimizer = torch.optim.SGD(model.parameters())\n"


@pytest.fixture
def run(engine):
    def run(*parts, **options):
        answer, _ = engine(START + "".join(map(textwrap.dedent, parts)), gpu="T4", **options)
        assert answer.result.verdicts, answer.result.message
        verdict = answer.result.verdicts[0]
        said = [*verdict.measurement.statements, *(finding.detail or "" for finding in verdict.findings)]
        return answer.status, verdict.measurement, " ".join(said)

    return run


def full_at(said):
    return int(re.search(r"full at \w+ ([\d,]+)", said)[1].replace(",", ""))


def test_an_endless_job_is_cut_at_the_same_step_each_time(run):
    loop = "for n in itertools.count(): step(optimizer, 8 + n * 7919 % 500); held = spare(1 + n * 31 % 17)"
    (status, one, said), (_, other, _) = run(TRAINS, loop), run(TRAINS, loop)
    assert status == 0 and not one.coverage.complete
    assert one.coverage.steps == other.coverage.steps > 10
    assert "limit of work" in said and "grows" not in said


@pytest.mark.parametrize(
    ("loop", "unit"),
    [
        (TRAINS + "while True: step(optimizer); kept.append(spare(20))", "step"),
        ("with torch.no_grad():\n while True: model(torch.ones(256).cuda()); kept.append(spare(20))", "call"),
    ],
)
def test_memory_that_still_grows_at_the_cut_does_not_fit(run, loop, unit):
    status, measurement, said = run(loop)
    card = measurement.devices["cuda:0"]
    assert status == 1 and card.headroom > 0
    assert f"grows by 20.00 MiB with each {unit}, in tensors made at script.py:7" in said
    assert full_at(said) == pytest.approx((card.need + card.headroom) / (20 * MiB), abs=4)


def test_a_list_that_is_emptied_now_and_then_is_no_growth(run):
    status, _, said = run(TRAINS, "while True: step(optimizer); kept = kept * (len(kept) < 7) + [spare(2)]")
    assert status == 0 and "grows" not in said


def test_slow_growth_that_fills_the_card_says_when(run):
    status, measurement, said = run(TRAINS, "for _ in range(20): step(optimizer); kept.append(spare(1024))")
    # A T4 has room for 14 GiB but not for 15. The fifteenth is made after step 15 has ended.
    assert status == 1 and measurement.coverage.complete
    assert "grows by 1.00 GiB with each step" in said and full_at(said) == 16


@pytest.mark.parametrize("steps", [None, 3])
def test_a_script_with_no_optimizer_ends(run, steps):
    status, measurement, _ = run("while True: model(torch.ones(256).cuda())", steps=steps)
    assert status == 0 and not measurement.coverage.complete


def test_a_real_run_with_no_optimizer_ends(engine):
    answer, _ = engine("import torch\nmodel = torch.nn.Linear(2, 2)\nwhile True: model(torch.ones(2))")
    assert answer.status == 0 and not answer.result.verdicts[0].measurement.coverage.complete


# A row takes 1 KiB, and a step holds two tensors of that size. So a T4 takes 2**22 rows, but not 2**23.
HANDLES = """
rows, skipped, tries = {rows}, 0, 2
for number in range(8):
    try:
        step(optimizer, {size})
    except torch.OutOfMemoryError:
        {handler}
"""


def test_a_script_that_shrinks_its_batch_is_judged_by_what_it_settles_on(run):
    script = HANDLES.format(rows=2**23, size="rows", handler="rows //= 2")
    status, measurement, said = run(TRAINS, script)
    assert status == 0 and "shrank its batch, from inputs of shape (8388608, 256) to (4194304, 256)" in said
    truth = run(TRAINS, "for _ in range(3): step(optimizer, 2**22)", steps=0)[1]
    assert measurement.devices["cuda:0"].peak.allocated == truth.devices["cuda:0"].peak.allocated


def test_a_search_does_not_let_the_script_shrink_the_value(tmp_path):
    script = START + TRAINS + HANDLES.format(rows="int(sys.argv[1])", size="rows", handler="rows //= 2")
    (tmp_path / "job.py").write_text(script)
    # The inputs and outputs of 2**23 rows are 16 GiB, and the card has 14.56.
    result = measure([str(tmp_path / "job.py"), "{}"], gpu="T4", fit=(2**23, 2**24))
    assert not result.fits


EARLY_STOPPING = """
best, waited = float("inf"), 0
for epoch in range(12):
    for _ in range(3):
        step(optimizer)
    with torch.no_grad():
        loss = model(torch.ones(256, device="cuda")).mean(){read}
    best, waited = (loss, 0) if loss{margin} < best else (best, waited + 1)
    if waited == 2:
        break
    held = spare(2**14 if epoch == 10 else 1)
"""


@pytest.mark.parametrize(
    ("read", "margin"), [(".item()", " + 1e-3"), (".expand(2).cpu().numpy().mean()", " + 1e-3"), ("", "")]
)
def test_early_stopping_does_not_hide_a_later_stage(run, read, margin):
    status, measurement, _ = run(
        "limit.WORK = 10**6\n", TRAINS, EARLY_STOPPING.format(read=read, margin=margin)
    )
    assert (status, measurement.coverage.steps) == (1, 36)


def test_a_later_stage_that_cannot_be_simulated_is_no_fit(run):
    script = EARLY_STOPPING.format(read="", margin="") + "    assert epoch < 8 or len(loss.unique())"
    assert run("limit.WORK = 10**6\n", TRAINS, script)[0] == 3


@pytest.mark.parametrize("check", ["assert abs(loss - 1) < 1e-3", "if loss < 0.95: break"])
def test_a_loss_that_falls_does_not_fail_or_shorten_a_job(run, check):
    script = f"""
        for epoch in range(5):
            step(optimizer)
            loss = model(torch.ones(256, device="cuda")).sum().item()
            {check}
    """
    status, measurement, said = run(TRAINS, script)
    assert (status, measurement.coverage.steps, "falls" in said) == (0, 5, False)


def test_a_checkpoint_before_training_takes_no_step(run):
    script = """
        from torch.distributed.checkpoint.state_dict import get_optimizer_state_dict
        get_optimizer_state_dict(model, optimizer := torch.optim.AdamW(model.parameters()))
        for _ in range(5): step(optimizer)
    """
    assert run(script)[1].coverage.steps == 5


def test_a_guess_that_skips_every_backward_pass_is_no_fit(run):
    loop = "if model(torch.ones(256).cuda()).sum().detach().cpu().numpy() < 0.03: step(optimizer)"
    status, _, said = run(TRAINS, loop)
    assert status == 2 and "never ran backward" in said
    assert run(TRAINS, "model.requires_grad_(False)\n", loop)[0] == 0
    assert run(TRAINS, "print(model(torch.ones(256).cuda()).sum().item())")[0] == 0


@pytest.mark.parametrize(
    ("size", "handler"),
    [
        ("rows", "continue"),
        ("rows if number == 0 else 8", "tries -= 1"),
        ("rows if number == 4 else rows // 2", "skipped += 1"),
        ("rows", "sys.exit(0)"),
    ],
)
def test_a_script_that_drops_the_batch_does_not_fit(run, size, handler):
    status, measurement, said = run(TRAINS, HANDLES.format(rows=2**23, size=size, handler=handler))
    assert status == 1 and measurement.devices["cuda:0"].headroom < 0 and "shrank" not in said


NET = """
class Net(Base):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(*(torch.nn.Linear(256, 256) for _ in range(8)))
        self.register_buffer("ballast", spare(2048))
    def forward(self, x, labels=None):
        if not self.training:
            spare(4096)
        return {"loss": self.layers(x).sum()}
    def training_step(self, batch, index):
        return self(batch["x"])["loss"]
    def validation_step(self, batch, index):
        self(batch["x"])
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())
rows = [{"x": torch.ones(256), "labels": 0}] * 8
limit.WORK = 1500
from torch.optim.optimizer import register_optimizer_step_post_hook
register_optimizer_step_post_hook(lambda *arguments: kept.append(spare(2)))
"""
TRAINER = """
from transformers import Trainer, TrainingArguments
arguments = TrainingArguments(
    tempfile.mkdtemp(), max_steps=STEPS, eval_strategy="steps", eval_steps=900, save_steps=900, report_to=[]
)
Trainer(Net(), arguments, train_dataset=rows, eval_dataset=rows).train()
"""
LIGHTNING = """
loader = torch.utils.data.DataLoader(rows)
lightning.Trainer(
    max_steps=STEPS, check_val_every_n_epoch=100, num_sanity_val_steps=0, logger=False, devices=1,
    default_root_dir=tempfile.mkdtemp(), enable_progress_bar=False, enable_model_summary=False,
).fit(Net(), loader, loader)
"""


@pytest.mark.parametrize(
    ("base", "fit", "steps", "expected"),
    [
        ("Base = torch.nn.Module", TRAINER, 1000, 0),
        ("Base = torch.nn.Module", TRAINER, 100_000, 1),  # 2 MiB a step fill a T4 within 8,000.
        ("import lightning; Base = lightning.LightningModule", LIGHTNING, 1000, 0),
    ],
    ids=["trainer", "trainer that fills the card", "lightning"],
)
def test_a_declared_evaluation_and_save_beyond_the_limit_are_reached(run, base, fit, steps, expected):
    status, measurement, said = run(f"STEPS = {steps}\n{base}", NET, fit)
    coverage = measurement.coverage
    assert status == expected and not coverage.complete and coverage.steps < 100
    assert measurement.devices["cuda:0"].peak.allocated > (2048 + 4096) * MiB
    assert {"skipped", "evaluation", "save"} <= {stretch.kind for stretch in coverage.stretches}
    assert "grows by 2.00 MiB" in said and ("training ends at 1,000" in said) == (not expected)


WAITS_IN_TRAINER = """
from transformers import EarlyStoppingCallback, Trainer, TrainingArguments
arguments = TrainingArguments(
    tempfile.mkdtemp(), max_steps=6, eval_strategy="epoch", save_strategy="no", metric_for_best_model="loss",
    report_to=[],
)
Trainer(Net(), arguments, train_dataset=rows, eval_dataset=rows, callbacks=[EarlyStoppingCallback()]).train()
"""
WAITS_IN_LIGHTNING = """
Net.validation_step = lambda self, batch, index: self.log("score", self(batch["x"])["loss"])
loader = torch.utils.data.DataLoader(rows, batch_size=8)
lightning.Trainer(
    max_epochs=6, callbacks=[lightning.pytorch.callbacks.EarlyStopping("score", mode="max")], logger=False,
    devices=1, enable_checkpointing=False, enable_progress_bar=False, enable_model_summary=False,
).fit(Net(), loader, loader)
"""


@pytest.mark.parametrize(
    ("base", "fit"),
    [
        ("Base = torch.nn.Module", WAITS_IN_TRAINER),
        ("import lightning; Base = lightning.LightningModule", WAITS_IN_LIGHTNING),
    ],
    ids=["trainer", "lightning"],
)
def test_a_frameworks_early_stopping_never_fires(run, base, fit):
    assert run(base, NET, "limit.WORK = 10**6", fit)[1].coverage.steps == 6


def test_a_forward_that_reads_lightnings_epoch_is_run_in_each_epoch(run):
    script = """
        class Staged(Net):
            def forward(self, x):
                if self.current_epoch == 2:
                    spare(8192)
                return super().forward(x)
        limit.WORK = 10**6
        lightning.Trainer(
            max_epochs=4, logger=False, devices=1, enable_checkpointing=False, enable_progress_bar=False,
            enable_model_summary=False, default_root_dir=tempfile.mkdtemp(),
        ).fit(Staged(), torch.utils.data.DataLoader(rows))
    """
    _, measurement, _ = run("import lightning; Base = lightning.LightningModule", NET, script)
    assert measurement.devices["cuda:0"].peak.allocated > (2048 + 8192) * MiB
    assert measurement.coverage.skipped_calls >= 16


# Each element of a batch takes 1 GiB. The limit of work comes long before the batch of 20.
LONG_BATCH = """
class Hungry(Net):
    def forward(self, x, labels=None):
        spare(1024 * x.size(1))
        return super().forward(x)
rows = [{"x": torch.ones(20 if n == 100 else 1 + n % 2, 256), "labels": 0} for n in range(120)]
"""
OWN_LOOP = """
net = Hungry().cuda()
optimizer = torch.optim.SGD(net.parameters())
for batch in torch.utils.data.DataLoader(rows):
    net(batch["x"].cuda())["loss"].backward()
    optimizer.step()
"""
IN_ORDER = """
from transformers import Trainer, TrainingArguments
class InOrder(Trainer):
    def _get_train_sampler(self, *arguments):
        return range(len(rows))
arguments = TrainingArguments(
    tempfile.mkdtemp(), num_train_epochs=1, per_device_train_batch_size=1, per_device_eval_batch_size=1,
    eval_strategy="steps", eval_steps=110, report_to=[],
)
InOrder(Hungry(), arguments, train_dataset=rows, eval_dataset=rows[:2]).train()
"""


@pytest.mark.parametrize("loop", [OWN_LOOP, IN_ORDER], ids=["own loop", "trainer"])
def test_a_long_batch_beyond_the_limit_is_found_in_the_loader(run, loop):
    status, measurement, said = run("Base = torch.nn.Module", NET, LONG_BATCH, loop)
    assert status == 1 and measurement.devices["cuda:0"].peak.allocated > 20 * 1024 * MiB
    assert measurement.coverage.steps < 100 and not measurement.coverage.complete
    assert "the largest of them was run" in said
    assert any(each.kind == "evaluation" for each in measurement.coverage.stretches) == (loop == IN_ORDER)


def test_trainer_finds_its_batch_size(run):
    """A row takes 1 GiB beside 2 GiB of ballast, and a T4 has room for 14 GiB but not for 15."""
    script = """
        class Hungry(Net):
            def forward(self, x, labels=None):
                held, result = spare(1024 * len(x)), super().forward(x)
                result["loss"].register_hook(lambda gradient, held=held: None)  # Kept through backward.
                return result
        from transformers import Trainer, TrainingArguments
        limit.WORK, kept = 10**6, collections.deque(maxlen=0)
        arguments = TrainingArguments(
            tempfile.mkdtemp(), max_steps=8, per_device_train_batch_size=16, auto_find_batch_size=True,
            report_to=[],
        )
        Trainer(Hungry(), arguments, train_dataset=rows * 20).train()
    """
    status, measurement, said = run("Base = torch.nn.Module", NET, script)
    assert status == 0 and measurement.coverage.complete and measurement.coverage.steps == 8
    assert "from inputs of shape (16, 256) to (12, 256)" in said  # Each try takes a tenth off, rounded down.
    assert measurement.devices["cuda:0"].peak.allocated == pytest.approx(14 * 1024 * MiB, rel=0.01)


def test_generate_is_skipped_for_the_most_part(engine):
    source = """
        import torch
        from transformers import LlamaConfig, LlamaForCausalLM
        with torch.device("cuda"):
            model = LlamaForCausalLM(LlamaConfig(num_hidden_layers=1, eos_token_id=None)).eval()
            prompt = torch.ones(8, 64, dtype=torch.long)
        answer = model.generate(prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=60)
        assert answer.shape == (8, 124)
    """
    whole, truth = (engine(source, gpu="T4", steps=n)[0].result.verdicts[0].measurement for n in (None, 0))
    assert whole.coverage.complete and whole.coverage.skipped_calls > 40
    peaks = [each.devices["cuda:0"].peak.allocated for each in (whole, truth)]
    assert peaks[0] == pytest.approx(peaks[1], rel=0.01)
