"""The GPT of modded-nanogpt's record of 10 December 2024."""

import torch
import torch.nn.functional as F
from torch import cuda, nn
from torch.nn.attention.flex_attention import BlockMask, flex_attention

from pytest_memtrack.distributed.groups import fake_group

VOCABULARY, WIDTH, HEADS, TOKENS, RANKS = 50_304, 768, 6, 65_536, 8


def norm(x):
    return F.rms_norm(x, x.shape[-1:])


def weight(rows, columns):
    """Matrices stay in fp32, and are cast for each use."""
    return nn.Parameter(torch.empty(rows, columns))


def project(x, matrix):
    return F.linear(x, matrix.bfloat16())


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.q, self.k, self.v, self.out = (weight(WIDTH, WIDTH) for _ in range(4))
        self.up, self.down = weight(4 * WIDTH, WIDTH), weight(WIDTH, 4 * WIDTH)
        self.stream_mix, self.value_mix = (nn.Parameter(torch.ones(2).bfloat16()) for _ in range(2))
        # The source makes these in its first call, in each layer.
        for name in ("cos", "sin"):
            self.register_buffer(name, torch.ones(TOKENS, 1, WIDTH // HEADS // 2, dtype=torch.bfloat16))

    def rotate(self, x):
        a, b = x.chunk(2, -1)
        return torch.cat([a * self.cos + b * self.sin, a * -self.sin + b * self.cos], -1)

    def forward(self, x, first, values, mask):
        x = self.stream_mix[0] * x + self.stream_mix[1] * first
        normed = norm(x)
        q, k, v = (project(normed, matrix).unflatten(-1, (HEADS, -1)) for matrix in (self.q, self.k, self.v))
        v = self.value_mix[0] * v + self.value_mix[1] * values.view_as(v)
        heads = [t.transpose(1, 2) for t in (self.rotate(norm(q)), self.rotate(norm(k)), v)]
        mixed = flex_attention(*heads, block_mask=mask, enable_gqa=True)
        x = x + project(mixed.transpose(1, 2).contiguous().flatten(2), self.out)
        return x + project(project(norm(x), self.up).relu().square(), self.down)


def document_mask(ids):
    """Only the sizes of the block lists matter here."""
    documents = (ids == 50_256).cumsum(0)
    starts = documents[::128]
    lists = []
    for wanted in (starts[:, None] > starts, starts[:, None] == starts):
        order = wanted.argsort(dim=-1, descending=True, stable=True).int()
        lists += [wanted.sum(-1, dtype=torch.int32)[None, None], order[None, None]]

    def same_document(row, head, query, key):
        return (query >= key) & (documents[query] == documents[key])

    return BlockMask.from_kv_blocks(*lists, BLOCK_SIZE=128, mask_mod=same_document)


class GPT(nn.Module):
    def __init__(self):
        super().__init__()
        self.skips = nn.Parameter(torch.ones(6).bfloat16())
        self.tokens = nn.Embedding(VOCABULARY, WIDTH).bfloat16()
        self.blocks = nn.ModuleList(Block() for _ in range(12))
        self.values = nn.ModuleList(nn.Embedding(VOCABULARY, WIDTH).bfloat16() for _ in range(6))
        self.head = weight(VOCABULARY, WIDTH)

    def forward(self, ids, targets):
        mask = document_mask(ids)
        x = first = norm(self.tokens(ids[None]))
        values, outputs = [table(ids) for table in self.values], []
        for number, block in enumerate(self.blocks):
            if number >= 6:
                x = x + self.skips[number - 6] * outputs[11 - number]
            x = block(x, first, values[min(number, 11 - number)], mask)
            outputs.append(x)
        logits = 30 * (project(norm(x), self.head) / 30).tanh()
        return F.cross_entropy(logits.float().flatten(0, 1), targets)


def train():
    """Muon is there as its state alone, since its step comes when the activations are gone."""
    model = GPT().cuda()
    matrices = [parameter for parameter in model.blocks.parameters() if parameter.ndim == 2]
    others = set(model.parameters()) - set(matrices)
    adam = torch.optim.Adam(
        [parameter for parameter in model.parameters() if parameter in others], fused=True
    )
    muon = []
    for size in (WIDTH**2, 4 * WIDTH**2):
        muon += [torch.empty(size, dtype=torch.bfloat16, device="cuda") for _ in range(RANKS)]
        muon += map(torch.zeros_like, [matrix for matrix in matrices if matrix.numel() == size][::RANKS])
    with fake_group(RANKS, 0):
        options = {"device_ids": [0], "broadcast_buffers": False, "gradient_as_bucket_view": True}
        model = nn.parallel.DistributedDataParallel(torch.compile(model), **options)
        for _ in range(3):
            ids = torch.randint(50_257, (TOKENS,))
            model(ids.int().cuda(), ids.cuda()).backward()
            adam.step()
            model.zero_grad()
    return (cuda.max_memory_allocated(),)
