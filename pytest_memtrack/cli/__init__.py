"""The `memtrack` command. It runs a script as the one test of a pytest session."""
