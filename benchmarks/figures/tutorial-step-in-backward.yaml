source: PyTorch's tutorial on stepping in backward
url: https://github.com/pytorch/tutorials/blob/main/intermediate_source/optimizer_step_in_backward_tutorial.py
versions: torch 2.1 or later
gpu: A100
unit: GB
workload: vit.tutorial
standing: blind
unspecified: The figures are rounded to 1 GB.
rows:
  vit-adam:
    what: ViT-L/16, batch 1, Adam
    arguments: {step_in_backward: false}
    figures: {peak allocated: 6}
  vit-step-in-backward:
    what: The same, stepping in backward
    arguments: {step_in_backward: true}
    figures: {peak allocated: 4}
