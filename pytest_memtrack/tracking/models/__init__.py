"""Finds models and optimizers, names their modules, and claims what they hold."""
