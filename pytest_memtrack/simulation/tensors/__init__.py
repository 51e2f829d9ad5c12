"""Simulated tensors, and what is known of their values."""
