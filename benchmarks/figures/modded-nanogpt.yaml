source: modded-nanogpt
url: https://github.com/KellerJordan/modded-nanogpt/blob/master/records/track_1_short/2024-12-10_MFUTweaks/04df8c70-2462-4b6c-9e49-c7589b321a81.txt
versions: torch 2.6.0.dev20241203, CUDA 12.4
gpu: H100
rows:
  speedrun:
    what: A 12-layer GPT with flex attention, DDP on 8 GPUs, 65,536 tokens, compiled whole
    workload: speedrun.train
    unit: MiB
    figures: {peak allocated: 34239}
    compiled: true
    standing: blind
