"""The parts of `torch.nn` that read data, or that hide their allocations in one op."""

from __future__ import annotations

from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn

from ....runtime.adapter import handles
from ....torchlib.fakes import is_fake
from ....torchlib.ops import Args, Kwargs, Op, describe
from ...cuda import attention, recurrent
from ...ops import host_random
from ...state import Current, simulating
from ...values import placeholders, values
from ...values.backing import backing
from ...values.caveats import Caveats
from ..base import SimulationAdapter


class Layers(SimulationAdapter):
    library = "torch.nn"

    def patch(self, library: ModuleType) -> None:
        self.patches.wrap(torch, "ctc_loss", _lengths_as_tensors)
        self.patches.set(
            torch.distributions.Distribution, "_validate_args", False
        )  # Placeholders would fail.
        self.patches.set(torch._VF, "_pad_packed_sequence", _pad_packed_sequence)
        for name, mode in recurrent.MODES.items():
            self.patches.set(torch._VF, name, recurrent.through_cudnn(mode, getattr(torch._VF, name)))
        self.patches.wrap(nn.init, "_no_grad_trunc_normal_", _drawing_once)

    @handles("_pack_padded_sequence")
    def _pack(self, op: Op, args: Args, kwargs: Kwargs) -> Any:
        """The batch sizes stay real, because the recurrent kernels read them straight from memory."""
        padded, lengths, batch_first = args
        if not values.is_known(lengths):
            raise placeholders.needs_data("the size of a packed sequence depends on its lengths")
        outline = torch.empty(*padded.shape[:2], 1, device=values.CPU)
        packed, batch_sizes = op.func(outline, values.stand_in(lengths), batch_first)
        with self.mode:
            return padded.new_empty(len(packed), *padded.shape[2:]), batch_sizes

    @handles("scaled_dot_product_attention")
    def _attend(self, op: Op, args: Args, kwargs: Kwargs) -> Any:
        if args[0].device.type != "cuda":
            return NotImplemented
        with self.mode:
            return attention.attend(*args, **kwargs)

    @handles("mkldnn_rnn_layer")
    def _recurrent(self, op: Op, args: Args, kwargs: Kwargs) -> Any:
        Current.run.notes["recurrent"] = recurrent.NOTE
        return NotImplemented

    @handles("_nested_tensor_from_mask_left_aligned")
    def _is_padded_at_the_end(self, op: Op, args: Args, kwargs: Kwargs) -> Any:
        """If so, `nn.TransformerEncoder` drops the padding in inference. An unknown mask is taken to be."""
        if not values.is_known(args[1]):
            return True
        return op.func(torch.empty(*args[1].shape, 1), values.stand_in(args[1]))

    @handles("_nested_tensor_from_mask", "to_padded_tensor")
    def _keep_padding(self, op: Op, args: Args, kwargs: Kwargs) -> Any:
        """The padded batch stands for the nested one, which is at most as large."""
        return self.mode.run(describe(torch.ops.aten.clone.default), args[:1], {})

    @handles("_ctc_loss")
    def _ctc_loss(self, op: Op, args: Args, kwargs: Kwargs) -> Any:
        """The longest target sets the size of its table."""
        scores, targets, *lengths = args[:4]
        if not isinstance(lengths[1], Tensor):
            return NotImplemented
        if values.is_known(lengths[1]):
            Caveats.current.rely_on(values.grounds(lengths[1:]))
            lengths = [values.stand_in(each).flatten().tolist() for each in lengths]
        else:  # As long as a target can be.
            Caveats.current.guessed()
            lengths = [[size] * scores.size(1) for size in (len(scores), min(len(scores), targets.size(-1)))]
        known = all(map(values.is_known, args[2:4]))
        result = self.mode.run(
            describe(torch.ops.aten._ctc_loss.default), (scores, targets, *lengths, *args[4:]), kwargs
        )
        for tensor in () if known else result:
            backing(tensor).forget()
        return result

    @handles("_use_cudnn_ctc_loss", "_use_miopen_ctc_loss")
    def _no_cudnn(self, op: Op, args: Args, kwargs: Kwargs) -> bool:
        return False


def _drawing_once(truncated_normal: Any) -> Any:
    """It draws again for as long as any value is out of range, which a placeholder may always be."""

    def draw(tensor: Tensor, mean: float, std: float, a: float, b: float, generator: Any = None) -> Any:
        if not simulating():
            return truncated_normal(tensor, mean, std, a, b, generator)
        if not is_fake(tensor) or tensor.device.type != "cpu":
            return nn.init.normal_(tensor, mean, std)
        host_random.fill(
            tensor, "trunc_normal_", lambda real: truncated_normal(real, mean, std, a, b), generator
        )
        return tensor

    return draw


def _lengths_as_tensors(ctc_loss: Any) -> Any:
    """On fake tensors it takes a path that needs them so, and on the scores' device."""

    def loss(
        log_probs: Tensor, targets: Tensor, input_lengths: Any, target_lengths: Any, *args: Any, **kwargs: Any
    ) -> Any:
        lengths = (torch.as_tensor(each).to(log_probs.device) for each in (input_lengths, target_lengths))
        return ctc_loss(log_probs, targets, *lengths, *args, **kwargs)

    return loss


def _pad_packed_sequence(
    data: Tensor, batch_sizes: Tensor, batch_first: bool, padding: float, steps: int
) -> tuple[Tensor, Tensor]:
    """torch's version writes the lengths straight to memory."""
    sizes = batch_sizes.tolist()
    padded = data.new_full((max(steps, len(sizes)), sizes[0], *data.shape[1:]), padding)
    for step, rows in enumerate(data.split(sizes)):
        padded[step, : len(rows)] = rows
    lengths = torch.tensor([sum(size > row for size in sizes) for row in range(sizes[0])], device="cpu")
    return padded.transpose(0, 1) if batch_first else padded, lengths
