source: Edward Rees
url: https://erees.dev/transformer-memory/
versions: torch 2.x
gpu: A100
rows:
  small-product:
    what: A 2 x 2 product and its backward
    workload: small.small_product
    unit: B
    figures: {input: 512, product: 8520704, gradient: 8521216, backward: 17041408}
    standing: blind
  nanogpt:
    what: nanoGPT's GPT-2, batch 12, autocast
    workload: gpt2.nano_gpt
    unit: GiB
    figures: {between steps: 1.92263, peak allocated: 21.898}  # The first is 2,064,403,456 B.
    standing: revised
    unspecified: The script is not published.
    note: >-
      The first loop held the logits through backward, and read 5.3% high. It now follows the post's account of
      what was alive.
