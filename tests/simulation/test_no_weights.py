"""Models load in a simulation with no weights on disk: from a mock Hub, or from a config alone."""

import dataclasses
import io
import json
import os
import textwrap

import pytest
import safetensors.torch
import torch
import transformers

from pytest_memtrack.engine.client import Engine, Listener
from pytest_memtrack.engine.job import Job, Place, Target
from pytest_memtrack.errors import MemtrackWarning, Refusal
from pytest_memtrack.simulation.adapters.files import headers
from pytest_memtrack.simulation.session import Simulation

from ..mock_hub import LARGE, MockHub

WIDTH, WORDS = 256, 1000
# Tied embeddings, seven square projections and two norms in each of two layers, and the last norm.
PARAMETERS = WORDS * WIDTH + 2 * (7 * WIDTH**2 + 2 * WIDTH) + WIDTH
SMALLEST_LARGE_TENSOR = 2 * WIDTH**2
LOAD = """
import json, sys, torch, transformers
for name in sys.argv[1:]:
    model = transformers.AutoModelForCausalLM.from_pretrained(name, device_map="cuda").train()
    model(ids := torch.zeros(1, 8, dtype=torch.long, device="cuda"), labels=ids).loss.backward()
    print(json.dumps([model.name_or_path, sum(each.nbytes for each in model.parameters())]))
"""


