"""Gives each op simulated results."""
