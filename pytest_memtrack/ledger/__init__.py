"""Turns a log of allocations and frees into figures. It needs no torch."""
