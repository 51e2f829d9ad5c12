"""Reads flags, ini keys and markers into a plan for each test."""
