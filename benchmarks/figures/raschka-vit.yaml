source: Sebastian Raschka's ViT runs
url: https://github.com/rasbt/pytorch-memory-optim/blob/main/logs.md
versions: a torch nightly of June 2023
gpu: A100
unit: GB
workload: vit.finetune
standing: revised
rows:
  vit-finetune-fp32:
    what: ViT-L/16, batch 64, fp32
    arguments: {batch: 64, dtype: float32}
    figures: {peak reserved: 26.79}
    note: The script's validation pass was added to the first three rows after their first run. It moved none of them.
  vit-finetune-bf16:
    what: The same in bf16
    arguments: {batch: 64, dtype: bfloat16}
    figures: {peak reserved: 13.82}
    note: &layout >-
      Flash attention then laid its output out as batch, tokens, heads. It now follows the query's layout, so
      `nn.MultiheadAttention` keeps one activation fewer in each layer than it did in these runs.
  vit-finetune-bf16-batch-16:
    what: The same at batch 16
    arguments: {batch: 16, dtype: bfloat16}
    figures: {peak reserved: 5.69}
    note: *layout
  vit-old-layout:
    what: Batch 64 in bf16, with flash attention's layout of 2023
    explains: vit-finetune-bf16
    workload: older_torch.vit_with_old_layout
    arguments: {batch: 64, dtype: bfloat16}
    figures: {peak reserved: 13.82}
    note: &added >-
      They were added to explain those two rows. The layout is that of torch 2.0.1 and 2.1.0, the releases on either
      side of the source's nightly.
  vit-old-layout-batch-16:
    what: The same at batch 16
    explains: vit-finetune-bf16-batch-16
    workload: older_torch.vit_with_old_layout
    arguments: {batch: 16, dtype: bfloat16}
    figures: {peak reserved: 5.69}
    note: *added
