"""Lets torch.compile really compile simulated tensors, and runs what Inductor generates without its kernels."""
