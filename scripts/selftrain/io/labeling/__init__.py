"""The files of `selftrain label`, and how their labels find their rows."""
