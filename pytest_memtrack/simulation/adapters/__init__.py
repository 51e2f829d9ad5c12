"""One file for each library, or part of torch, that needs help to run simulated."""
