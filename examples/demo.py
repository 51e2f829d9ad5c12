"""`make demo`: checks the examples against their baselines, then breaks one to show the failure."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
QUICK_EXAMPLES = ["examples/test_gpt.py", "examples/test_llama.py", "examples/test_fsdp.py::test_fsdp2_step"]


def run_pytest(heading, folder, *arguments):
    print(f"\n>>> {heading}\n", flush=True)
    return subprocess.run([sys.executable, "-m", "pytest", "-q", *arguments], cwd=folder).returncode


def copy_with_a_regression(folder):
    for name in ("examples", "baselines"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", folder)
    test = folder / "examples/test_gpt.py"
    test.write_text(test.read_text().replace("CHECKPOINTED = [0, 1, 2, 3]", "CHECKPOINTED = [0, 1, 3]"))


def main():
    if run_pytest("The examples match their committed baselines.", ROOT, *QUICK_EXAMPLES):
        sys.exit("The examples should have passed.")
    with tempfile.TemporaryDirectory() as folder:
        copy_with_a_regression(Path(folder))
        heading = "In a copy, block 2 of the GPT loses its checkpointing."
        if run_pytest(heading, folder, "examples/test_gpt.py::test_train[large]") != 1:
            sys.exit("The regression should have failed the test.")
    print("\n>>> That failure was the demo: the gate caught the change and named the block.")


if __name__ == "__main__":
    main()