def saved(value):
    torch.save(value, buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    config = transformers.LlamaConfig(
        vocab_size=WORDS,
        hidden_size=WIDTH,
        intermediate_size=WIDTH,
        num_hidden_layers=2,
        num_attention_heads=4,
        tie_word_embeddings=True,
    )
    model = transformers.LlamaForCausalLM(config).bfloat16()
    tensors = {"a": torch.ones(2**16), "b": torch.tensor([2.5]), "c": torch.ones(2**16), "d": torch.tensor(7)}
    with MockHub() as hub:
        for name, shard in (("whole", "1GB"), ("sharded", "600KB")):
            model.save_pretrained(folder := tmp_path_factory.mktemp(name), max_shard_size=shard)
            hub.add(f"org/{name}", folder, token="hf_mock")
        hub.config = (folder / "config.json").read_text()
        files = {"w.safetensors": safetensors.torch.save(tensors), "w.bin": saved(tensors)}
        hub.add("org/plain", {**files, "w.onnx": bytes(2**18), "notes.txt": b"notes"})
        hub.home = tmp_path_factory.mktemp("home")
        yield hub


@pytest.fixture(scope="module")
def run(hub, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    place = Place(folder=str(folder))
    place = dataclasses.replace(place, environment=place.environment | hub.environment(hub.home))
    with Engine(str(folder)) as engine:

        def run(source, *arguments):
            (script := folder / "script.py").write_text(textwrap.dedent(source))
            job, printed = Job(Target("script", "script.py", str(script), arguments), place, gpu="A100"), []
            answer = engine.run(job, Listener(output=lambda text, is_error: is_error or printed.append(text)))
            assert answer.status == 0, answer.result.message
            (verdict,) = answer.result.verdicts
            return [json.loads(line) for line in "".join(printed).splitlines()], verdict.measurement

        run.folder = folder
        yield run


def checkpoints_in(folder):
    paths = (path for path in folder.rglob("*") if ".no_exist" not in path.parts)  # Records of a 404.
    return [path for path in paths if path.suffix in LARGE or path.stat().st_size >= 2**16]


def test_a_model_loads_by_name_without_its_weights_and_then_offline(hub, run):
    names = ("org/whole", "org/sharded")
    hub.requests.clear()
    printed, measurement = run(LOAD, *names)
    assert printed == [[name, 2 * PARAMETERS] for name in names]
    assert 0 < sum(each.sent for each in hub.requests) < SMALLEST_LARGE_TENSOR
    assert not [
        each for each in hub.requests if "kernels" in each.path or (each.server == "cdn" and each.token)
    ]
    said = " ".join(measurement.statements)
    assert "org/sharded, org/whole were not downloaded" in said and "liger-kernels" in said
    assert not checkpoints_in(hub.home) and len(list(hub.home.glob("hub/*/snapshots/*/config.json"))) == 2
    hub.is_down = True
    try:
        again, offline = run(LOAD, *names)
    finally:
        hub.is_down = False
    assert (again, offline.statements) == (printed, measurement.statements)


def test_one_process_downloads_into_a_folder_and_the_next_loads_it(hub, run):
    (run.folder / "load.py").write_text(LOAD)
    script = """
        import subprocess, sys
        download = "import torch, huggingface_hub as hf; hf.snapshot_download('org/whole', local_dir='here')"
        for words in (["-c", download], ["load.py", "here"]):
            subprocess.run([sys.executable, *words], check=True)
    """
    assert run(script)[0] == [["here", 2 * PARAMETERS]]
    assert not checkpoints_in(hub.home) and not (run.folder / "here").exists()


def test_a_config_alone_gives_the_same_model(hub, run):
    (folder := run.folder / "bare").mkdir()
    (folder / "config.json").write_text(hub.config)
    (folder / "model.safetensors").write_text("version https://git-lfs.github.com/spec/v1")
    printed, measurement = run(LOAD, "bare")
    assert printed == [["bare", 2 * PARAMETERS]]
    assert "bare has no weights. A checkpoint in bfloat16 stood in" in " ".join(measurement.statements)
    assert sorted(os.listdir(folder)) == ["config.json", "model.safetensors"]


def test_a_config_alone_for_a_subclass_beside_a_trainers_state(hub, tmp_path):
    class WithHeads(transformers.LlamaModel):
        def __init__(self, config, heads):
            super().__init__(config)
            self.heads = torch.nn.Linear(WIDTH, heads, bias=False)

    (tmp_path / "config.json").write_text(hub.config)
    (tmp_path / "scheduler.pt").write_bytes(saved({}))
    with Simulation():
        model = WithHeads.from_pretrained(tmp_path, heads=3)
        assert sum(each.nbytes for each in model.parameters()) == 2 * (PARAMETERS + 3 * WIDTH)


def test_a_config_of_a_quantized_checkpoint_is_refused(hub, tmp_path):
    config = {**json.loads(hub.config), "quantization_config": {"quant_method": "gptq"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with Simulation(), pytest.raises(Refusal, match=r"quantized with gptq\. Load the model by its name"):
        transformers.LlamaForCausalLM.from_pretrained(tmp_path)


def test_with_no_sandbox_nothing_that_stands_in_is_left_for_a_real_run(hub, tmp_path, monkeypatch):
    import huggingface_hub as hf

    monkeypatch.setattr(hf.constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    monkeypatch.setattr(hf.constants, "HF_HUB_OFFLINE", False)
    where = {"cache_dir": tmp_path / "hub", "endpoint": hub.url, "token": False}
    (ref := tmp_path / "hub/models--org--plain/refs/main").parent.mkdir(parents=True)
    ref.write_text("0" * 40)
    hub.requests.clear()
    with Simulation():
        for local_dir in (None, tmp_path / "local"):
            folder = hf.snapshot_download("org/plain", local_dir=local_dir, **where)
            for tensors in (
                safetensors.torch.load_file(f"{folder}/w.safetensors"),
                torch.load(f"{folder}/w.bin"),
            ):
                assert (tensors["a"].shape, tensors["b"].item(), tensors["d"].item()) == ((2**16,), 2.5, 7)
    assert sum(each.sent for each in hub.requests) < 2**16
    assert not checkpoints_in(tmp_path) and ref.read_text() == "0" * 40
    with Simulation():  # The older ref names a commit of which no weights are cached.
        assert hf.hf_hub_download("org/plain", "w.bin", local_files_only=True, **where).endswith("w.bin")
    real = hf.hf_hub_download("org/plain", "w.safetensors", **where)
    assert safetensors.torch.load_file(real)["a"].sum() == 2**16
    with Simulation() as simulation:
        assert hf.hf_hub_download("org/plain", "w.safetensors", **where) == real
    assert not simulation.statements


def test_values_that_were_not_fetched_are_unknown(tmp_path):
    """The server sends no ranges, or the tensor is large."""
    tensors = {"large": torch.ones(2**16, dtype=torch.long), "small": torch.tensor([3])}
    for name, data in (("w.safetensors", safetensors.torch.save(tensors)), ("w.bin", saved(tensors))):

        def read(start, end, data=data, name=name):
            return None if start and name == "w.safetensors" else data[start:end]

        (tmp_path / name).write_bytes(headers.stand_in(name, len(data), read))
    for load in (lambda: safetensors.torch.load_file(tmp_path / "w.safetensors")["small"],
                 lambda: torch.load(tmp_path / "w.bin")["large"]):  # fmt: skip
        with Simulation(), pytest.warns(MemtrackWarning, match="placeholder"):
            bool(load()[0] == 1)
        with pytest.raises(Exception, match=r"holds no weights|record size"):
            load()


def test_the_newer_dtypes_load_and_save(tmp_path):
    bits = torch.zeros(4, 6, dtype=torch.uint8)
    tensors = {"scale": bits.view(torch.float8_e8m0fnu), "packed": bits.clone().view(torch.float4_e2m1fn_x2)}
    safetensors.torch.save_file(tensors, tmp_path / "real")
    with Simulation():
        safetensors.torch.save_file(safetensors.torch.load_file(tmp_path / "real"), tmp_path / "again")
        loaded = safetensors.torch.load_file(tmp_path / "again")
        assert {n: (t.dtype, t.shape) for n, t in loaded.items()} == {
            n: (t.dtype, t.shape) for n, t in tensors.items()
        }


@pytest.mark.parametrize("fetched", [False, True])
@pytest.mark.parametrize("name", ["w.safetensors", "w.bin"])
def test_loaded_weights_are_equal_only_if_they_are_so_in_the_file(tmp_path, name, fetched):
    """transformers asks, to decide whether a head is tied. Flan-T5's is not, whatever its config says."""
    embedding, head = torch.randn(2, 512, 64).unbind()
    tensors = {"embedding": embedding.clone(), "head": head.clone()}
    tensors["tied"] = tensors["embedding"] if name == "w.bin" else embedding.clone()
    data = saved(tensors) if name == "w.bin" else safetensors.torch.save(tensors)
    if fetched:
        data = headers.stand_in(name, len(data), lambda start, end, data=data: data[start:end])
    (tmp_path / name).write_bytes(data)
    with Simulation():
        loaded = (torch.load if name == "w.bin" else safetensors.torch.load_file)(tmp_path / name)
        weights = {key: torch.nn.Parameter(value.bfloat16()) for key, value in loaded.items()}
        assert [torch.equal(weights["embedding"], weights[key]) for key in ("tied", "head")] == [True, False]
