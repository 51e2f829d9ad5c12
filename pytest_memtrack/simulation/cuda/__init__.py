"""Stands in for the CUDA runtime and `torch.cuda`."""
