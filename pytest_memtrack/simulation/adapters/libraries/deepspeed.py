"""Runs DeepSpeed without building its C++ and CUDA extensions."""

from __future__ import annotations

import sys
from types import ModuleType, SimpleNamespace
from typing import Any

from ....errors import Refusal
from ....runtime.frames import quote_callers
from ....torchlib import c10d
from ....torchlib.fakes import is_fake
from ....torchlib.ops import tensors_in
from ...values.backing import backing
from ...values.caveats import Caveats
from ..base import SimulationAdapter


def _update(*args: Any) -> None:
    """An optimizer's kernel works in place, and allocates nothing."""
    for tensor in tensors_in(args):
        if is_fake(tensor) and tensor.is_floating_point():
            backing(tensor).forget()


def _on_host(name: str, **more: Any) -> SimpleNamespace:
    return SimpleNamespace(
        **dict.fromkeys((f"create_{name}", f"destroy_{name}", f"{name}_update"), _update), **more
    )


_EXTENSIONS = {
    "fused_adam": SimpleNamespace(multi_tensor_adam=_update),
    "fused_lion": SimpleNamespace(multi_tensor_lion=_update),
    "cpu_lion": _on_host("lion"),
    "cpu_adagrad": _on_host("adagrad"),
    "cpu_adam": _on_host(  # As built for a processor with AVX-512.
        "adam",
        adam_update_scaled=_update,
        adam_update_scaled_copy=_update,
        adam_copy_supported=lambda: True,
        adam_grad_scale_supported=lambda: True,
        adam_block_numel=lambda: 128,
    ),
}


class DeepSpeed(SimulationAdapter):
    library = "deepspeed.runtime.engine"

    def patch(self, library: ModuleType) -> None:
        self.patches.set(sys.modules["deepspeed.ops.op_builder.builder"].OpBuilder, "load", _load)
        for name in ("get_lst_from_rank0", "assert_lst_len_same_as_other_ranks"):
            self.patches.wrap(sys.modules["deepspeed.runtime.zero.utils"], name, _same_on_rank_0)
        if accelerator := sys.modules.get("deepspeed.accelerator.cuda_accelerator"):
            self.patches.set(accelerator, "pynvml", None)  # pynvml would query a real GPU.


def _load(builder: Any, verbose: bool = False) -> SimpleNamespace:
    if builder.name not in _EXTENSIONS:
        raise Refusal(
            f"DeepSpeed's {builder.name} extension cannot be simulated:\n  {quote_callers()}\n"
            "Its Adam, Lion and Adagrad kernels can. Turn that feature off in the test's DeepSpeed "
            f"configuration, or {Caveats.run_for_real()}."
        )
    return _EXTENSIONS[builder.name]


def _same_on_rank_0(broadcast: Any) -> Any:
    """ZeRO-3 checks that it ran the same modules as rank 0, which does not run on the fake group."""
    return lambda numbers: list(numbers) if c10d.is_fake_group() else broadcast(numbers)
