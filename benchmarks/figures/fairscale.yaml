source: fairscale's tests
url: https://github.com/facebookresearch/fairscale/blob/main/tests/nn/checkpoint/test_checkpoint_activations.py
versions: torch 1.x
gpu: V100
unit: B
environment: {CUBLAS_WORKSPACE_CONFIG: ":0:0"}  # The workspace did not go through the allocator then.
standing: blind
rows:
  fairscale:
    what: Three layers with dropout
    workload: small.fairscale_dropout
    arguments: {checkpointed: false}
    figures: {start: 38912, after forward: 64000, after backward: 74240, peak: 98816}
  fairscale-checkpointed:
    what: The same, checkpointed
    workload: small.fairscale_dropout
    arguments: {checkpointed: true}
    figures: {start: 38912, after forward: 43520, after backward: 74240, peak: 103424}
  fairscale-nine-layers:
    what: Nine layers
    workload: small.fairscale_nine_layers
    figures: {start: 32256, after forward: 274944, after backward: 41984, peak: 334336}
    standing: seen
    note: Its peak was known to read low when kernel scratch was added to the simulation.
