"""In a job's fork: has every Python that it starts report to the client. Needs no torch."""

from __future__ import annotations

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import suppress
from multiprocessing.reduction import send_handle

from ...distributed import torchrun
from ...sandbox import inside
from ...simulation.gpu.cards import find_card, parse_card
from ...simulation.gpu.nccl import PCIE
from ..channel import Channel
from ..job import Job, Target
from ..messages import Measured
from ..stop import INTERRUPT, Stopped
from ..target import exited_with
from . import cluster
from .cluster import nvidia_smi, slurm
from .messages import Listening
from .startup import sitecustomize

_STARTUP = os.path.dirname(os.path.realpath(sitecustomize.__file__))
VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"


def listen(job: Job, channel: Channel) -> None:
    if job.launch.files:
        inside.adopt(job.launch.files)
    if job.launch.folder:
        os.chdir(job.launch.folder)
    if job.gpu and job.target.kind == "program":  # It loads no torch, and may count the cards that are named.
        os.unsetenv(VISIBLE_GPUS)
        os.environ.update({k: v for k, v in job.place.environment.items() if k == VISIBLE_GPUS})
    password = secrets.token_hex(16)
    name = f"@memtrack-{secrets.token_hex(8)}" if sys.platform == "linux" else f"{tempfile.mkdtemp()}/socket"
    os.environ[sitecustomize.ADDRESS] = f"{password} {name}"
    _put_first("PATH", sysconfig.get_path("scripts"))  # As if this environment had been activated.
    _stand_in_for_cluster(job)
    _put_first("PYTHONPATH", _STARTUP)
    # Shell scripts often replace PYTHONPATH. This archive is on every Python's path, and seldom exists.
    archive = f"python{sys.version_info.major}{sys.version_info.minor}.zip"
    inside.show(_STARTUP, at=os.path.join(os.path.dirname(sysconfig.get_path("stdlib")), archive))
    with socket.socket(socket.AF_UNIX) as server, channel.sending:
        server.bind("\0" + name[1:] if name.startswith("@") else name)
        server.listen()
        channel.send(Listening(password, dict(os.environ)))
        send_handle(channel.connection, server.fileno(), 0)


def _stand_in_for_cluster(job: Job) -> None:
    os.environ[cluster.PYTHON] = sys.executable
    # Lightning warns a script that finds an srun and was not started by it.
    if job.target.kind == "program" or shutil.which("srun"):
        _put_first("PATH", cluster.SLURM_PROGRAMS)
        slurm.export_to_bash()
    if job.gpu:
        card = find_card(job.gpu, map(parse_card, job.cards))
        count = job.launch.gpus or min(job.ranks or 1, torchrun.RANKS_PER_NODE)
        link, capability = "SYS" if card.links == PCIE else "NV12", "{}.{}".format(*card.capability)
        mib = (card.memory or 0) // 2**20
        os.environ[nvidia_smi.CARDS] = f"{count} {link} {mib} {capability} {card.name}"
        _put_first("PATH", cluster.GPU_PROGRAMS)


def _put_first(variable: str, folder: str) -> None:
    others = [each for each in os.environ.get(variable, "").split(os.pathsep) if each not in ("", folder)]
    os.environ[variable] = os.pathsep.join([folder, *others])


def take_environment(job: Job) -> None:
    """What the launchers and shell scripts above this job have set."""
    for name, value in job.launch.environment.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    if job.launch.environment.get("PYTHONPATH"):
        folders = map(os.path.abspath, os.environ["PYTHONPATH"].split(os.pathsep))
        sys.path[:0] = [folder for folder in folders if folder != _STARTUP]
        _put_first("PYTHONPATH", _STARTUP)


def run_program(target: Target, channel: Channel) -> None:
    """Runs what is no Python script, for the sake of what it starts."""
    channel.send(measured := _run(target))
    # As after `nohup python train.py &`. The client ends this wait once no job has run for a while.
    with suppress(ChildProcessError):
        while measured == Measured(None):
            os.wait()


def _run(target: Target) -> Measured:
    def stop(*details: object) -> None:
        raise Stopped

    signal.signal(INTERRUPT, stop)
    try:
        code = subprocess.call([*_interpreter(target.source), target.source, *target.arguments])
    except Stopped:
        return Measured(None, interrupted=True)
    except OSError as error:
        return Measured(None, f"{target.name} could not be started: {error.strerror}.")
    finally:
        signal.signal(INTERRUPT, signal.SIG_IGN)
    return Measured(None, exited_with(code) if code else None)


def _interpreter(path: str) -> list[str]:
    """None for a binary. A script needs neither the permission to be executed nor a first line."""
    with open(path, "rb") as file:
        start = file.read(2**16)
    if slurm.directives(start.decode("utf-8-sig", "replace")):
        return ["sbatch", "--quiet"]
    if start.startswith(b"#!"):
        return os.fsdecode(start[2:].partition(b"\n")[0]).strip().split(None, 1)
    return [] if b"\0" in start else ["bash"]
