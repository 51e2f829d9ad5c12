source: LitGPT
url: https://github.com/Lightning-AI/litgpt/blob/main/config_hub/finetune/README.md
versions: LitGPT 4a9b7e6 to 43c4432, of March and April 2024; torch 2.2 or later
gpu: A10G
unit: GB
workload: litgpt.finetune
standing: blind
rows:
  litgpt-tiny-llama:
    what: TinyLlama 1.1B, all weights, batch 4 x 512
    arguments: {name: tiny-llama, batch: 4}
    figures: {peak allocated: 14.10}
  litgpt-tiny-llama-lora:
    what: TinyLlama 1.1B, LoRA on every layer, batch 8 x 512
    arguments: {name: tiny-llama, batch: 8, lora: everywhere, accumulates: false}
    figures: {peak allocated: 13.50}
  litgpt-llama-2-lora:
    what: Llama 2 7B, LoRA, batch 2 x 512
    arguments: {name: llama-2-7b, batch: 2, lora: query and value}
    figures: {peak allocated: 19.77}
  litgpt-mistral-lora:
    what: Mistral 7B, LoRA, batch 2 x 512
    arguments: {name: mistral-7b, batch: 2, lora: query and value}
    figures: {peak allocated: 20.66}
  litgpt-llama-3-lora:
    what: Llama 3 8B, LoRA, batch 1 x 512
    arguments: {name: llama-3-8b, batch: 1, lora: query and value}
    figures: {peak allocated: 19.73}
