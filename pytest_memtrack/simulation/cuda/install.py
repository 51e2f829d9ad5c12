"""Turns this process, for good, into one whose GPUs are simulated."""

from __future__ import annotations

import functools
import subprocess
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NoReturn

import torch
import torch._dynamo  # Dynamo must list torch's functions before they are patched.
from torch._prims_common import suggest_memory_format
from torch._subclasses import fake_tensor
from torch.utils._device import _device_constructors

from ...errors import Refusal
from ...importing import importing_packages
from ...patches import Patches, Undo
from ...runtime.frames import quote_callers
from ...torchlib.fakes import is_fake
from ..state import Current, Run
from ..values.backing import backing
from ..values.caveats import Caveats
from ..values.placeholders import without_placeholders
from ..values.values import is_placeholder_array
from . import api, attention, graphs, native, triton_driver
from .self_test import self_test

# torch breaks these into smaller ops, with more temporaries, unless a CUDA kernel is listed.
# A CPU build lists none.
FUSED_ON_CUDA = ("_fused_rms_norm", "silu_backward", "mish_backward")
_torch_tensor = torch.tensor
_HINT = ". It must start before this process's first backward pass"
_permanent = Patches()  # Never closed.
_outcome: list[Refusal | None] = []  # Of the one attempt to install.


def prepare(simulation: Callable[[], AbstractContextManager[Any]]) -> None:
    """Patch this process for good, once, and prove that it worked."""
    if not _outcome:
        _install(_permanent)
        _outcome.append(None)
        try:
            with simulation():
                self_test()
        except Exception as error:
            hint = _HINT if "device_ready_queues" in str(error) else ""
            _outcome[0] = _unsupported(f"its self-test failed with {error!r}{hint}")
        finally:
            Current.run = Run(None)
    if _outcome[0]:
        raise _outcome[0]


def _unsupported(reason: object) -> Refusal:
    return Refusal(f"CUDA cannot be simulated here (torch {torch.__version__}): {reason}.")


def _install(patches: Patches) -> None:
    if torch.cuda.is_initialized():
        raise _unsupported("this process has already used a real GPU")
    try:
        native.patch()
    except (OSError, ValueError, AttributeError) as error:
        raise _unsupported(error) from None
    torch._dynamo.trace_rules.get_torch_obj_rule_map()
    _device_constructors()  # The functions that `with torch.device(...)` applies to, also built once.
    torch.jit._builtins._register_builtin(_tensor, "aten::tensor")
    patches.set(torch, "tensor", _tensor)
    api.install(patches)
    graphs.install(patches)
    triton_driver.install(patches)
    patches.set(fake_tensor, "init_gpu_context", lambda device: None)
    patches.wrap(torch._C, "_conv_determine_backend_memory_format", _as_cudnn_lays_out)
    patches.wrap(subprocess.Popen, "__init__", _hiding_real_gpus)
    patches.add(torch.ops.aten, "kernels", _replace_kernels)


def _hiding_real_gpus(initialise: Any) -> Any:
    """`native.patch` has set the variable where a copy of `os.environ` would lack it."""

    @functools.wraps(initialise)
    def __init__(process: Any, *args: Any, **kwargs: Any) -> None:
        if kwargs.get("env") is not None:
            kwargs["env"] = {"CUDA_VISIBLE_DEVICES": "", **kwargs["env"]}
        initialise(process, *args, **kwargs)

    return __init__


def _as_cudnn_lays_out(memory_format: Any) -> Any:
    """Fake convolutions ask this, the compiler's too. Finding no cuDNN, torch answers for another kernel."""

    def of_convolution(x: torch.Tensor, weight: torch.Tensor, backend: object) -> Any:
        if not x.is_cuda:
            return memory_format(x, weight, backend)
        formats = {suggest_memory_format(x), suggest_memory_format(weight)} - {torch.contiguous_format}
        return formats.pop() if formats and x.dtype is not torch.float64 else torch.contiguous_format

    return of_convolution


def _replace_kernels() -> Undo:
    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A CUDA build warns that its kernels are being replaced.
        for key in ("AutogradCUDA", "CUDA"):
            library.impl("scaled_dot_product_attention", attention.attend, key)
        # No fake tensor reaches these kernels. The last two are how a real one would begin.
        for name in (*FUSED_ON_CUDA, "empty.memory_format", "empty_strided"):
            library.impl(name, _outside_simulation, "CUDA")
    return library._destroy


def _tensor(data: Any, *, pin_memory: bool = False, **options: Any) -> Any:
    """torch.tensor reads and pins its data before any dispatch mode sees it."""
    if is_placeholder_array(data):  # torch would really copy it.
        result = torch.from_numpy(data).to(options.get("device"), options.get("dtype"))
        return result.requires_grad_(options.get("requires_grad", False))
    plain = without_placeholders(data)
    result = _torch_tensor(plain, **options)
    if plain is not data and is_fake(result):
        backing(result).doubt()
    return result.pin_memory() if pin_memory else result


def _outside_simulation(*args: object, **kwargs: object) -> NoReturn:
    Current.run.importing_at_refusal |= importing_packages()
    if Caveats.in_command:
        raise Refusal(f"This uses the GPU where the simulation does not reach:\n  {quote_callers()}")
    raise Refusal(
        f"There is no GPU outside the simulation, which covers a test and its function-scoped fixtures:\n"
        f"  {quote_callers()}\nMove the tensor or model to the GPU in one of those."
    )
