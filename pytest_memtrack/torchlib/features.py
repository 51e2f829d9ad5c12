"""The differences between the torch releases that are supported, each found by version or by behaviour."""

from __future__ import annotations

import importlib
import os
from functools import cache

import torch

RELEASE = tuple(int(part) for part in torch.__version__.split(".")[:2])

# The memory-efficient attention kernel takes fewer key heads than query heads. Before, that ran as math.
EFFICIENT_ATTENTION_TAKES_GROUPS = RELEASE >= (2, 14)

# The fused attention kernels take a single key and value head without `enable_gqa`.
FUSED_ATTENTION_BROADCASTS_ONE_HEAD = RELEASE >= (2, 14)

# cuDNN's attention is not chosen for a single query token on capabilities 10 and 11. That avoids a fault
# in the cuDNN of this release. The next ships cuDNN 9.26, which torch trusts again.
CUDNN_SKIPS_DECODING_ON_BLACKWELL = RELEASE == (2, 14)

# cuDNN's attention takes heads of 256 on capability 10 as on 9, but trains only some widths above 128.
CUDNN_HAS_WIDE_HEADS_ON_BLACKWELL = RELEASE >= (2, 14)

# cuBLAS's workspace is held only during each call, unless TORCH_CUBLAS_WORKSPACE_CACHE is 1.
CUBLAS_WORKSPACE_IS_PER_CALL = RELEASE >= (2, 15)


def cublas_keeps_workspace() -> bool:
    return not CUBLAS_WORKSPACE_IS_PER_CALL or os.environ.get("TORCH_CUBLAS_WORKSPACE_CACHE") == "1"


@cache
def fsdp2_state_has_several_groups() -> bool:
    """`fully_shard` keeps a list of parameter groups for each module, where it used to keep one group."""
    state = importlib.import_module("torch.distributed.fsdp._fully_shard._fsdp_state").FSDPState()
    return hasattr(state, "_fsdp_param_groups")


@cache
def dtensor_caches_redistribution_planners() -> bool:
    redistribute = importlib.import_module("torch.distributed.tensor._redistribute")
    return hasattr(redistribute, "clear_redistribute_planner_cache")


@cache
def pipelines_infer_gradient_shapes() -> bool:
    """Stages vote on whether to infer shapes, and send them both ways. They used to go forward only."""
    return hasattr(importlib.import_module("torch.distributed.pipelining").PipelineStage, "_recv_meta")


@cache
def pipelines_connect_as_they_vote() -> bool:
    """One method holds that vote and makes the groups between stages."""
    schedules = importlib.import_module("torch.distributed.pipelining.schedules")
    return hasattr(schedules._PipelineSchedule, "_initialize_pipeline_distributed_state")
