"""What torch's checkpoints and pipelines need on the fake group, where no other rank answers."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch.distributed as dist

from ..importing import when_imported
from ..patches import Patches
from ..torchlib import c10d, features


def patch(patches: Patches) -> None:
    """Both packages are slow to import, so each is patched when something else has imported it."""
    when_imported(
        patches,
        {
            "torch.distributed.checkpoint": lambda module: _patch_checkpoints(patches, module),
            "torch.distributed.pipelining": lambda module: _patch_pipelines(patches, module),
        },
    )


def _patch_checkpoints(patches: Patches, checkpoint: ModuleType) -> None:
    def alone(initialise: Callable[..., None]) -> Callable[..., None]:
        """The rank plans for itself, so it saves and loads its own shards."""

        def initialise_alone(wrapper: Any, *args: Any, **kwargs: Any) -> None:
            initialise(wrapper, *args, **kwargs)
            if wrapper.use_dist and c10d.is_fake_group(wrapper.group):
                wrapper.use_dist, wrapper.is_coordinator = False, True

        return initialise_alone

    patches.wrap(checkpoint.utils._DistWrapper, "__init__", alone)
    # A process of its own would open a port and wait there for the other ranks.
    saver = checkpoint.state_dict_saver
    patches.set(saver, "_ProcessBasedAsyncCheckpointExecutor", saver._ThreadBasedAsyncCheckpointExecutor)


def _patch_pipelines(patches: Patches, pipelining: ModuleType) -> None:
    if not features.pipelines_infer_gradient_shapes():
        return
    stages, schedule = pipelining.stage, pipelining.schedules._PipelineSchedule
    connects = features.pipelines_connect_as_they_vote()

    def sending(send: Callable[..., None]) -> Callable[..., None]:
        def send_shapes(stage: Any, shapes: Any, dst_stage: int) -> None:
            if dst_stage > stage.stage_index:
                send(stage, shapes, dst_stage)

        return send_shapes

    def receiving(receive: Callable[..., Any]) -> Callable[..., Any]:
        """A gradient has its output's shape, so the later stages need not run to say so."""

        def receive_shapes(stage: Any, src_stage: int) -> Any:
            if src_stage < stage.stage_index:
                return receive(stage, src_stage)
            gradients = (
                dataclasses.replace(output, requires_grad=False) if output.requires_grad else None
                for output in stage._stage_meta.outputs
            )
            return stages._StageBackwardMeta(tuple(gradients))

        return receive_shapes

    def unopposed(vote: Callable[..., None]) -> Callable[..., None]:
        """The ranks vote on whether to infer shapes. The others are taken to vote as this one does."""

        @functools.wraps(vote)
        def decide(self: Any, local: list[Any], has_backward: bool, *args: Any, **kwargs: Any) -> None:
            modes = stages.InferenceMode
            manual = [stage for stage in local if isinstance(stage, stages.PipelineStage)]
            infer = any(modes.needs_dynamic(stage._user_meta, has_backward) for stage in manual)
            if connects:
                with Patches() as meanwhile:  # torch's own way with a fake group, less its refusal to infer.
                    meanwhile.set(dist, "get_backend", lambda group=None: "fake")
                    meanwhile.set(modes, "needs_dynamic", lambda *arguments: False)
                    vote(self, local, has_backward, *args, **kwargs)
            for stage in manual:
                stage._inference_mode = modes.DYNAMIC if infer else modes.STATIC

        return decide

    patches.wrap(stages.PipelineStage, "_send_meta", sending)
    patches.wrap(stages.PipelineStage, "_recv_meta", receiving)
    patches.wrap(schedule, "_initialize_pipeline_distributed_state" if connects else "_warmup_p2p", unopposed)
