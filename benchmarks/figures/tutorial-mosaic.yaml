source: PyTorch's tutorial on Mosaic
url: https://github.com/pytorch/tutorials/blob/249020fcce014f911de772a5ebc97ac5c75ce63f/beginner_source/mosaic_memory_profiling_tutorial.py
versions: torch and transformers of about January 2026
gpu: A100
unit: GiB
workload: gpt2.mosaic
needs: transformers
standing: blind
unspecified: The card and the releases are not given.
rows:
  mosaic:
    what: Hugging Face's GPT-2, batch 4 x 512, fp32
    arguments: {checkpointed: false}
    figures: {peak above the weights: 4.62}
  mosaic-checkpointed:
    what: The same, checkpointed
    arguments: {checkpointed: true}
    figures: {peak above the weights: 2.55}
