source: Trainy's runs of torchtitan
url: https://github.com/pytorch/torchtitan/blob/main/benchmarks/llama3-8b_h200_202506_trainy-whitefiber.md
versions: torch 2.8.0a0+5228986c39, torchao 0afa4c1, torchtitan e7c0cae
gpu: H200
unit: GiB
workload: torchtitan.train
needs: torchao
compiled: true
standing: blind
rows:
  trainy-32:
    what: Llama 3.1 8B, FSDP2 on 32 GPUs, batch 2 x 8,192, float8, compiled with its loss
    arguments: {ranks: 32, compiled: true, float8: true, year: 2025}
    figures: {peak reserved: 47.96}
  trainy-64:
    what: On 64 GPUs
    arguments: {ranks: 64, compiled: true, float8: true, year: 2025}
    figures: {peak reserved: 46.97}
