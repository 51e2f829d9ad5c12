"""Stands in for flash-attn, which needs a CUDA toolkit to install: in transformers, and as a package.

torch's flash kernel is built from the same source, and saves the same tensors for backward.
"""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from importlib.abc import Loader
from types import ModuleType
from typing import Any
from unittest import mock

import torch
import torch.nn.functional as F
from torch import Tensor

from ....errors import Refusal
from ....runtime.frames import quote_callers
from ...state import Current
from ..base import SimulationAdapter

_NAME = "flash_attention_2"


class FlashAttn(SimulationAdapter):
    library = "transformers.modeling_flash_attention_utils"

    def patch(self, library: ModuleType) -> None:
        checks = getattr(library, "FLASH_ATTENTION_COMPATIBILITY_MATRIX", {}).get(2)
        if Current.run.card is None or checks is None or library.is_flash_attn_2_available():
            return
        available = {"general_availability_check": lambda *args, **kwargs: True}
        self.patches.within(checks, "availability", lambda: mock.patch.dict(checks, available))
        self.patches.set(library, "_loaded_implementation", None)  # So that each run loads it, and says so.
        self.patches.wrap(library, "_lazy_imports", lambda load: _with_torchs_kernel(library, load))


def _with_torchs_kernel(library: ModuleType, load: Any) -> Any:
    def load_or_stand_in(implementation: str | None, *args: Any, **kwargs: Any) -> Any:
        if implementation != _NAME:
            return load(implementation, *args, **kwargs)
        Current.run.notes[_NAME] = (
            f"flash-attn is not installed, so {_NAME} is simulated as torch's flash kernel."
        )
        return _dense, _packed, None, library._pad_input, library._unpad_input

    return load_or_stand_in


def _dense(q: Tensor, k: Tensor, v: Tensor, **options: Any) -> Tensor:
    return _packed(q, k, v, None, None, **options)


def _packed(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor | None,
    cu_seqlens_k: Tensor | None,
    max_seqlen_q: object = None,
    max_seqlen_k: object = None,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: object = None,
    softcap: float = 0.0,
) -> Tensor:
    """transformers reads this signature to learn what is supported. The unused options change no size."""
    if torch.cuda.get_device_capability()[0] < 8 or q.dtype not in (torch.float16, torch.bfloat16):
        raise RuntimeError("FlashAttention needs an Ampere GPU or newer, and float16 or bfloat16 tensors.")
    width = q.size(-1)
    q, k, v = (
        F.pad(x, (0, -width % 8)) if width % 8 else x if x.stride(-1) == 1 else x.contiguous()
        for x in (q, k, v)
    )
    output: Tensor = torch.ops.aten._flash_attention_forward(
        q,
        k,
        v,
        cu_seqlens_q,
        cu_seqlens_k,
        q.size(-3),
        k.size(-3),
        dropout_p,
        causal,
        False,
        scale=softmax_scale,
    )[0]
    return output[..., :width] if width % 8 else output


class StandIn(Loader):
    """Fills `flash_attn` and any module below it. A name that is not modelled refuses when it is called."""

    def __init__(self, falls_back: Callable[[str], bool]) -> None:
        """`falls_back` says whether the program that is importing a name would go on without it."""
        self._falls_back = falls_back

    def exec_module(self, module: ModuleType) -> None:
        def not_modelled(name: str) -> Any:
            if name.startswith("__") or name in ("bert_padding", "flash_attn_interface"):  # Modules.
                raise AttributeError(name)
            # Other kinds of attention are imported beside the modelled ones, and seldom called.
            if not name.startswith("flash_attn_") and self._falls_back(f"{module.__name__}.{name}"):
                raise ImportError(f"flash-attn is not installed, and its {name} cannot be simulated")

            def refuse(*args: Any, **kwargs: Any) -> None:
                raise Refusal(
                    f"flash-attn is not installed, and its {name} cannot be simulated:\n  {quote_callers()}"
                )

            return type(name, (torch.nn.Module,), {"__init__": refuse})  # It may be a layer's base class.

        vars(module).update(_PACKAGE, __getattr__=not_modelled, __version__="2.8.3")
        Current.run.notes["flash_attn"] = (
            "flash-attn is not installed, so it is simulated as torch's flash kernel."
        )


