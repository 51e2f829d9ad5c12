# Written by pytest --memtrack-update-baselines. Figures are bytes.
schema: 2
tests:
  test_step:
    - profile: default
      meter: tensors
      kind: cuda
      torch: "2.11.0+cu128"
      devices:
        cuda:0:
          peak: 512
    - profile: default
      meter: tensors
      kind: simulated cuda
      gpu: H100
      torch: "2.13.0+cpu"
      simulation: 2
      libraries:
        transformers: "5.10"
      devices:
        cpu:
          peak: 4
          allocated: 8
          cyclic: 0
        cuda:0:
          peak: 8000
          allocated: 8192
          reserved: 9000
          cyclic: 70
          inputs: 60
          functions:
            "model.py:<lambda>": {other: 5}
            model.py:MLP.forward: {parameter: 1, activation: 7000}
          left_alive:
            model.py:causal_mask: 2048
          modules:
            GPT: {parameters: 10}
            "GPT.blocks.{0..3}": {class: Block, retained: 1}
            GPT.blocks.2: {class: Block, retained: 9}
            "GPT.blocks.{0..1}.experts.{0,2}": {class: MLP, parameters: 2}
            "GPT.heads.{{0,1}": {class: Linear}
