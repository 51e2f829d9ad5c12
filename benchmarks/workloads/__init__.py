"""The programs behind the scoreboard. Each returns its figures in bytes, in its data file's order.

They follow their sources. None may be adjusted to come closer to its figure: a row whose workload
changes after its error has been seen becomes `revised`.
"""
