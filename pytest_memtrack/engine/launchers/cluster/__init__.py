"""Stand-ins for a cluster's programs, which come first on a job's PATH.

Each file in `slurm-bin` and `gpu-bin` starts a module of this folder on a bare Python.
"""

from __future__ import annotations

import os

PYTHON = "MEMTRACK_PYTHON"  # The variable that tells those files which Python that is.
SLURM_PROGRAMS, GPU_PROGRAMS = (
    os.path.join(os.path.dirname(os.path.realpath(__file__)), name) for name in ("slurm-bin", "gpu-bin")
)
