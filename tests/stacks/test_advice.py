"""Each framework's own settings: a run with the change equals a run of the script with the text pasted."""

import pytest

from pytest_memtrack.advice.frameworks import options_for
from pytest_memtrack.changes import Experiment
from pytest_memtrack.reports.summary.advice import instructions

from ..advice.jobs import MODEL, script
from .sampling import slow

START = "from tests.stacks import offline\nimport json, os, sys, tempfile, torch\n"
TRAINER = """
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments
layers = dict(num_hidden_layers=2, num_attention_heads=8)
model = LlamaForCausalLM(LlamaConfig(vocab_size=512, hidden_size=512, intermediate_size=1024, **layers))
#model
rows = [{"input_ids": [1] * 64, "labels": [1] * 64}] * 128
mine = dict(max_steps=2, per_device_train_batch_size=BATCH, optim="adamw_torch")
mine |= dict(save_strategy="no", report_to=[])
Trainer(model, TrainingArguments("out", **mine | dict(SETTING)), train_dataset=rows).train()
"""
LIGHTNING = f"""{MODEL}
import lightning
class Task(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = GPT(256, [4] * 2, 512)
    def training_step(self, batch, index):
        return self.net(batch)
    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())
model = Task()
#model
mine = dict(max_steps=2, devices=8, strategy="ddp", logger=False, enable_checkpointing=False)
data = torch.utils.data.DataLoader(torch.ones(256, 256, dtype=torch.long), batch_size=8)
lightning.Trainer(enable_progress_bar=False, **mine | dict(SETTING)).fit(model, data)
"""
DEEPSPEED = f"""{MODEL}
import deepspeed
model = GPT(2048, [4] * 2, 512)
config = {{"train_micro_batch_size_per_gpu": 1, "zero_optimization": {{"stage": 1}}}}
config["optimizer"] = {{"type": "AdamW", "params": {{"torch_adam": True}}}}
for name, section in dict(SETTING).items():
    config.setdefault(name, {{}}).update(section)
engine, *_ = deepspeed.initialize(model=model, model_parameters=model.parameters(), config=config)
for step in range(2):
    engine.backward(engine(torch.randint(512, (1, 64), device=engine.device)))
    engine.step()
"""
TORCHTITAN = """
from tokenizers import Tokenizer, models, pre_tokenizers
os.chdir(tempfile.mkdtemp())
os.environ["HF_DATASETS_CACHE"] = "cache"
tokenizer = Tokenizer(models.WordLevel({"<s>": 0, "</s>": 1, "a": 2, "b": 3}, unk_token="a"))
tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
os.mkdir("tokenizer"), os.mkdir("text")
tokenizer.save("tokenizer/tokenizer.json")
open("tokenizer/tokenizer_config.json", "w").write('{"bos_token": "<s>", "eos_token": "</s>"}')
open("text/train.json", "w").write(f"{json.dumps({'text': 'a b ' * 700})}\\n" * 64)
sys.argv = '''train --module llama3 --config llama3_debugmodel --training.steps 1
    --training.disable_cuda_graphs --hf_assets_path=tokenizer --dataloader.dataset_path=text'''.split()
from torchtitan.models.llama3 import config_registry
config = config_registry.llama3_debugmodel()
#model
config_registry.llama3_debugmodel = lambda: config
import torchtitan.train
torchtitan.train.main()
"""


def pasted(source, change):
    *lines, last = instructions(change)[1].splitlines()
    if change.where in ("model", "torchtitan"):
        return source.replace("#model", "\n".join([*lines, last]))
    if change.where == "optimizer":
        built = last.replace("...", "model.parameters()")
        return "\n".join([*lines, source.replace("torch.optim.AdamW(model.parameters())", built)])
    setting = last if change.where == "deepspeed" else last.partition("..., ")[2].removesuffix(")")
    return source.replace("#model", "\n".join(lines)).replace("SETTING", setting.replace("true", "True"))


@pytest.fixture
def check(engine):
    def measure(source, ranks, experiment=None):
        options = {"ranks": ranks, "rank": (0,)} if ranks else {}
        answer, _ = engine(
            START + source.replace("SETTING", ""), gpu="H100", experiment=experiment, **options
        )
        assert answer.status == 0, answer.result.message
        return answer.result.verdicts[0].measurement

    def check(source, wanted, ranks=None):
        """`wanted` has the place and the title's start of each change that must be on offer, and save."""
        before = measure(source, ranks, Experiment())
        changes = [c for option in options_for(before.survey, "cuda", ranks or 1, 1) for c in option.changes]
        for where, title in wanted:
            (change,) = (c for c in changes if c.where == where and c.title.startswith(title))
            after = measure(source, ranks, Experiment((change,)))
            promised = after.devices["cuda:0"].peak.allocated
            edited = measure(pasted(source, change), ranks).devices["cuda:0"].peak.allocated
            assert not after.survey.unapplied
            assert edited == pytest.approx(promised, rel=0.01), title
            assert abs(promised / before.devices["cuda:0"].peak.allocated - 1) > 0.01, title

    return check


def test_trainer_where_the_step_sets_the_peak(check):
    titles = ("use the fused", "keep the optimizer's state in 8 bits", "shard")
    check(TRAINER.replace("BATCH", "1"), [("transformers", title) for title in titles], ranks=8)


@slow
def test_trainer_where_activations_set_the_peak(check):
    wanted = [("transformers", "checkpoint"), ("transformers", "use bf16"), ("model", "checkpoint")]
    check(TRAINER.replace("BATCH", "64"), wanted)


def test_lightning(check):
    check(LIGHTNING, [("lightning", "shard"), ("lightning", "use bf16"), ("model", "checkpoint")], ranks=8)


@slow
def test_deepspeed(check):
    titles = ("use ZeRO stage 3", "offload", "reduce gradients")
    check(DEEPSPEED, [("deepspeed", title) for title in titles], ranks=8)


@slow
def test_torchtitan(check):
    check(TORCHTITAN, [("torchtitan", "checkpoint every")], ranks=8)


def test_bitsandbytes(check):
    check(script(batch=1, length=16, ratios=[16]), [("optimizer", "keep the optimizer's state in 8 bits")])


def test_compiling_the_loss(check):
    source = script(vocabulary=32768, ratios=[1], batch=8, steps=1, after_model="#model")
    check(source, [("model", "compile the loss")])
