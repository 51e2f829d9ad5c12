"""torch's memory snapshots, read by torch's own tools."""

import pickle
from collections import Counter

import pytest
import torch
from torch import cuda
from torch.cuda import _memory_viz, memory

MiB = 2**20
pytestmark = pytest.mark.mem_simulate("cuda", gpu="A100")


def hold(mib):
    return torch.empty(mib * MiB, dtype=torch.uint8, device="cuda")


@pytest.fixture(autouse=True)
def _stop_recording():
    yield
    memory._record_memory_history(None)


def test_segments_need_no_recording():
    kept = hold(4)
    with cuda.stream(side := cuda.Stream()):
        hold(30)
    found = [
        (segment["stream"], segment["total_size"], [(b["size"], b["state"]) for b in segment["blocks"]])
        for segment in cuda.memory_snapshot()
    ]
    assert found == [
        (0, 20 * MiB, [(kept.nbytes, "active_allocated"), (16 * MiB, "inactive")]),
        (side.cuda_stream, 30 * MiB, [(30 * MiB, "inactive")]),
    ]
    assert memory._snapshot()["device_traces"] == [[]]


@pytest.mark.parametrize("expandable", [False, True])
def test_a_dump_opens_in_torchs_viewer(tmp_path, monkeypatch, expandable):
    monkeypatch.setenv("PYTORCH_ALLOC_CONF", f"expandable_segments:{expandable}")
    memory._record_memory_history(max_entries=1000)
    tensors = [hold(mib) for mib in (40, 60, 20)]
    del tensors[1]
    cuda.empty_cache()
    memory._dump_snapshot(str(tmp_path / "dump.pickle"))
    snapshot = pickle.loads((tmp_path / "dump.pickle").read_bytes())

    sizes = Counter()
    for event in snapshot["device_traces"][0]:
        sizes[event["action"]] += event["size"] // MiB
        assert event["addr"] < 2**53
    grow, shrink = ("segment_map", "segment_unmap") if expandable else ("segment_alloc", "segment_free")
    assert sizes == {"alloc": 120, "free_requested": 60, "free_completed": 60, grow: 120, shrink: 60}
    assert [segment["total_size"] for segment in snapshot["segments"]] == [40 * MiB, 20 * MiB]
    frames = snapshot["segments"][0]["blocks"][0]["frames"]
    assert next(frame["name"] for frame in frames if frame["filename"] == __file__) == "hold"

    assert "total_allocated: 60.0MiB" in _memory_viz.segsum(snapshot)
    assert "60.0MiB" in _memory_viz.trace(snapshot)
    assert "test_snapshots.py" in _memory_viz.memory(snapshot, format_flamegraph=str)
    assert "add_local_files" in _memory_viz.trace_plot(snapshot)


def test_recording_options():
    def events():
        return memory._snapshot()["device_traces"][0]

    memory._record_memory_history(context=None, max_entries=2)
    hold(1)
    assert [(event["action"], event["frames"]) for event in events()] == [
        ("free_requested", []),
        ("free_completed", []),
    ]
    memory._record_memory_history(True, trace_alloc_max_entries=10, clear_history=True)
    memory._set_memory_metadata("step 2")
    hold(1)
    assert [event["user_metadata"] for event in events()] == ["step 2"] * 3
    memory._record_memory_history(False)
    hold(1)
    assert events() == []
    with pytest.raises(RuntimeError, match="enabled"):
        memory._record_memory_history("yes")
