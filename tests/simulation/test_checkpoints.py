"""Weights on disk: loading them by their headers, saving without data, and sparing the real ones."""

import copy
import json
import operator
import os
import pickle
import shutil
from os import replace
from pathlib import Path

import pytest
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, load_file, save, save_file

from pytest_memtrack import Tracker
from pytest_memtrack.errors import MemtrackError
from pytest_memtrack.simulation.session import Simulation

GiB = 2**30


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def weights():
    return {"weight": torch.randn(2048, 1024)}


@pytest.fixture
def real(tmp_path, monkeypatch):
    """The output folder of a real run."""
    monkeypatch.chdir(tmp_path)
    os.makedirs("out/step-1")
    state = {"weight": torch.ones(3)}
    torch.save(state, "out/ckpt.pt")
    torch.save(state, "out/no-suffix")
    torch.save(state, "out/old-format", _use_new_zipfile_serialization=False)
    save_file(state, "out/step-1/model.safetensors")
    Path("out/step-1/config.json").write_text("{}")
    Path("out/latest").write_text("step-1")
    os.symlink("ckpt.pt", "out/last.ckpt")
    return tmp_path / "out"


def test_a_file_of_any_size_loads_by_its_header(tmp_path):
    entries = {
        "ids": {"dtype": "I8", "shape": [3], "data_offsets": [0, 3]},
        "weight": {"dtype": "I8", "shape": [64, GiB], "data_offsets": [3, 3 + 64 * GiB]},
    }
    header, path = json.dumps(entries).encode(), tmp_path / "model.safetensors"
    path.write_bytes(len(header).to_bytes(8, "little") + header + bytes([4, 5, 6]))
    os.truncate(path, path.stat().st_size + 64 * GiB)  # A hole, which takes no disk.
    with Simulation(), Tracker() as tracker, safe_open(path, "pt") as file:
        part = file.get_slice("weight")[:8]
        assert (part.shape, tracker.peak().total) == ((8, GiB), 8 * GiB)
        state = load_file(path)
        assert (state["weight"].shape, state["ids"].tolist()) == ((64, GiB), [4, 5, 6])
        with pytest.raises(SafetensorError, match="does not contain"):
            file.get_tensor("bias")
    os.truncate(path, GiB)
    with Simulation(), pytest.raises(SafetensorError):
        load_file(path)
    path.unlink()


@pytest.mark.parametrize("mmap", [False, True])
def test_torch_load_keeps_the_values_of_small_tensors(tmp_path, mmap):
    torch.save(
        {**weights(), "lengths": torch.tensor([3, 5, 8])[1:], "loss": torch.tensor(2.5)}, tmp_path / "a.pt"
    )
    with Simulation(), Tracker() as tracker:
        state = torch.load(tmp_path / "a.pt", mmap=mmap)
        assert (state["lengths"].tolist(), state["loss"].item()) == ([5, 8], 2.5)
    assert tracker.peak().total == 2048 * 1024 * 4 + 3 * 8 + 4


@pytest.mark.parametrize("zipped", [False, True])
def test_what_torch_load_returns_can_be_freed(tmp_path, zipped):
    torch.save(weights(), tmp_path / "a.pt", _use_new_zipfile_serialization=zipped)
    with Simulation(), Tracker() as tracker:
        assert torch.load(tmp_path / "a.pt", weights_only=zipped)["weight"].shape == (2048, 1024)
        assert (tracker.peak().total, tracker.current().total) == (2048 * 1024 * 4, 0)


def test_a_storage_given_to_set_can_be_freed():
    with Simulation(), Tracker() as tracker:
        torch.empty(0).set_(torch.empty(1000).untyped_storage(), 0, (10,), (1,))
        assert (tracker.peak().total, tracker.current().total) == (4000, 0)


def test_known_values_do_not_make_a_checkpoint_large(tmp_path):
    with Simulation():
        torch.save(
            [torch.zeros(2**23, dtype=dtype) for dtype in (torch.float32, torch.int64)], tmp_path / "a.pt"
        )
    assert (tmp_path / "a.pt").stat().st_size < 4096


def test_the_random_state_is_restored_from_a_checkpoint(tmp_path):
    torch.save(torch.get_rng_state(), tmp_path / "rng.pt")
    expected = torch.randperm(20).tolist()
    with Simulation():
        torch.set_rng_state(torch.load(tmp_path / "rng.pt"))
        assert torch.randperm(20).tolist() == expected


def test_a_simulated_save_is_small_and_loads_only_in_a_simulation(tmp_path):
    path = tmp_path / "model.safetensors"
    with Simulation():
        state = {"weight": torch.empty(GiB, dtype=torch.bfloat16), "step": torch.tensor(7)}
        save_file(state, path, metadata={"format": "pt"})
        for loaded in (load_file(path), load(save(state))):
            assert (loaded["weight"].nbytes, loaded["step"].item()) == (2 * GiB, 7)
        assert safe_open(path, "pt").metadata() == {"format": "pt"}
        with pytest.raises(RuntimeError, match="share memory"):
            save({"a": state["weight"], "b": state["weight"]})
    assert path.stat().st_size < 1024
    with pytest.raises(SafetensorError, match="simulation, so it holds no weights"):
        load_file(path)


