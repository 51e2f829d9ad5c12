"""The tracker's adapters: one file for each library that shards or communicates."""
