source: Akhilez
url: https://akhilez.medium.com/simple-gpu-memory-allocation-experiments-every-ml-engineer-should-do-ad5f3e132c5e
versions: not recorded
gpu: T4
rows:
  one-tensor:
    what: One tensor
    workload: small.one_tensor
    unit: B
    figures: {allocated: 4096, reserved: 2097152, reserved once freed: 2097152}
    standing: blind
