"""Lets torch.compile compile for simulated tensors, and runs Inductor's code without its kernels."""
