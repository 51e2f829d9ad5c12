"""Finds what keeps memory alive, and puts it in words. This walks the heap, so it waits for a failure."""