def is_stand_in(module: ModuleType | None) -> bool:
    return isinstance(getattr(module, "__loader__", None), StandIn)


def _varlen(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Any,
    cu_seqlens_k: Any,
    max_seqlen_q: Any,
    max_seqlen_k: Any,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    *more: Any,
    **options: Any,
) -> Tensor:
    if options.get("return_attn_probs") or options.get("block_table") is not None:
        raise Refusal(f"flash-attn is not installed, and this call cannot be simulated:\n  {quote_callers()}")
    return _packed(q, k, v, cu_seqlens_q, cu_seqlens_k, None, None, dropout_p, softmax_scale, causal)


def _batched(q: Tensor, k: Tensor, v: Tensor, *args: Any, **options: Any) -> Tensor:
    return _varlen(q, k, v, None, None, None, None, *args, **options)


def _varlen_qkv(qkv: Tensor, cu_seqlens: Tensor, max_seqlen: int, *args: Any, **options: Any) -> Tensor:
    q, k, v = qkv.unbind(-3)
    return _varlen(q, k, v, cu_seqlens, cu_seqlens, max_seqlen, max_seqlen, *args, **options)


def _unpad(hidden_states: Tensor, attention_mask: Tensor) -> tuple[Tensor, Tensor, Tensor, Any, Tensor]:
    lengths = attention_mask.sum(-1, dtype=torch.int32)
    indices = attention_mask.flatten().nonzero().flatten()
    ends = F.pad(lengths.cumsum(0, dtype=torch.int32), (1, 0))
    return hidden_states.flatten(0, 1)[indices], indices, ends, lengths.max().item(), lengths


def _pad(hidden_states: Tensor, indices: Tensor, batch: int, seqlen: int) -> Any:
    padded = hidden_states.new_zeros(batch * seqlen, *hidden_states.shape[1:])
    return padded.index_put_((indices,), hidden_states).unflatten(0, (batch, seqlen))


class _CrossEntropy(torch.autograd.Function):
    """As in flash-attn 2.8, it keeps the logits as they are, and a float for each row."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, labels: Tensor, in_place: bool) -> tuple[Tensor, Tensor]:
        logits = logits if logits.stride(-1) == 1 else logits.contiguous()
        losses, log_sums, z_losses = (logits.new_empty(len(logits), dtype=torch.float) for _ in range(3))
        ctx.save_for_backward(logits, log_sums, labels)
        ctx.mark_non_differentiable(z_losses)
        ctx.in_place = in_place
        return losses, z_losses

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        logits = ctx.saved_tensors[0]
        return logits if ctx.in_place else torch.empty_like(logits), None, None


def _cross_entropy(logits: Tensor, labels: Tensor, *, inplace_backward: bool = False, **options: Any) -> Any:
    return _CrossEntropy.apply(logits, labels, inplace_backward)  # type: ignore[no-untyped-call]


def _with_kv_packed(attend: Any) -> Any:
    return lambda q, kv, *args, **options: attend(q, *kv.unbind(-3), *args, **options)


_PACKAGE = {
    "flash_attn_func": _batched,
    "flash_attn_kvpacked_func": _with_kv_packed(_batched),
    "flash_attn_qkvpacked_func": lambda qkv, *args, **options: _batched(*qkv.unbind(-3), *args, **options),
    "flash_attn_varlen_func": _varlen,
    "flash_attn_varlen_kvpacked_func": _with_kv_packed(_varlen),
    "flash_attn_varlen_qkvpacked_func": _varlen_qkv,
    "cross_entropy_loss": _cross_entropy,
    # Programs take these from flash-attn, which imports them for itself.
    "rearrange": lambda *args, **sizes: import_module("einops").rearrange(*args, **sizes),
    "repeat": lambda *args, **sizes: import_module("einops").repeat(*args, **sizes),
    "unpad_input": _unpad,
    "pad_input": _pad,
    "index_first_axis": lambda rows, indices: rows[indices],
}
