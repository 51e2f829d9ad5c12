"""Models of the card and of torch's caching allocator. They need no torch."""
