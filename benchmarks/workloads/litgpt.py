"""Fine-tuning in bf16, as LitGPT did it in March and April 2024, on batches of its longest length."""

import torch
import torch.nn.functional as F
from torch import cuda, nn

from examples.llama3 import LLAMA3_8B, MLP, Size

SIZES = {
    "tiny-llama": Size(layers=22, width=2048, heads=32, hidden=5632, kv_heads=4, vocabulary=32_000),
    "llama-2-7b": Size(layers=32, width=4096, heads=32, hidden=11_008, kv_heads=32, vocabulary=32_000),
    "mistral-7b": Size(layers=32, width=4096, heads=32, hidden=14_336, vocabulary=32_000),
    "llama-3-8b": LLAMA3_8B,
}
TOKENS, RANK, DROPOUT, CHUNK = 512, 32, 0.05, 128


class Norm(nn.RMSNorm):
    def forward(self, x):
        wide = x.float()
        return (wide * ((wide * wide).mean(-1, keepdim=True) + 1e-5).rsqrt()).to(x.dtype) * self.weight


class LoRA(nn.Module):
    def __init__(self, frozen):
        super().__init__()
        self.frozen = frozen
        self.down = nn.Parameter(torch.empty(RANK, frozen.in_features))
        self.up = nn.Parameter(torch.empty(frozen.out_features, RANK))

    def forward(self, x):
        return self.frozen(x) + F.dropout(x, DROPOUT) @ self.down.T @ self.up.T * 0.5


class PackedLoRA(nn.Module):
    """Adapts some parts of one projection, by convolutions, and scatters the results among zeros."""

    def __init__(self, frozen, widths):
        super().__init__()
        self.frozen, self.widths = frozen, widths
        self.down = nn.Parameter(torch.empty(RANK * len(widths), frozen.in_features))
        self.up = nn.Parameter(torch.empty(sum(widths), RANK))

    def forward(self, x):
        result, parts = self.frozen(x), len(self.widths)
        low, up = F.linear(F.dropout(x, DROPOUT), self.down).mT, self.up.unsqueeze(-1)
        if len(set(self.widths)) == 1:
            change = F.conv1d(low, up, groups=parts).mT
        else:
            change = torch.cat(list(map(F.conv1d, low.chunk(parts, 1), up.split(self.widths))), 1).mT
        if parts < 3:
            rows = change.transpose(0, 1).flatten(0, 1)
            columns = torch.arange(rows.size(1), device=x.device)
            spread = rows.new_zeros(len(rows), result.size(-1)).index_copy(1, columns, rows)
            change = spread.unflatten(0, (-1, len(x))).transpose(0, 1)
        return result + change * 0.5


def rotate(x, cos, sin):
    first, second = x.chunk(2, -1)
    turned = (x * cos + torch.cat([-second, first], -1) * sin).to(x.dtype)
    return torch.cat([turned, x[..., :0]], -1)  # It appends the part that is not rotated, which is empty.


class Block(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.size, self.norm1, self.norm2, self.mlp = size, Norm(size.width), Norm(size.width), MLP(size)
        self.qkv = nn.Linear(size.width, (size.heads + 2 * size.kv_heads) * size.head_width, bias=False)
        self.out = nn.Linear(size.width, size.width, bias=False)

    def attend(self, x, cos, sin):
        shared = self.size.heads // self.size.kv_heads
        groups = self.qkv(x).unflatten(-1, (self.size.kv_heads, shared + 2, -1)).permute(0, 2, 3, 1, 4)
        q, k, v = (t.expand(-1, -1, shared, -1, -1).flatten(1, 2) for t in groups.split((shared, 1, 1), 2))
        mixed = F.scaled_dot_product_attention(rotate(q, cos, sin), rotate(k, cos, sin), v, is_causal=True)
        return self.out(mixed.transpose(1, 2).flatten(2))

    def forward(self, x, cos, sin):
        x = self.attend(self.norm1(x), cos, sin) + x
        return self.mlp(self.norm2(x)) + x


class Model(nn.Module):
    def __init__(self, size, lora):
        super().__init__()
        self.head = nn.Linear(size.width, size.vocabulary, bias=False)
        self.tokens, self.norm = nn.Embedding(size.vocabulary, size.width), Norm(size.width)
        self.blocks = nn.ModuleList(Block(size) for _ in range(size.layers))
        if lora:
            self.requires_grad_(False)
            narrow = [size.kv_heads * size.head_width] * (2 if lora == "everywhere" else 1)
            for block in self.blocks:
                block.qkv = PackedLoRA(block.qkv, [size.width, *narrow])
        if lora == "everywhere":
            self.head = LoRA(self.head)
            for block in self.blocks:
                block.out = LoRA(block.out)
                for name, layer in block.mlp.named_children():
                    setattr(block.mlp, name, LoRA(layer))

    def forward(self, ids, cos, sin, chunked):
        x = self.tokens(ids)
        for block in self.blocks:
            x = block(x, cos, sin)
        logits = [self.head(part) for part in self.norm(x).split(CHUNK if chunked else TOKENS, 1)]
        return [part.float() for part in logits]  # Lightning Fabric widens whatever a model returns.


def loss_of(logits, targets):
    logits = [*logits[:-1], logits[-1][:, :-1]]
    if len(logits) > 1:
        pairs = [part.flatten(0, 1) for part in logits], [part.flatten() for part in targets.split(CHUNK, 1)]
    else:
        pairs = logits[0].flatten(0, 1).split(CHUNK), targets.flatten().split(CHUNK)
    return torch.cat([F.cross_entropy(*pair, reduction="none") for pair in zip(*pairs, strict=True)]).mean()


def finetune(name, batch, lora=None, accumulates=True):
    """`lora` is "query and value" or "everywhere". Two batches to a step stand for any larger number."""
    size = SIZES[name]
    with torch.device("meta"):
        model = Model(size, lora)
    model.bfloat16().to_empty(device="cuda")
    cos, sin = (torch.ones(TOKENS, size.head_width, device="cuda") for _ in range(2))
    optimizer = torch.optim.AdamW([parameter for parameter in model.parameters() if parameter.requires_grad])
    for _ in range(2):
        for _ in range(2 if accumulates else 1):
            ids, targets = (torch.randint(size.vocabulary, (batch, TOKENS)).cuda() for _ in range(2))
            logits = model(ids, cos, sin, chunked=bool(lora))
            loss_of(logits, targets[:, 1:]).backward()
        optimizer.step()
        optimizer.zero_grad()
    return (cuda.max_memory_allocated(),)
