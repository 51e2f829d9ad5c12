"""The models behind the published measurements.

Each makes the same tensors, and keeps them for as long, as the code that was measured.
"""

import math

import torch
import torch.nn.functional as F
from torch import nn


class ViTBlock(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.norm1 = nn.LayerNorm(width)
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True)
        self.norm2 = nn.LayerNorm(width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))

    def forward(self, x):
        mixed = self.norm1(x)
        mixed = self.attention(mixed, mixed, mixed, need_weights=False)[0]
        mixed = mixed + x
        return mixed + self.mlp(self.norm2(mixed))


class ViT(nn.Module):
    """ViT-L/16 on 224 x 224 images, by default."""

    def __init__(self, classes, layers=24, width=1024, heads=16):
        super().__init__()
        self.summary = nn.Parameter(torch.zeros(1, 1, width))
        self.patches = nn.Conv2d(3, width, 16, stride=16)
        self.positions = nn.Parameter(torch.zeros(1, 197, width))
        self.blocks = nn.Sequential(*(ViTBlock(width, heads) for _ in range(layers)))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, classes)

    def forward(self, images):
        x = torch.cat([self.summary.expand(len(images), -1, -1), self.patches(images).flatten(2).mT], dim=1)
        return self.head(self.norm(self.blocks(x + self.positions))[:, 0])


class SpelledOutNorm(nn.LayerNorm):
    def forward(self, x):
        mean, variance = x.mean(-1, keepdim=True), x.var(-1, keepdim=True, correction=0)
        return self.weight * ((x - mean) / (variance + self.eps).sqrt()) + self.bias


class SpelledOutGELU(nn.Module):
    def forward(self, x):
        return 0.5 * x * (1 + (math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)).tanh())


def split_heads(x, heads=12):
    return x.unflatten(-1, (heads, -1)).transpose(1, 2)


class BookAttention(nn.Module):
    """Three projections, a mask that is filled in place, and dropout on the weights."""

    def __init__(self, width, context, stored=True):
        super().__init__()
        self.projections = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in range(3))
        self.out = nn.Linear(width, width)
        self.register_buffer("future", torch.ones(context, context).triu(1) if stored else None)

    def forward(self, x):
        k, q, v = (split_heads(layer(x)) for layer in self.projections)
        length = x.size(1)
        scores = q @ k.mT
        if self.future is None:
            future = torch.ones(length, length, dtype=torch.bool, device=x.device).triu(1)
        else:
            future = self.future.bool()[:length, :length]
        scores.masked_fill_(future, -math.inf)
        weights = (scores / math.sqrt(k.size(-1))).softmax(-1)
        weights = F.dropout(weights, 0.1, self.training)
        return self.out((weights @ v).transpose(1, 2).flatten(2))


class FusedAttention(nn.Module):
    def __init__(self, width, context):
        super().__init__()
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.out = nn.Linear(width, width)

    def forward(self, x):
        q, k, v = self.qkv(x).unflatten(-1, (3, 12, -1)).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(q, k, v, dropout_p=0.1 * self.training, is_causal=True)
        return self.out(mixed.transpose(1, 2).flatten(2))


class NanoAttention(nn.Module):
    """One projection, a stored mask, no bias and no dropout."""

    def __init__(self, width, context):
        super().__init__()
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.out = nn.Linear(width, width, bias=False)
        self.register_buffer("past", torch.ones(1, 1, context, context).tril())

    def forward(self, x):
        q, k, v = map(split_heads, self.qkv(x).chunk(3, dim=-1))
        weights = (q @ k.mT) / math.sqrt(k.size(-1))
        weights = weights.masked_fill(self.past == 0, -math.inf)
        weights = weights.softmax(-1)
        return self.out((weights @ v).transpose(1, 2).flatten(2))


class GPT2Block(nn.Module):
    def __init__(self, attention, norm, activation, dropout, bias, width=768, context=1024):
        super().__init__()
        self.attention = attention(width, context)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width, bias), activation(), nn.Linear(4 * width, width, bias)
        )
        self.norm1, self.norm2 = norm(width, bias=bias), norm(width, bias=bias)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x):
        x = self.dropout(self.attention(self.norm1(x))) + x
        return self.dropout(self.mlp(self.norm2(x))) + x


class GPT2(nn.Module):
    """GPT-2 small."""

    def __init__(self, vocabulary, attention, norm=nn.LayerNorm, activation=nn.GELU, dropout=0.1, bias=True):
        super().__init__()
        self.tokens = nn.Embedding(vocabulary, 768)
        self.positions = nn.Embedding(1024, 768)
        self.dropout = nn.Dropout(dropout)
        self.blocks = nn.Sequential(
            *(GPT2Block(attention, norm, activation, dropout, bias) for _ in range(12))
        )
        self.norm = norm(768, bias=bias)
        self.head = nn.Linear(768, vocabulary, bias=False)

    def forward(self, ids):
        tokens, positions = self.tokens(ids), self.positions(torch.arange(ids.size(1), device=ids.device))
        return self.head(self.norm(self.blocks(self.dropout(tokens + positions))))
