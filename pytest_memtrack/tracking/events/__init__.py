"""Logs what the program is doing: module calls, backward passes, steps and garbage collections."""
