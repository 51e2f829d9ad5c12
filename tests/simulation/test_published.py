"""The script that measures figures on a real GPU."""

import pytest

from benchmarks import gpu_check

pytestmark = pytest.mark.filterwarnings("ignore::pytest_memtrack.errors.MemtrackWarning")


@pytest.mark.mem_simulate("cuda", gpu="T4")
@pytest.mark.mem_budget("6GiB", metric="reserved")
@pytest.mark.parametrize("name", gpu_check.WORKLOADS)
def test_gpu_check_workloads_fit_a_small_card(name):
    peaks = gpu_check.peaks(name)
    assert 2**26 < peaks["allocated"] <= peaks["reserved"]
    assert gpu_check.parse_card(gpu_check.this_card()).capability == (7, 5)


def test_gpu_check_reports_errors_and_failures():
    def measure(name, card=None):
        if name == "cnn" and card is None:
            return "out of memory"
        return (
            {"allocated": 99 * 2**20, "reserved": 220 * 2**20}
            if card
            else {"allocated": 100 * 2**20, "reserved": 200 * 2**20}
        )

    text, all_ran = gpu_check.compare(["mlp", "cnn"], "Card = 1GiB, 8.0", measure)
    allocated, reserved = text.splitlines()[2:4]
    assert "-1.0%" in allocated and "misses" not in allocated
    assert "+10.0%" in reserved and "misses" in reserved
    assert text.endswith("1 of 2 figures are within 2%.\nFailed: cnn, real: out of memory")
    assert not all_ran


def test_gpu_check_simulates_in_a_new_process():
    state = 4 * 8 * 2049 * 2048 * 4  # Weights, gradients and two moments.
    assert gpu_check.in_new_process("mlp", "Card = 8GiB, 8.0")["allocated"] > state


@pytest.mark.gpu
def test_gpu_check_against_a_real_card():
    real, simulated = (gpu_check.in_new_process("mlp", card) for card in (None, gpu_check.this_card()))
    assert simulated == pytest.approx(real, rel=gpu_check.AIM)
