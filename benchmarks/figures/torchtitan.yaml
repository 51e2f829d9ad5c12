source: torchtitan
url: https://github.com/pytorch/torchtitan/blob/main/benchmarks/llama3_h100_202412_torchtitan.md
versions: torch 1963fc8, torchao eab345c and torchtitan 9dec370, all of December 2024
gpu: H100-96GB = 95GiB, 9.0
unit: GiB
workload: torchtitan.train
standing: blind
rows:
  torchtitan:
    what: Llama 3.1 8B, FSDP2 on 8 GPUs, batch 2 x 8,192, selective checkpointing
    arguments: {ranks: 8}
    figures: {peak reserved: 82.4}
  torchtitan-expandable:
    what: The same with expandable segments
    arguments: {ranks: 8}
    figures: {peak reserved: 82.4}
    environment: {PYTORCH_CUDA_ALLOC_CONF: "expandable_segments:True"}
    unspecified: The repository's launch script turns them on, and the report does not say whether it was used.
    note: The other rows assume that it was not, and they match.
  torchtitan-128:
    what: On 128 GPUs
    arguments: {ranks: 128}
    figures: {peak reserved: 67.0}
  torchtitan-compiled:
    what: On 8 GPUs, compiled
    arguments: {ranks: 8, compiled: true}
    figures: {peak reserved: 77.0}
    compiled: true
    standing: seen
  torchtitan-compiled-128:
    what: On 128 GPUs, compiled
    arguments: {ranks: 128, compiled: true}
    figures: {peak reserved: 62.0}
    compiled: true
    standing: seen
  torchtitan-float8:
    what: On 8 GPUs, compiled, float8
    arguments: {ranks: 8, compiled: true, float8: true}
    figures: {peak reserved: 76.8}
    compiled: true
    needs: torchao
    unspecified: The float8 options are not given. The workload gathers weights in float8.
  torchtitan-float8-128:
    what: On 128 GPUs, compiled, float8
    arguments: {ranks: 128, compiled: true, float8: true}
    figures: {peak reserved: 61.8}
    compiled: true
    needs: torchao
    unspecified: The float8 options are not given. The workload gathers weights in float8.
  torchtitan-float8-32k:
    what: On 8 GPUs, compiled, float8, batch 1 x 32,768, full checkpointing
    arguments: {ranks: 8, compiled: true, float8: true, selective: false, batch: 1, tokens: 32768}
    figures: {peak reserved: 83.9}
    compiled: true
    needs: torchao
    unspecified: The float8 options are not given. The workload gathers weights in float8.