def save_then_rename():
    torch.save(weights(), "out/ckpt.tmp")
    replace("out/ckpt.tmp", "out/ckpt.pt")
    assert torch.load("out/ckpt.pt")["weight"].shape == (2048, 1024)


def keep_the_previous():
    Path("out/ckpt.pt").rename("out/previous.pt")
    torch.save(weights(), "out/ckpt.pt")
    assert torch.load("out/previous.pt")["weight"].shape == (3,)
    os.remove("out/previous.pt")


def start_afresh():
    shutil.rmtree("out/step-1")
    os.mkdir("out/step-1")
    save_file(weights(), "out/step-1/model.safetensors")
    assert load_file("out/step-1/model.safetensors")["weight"].shape == (2048, 1024)


def swap_folders():
    os.mkdir("out/tmp")
    save_file(weights(), "out/tmp/model.safetensors")
    shutil.rmtree("out/step-1")
    os.rename("out/tmp", "out/step-1")


def save_in_other_shards():
    os.remove("out/step-1/model.safetensors")
    save_file(weights(), "out/step-1/model-1-of-2.safetensors")
    Path("out/step-1/model.safetensors.index.json").write_text("{}")


def rotate():
    os.mkdir("out/step-2")
    save_file(weights(), "out/step-2/model.safetensors")
    Path("out/step-2/config.json").write_text("{}")
    shutil.rmtree("out/step-1")


def move_a_link():
    os.unlink("out/last.ckpt")
    os.symlink("step-1", "out/last.ckpt")


HARMS = {
    "torch.save": lambda: torch.save(weights(), "out/ckpt.pt"),
    "through a link": lambda: torch.save(weights(), Path("out/last.ckpt")),
    "old format": lambda: torch.save(weights(), "out/old-format", _use_new_zipfile_serialization=False),
    "torch's writer": lambda: torch._C.PyTorchFileWriter("out/ckpt.pt").write_end_of_file(),
    "open": lambda: open("out/no-suffix", "wb").close(),
    "os.open": lambda: os.close(os.open("out/ckpt.pt", os.O_WRONLY | os.O_TRUNC)),
    "copy": lambda: shutil.copyfile("out/latest", "out/ckpt.pt"),
    "config": lambda: Path("out/step-1/config.json").write_text("[]"),
    "latest": lambda: Path("out/latest").write_text("step-2"),
    "unlink": lambda: Path("out/ckpt.pt").unlink(),
    "rmtree": lambda: shutil.rmtree("out", ignore_errors=True),
    "move": lambda: shutil.move("out/step-1", "out/best"),
    **{
        harm.__name__: harm
        for harm in (
            save_then_rename,
            keep_the_previous,
            start_afresh,
            swap_folders,
            save_in_other_shards,
            rotate,
            move_a_link,
        )
    },
}


@pytest.mark.parametrize("harm", HARMS)
def test_real_checkpoints_are_left_as_they_are(real, harm):
    before = contents(real)
    with Simulation() as simulation:
        HARMS[harm]()
    assert contents(real) == before
    assert "left as they are: out" in simulation.notes[0]


@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this torch has no TorchScript")
@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_torchscript_does_not_replace_a_real_checkpoint(real):
    before, module = contents(real), torch.jit.trace(torch.nn.ReLU(), torch.ones(1))
    with Simulation():
        module.save("out/ckpt.pt")
    assert contents(real) == before


def test_other_files_and_simulated_checkpoints_change_as_usual(real):
    (real / "log.txt").write_text("old")
    with Simulation():
        os.mkdir("out/trial")
        save_file(weights(), "out/trial/model.safetensors")
        torch.save({"epoch": 1}, "out/trial/scheduler.pt")
        torch.save(weights(), "out/trial/old.pt", _use_new_zipfile_serialization=False)
    with Simulation() as simulation:
        torch.save({"epoch": 2}, "out/trial/scheduler.pt")
        shutil.rmtree("out/trial")
        (real / "log.txt").write_text("new")
    assert not (real / "trial").exists() and (real / "log.txt").read_text() == "new"
    assert not simulation.notes


@pytest.mark.parametrize("name", ["new.tmp", "resumed.incomplete"])
def test_real_weights_can_be_downloaded(real, name):
    data = (real / "ckpt.pt").read_bytes()
    Path("resumed.incomplete").write_bytes(data[:100])
    with Simulation():
        with open(name, "ab") as file:
            file.write(data[file.tell() :])
        shutil.move(name, "out/new.pt")
    assert (real / "new.pt").read_bytes() == data and not os.path.exists(name)


