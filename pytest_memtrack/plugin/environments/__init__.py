"""The markers that change where a test runs: in a process group, or in a simulation."""
