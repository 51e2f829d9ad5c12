"""What a simulated run does not own: the user's earlier files, and the data of other ranks."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
import torch
import torch.distributed as dist

from pytest_memtrack import MemtrackError
from pytest_memtrack.simulation.session import Simulation


@pytest.fixture
def real(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.makedirs("out/step-1")
    torch.save(torch.ones(3), "out/step-1/model.pt")
    Path("out/step-1/config.json").write_text("{}")
    Path("mine.txt").write_text("mine")


@pytest.mark.parametrize("target", ["out/step-1/config.json", "out/step-2/notes.txt"])
def test_a_file_that_is_moved_into_a_checkpoint_outlives_the_run(real, target):
    with Simulation():
        os.mkdir("out/step-2")
        torch.save(torch.ones(3), "out/step-2/model.pt")
        os.replace("mine.txt", target)
        assert Path(target).read_text() == "mine"
    assert (Path("mine.txt").read_text(), os.listdir("out")) == ("mine", ["step-1"])


def test_a_temporary_file_that_replaces_a_checkpoint_is_not_left_behind(real):
    with Simulation():
        descriptor, name = tempfile.mkstemp(dir=".")
        os.write(descriptor, b"[]")
        os.close(descriptor)
        os.replace(name, "out/step-1/config.json")
    assert sorted(os.listdir()) == ["mine.txt", "out"]


def test_a_real_checkpoint_keeps_its_time(real):
    os.utime("out/step-1/model.pt", (5, 5))
    with Simulation():
        torch.save(torch.ones(3), "best.pt")
        shutil.copy2("best.pt", "out/step-1/model.pt")
    assert os.path.getmtime("out/step-1/model.pt") == 5


@pytest.mark.mem_distributed(2, rank=1)
@pytest.mark.parametrize(("source", "noted"), [(0, True), (1, False)])
def test_a_size_that_another_rank_broadcasts_is_noted(source, noted):
    with Simulation() as simulation:
        sizes = torch.ones(2, dtype=torch.long)
        dist.broadcast(sizes, source)
        torch.empty(sizes.tolist())
    assert any("another rank's broadcast" in note for note in simulation.notes) is noted


@pytest.mark.mem_distributed(2, rank=1)
@pytest.mark.filterwarnings("ignore::pytest_memtrack.errors.MemtrackWarning")
def test_zeros_that_await_another_ranks_sizes_make_no_empty_batch():
    with Simulation():
        sizes = torch.zeros(2, dtype=torch.long)
        dist.broadcast(sizes, 0)
        assert not sizes[0].item()  # As a flag, such as "stop now", it stays off.
        with pytest.raises(MemtrackError, match="takes a size"):
            torch.empty(sizes.tolist())