def test_editing_a_real_checkpoint_in_place_fails(real):
    with (
        Simulation(),
        pytest.raises(MemtrackError, match=r"must not change the real checkpoint out/ckpt\.pt"),
    ):
        open("out/ckpt.pt", "r+b").close()


def back_up_then_replace():
    Path("out/ckpt.tmp").write_bytes(b"new")
    os.rename("out/ckpt.pt", "out/ckpt.bak")
    yield
    os.rename("out/ckpt.tmp", "out/ckpt.pt")
    yield
    os.rename("out/ckpt.pt", "out/best.pt")
    shutil.copyfile("out/ckpt.bak", "out/ckpt.pt")
    yield


def work_in_a_renamed_folder():
    os.rename("out/step-1", "out/best")
    yield
    os.makedirs("out/best/notes")
    Path("out/best/notes/why.txt").write_text("lowest loss")
    Path("out/best/config.json").write_text("[1, 2]")
    os.remove("out/best/model.safetensors")
    yield
    os.rename("out/best", "out/step-1")
    yield


def clear_and_fill_again():
    while checkpoints := sorted(Path("out").glob("*pt")):
        checkpoints[0].unlink()
    shutil.rmtree("out/step-1")
    yield
    os.mkdir("out/step-1")
    with open("out/step-1/config.json", "a") as file:
        file.write("[3]")
    yield


def prune_empty_folders():
    with pytest.raises(OSError, match="not empty"):
        os.rmdir("out/step-1")
    with pytest.raises(FileExistsError):
        open("out/ckpt.pt", "x").close()
    yield
    for path in Path("out/step-1").iterdir():
        path.unlink()
    os.rmdir("out/step-1")
    yield


def move_in_a_folder_of_the_users():
    os.rename("out/step-1", "out/best")
    with open("out/best/config.json", "a") as file:
        file.write("more")
    shutil.move("out/docs", "out/best/docs")
    yield
    os.mkdir("out/docs")
    Path("out/docs/thesis.txt").write_text("another")
    yield


@pytest.mark.parametrize("target", ["out/step-1", "out/step-2"])
def test_a_users_file_outlives_a_new_folder_that_becomes_a_checkpoint(real, target):
    Path("thesis.txt").write_text("the only copy")
    with Simulation():
        os.mkdir("staging")
        os.rename("thesis.txt", "staging/thesis.txt")
        torch.save(torch.ones(512, 512), "staging/model.pt")
        shutil.rmtree(target, ignore_errors=True)
        os.rename("staging", target)
        assert Path(target, "thesis.txt").read_text() == "the only copy"
    assert [path.read_text() for path in Path().rglob("thesis.txt")] == ["the only copy"]


@pytest.mark.parametrize(
    "program",
    [
        back_up_then_replace,
        work_in_a_renamed_folder,
        clear_and_fill_again,
        prune_empty_folders,
        move_in_a_folder_of_the_users,
    ],
)
def test_the_program_sees_the_files_that_it_would_see_for_real(real, program):
    (real / "docs").mkdir()
    (real / "docs/thesis.txt").write_text("the only copy")

    def look():
        paths = [Path(folder, name) for folder, inner, files in os.walk("out") for name in inner + files]
        sizes = {path: path.stat().st_size for path in paths if path.is_file() and not path.is_symlink()}
        there = [(os.path.exists(name), os.access(name, os.R_OK)) for name in ("out/ckpt.pt", "out/best")]
        return sorted(paths), sizes, there, sorted(os.listdir("out"))

    before = contents(real)
    with Simulation():
        simulated = [look() for _ in program()]
    assert contents(real) == before
    assert simulated == [look() for _ in program()]


def test_what_a_simulation_wrote_beside_real_weights_is_not_real_until_a_real_run_writes_it(real):
    metrics = real / "metrics.json"
    try:
        os.setxattr(real, "user.trial", b"")
    except (OSError, AttributeError):
        pytest.skip("this file system has no extended attributes")
    for text in ("1", "22", "333"):
        with Simulation() as simulation:
            metrics.write_text(text)
        assert (metrics.read_text(), simulation.notes) == (text, ())
    metrics.write_text("real")
    with Simulation():
        metrics.write_text("4444")
    assert metrics.read_text() == "real"


def test_the_guarded_functions_can_be_pickled(real):
    def functions():
        return [
            open,
            os.open,
            os.remove,
            os.stat,
            replace,
            shutil.rmtree,
            save_file,
            torch.ctc_loss,
        ]

    before = functions()
    with Simulation():
        during = functions()
        pickled = pickle.dumps(during)
        assert pickle.loads(pickled) == copy.deepcopy(during) == during
        assert pickle.loads(pickle.dumps(before[:-1])) == before[:-1]  # As an older object holds them.
        assert os.stat in os.supports_dir_fd
    assert all(map(operator.is_, pickle.loads(pickled), before))
