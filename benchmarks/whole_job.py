"""What a whole job costs, over a short one: Trainer, accumulation and `generate()` on Llama 3 8B.

    python benchmarks/whole_job.py [trainer] [accumulation] [generation]

Each run is a `memtrack run` of its own. Times are its CPU seconds with those of its children, start included.
They vary by a third on a shared machine, so the two runs of a row take turns, and the median of each counts.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from tabulate import tabulate

ROOT = Path(__file__).resolve().parent.parent
SCRIPT = ROOT / "benchmarks" / "workloads" / "whole_jobs.py"
REPEATS = 3

# For each row: its title, the run that is timed, the run that it is divided by, and the most for the ratio.
ROWS = {
    "trainer": ("1,000 Trainer steps, over `--steps 3`", "{} trainer", "--steps 3 {} trainer", 3),
    "accumulation": ("Accumulation over 64 batches, over 2", "{} accumulation 64", "{} accumulation 2", 2),
    "generation": ("`generate()` of 1,024 tokens, over 64", "{} generation 1024", "{} generation 64", 3),
}


class Cost(NamedTuple):
    seconds: float
    ram: int  # Of the largest process.


def run(arguments):
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        command = [sys.executable, "-m", "pytest_memtrack", "run", "--gpu", "H100", "--json", str(report)]
        command += [word.format(SCRIPT) for word in arguments.split()]
        path = os.pathsep.join(filter(None, (str(ROOT), os.environ.get("PYTHONPATH"))))
        environment = {**os.environ, "PYTHONPATH": path, "HF_HUB_OFFLINE": "1", "USE_HUB_KERNELS": "NO"}
        with subprocess.Popen(
            command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        if os.waitstatus_to_exitcode(status) not in (0, 1):  # The Trainer's long row does not fit.
            sys.exit(f"{' '.join(command)} failed:\n{output}")
        (entry,) = json.loads(report.read_text())["tests"].values()
        if "--steps" not in arguments and not entry["coverage"]["complete"]:
            sys.exit(f"{' '.join(command)} was cut, so its time is not that of the whole job.")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(ROWS)}; the default is all")
    rows = parser.parse_args().rows
    if unknown := [name for name in rows if name not in ROWS]:
        parser.error(f"unknown row {unknown[0]!r}; choose from {', '.join(ROWS)}")
    table = []
    for name in rows or ROWS:
        title, whole, short, most = ROWS[name]
        pairs = [(run(whole), run(short)) for _ in range(REPEATS)]
        cost, base = (statistics.median_low(costs) for costs in zip(*pairs, strict=True))
        times = f"{cost.seconds:.1f} s", f"{base.seconds:.1f} s", f"{cost.seconds / base.seconds:.2f}x"
        table.append((title, *times, f"{most}x", f"{cost.ram / 1e9:.2f} GB"))
    print(tabulate(table, ("Run", "CPU time", "Divided by", "Ratio", "Target", "RAM"), "github"))


if __name__ == "__main__":
    main()
