"""Gathers every test's result, records baselines and writes the reports."""
