source: Sebastian Raschka's book
url: https://github.com/rasbt/LLMs-from-scratch/tree/main/ch05/10_llm-training-speed
versions: torch 2.6.0, CUDA 12.4
gpu: A100
unit: GiB
workload: gpt2.book
standing: blind
rows:
  gpt2-book:
    what: GPT-2, batch 8 x 1,024, fp32
    arguments: {changes: 0, figures: [allocated, reserved]}
    figures: {allocated: 2.5069, reserved: 26.2617}
  gpt2-book-fused:
    what: With no stored mask, and fused AdamW
    arguments: {changes: 4}
    figures: {reserved: 26.2422}
    unspecified: The code that makes the mask is not published.
  gpt2-book-bf16:
    what: And in bf16
    arguments: {changes: 5}
    figures: {reserved: 13.7871}
    unspecified: The code that makes the mask is not published.
  gpt2-book-native:
    what: And with torch's layer norm and GELU
    arguments: {changes: 6}
    figures: {reserved: 11.5645}
    unspecified: The code that makes the mask is not published.
  gpt2-book-flash-bf16:
    what: And with flash attention
    arguments: {changes: 7}
    figures: {reserved: 5.9004}
  gpt2-book-compiled:
    what: And compiled
    arguments: {changes: 8}
    figures: {reserved: 6.1875}
    note: >-
      On a cold cache, torch 2.6 timed each pointwise kernel with a buffer of 256 MiB. When the kernel that pads the
      output layer's weight first runs, no cached block is that large, so a segment is reserved and stays. Today's
      torch sizes that buffer by the L2 cache, 40 MiB on this card, and the simulation leaves it out.
    compiled: true
    standing: seen
  gpt2-book-compiled-timed:
    what: The same, timing kernels as torch 2.6 did
    explains: gpt2-book-compiled
    workload: older_torch.book_with_timing
    arguments: {changes: 8}
    figures: {reserved: 6.1875}
    note: It was added to explain the row above. It takes and frees that buffer at each such kernel's first call.
    compiled: true
    standing: revised
  gpt2-book-padded:
    what: Compiled, with a vocabulary of 50,304
    arguments: {changes: 9}
    figures: {reserved: 5.8906}
    compiled: true
    standing: seen
  gpt2-book-batch-32:
    what: And at batch 32
    arguments: {changes: 10}
    figures: {reserved: 22.5078}
    compiled: true
    standing: seen
  gpt2-book-ddp:
    what: And under DDP on 4 GPUs
    arguments: {changes: 11}
    figures: {reserved: 22.7969}
    compiled: true
