"""Runs PyTorch code on tensors that have shapes and no data, on a CPU or as if on a GPU.

`session.Simulation` is the way in. This module and `gpu` do not import torch.
"""
