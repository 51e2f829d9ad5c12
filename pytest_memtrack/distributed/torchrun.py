"""The environment variables through which torchrun tells a process its place. Needs no torch."""

from __future__ import annotations

import math
import os

RANKS_PER_NODE = 8  # Unless a launcher says otherwise.
MOST_RANKS = 2**20
_FAKE_RUN_ID = "memtrack"
# By the variable for the number of tasks: those for the rank, the local rank and the node.
_SCHEDULERS = {
    "SLURM_NTASKS": ("SLURM_PROCID", "SLURM_LOCALID", "SLURM_NODEID"),
    "OMPI_COMM_WORLD_SIZE": ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK"),
}
SCHEDULER_NAMES = frozenset(name for names in _SCHEDULERS.values() for name in names)


def variables(rank: int, world_size: int, ranks_per_node: int | None = None) -> dict[str, str]:
    """The environment variables that torchrun would set for this rank."""
    per_node = ranks_per_node or RANKS_PER_NODE
    node, local_rank = divmod(rank, per_node)
    values = {
        "RANK": rank,
        "WORLD_SIZE": world_size,
        "LOCAL_RANK": local_rank,
        "LOCAL_WORLD_SIZE": min(per_node, world_size - node * per_node),
        "GROUP_RANK": node,
        "GROUP_WORLD_SIZE": math.ceil(world_size / per_node),
        "ROLE_NAME": "default",
        "ROLE_RANK": rank,
        "ROLE_WORLD_SIZE": world_size,
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": 29500,
        "TORCHELASTIC_RUN_ID": _FAKE_RUN_ID,
        "TORCHELASTIC_RESTART_COUNT": 0,
        "TORCHELASTIC_MAX_RESTARTS": 0,
        "TORCHELASTIC_USE_AGENT_STORE": True,
    }
    return {name: str(value) for name, value in values.items()}


def scheduler_variables() -> dict[str, str]:
    """What `variables` has set, under the names of a scheduler that has a task for each rank or each node."""
    rank, local_rank, node = (os.environ[name] for name in ("RANK", "LOCAL_RANK", "GROUP_RANK"))
    places = {
        os.environ["GROUP_WORLD_SIZE"]: (node, "0", node),
        os.environ["WORLD_SIZE"]: (rank, local_rank, node),
    }
    return {
        name: value
        for size, names in _SCHEDULERS.items()
        for name, value in zip(names, places.get(os.environ.get(size, ""), ()), strict=False)
    }


def defaults() -> dict[str, str]:
    """Those that torchrun adds unless the user has set them. Call it once `variables` are in force."""
    values = {"TORCH_NCCL_ASYNC_ERROR_HANDLING": "1"}
    if int(os.environ["LOCAL_WORLD_SIZE"]) > 1:
        values["OMP_NUM_THREADS"] = "1"
    return {name: value for name, value in values.items() if name not in os.environ}


def real_place() -> tuple[int, int] | None:
    """This process's rank and the world size, if torchrun itself started it."""
    if os.environ.get("TORCHELASTIC_RUN_ID", _FAKE_RUN_ID) == _FAKE_RUN_ID:
        return None
    return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))


def is_posing() -> bool:
    """Whether this process is playing a fake rank."""
    return os.environ.get("TORCHELASTIC_RUN_ID") == _FAKE_RUN_ID


def unposed() -> dict[str, str]:
    """The environment, less the variables of a fake rank that this process is playing."""
    posed = variables(0, 1) if is_posing() else {}
    return {name: value for name, value in os.environ.items() if name not in posed}
