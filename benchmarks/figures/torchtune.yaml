source: torchtune
url: https://github.com/pytorch/torchtune#optimization-flags
versions: torchtune 1814feb, of November 2024; torch's release is not given
gpu: A100
unit: GiB
workload: torchtune.compiled
standing: blind
rows:
  torchtune:
    what: Llama 3.2 3B, bf16, packed batch 2 x 4,096
    figures: {peak active: 60.0}
    workload: torchtune.eager
  torchtune-compiled:
    what: With compiled layers
    figures: {peak active: 51.0}
    compiled: true
    standing: revised
    note: A first version compiled the loss, which the recipe does not, and read 47.18 GiB.
  torchtune-chunked:
    what: And the chunked loss
    arguments: {chunked: true}
    figures: {peak active: 42.9}
    compiled: true
    standing: seen
  torchtune-checkpointed:
    what: And checkpointing
    arguments: {chunked: true, checkpointed: true}
    figures: {peak active: 24.9}
    compiled: true
    standing: seen
    unspecified: The optimizer's options are not given.
    note: >-
      The run cannot have used AdamW's default `foreach` step, as this row does. That holds five tensors for each
      weight, 29.9 GiB in all, which is more than the published peak.
  torchtune-checkpointed-fused:
    what: The same with fused AdamW
    arguments: {chunked: true, checkpointed: true, fused: true}
    figures: {peak active: 24.9}
    compiled: true
    standing: revised
    unspecified: The optimizer's options are not given.
    note: It was added once the row above was known to miss.
  torchtune-in-backward:
    what: With checkpointing, stepping in backward
    arguments: {chunked: true, checkpointed: true, in_backward: true}
    figures: {peak active: 23.1}
    compiled: true
    unspecified: The optimizer's options are not given.
