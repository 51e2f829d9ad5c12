"""The meters, which see memory being allocated and freed."""
