"""Has torch.compile compile for the simulation, and runs scripted code op by op."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from types import ModuleType
from typing import Any, ClassVar

import torch
from torch._dynamo import convert_frame, exc, trace_rules
from torch._dynamo.callback import CallbackTrigger, callback_handler
from torch._dynamo.types import ConvertFrameReturn
from torch._functorch._aot_autograd import runtime_wrappers
from torch._logging._internal import trace_log
from torch.utils._python_dispatch import _disable_current_modes

from ....errors import Refusal
from ....patches import Patches
from ....runtime.frames import quote_callers
from ....torchlib.private import is_tracing, uncompiled
from ...compiler import dynamo, self_test
from ...compiler.caches import Backend, FrameCache, configure
from ...ops.mode import SimulationMode
from ...state import OWN_FOLDER, Current, simulating
from ..base import SimulationAdapter

uncompiled(SimulationMode.__torch_dispatch__)


class Compile(SimulationAdapter):
    library = "torch._dynamo.eval_frame"
    _tested: ClassVar[dict[bool, Exception | None]] = {}  # By whether the device is a GPU.

    def patch(self, library: ModuleType) -> None:
        self.cache = FrameCache(self.patches)
        self._used_inductor = False
        dynamo.use_simulated_streams(self.patches)
        self.patches.wrap(library, "_callback_from_stance", self._choosing_callback)
        self.patches.wrap(callback_handler, "install_callbacks", self._noticing_backward)
        # This mode checks custom ops on a graph's first call, and refuses fake tensors.
        self.patches.set(runtime_wrappers, "_AnalyzeCustomOpInputOutputMode", nullcontext)
        # TorchScript would fuse ops into kernels of its own.
        self.patches.setting(
            torch._C._get_graph_executor_optimize, torch._C._set_graph_executor_optimize, False
        )

    def _choosing_callback(self, choose: Any) -> Any:
        @uncompiled
        def choose_simulated(requested: Any) -> Any:
            __tracebackhide__ = True
            callback = choose(requested)
            if not callback or not simulating() or is_tracing() or torch._dynamo.config.disable:
                return callback
            simulated = _Callback(self, callback)
            if simulated.needs_inductor:
                self._used_inductor = True
                self._test_once()
            return simulated

        return choose_simulated

    def _noticing_backward(self, install_callbacks: Any) -> Any:
        """A backward graph is compiled when it first runs, outside Dynamo."""

        @contextmanager
        def install(trigger: CallbackTrigger, *args: Any) -> Iterator[None]:
            with install_callbacks(trigger, *args), Patches() as patches:
                if trigger is CallbackTrigger.LAZY_BACKWARD and simulating():
                    patches.enter_context(self.compiling(self._used_inductor))
                yield

        return install

    @contextmanager
    def compiling(self, with_inductor: bool) -> Iterator[None]:
        __tracebackhide__ = True
        try:
            with convert_frame.compile_lock, _disable_current_modes(), Patches() as patches:
                self.cache.while_compiling(patches)
                # pytest's log capture would switch on the compiler's trace, which it shows as blank lines.
                wanted = [h for h in trace_log.handlers if not type(h).__module__.startswith("_pytest.")]
                patches.set(trace_log, "handlers", wanted)
                dynamo.while_compiling(patches, self.mode)
                if with_inductor:
                    from ...compiler import inductor

                    inductor.patch(patches)
                yield
        except (exc.BackendCompilerFailed, exc.InternalTorchDynamoError) as error:
            raise _unsupported(f"the compiler raised {_first_paragraph(error)}") from error

    def _test_once(self) -> None:
        __tracebackhide__ = True
        on_gpu = Current.run.card is not None
        if on_gpu not in self._tested:
            self._tested[on_gpu] = None
            try:
                with Patches() as patches:
                    self_test.run(patches, lambda: self.mode)
            except Exception as error:
                self._tested[on_gpu] = error
        if failure := self._tested[on_gpu]:
            raise _unsupported(f"its self-test failed with {failure!r}") from failure


def _first_paragraph(error: Exception) -> str:
    return str(error).strip().partition("\n\n")[0]


def _unsupported(reason: str) -> Refusal:
    return Refusal(
        f"torch.compile cannot be simulated here (torch {torch.__version__}):\n  {quote_callers()}\n"
        f"The cause: {reason}\n"
        "If the compiler itself failed, it may fail on a GPU too.\n"
        'For the figures of the same code run eagerly, call torch.compiler.set_stance("force_eager").'
    )


class _Callback:
    """What Python calls with each frame that has no compiled code yet."""

    def __init__(self, adapter: Compile, callback: Any) -> None:
        self._adapter, self._callback = adapter, callback
        backend = callback
        while hasattr(backend, "_torchdynamo_orig_backend"):
            backend = backend._torchdynamo_orig_backend
        self._torchdynamo_orig_backend = Backend(adapter.cache, backend)
        name = getattr(backend, "compiler_name", None) or getattr(backend, "__name__", "")
        self.needs_inductor = name not in ("eager", "aot_eager")

    def __call__(self, frame: Any, *state: Any) -> Any:
        __tracebackhide__ = True
        code = frame.f_code
        if code.co_filename.startswith(OWN_FOLDER) and code is not self_test.chain.__code__:
            return ConvertFrameReturn()
        shared = not trace_rules.check(code) and self._adapter.cache.adopt(code)
        with convert_frame.compile_lock, Patches() as patches:
            patches.wrap(convert_frame, "_compile", self._adapter.compiling(self.needs_inductor))
            # Falling back to eager code would give its figures in silence.
            configure(patches, torch._dynamo.config, suppress_errors=False)
            result = self._callback(frame, *state)
        if shared:
            result.apply_to_code = False  # Giving up on this code would hold for real calls too.
        return result
