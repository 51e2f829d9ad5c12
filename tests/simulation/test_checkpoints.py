"""Weights on disk: loading them by their headers, and saving without data."""

import json
import os
import pickle

import pytest
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, load_file, save, save_file

from pytest_memtrack import Tracker
from pytest_memtrack.simulation.session import Simulation

GiB = 2**30


def weights():
    return {"weight": torch.randn(2048, 1024)}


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


@pytest.mark.filterwarnings("ignore::pytest_memtrack.errors.MemtrackWarning")
def test_a_check_of_every_weight_reads_only_the_first_and_none_is_saved_again(tmp_path, monkeypatch):
    monkeypatch.setattr("pytest_memtrack.simulation.adapters.files.safetensors._MOST_FLOAT_BYTES_READ", 2**20)
    save_file({name: torch.full((2**17,), 5.0) for name in "abcd"}, tmp_path / "w.safetensors")
    with Simulation() as simulation:
        state = load_file(tmp_path / "w.safetensors")
        torch.save(state, tmp_path / "again.pt")
        assert [each.max().item() for each in state.values()] == [5, 5, 1, 1]
    assert "After 1.00 MiB" in simulation.notes[-1]
    assert (tmp_path / "again.pt").stat().st_size < 4096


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
        assert repr(safe_open(path, "np").get_tensor("step")) == "array(7)"
        with pytest.raises(RuntimeError, match="share memory"):
            save({"a": state["weight"], "b": state["weight"]})
    assert path.stat().st_size < 1024
    with pytest.raises(SafetensorError, match="simulation, so it holds no weights"):
        load_file(path)


def test_the_redirected_functions_can_be_pickled():
    with Simulation():
        assert pickle.loads(pickle.dumps(save_file)) is save_file
