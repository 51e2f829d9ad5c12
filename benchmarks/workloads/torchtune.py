"""Llama 3.2 3B in bf16 on packed rows, as torchtune's single-device recipe trained it in November 2024."""

import torch
import torch.nn.functional as F
from torch import cuda
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

from examples import llama3

SIZE = llama3.Size(layers=28, width=3072, heads=24, hidden=8192, context=131_072)
BATCH, TOKENS, CHUNKS = 2, 4096, 8


def turn(x, table, positions):
    """Real arithmetic, with a copy of the angles for each token."""
    cos, sin = table[positions].unsqueeze(2).unbind(-1)
    pairs = x.float().unflatten(-1, (-1, 2))
    turned = [pairs[..., 0] * cos - pairs[..., 1] * sin, pairs[..., 1] * cos + pairs[..., 0] * sin]
    return torch.stack(turned, -1).flatten(3).to(x.dtype)


def rotate(x, angles):
    return turn(x, torch.view_as_real(angles), torch.arange(x.size(1), device=x.device).expand(len(x), -1))


def on_gpu(model):
    model.head.weight = model.tokens.weight
    angles = model.angles.cuda()
    del model.angles
    model.bfloat16().cuda().angles = angles
    return model


def eager():
    # Its packed attention is a compiled flex kernel, which like flash keeps only its output and log-sum-exp.
    model = on_gpu(llama3.Llama(SIZE, rotate))
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(2):
        ids = torch.randint(128_256, (BATCH, TOKENS)).cuda()
        loss = F.cross_entropy(model(ids).float().flatten(0, 1), ids.roll(-1, 1).flatten())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return (cuda.memory_stats()["active_bytes.all.peak"],)


class PackedAttention(llama3.Attention):
    """The flex kernel is compiled apart from its layer, so the layer's graph breaks at it."""

    def forward(self, x, packing):
        table, positions, mask, attend = packing
        q, k, v = (layer(x).unflatten(-1, (-1, 128)) for layer in (self.query, self.key, self.value))
        q, k, v = (t.transpose(1, 2) for t in (turn(q, table, positions), turn(k, table, positions), v))
        k, v = (t.unsqueeze(2).expand(-1, -1, 3, -1, -1).flatten(1, 2) for t in (k, v))
        return self.out(attend(q, k, v, mask).transpose(1, 2).contiguous().flatten(2))


def document_mask():
    documents = (torch.arange(TOKENS) // 128).repeat(BATCH, 1).cuda()

    def same_document(row, head, query, key):
        return (query >= key) & (documents[row, query] == documents[row, key])

    return create_block_mask(same_document, BATCH, None, TOKENS, TOKENS, device="cuda")


def step_in_backward(parameter):
    optimizer = torch.optim.AdamW([parameter])
    parameter.register_post_accumulate_grad_hook(lambda _: (optimizer.step(), optimizer.zero_grad())[0])


def compiled(chunked=False, checkpointed=False, in_backward=False, fused=None):
    model = llama3.Llama(SIZE)
    for number, block in enumerate(model.blocks):
        block.attention = PackedAttention(SIZE, None)
        block.compile()
        model.blocks[number] = checkpoint_wrapper(block) if checkpointed else block
    table = torch.view_as_real(on_gpu(model).angles)
    flex = torch.compile(flex_attention, dynamic=False)
    chunk_loss = torch.compile(
        lambda logits, labels: F.cross_entropy(logits.float(), labels, reduction="sum")
    )

    @torch.compiler.disable(recursive=False)
    def attend(q, k, v, mask):
        return flex(q, k, v, block_mask=mask)

    def logits_of(ids, packing):
        x = model.tokens(ids)
        for block in model.blocks:
            x = block(x, packing)
        x = model.norm(x)
        return [model.head(part) for part in x.chunk(CHUNKS, 1)] if chunked else model.head(x).float()

    def loss_of(logits, labels):
        if not chunked:  # The recipe compiles this loss, but drops the result.
            return F.cross_entropy(logits.flatten(0, 1), labels.flatten())
        parts = zip(logits, labels.chunk(CHUNKS, 1), strict=True)
        return (
            sum(chunk_loss(part.flatten(0, 1), wanted.flatten()) for part, wanted in parts) / labels.numel()
        )

    optimizer = torch.optim.AdamW(model.parameters(), fused=fused)
    if in_backward:
        for parameter in model.parameters():
            step_in_backward(parameter)
    for _ in range(2):
        ids = torch.randint(128_256, (BATCH, TOKENS)).cuda()
        packing = table, (torch.arange(TOKENS) % 128).repeat(BATCH, 1).cuda(), document_mask(), attend
        loss_of(logits_of(ids, packing), ids.roll(-1, 1)).backward()
        if not in_backward:
            optimizer.step()
            optimizer.zero_grad()
    return (cuda.memory_stats()["active_bytes.all.peak"],)
